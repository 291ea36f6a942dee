import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_info, threadpool_limits

import kmlib
from kmlib._engine.covariance import reduce_columns, scatter_of
from kmlib._engine.threads import threads
from kmlib.decomposition import Components, components_of, fit_pca


def table(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 3)) @ rng.normal(size=(3, d)) + rng.normal(5, 1, size=(n, d))


@pytest.mark.parametrize(
    "shape", [(50, 4), (30, 30), (20, 300), (60_001, 11), (150, 5000), (1300, 1200)]
)
@threadpool_limits.wrap(1)
def test_components_match_a_full_svd(shape):
    X = table(*shape)
    count = 3 if len(X) == 1300 else min(X.shape[1], 5)
    ours, peer = fit_pca(X, count), PCA(count, svd_solver="full").fit(X)
    assert_allclose(ours.axes, peer.components_, atol=1e-9)
    assert_allclose(ours.variance, peer.explained_variance_, rtol=1e-10)
    assert_allclose(ours.variance_ratio, peer.explained_variance_ratio_, rtol=1e-10)
    assert_allclose(ours.transform(X), peer.transform(X), atol=1e-8)


@pytest.mark.parametrize(
    "X",
    [table(40, 6), table(12, 90), table(4, 50).repeat(3, axis=0), np.ones((5, 9)), np.eye(4, 9)],
    ids=["tall", "wide", "repeated rows", "constant", "tied"],
)
def test_all_components_are_orthonormal_and_lose_nothing(X):
    fitted = fit_pca(X)
    assert_allclose(fitted.axes @ fitted.axes.T, np.eye(min(X.shape)), atol=1e-10)
    assert_allclose(fitted.inverse(fitted.transform(X)), X, atol=1e-10)
    assert fitted.variance_ratio.sum() == pytest.approx(float(X.std(axis=0).any()))


@pytest.mark.parametrize(
    "spectrum", [[9, 7, 5, 3], [9, 9, 9, 2], [9, 9, 7, 2], [9, 7, 7, 7], [9, 1e-3], [1] * 50, []]
)
def test_a_few_components_of_a_large_square_table_are_exact(spectrum):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(1200, len(spectrum)))
    scores = np.linalg.qr(scores - scores.mean(axis=0))[0] * spectrum
    X = scores @ np.linalg.qr(rng.normal(size=(1250, len(spectrum))))[0].T
    fitted = fit_pca(X, 3)
    expected = np.square([*spectrum, 0, 0, 0][:3]) / 1199
    assert_allclose(fitted.variance, expected, atol=1e-14)
    assert_allclose(fitted.transform(X).var(axis=0, ddof=1), expected, atol=1e-14)
    assert_allclose(fitted.axes @ fitted.axes.T, np.eye(3), atol=1e-10)


WAYS = {"scatter": (4001, 131), "gram": (131, 4001), "lanczos": (701, 803)}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("first", [1, 1e4])
@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_float32_keeps_its_digits(way, first, scale):
    X = table(*WAYS[way])
    X += first * np.outer(np.sin(np.arange(len(X))), X[0]) + 100
    X = (X * scale).astype(np.float32)
    ours, peer = fit_pca(X, 3), PCA(3, svd_solver="full").fit(X.astype(float))
    assert_allclose(ours.variance, peer.explained_variance_, rtol=1e-5)
    assert_allclose(ours.axes, peer.components_, atol=1e-5)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("scale", [1e-120, 1e120])
def test_units_do_not_matter(way, scale):
    X = table(*WAYS[way])
    plain, scaled = fit_pca(X, 2), fit_pca(X * scale, 2)
    assert_allclose(scaled.axes, plain.axes, atol=1e-10)
    assert_allclose(scaled.variance, plain.variance * scale**2, rtol=1e-10)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [2, 9])
def test_a_missing_value_is_named(way, dtype, count):
    X = table(*WAYS[way]).astype(dtype)
    fitted = fit_pca(X, count)
    X[-2, 100] = np.nan
    for call in (lambda: fit_pca(X, count), lambda: fitted.transform(X)):
        with pytest.raises(ValueError, match=f"row {len(X) - 2}, column 100"):
            call()


