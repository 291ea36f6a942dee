import tracemalloc
from itertools import product

import numpy as np
import pytest
from oracle import blobs, brute_force, squared_distances

import kmlib
from kmlib._engine import dynamic_programme


@pytest.mark.parametrize("seed", range(30))
def test_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    x, k = rng.choice(30, 7, replace=False) * 1.0, 1 + seed % 4
    x[0], weights = x[1], rng.integers(1, 5, 7) * np.r_[1, 1, 0, 1, 1, 1, 1.0]
    assert kmlib.exact_1d(x, k, weights).sse == pytest.approx(brute_force(x[:, None], k, weights))


@pytest.mark.parametrize("k", [2, 7, 50])
@pytest.mark.parametrize("kind", ["normal", "lognormal", "poisson"])
def test_equals_ckwrap(k, kind):
    ckwrap = pytest.importorskip("ckwrap")
    rng = np.random.default_rng(k)
    x = rng.poisson(900, 5000) * 1.0 if kind == "poisson" else getattr(rng, kind)(size=5000)
    weights = rng.random(5000)
    assert kmlib.exact_1d(x, k).sse == pytest.approx(ckwrap.ckmeans(x, k).withinss.sum(), rel=1e-9)
    peer = ckwrap.ckmeans(x, k, weights=weights).withinss.sum()
    assert kmlib.exact_1d(x, k, weights).sse == pytest.approx(peer, rel=1e-9)
    assert kmlib.KMeans(k).fit(x[:, None]).inertia_ == kmlib.exact_1d(x, k).sse


def test_far_groups_cost_no_digits():
    x = np.random.default_rng(0).integers(0, 1000, 300) / 8
    both = kmlib.exact_1d(np.r_[x, x + 2.0**40, -1e15], 9)
    assert both.sse == pytest.approx(2 * kmlib.exact_1d(x, 4).sse, rel=1e-8)


def test_refusals():
    with pytest.raises(ValueError, match="3 clusters.* 2 distinct"):
        kmlib.exact_1d([1, 1, 2, 2], 3)
    with pytest.raises(ValueError, match="one column"):
        kmlib.exact_1d(np.eye(3), 2)


@pytest.mark.parametrize("seed", range(30))
def test_the_bound_is_below_the_minimum_and_above_the_spectral_bound(seed):
    rng = np.random.default_rng(seed)
    X, k = rng.normal(size=(8, 1 + seed % 5)) * rng.lognormal(size=1 + seed % 5), 1 + seed % 3
    spectral = (np.linalg.svd(X - X.mean(0), compute_uv=False)[k - 1 :] ** 2).sum()
    assert spectral - 1e-9 <= kmlib.lower_bound(X, k) <= brute_force(X, k)


def test_the_bound_is_tight_on_a_line_and_for_clear_groups():
    x = np.random.default_rng(0).normal(size=200)
    assert kmlib.lower_bound(np.c_[x, 2 * x], 4) == pytest.approx(5 * kmlib.exact_1d(x, 4).sse)
    X = blobs(600, 50, 3)[0]
    assert kmlib.lower_bound(X, 3) > 0.95 * kmlib.kmeans(X, 3).sse


def test_memory_is_forty_bytes_a_row():
    x = np.random.default_rng(0).normal(size=100_000)
    kmlib.exact_1d(x[:99], 4)
    tracemalloc.start()
    kmlib.exact_1d(x, 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 42 * len(x)


def least_sse(X, k, weights):
    """Brute force from pairwise distances, which no ratio of weights upsets."""
    pairs = np.outer(weights, weights) * squared_distances(X, X) / 2
    members = np.array(list(product(range(k), repeat=len(X))))[:, None] == np.c_[:k]
    within = ((members @ pairs) * members).sum(axis=2)
    return (within / np.maximum(members @ weights, 1e-300)).sum(axis=1).min()


@pytest.mark.parametrize("seed", range(25))
def test_weights_of_any_ratio(seed):
    assert kmlib.exact_1d([2, 11, 26, 21, 10, 4], 4, [1, 1, 1, 1e16, 1, 1]).sse == 2.5
    assert kmlib.exact_1d([2, 11, 26, 21, 10, 4], 5, [1e16, 1, 1e16, 1e16, 1, 1e16]).sse == 0.5
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(7, 2)), 10.0 ** rng.choice([-16, 0, 0, 0, 8, 16], 7)
    for rows in (X[:, :1], X):
        found = kmlib.kmeans(rows, 3, sample_weight=weights)
        assert sorted(set(found.labels)) == [0, 1, 2]
        assert found.sse == pytest.approx(least_sse(rows, 3, weights), rel=1e-5)


def test_many_values_with_extreme_weights_are_refused_a_proof_but_get_a_fit():
    x = np.random.default_rng(0).normal(size=50_000)
    weights = np.r_[1e16, np.ones(49_999)]
    with pytest.raises(ValueError, match="weights of at most 1e.06 times their median"):
        kmlib.exact_1d(x, 4, weights)
    centers = kmlib.kmeans(x[:, None], 4, sample_weight=weights).centers
    assert np.abs(centers - x[0]).min() < 1e-9
    assert kmlib.exact_1d(x, 4, np.exp(-8 * x**2)).sse > 0  # Tiny weights do no harm.


def test_a_long_fit_returns_to_python_often_enough_for_ctrl_c(monkeypatch):
    """With many values, a thread is handed one interval at a time."""
    calls = []

    def interrupted(function, sides):
        calls.append(function.args[0])
        raise KeyboardInterrupt

    monkeypatch.setattr(dynamic_programme, "map_tasks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kmlib.kmeans(np.arange(1e6)[:, None], 1000)
    assert calls == [1]
