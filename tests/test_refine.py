import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracle import blobs, brute_force, same_partition

import kmlib
from kmlib.data.minima import proven_minima

PROVEN = proven_minima()  # For k = 2..10.


@pytest.mark.parametrize("name", list(PROVEN))
@pytest.mark.parametrize("seed", range(5))
def test_reaches_the_proven_minima(name, seed):
    X = kmlib.load(name).features
    found = [kmlib.kmeans(X, k, random_state=seed).sse for k in range(2, 11)]
    np.testing.assert_allclose(found, PROVEN[name], rtol=1e-5)
    curve = kmlib.elbow(X, 15, random_state=seed).sse
    np.testing.assert_allclose(curve.loc[2:10], PROVEN[name], rtol=1e-5)


def test_reaches_the_published_minima(shared):
    excess = []
    for row in pd.read_csv(shared / "optima" / "best_known.csv").itertuples():
        X = np.loadtxt(shared / "optima" / f"{row.instance}.csv", delimiter=",")
        excess += [kmlib.kmeans(X, row.k, random_state=s).sse / row.sse - 1 for s in range(5)]
    assert np.mean(np.array(excess) < 1e-5) >= 0.98
    assert np.mean(excess) <= 5e-5


@pytest.mark.parametrize("seed", range(20))
def test_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(8, rng.choice([2, 3, 100]))), rng.lognormal(size=8)
    found = kmlib.kmeans(X, 3, sample_weight=weights, random_state=seed)
    assert found.sse == pytest.approx(brute_force(X, 3, weights))


@pytest.mark.parametrize("copies", [20, 400])
@pytest.mark.parametrize("seed", range(5))
def test_finds_every_blob_of_a_grid(copies, seed):
    groups = np.arange(25).repeat(copies)
    X = np.c_[groups // 5, groups % 5] + np.random.default_rng(seed).normal(
        0, 0.05, (25 * copies, 2)
    )
    assert same_partition(kmlib.kmeans(X, 25, init="random", random_state=seed).labels, groups)


@pytest.mark.filterwarnings("ignore::kmlib.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(12))
def test_is_never_worse_than_its_start(seed):
    X = np.random.default_rng(seed).lognormal(size=([100, 5000][seed % 2], 2 + seed))
    start = kmlib.kmeans(X, 6, refine=False, random_state=seed)
    assert kmlib.kmeans(X, 6, random_state=seed, effort=seed / 6).sse <= start.sse


@pytest.mark.parametrize("seed", range(8))
def test_pools_tight_groups_in_the_best_way(seed):
    X, groups = blobs(480, 20, 8, seed=seed)
    means = np.array([X[groups == g].mean(axis=0) for g in range(8)])
    least = ((X - means[groups]) ** 2).sum() + brute_force(means, 3, np.full(8, 60.0))
    assert kmlib.kmeans(X, 3).sse == pytest.approx(least)


def test_an_array_is_refined_only_on_request():
    X = np.c_[[0, 1, 10, 11, 20, 21], np.zeros(6)]
    assert kmlib.kmeans(X, 3, init=X[:3]).sse == 101
    assert kmlib.kmeans(X, 3, init=X[:3], refine=True).sse == 1.5


def test_restarts_keep_the_best():
    X = kmlib.load("iris").features
    sse = [kmlib.kmeans(X, 8, init="random", refine=False, n_init=n).sse for n in (1, 5, 50)]
    assert sse[0] >= sse[1] >= sse[2] < sse[0]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("options", [{}, {"refine": False, "init": "random"}])
def test_the_elbow_never_rises(seed, options):
    X = kmlib.load("iris").features
    curve = kmlib.elbow(X, 15, random_state=seed, **options).sse
    assert curve.index.tolist() == list(range(1, 16))
    assert curve[1] == pytest.approx(((X - X.mean()) ** 2).sum().sum())
    assert (curve.diff().dropna() < 0).all()


def test_groups_in_a_large_wide_table_are_found_in_little_memory():
    rng = np.random.default_rng(0)
    X, groups = rng.standard_normal((2900, 3000), np.float32), rng.integers(8, size=2900)
    X += rng.normal(0, 0.2, (8, 3000)).astype(np.float32)[groups]
    assert same_partition(kmlib.kmeans(X, 8).labels, groups)
    tracemalloc.start()
    kmlib.kmeans(X, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
