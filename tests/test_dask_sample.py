"""A fit on Dask starts on one weighted sample."""

import dask.array as da
import numpy as np
import pytest
from oracle import blobs, same_partition

import kmlib
from kmlib._engine.sampling import sensitivity_sample
from kmlib.seeding import SEEDINGS


def test_clear_groups_take_few_passes_and_a_rare_one_is_kept():
    X, groups = blobs(300_000, 4, 6)
    X[70_000:70_005], groups[70_000:70_005] = X[70_000:70_005] / 100 + 500, 6
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    found = kmlib.kmeans(da.from_array(X, (60_000, 4)).map_blocks(read, meta=X[:0]), 7)
    assert sum(reads) <= 3 * len(X)
    assert same_partition(found.labels.compute(), groups)


def test_the_sample_estimates_the_sse_of_any_centres():
    rng = np.random.default_rng(0)
    X, weights = rng.lognormal(0, 1.5, (50_000, 3)), rng.integers(0, 4, 50_000) * 1.0
    rows, mass = sensitivity_sample(X, weights, 5, 5000, rng)
    assert len(rows) < 5200
    for centers in (X[:1], X[:5], X[:20]):
        whole = weights @ kmlib.nearest(X, centers)[1]
        assert mass @ kmlib.nearest(rows, centers)[1] == pytest.approx(whole, rel=0.05)


@pytest.mark.parametrize("init", SEEDINGS)
def test_a_small_table_gives_the_fit_in_memory(init):
    X = blobs(900, 3, 5, spread=3)[0]
    found = kmlib.kmeans(da.from_array(X, (250, 3)), 5, init=init)
    np.testing.assert_allclose(found.centers, kmlib.kmeans(X, 5).centers)


def test_the_elbow():
    X = blobs(900, 3, 4)[0]
    np.testing.assert_allclose(kmlib.elbow(da.from_array(X, (250, 3)), 4), kmlib.elbow(X, 4))
