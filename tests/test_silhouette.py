import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_samples

import kmlib
from kmlib._engine.threads import threads


def labelled(n, d, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    return rng.normal(size=(n, d)) + 2 * rng.normal(size=(k, d))[labels], labels


@pytest.mark.parametrize(("n", "d", "k"), [(9, 1, 2), (1500, 20, 3), (60, 900, 4), (100, 3, 70)])
def test_widths_equal_scikit_learns(n, d, k):
    X, labels = labelled(n, d, k)
    result = kmlib.silhouettes(X, labels)
    assert_allclose(result.values, silhouette_samples(X, labels), atol=1e-10)
    assert result.error == 0
    assert kmlib.silhouette(X, labels) == pytest.approx(result.values.mean())


@pytest.mark.parametrize(("offset", "dtype"), [(0, float), (1.7e9, float), (1e5, np.float32)])
def test_repeats_offsets_and_a_far_cluster_cost_no_digits(offset, dtype):
    X, labels = labelled(400, 2, 3)
    X = (X.round() + offset + 1e9 * (labels == 0)[:, None]).astype(dtype)
    expected = silhouette_samples(cdist(X, X), labels, metric="precomputed")
    assert_allclose(kmlib.silhouettes(X, labels).values, expected, atol=1e-10)


def test_identical_rows_score_zero():
    assert kmlib.silhouette(np.ones((6, 2)), [0, 0, 0, 1, 1, 1]) == 0


def test_labels_may_be_text():
    X, labels = labelled(50, 2, 3)
    names = np.array(["b", "c", "a"])[labels]
    assert_array_equal(kmlib.silhouettes(X, names).labels, names)
    assert kmlib.silhouette(X, list(names)) == pytest.approx(kmlib.silhouette(X, labels))


def test_a_sample_keeps_a_rare_cluster_and_exact_widths():
    X, labels = labelled(20_000, 2, 2)
    X[:10] += 100
    labels[:10] = 2
    sample = kmlib.silhouettes(X, labels, sample_size=200)
    assert_array_equal(sample.rows[sample.labels == 2], range(10))
    assert sample.weights.sum() == pytest.approx(20_000)
    rare = cdist(X[:1], X)[0]
    outside = min(rare[labels == 0].mean(), rare[labels == 1].mean())
    assert sample.values[0] == pytest.approx(1 - rare[1:10].mean() / outside)


def test_the_stated_error_is_the_spread_of_the_estimates():
    X, labels = labelled(1000, 3, 4)
    exact = kmlib.silhouette(X, labels)
    samples = [kmlib.silhouettes(X, labels, sample_size=200, random_state=s) for s in range(200)]
    misses = [(sample.mean - exact) / sample.error for sample in samples]
    assert abs(np.mean(misses)) < 0.3
    assert 0.85 < np.std(misses) < 1.2


def test_no_distance_matrix_is_held_and_threads_change_nothing():
    X, labels = labelled(6000, 5, 3)
    with threads(1):
        alone = kmlib.silhouettes(X, labels).values
    tracemalloc.start()
    with threads(2):
        assert_array_equal(kmlib.silhouettes(X, labels).values, alone)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize(
    ("factor", "labels", "message"),
    [
        (1, [0, 0, 0, 0], "at least 2 clusters"),
        (1, [0, 1, 2, 3], "fewer clusters than rows"),
        (1, [0, 1], "has 4 rows"),
        (1, [0, 1, np.nan, 1], "row 2 is missing"),
        (np.nan, [0, 0, 1, 1], "NaN"),
        (1e200, [0, 0, 1, 1], "range"),
        (1e-200, [0, 0, 1, 1], "range"),
    ],
)
def test_bad_input_is_named(factor, labels, message):
    with pytest.raises(ValueError, match=message):
        kmlib.silhouette(np.eye(4) * factor, labels)


def test_a_sample_of_many_clusters_has_exact_widths():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(900, 4)), rng.integers(40, size=900)
    found = kmlib.silhouettes(X, labels, sample_size=400)
    np.testing.assert_allclose(found.values, silhouette_samples(X, labels)[found.rows], atol=1e-9)
