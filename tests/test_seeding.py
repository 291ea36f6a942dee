from collections import Counter
from itertools import product

import numpy as np
import pytest
from oracle import blobs, same_partition, squared_distances
from scipy.stats import chisquare

import kmlib
from kmlib._engine.sampling import draw_far_rows
from kmlib.seeding import SEEDINGS, run_seeding

POINTS = np.c_[[0.0, 0.3, 0.9, 1.5]]
WEIGHTS = np.array([1.0, 2, 1, 3])
D = squared_distances(POINTS, POINTS)
DRAWS = 2500


@pytest.mark.parametrize("method", SEEDINGS)
@pytest.mark.parametrize("k", [1, 2, 30])
def test_contract(method, k):
    X = blobs(700, 3, 5)[0].astype(np.float32).repeat(2, axis=0)
    weights = (X[:, 0] > 0) * 1.0
    centers = kmlib.seed_centers(X, k, method, sample_weight=weights)
    assert (centers.shape, centers.dtype) == ((k, 3), np.float32)
    assert len(np.unique(centers, axis=0)) == k
    assert (centers[:, 0] > 0).all()
    assert (centers == kmlib.seed_centers(X, k, method, sample_weight=weights)).all()
    if method != "k-means||":
        assert (squared_distances(centers, X).min(1) == 0).all()
        assert (centers != kmlib.seed_centers(X, k, method, random_state=1)).any()
    X[1001, 2] = np.nan
    with pytest.raises(ValueError, match="row 1001, column 2"):
        kmlib.seed_centers(X, k, method)


def proposal(first):
    return WEIGHTS * (D[first] / (2 * WEIGHTS @ D[first]) + 1 / (2 * WEIGHTS.sum()))


def greedy_distribution(first):
    """The better of two draws by D; of two as good, the first."""
    p, odds = WEIGHTS * D[first], np.zeros(4)
    for pair in product(range(4), repeat=2):
        odds[min(pair, key=lambda c: WEIGHTS @ np.minimum(D[first], D[c]))] += p[list(pair)].prod()
    return odds


DISTRIBUTIONS = {  # Of the second centre, given the first, up to a factor.
    "random": lambda first: WEIGHTS * (D[first] > 0),
    "k-means++": lambda first: WEIGHTS * D[first],
    "greedy-k-means++": greedy_distribution,
    "mcmc": lambda first: proposal(first) * np.exp(D[first]) * (D[first] > 0),
    "afk-mc2": lambda first: WEIGHTS * D[first],
}


@pytest.mark.parametrize("method", DISTRIBUTIONS)
@pytest.mark.parametrize("as_copies", [False, True])
def test_draws_from_its_distribution(method, as_copies):
    X, weights = (POINTS.repeat(WEIGHTS.astype(int), 0), None) if as_copies else (POINTS, WEIGHTS)
    rng = np.random.default_rng(0)
    seen = Counter(tuple(SEEDINGS[method](X, 2, weights, rng).centers.flat) for _ in range(DRAWS))
    odds = np.array(
        [
            WEIGHTS[a] / 7 * DISTRIBUTIONS[method](a) / DISTRIBUTIONS[method](a).sum()
            for a in range(4)
        ]
    )
    counts = np.array([[seen[a, b] for b in POINTS.flat] for a in POINTS.flat])
    assert counts[odds == 0].sum() == 0
    assert chisquare(counts[odds > 0], odds[odds > 0] * DRAWS).pvalue > 1e-3


def test_oversampling_takes_each_row_by_its_share():
    rng = np.random.default_rng(0)
    draws = (draw_far_rows(POINTS, WEIGHTS, POINTS[:1], 2, rng) for _ in range(DRAWS))
    seen = Counter(x for rows in draws for x in rows.flat)
    expected = np.minimum(1, 2 * WEIGHTS * D[0] / (WEIGHTS @ D[0]))
    np.testing.assert_allclose([seen[x] / DRAWS for x in POINTS.flat], expected, atol=0.025)


@pytest.mark.parametrize("scale", [1, 1e60])
def test_greedy_equals_its_plain_definition(scale):
    X = (np.random.default_rng(1).lognormal(0, 2, (30_000, 20)) + 1e6) * scale
    rng = np.random.default_rng(0)
    rows = [int(rng.random() * len(X))]
    costs = squared_distances(X, X[rows])[:, 0]
    while len(rows) < 16:
        trials = np.searchsorted(costs.cumsum(), rng.random(4) * costs.sum())
        after = np.minimum(costs, squared_distances(X, X[trials]).T)
        rows.append(trials[after.sum(1).argmin()])
        costs = after[after.sum(1).argmin()]
    assert (kmlib.seed_centers(X, 16) == X[rows]).all()


def test_chains_count_their_work_and_only_mcmc_depends_on_units():
    X = blobs(2000, 3, 5)[0]
    rates = {m: [run_seeding(X * s, 10, m).acceptance for s in (2**-10, 1)] for m in SEEDINGS}
    assert rates["afk-mc2"][0] == pytest.approx(rates["afk-mc2"][1], abs=1e-3)
    assert rates["mcmc"][0] > 0.95 > 0.2 > rates["mcmc"][1]
    assert run_seeding(X, 10, "afk-mc2", chain_length=7).evaluations == 2000 + 7 * 45
    assert run_seeding(X, 10, "mcmc").evaluations == 2000 + 481 * 45


@pytest.mark.parametrize(
    "own",
    [lambda X, k, weights, rng: X[:k], lambda X, n_clusters, random_state: X[:n_clusters]],
    ids=["kmlib", "scikit-learn"],
)
def test_a_function_is_a_seeding(own):
    X, groups = blobs(90, 2, 3)
    assert (kmlib.seed_centers(X, 3, own) == X[:3]).all()
    for kind in (kmlib.KMeans, kmlib.MiniBatchKMeans):
        assert same_partition(kind(3, init=own).fit_predict(X), groups)


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="no option 'chain_length'"):
        kmlib.seed_centers(POINTS, 2, "random", chain_length=5)


def test_compare():
    X = blobs(500, 2, 6)[0]
    table = kmlib.compare(X, {"first": lambda X, k, w, rng: X[:k], "++": "k-means++"}, [2, 5], 3)
    assert table.groupby(["seeding", "k"]).size().tolist() == [3] * 4
    assert (table.sse <= table.seeding_sse).all()
    assert (table.seeding_seconds < table.total_seconds).all()
    line, fit = table.iloc[0], kmlib.kmeans(X, 2, init=X[:2])
    assert line.seeding_sse == pytest.approx(squared_distances(X, X[:2]).min(1).sum())
    assert line.sse == fit.sse
    assert line.mean_distance == pytest.approx(kmlib.distances(X, fit.centers).min(1).mean())
    assert len(kmlib.compare(X, "random", 3, 2, batch_size=50)) == 2
