"""The compiled code against the plain definitions at the top of the package."""

import numpy as np
import pytest
from oracle import blobs, brute_force, same_partition

import kmlib
from kmlib.exact import best_intervals
from kmlib.lloyd import cluster_means, nearest_centers
from kmlib.refine import hartigan, random_swap


@pytest.mark.parametrize("seed", range(5))
def test_each_step_is_the_nearest_centre_and_the_mean(seed):
    X = blobs(500, 3 + 9 * seed, 4, spread=1, seed=seed)[0]
    weights, centers = np.random.default_rng(seed).random(500), X[:6]
    for step in kmlib.lloyd_steps(X, centers, sample_weight=weights):
        labels, squares = nearest_centers(X, centers)
        assert (step.labels == labels).all()
        assert step.sse == pytest.approx(weights @ squares)
        centers = cluster_means(X, labels, weights)


def test_hartigan_leaves_a_fixed_point_of_lloyd():
    X, labels, ones = np.c_[[0, 2, 3.5]], np.array([0, 0, 1]), np.ones(3)
    assert (nearest_centers(X, cluster_means(X, labels, ones))[0] == labels).all()
    assert hartigan(X, labels, ones).tolist() == [0, 1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_no_move_of_hartigan_betters_a_refined_fit(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(80, 10)), rng.lognormal(size=80)
    labels = kmlib.kmeans(X, 9, sample_weight=weights).labels
    assert (hartigan(X, labels, weights) == labels).all()


def test_swaps_take_centres_to_other_groups():
    X, groups = blobs(40, 2, 4, spread=50)
    start = X[groups == 0][:4]
    plain = random_swap(X, start, np.ones(40), 30, np.random.default_rng(0))
    assert same_partition(nearest_centers(X, plain)[0], groups)
    assert same_partition(kmlib.kmeans(X, 4, init=start, refine=True).labels, groups)


@pytest.mark.parametrize("seed", range(10))
def test_the_recurrence_equals_brute_force_and_its_compiled_form(seed):
    rng = np.random.default_rng(seed)
    for n, k in [(8, 3), (200, 11)]:
        x, weights = np.sort(rng.lognormal(size=n)), rng.lognormal(size=n)
        labels = np.arange(k).repeat(np.diff(best_intervals(x, weights, k)))
        found = kmlib.exact_1d(x, k, weights)
        assert same_partition(found.labels, labels)
        assert n > 8 or found.sse == pytest.approx(brute_force(x[:, None], k, weights))