@pytest.mark.parametrize("seed", range(40))
def test_any_shape_and_spectrum_matches_an_svd(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(130, 420, 2)
    rank, count = rng.choice([2, 12, 129]), rng.integers(1, 7)
    strengths = np.arange(1.0, rank + 1) ** -rng.choice([0, 0.5, 4])
    X = (rng.normal(size=(n, rank)) * strengths) @ rng.normal(size=(rank, d)) + 7
    fitted, C = fit_pca(X, count), X - X.mean(axis=0)
    variance = np.linalg.svd(C, compute_uv=False)[:count] ** 2 / (n - 1)
    floor = 1e-13 * variance[0]
    assert_allclose(fitted.variance, variance, rtol=1e-9, atol=floor)
    assert_allclose(np.cov(fitted.transform(X).T), np.diag(variance), atol=100 * floor)


@pytest.mark.parametrize("d", [13, 70, 300])
@pytest.mark.parametrize("count", [1, 3, 9, 13])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scores_are_products_with_the_axes(d, count, dtype):
    X = (table(203, d) + 1e4).astype(dtype)
    fitted = fit_pca(X, count)
    tolerance = 1e-4 if dtype == np.float32 else 1e-12
    assert_allclose(fitted.transform(X), (X - fitted.mean) @ fitted.axes.T, atol=tolerance)


@pytest.mark.parametrize("X", [table(30, 700), table(5, 90).repeat(4, axis=0), np.ones((3, 80))])
def test_reduced_rows_keep_their_distances(X):
    assert reduce_columns(X).shape[1] <= len(X)
    assert_allclose(pdist(reduce_columns(X)), pdist(X), atol=1e-6)


def test_loadings_of_standardised_columns_are_correlations():
    X = table(200, 4)
    X /= X.std(axis=0, ddof=1)
    fitted = fit_pca(X, 2)
    assert_allclose(fitted.loadings, np.corrcoef(X.T, fitted.transform(X).T)[:4, 4:])


@pytest.mark.parametrize(("offset", "dtype"), [(1000, np.float32), (1e8, np.float64)])
@pytest.mark.parametrize("padding", [0, 10])
def test_an_offset_costs_no_digits(offset, dtype, padding):
    X = np.pad([[3, 0], [-3, 0], [0, 1], [0, -1]], [(0, 0), (0, padding)]) + offset
    assert_allclose(fit_pca(X.astype(dtype), 2).variance_ratio, [0.9, 0.1], rtol=1e-12)
    assert kmlib.pca(X.astype(dtype)).dtype == dtype


def test_small_components_survive_beside_a_huge_column():
    X = table(500, 6) * [1, 1e-2, 1e9, 1, 1e3, 1]
    assert_allclose(
        fit_pca(X).variance, PCA(svd_solver="full").fit(X).explained_variance_, rtol=1e-5
    )


def test_signs_do_not_depend_on_the_order_of_rows():
    rng = np.random.default_rng(0)
    x = rng.random(101)
    for _ in range(20):
        x = rng.permutation(x)
        assert_allclose(fit_pca(np.column_stack([x, 1 - x]), 1).axes, [[0.5**0.5, -(0.5**0.5)]])


@pytest.mark.parametrize("shape", [(100, 2000), (300, 3000), (3000, 300), (700, 700), (1200, 1300)])
def test_same_bits_whatever_the_threads(shape):
    X = np.random.default_rng(0).normal(size=shape)
    before = threadpool_info()
    with threads(1), threadpool_limits(1):
        alone = kmlib.pca(X, 5)
    assert_array_equal(kmlib.pca(X, 5), alone)
    assert threadpool_info() == before


def test_merged_blocks_equal_the_whole():
    X = np.sort(table(100, 5), axis=0)
    merged = scatter_of(X[:1]).merge(scatter_of(X[1:60])).merge(scatter_of(X[60:]))
    assert_allclose(merged.matrix, 99 * np.cov(X.T))
    assert_allclose(components_of(merged, 2).axes, fit_pca(X, 2).axes)


@pytest.mark.parametrize("shape", [(200_000, 20), (100, 40_000)])
def test_no_centred_copy_is_made(shape):
    X = table(*shape)
    kmlib.pca(X[:50, :10])
    tracemalloc.start()
    kmlib.pca(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


@pytest.mark.parametrize("share", [0.3, 0.8, 0.99])
def test_a_share_of_the_variance_sets_the_count(share):
    X = table(100, 12)
    assert len(fit_pca(X, share).axes) == PCA(share).fit(X).n_components_


@pytest.mark.parametrize(
    ("rows", "count", "message"),
    [(9, 4, "at most 3"), (2, 3, "at most 2"), (9, 0, "at least 1"), (1, 1, "at least 2 rows")],
)
def test_impossible_requests_are_refused(rows, count, message):
    with pytest.raises(ValueError, match=message):
        fit_pca(table(rows, 3), count)


def sparse_table(n, d):
    """A few strong columns, and one full column far from 0."""
    X = sparse.random_array((n, d), density=0.02, rng=0).toarray() * (1 + 30 / np.arange(1, d + 1))
    X[:, 3] += 1e8
    return X


@pytest.mark.parametrize("shape", [(300, 40), (40, 300), (900, 600), (600, 900)])
@pytest.mark.parametrize("count", [4, 0.5])
def test_a_sparse_table_has_the_components_of_the_dense_one(shape, count):
    X = sparse_table(*shape)
    ours, peer = fit_pca(sparse.csc_array(X), count), PCA(count, svd_solver="full").fit(X)
    assert_allclose(ours.axes, peer.components_, atol=1e-6)
    assert_allclose(ours.variance_ratio, peer.explained_variance_ratio_, rtol=1e-7)
    assert_allclose(ours.transform(sparse.csr_matrix(X)), (X - ours.mean) @ ours.axes.T, atol=1e-10)


def test_a_sparse_table_is_not_made_dense():
    X = sparse.random_array((20_000, 30_000), density=1e-4, dtype=np.float32, rng=0)
    tracemalloc.start()
    scores = kmlib.pca(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.dtype == np.float32
    assert peak < 5e7
    with pytest.raises(ValueError, match="n_components=50"):
        fit_pca(X)


@pytest.mark.parametrize("side", [9, 700])
def test_a_sparse_table_of_zeros_has_no_variance(side):
    assert not kmlib.pca(sparse.csr_array((side, side))).any()


def test_axes_that_do_not_fit_the_mean_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        Components(np.zeros(40), np.eye(2), np.ones(2), 2.0, 9).transform(np.ones((5, 40)))
