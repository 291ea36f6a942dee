import tracemalloc

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

import kmlib
from kmlib import plots


def blobs(size, apart, k=3):
    return np.random.default_rng(0).normal(np.eye(k).repeat(size, axis=0) * apart)


def test_plain_groups_give_solid_squares_at_their_own_k():
    result = kmlib.consensus(blobs(40, 20), range(2, 6), resamples=20)
    labels = result.labels[result.rows]
    assert result.k == 3
    assert (np.diff(labels) >= 0).all()
    assert (result.matrix == (labels[:, None] == labels)).all()
    assert result.table.loc[3].tolist() == [0, 1, 1]
    assert (result.table["ambiguous"].drop(3) > 0.05).all()
    assert plots.consensus(result.at(4), ax=Figure().subplots()).get_label().startswith("k=4")


def test_the_matrix_matches_a_loop_of_scikit_learn():
    X, rng, together = blobs(40, 2.5), np.random.default_rng(1), 0
    for seed in range(60):
        labels = KMeans(3, random_state=seed).fit(rng.permutation(X)[:96]).predict(X)
        together += (labels[:, None] == labels) / 60
    result = kmlib.consensus(X, 3, resamples=200)
    assert abs(result.matrix - together[np.ix_(result.rows, result.rows)]).mean() < 0.02


def test_the_summaries_are_those_of_the_matrix():
    result = kmlib.consensus(blobs(30, 2), 4)
    labels, others = result.labels[result.rows], ~np.eye(90, dtype=bool)
    means = result.matrix.mean(axis=1, where=(labels[:, None] == labels) & others)
    assert_allclose(result.confidence[result.rows], means, rtol=1e-5)
    pairs = result.matrix[others]
    assert result.table["ambiguous"][4] == pytest.approx(np.mean((pairs > 0.1) & (pairs < 0.9)))


def test_a_long_table_needs_no_matrix_of_all_pairs():
    X = blobs(20_000, 10)
    kmlib.consensus(X[::100], 3, resamples=2)
    tracemalloc.start()
    result = kmlib.consensus(X, 3, resamples=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert len(result.matrix) <= 1_000
    assert len(result.confidence) == len(X)


def test_rows_without_weight_move_no_centre():
    X = np.vstack([blobs(30, 20), np.full((30, 3), 500)])
    result = kmlib.consensus(X, 3, sample_weight=np.arange(120) < 90, resamples=10)
    assert len(set(result.labels[[0, 30, 60]])) == 3
    assert (result.confidence[:90] > 0.45).all()


def test_few_distinct_rows_and_bad_input():
    assert kmlib.consensus(np.eye(3)[[0, 0, 0, 1, 1, 2]], 3).matrix.shape == (6, 6)
    for k, message in [(1, "at least 2"), ([], "empty"), ("3", "whole number"), (9, "distinct")]:
        with pytest.raises(ValueError, match=message):
            kmlib.consensus(np.eye(4), k)
    with pytest.raises(ValueError, match="not tried"):
        kmlib.consensus(np.eye(4), 2).at(3)
