import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing

import kmlib
from kmlib._engine.threads import threads
from kmlib.scaling import fit_min_max, fit_standard, summarise

TRANSFORMS = [kmlib.min_max_scale, kmlib.standard_scale, kmlib.pca]


@pytest.mark.parametrize("shape", [(1, 3), (7, 1), (301, 3), (1001, 33), (5, 700), (400_001, 6)])
def test_scaling_matches_scikit_learn(shape):
    X = np.random.default_rng(0).lognormal(size=shape)
    assert_allclose(kmlib.min_max_scale(X), preprocessing.minmax_scale(X), atol=1e-14)
    assert_allclose(kmlib.standard_scale(X), preprocessing.scale(X), atol=1e-11)


def test_min_max_reaches_both_ends_exactly():
    scaled = kmlib.min_max_scale(np.random.default_rng(0).normal(size=(20, 500)))
    assert set(scaled.min(axis=0)) == {0}
    assert set(scaled.max(axis=0)) == {1}


@pytest.mark.parametrize("scale", [kmlib.min_max_scale, kmlib.standard_scale])
@pytest.mark.parametrize("value", [0.1, 1e12, -1e200])
def test_a_constant_column_becomes_zero(scale, value):
    X = np.column_stack([np.full(600_000, value), np.arange(600_000)])
    assert not scale(X)[:, 0].any()


@pytest.mark.parametrize(
    ("column", "expected"),
    [([0, 1e-7, 2e-7], [0, 0.5, 1]), ([1e7, 1e7 + 1, 1e7 + 3], [0, 1 / 3, 1])],
)
def test_min_max_of_narrow_float32_columns(column, expected):
    scaled = kmlib.min_max_scale(np.float32(column)[:, None])
    assert scaled.dtype == np.float32
    assert_array_equal(scaled[:, 0], np.float32(expected))


def test_an_offset_costs_no_digits():
    X = np.random.default_rng(0).integers(0, 5, size=(5000, 2))
    assert_allclose(fit_standard(X + 1e15).scale, X.std(axis=0), rtol=1e-12)


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_extreme_units_work_or_name_the_range(factor):
    X = np.random.default_rng(0).normal(size=(30, 3))
    assert_allclose(kmlib.min_max_scale(X * factor), kmlib.min_max_scale(X), atol=1e-15)
    for transform, table in [(kmlib.standard_scale, X), (kmlib.pca, X), (kmlib.pca, X.T)]:
        with pytest.raises(ValueError, match=r"runs from .* a range too"):
            transform(table * factor)


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="too wide"):
        kmlib.min_max_scale([[-1e308], [1e308]])
    with pytest.raises(ValueError, match="beyond the range of float32"):
        fit_min_max([[0], [1e-30]]).transform(np.float32([[1e30]]))


@pytest.mark.parametrize("fit", [fit_min_max, fit_standard])
def test_inverse_undoes_transform(fit):
    X = np.random.default_rng(0).normal(5, 3, size=(50, 4))
    X[:, 1] = 7
    assert_allclose(fit(X).inverse(fit(X).transform(X)), X)
    with pytest.raises(ValueError, match="expected 4 columns"):
        fit(X).transform(X[:, :2])


def test_merged_summaries_equal_the_whole():
    X = np.sort(np.random.default_rng(0).normal(size=(100, 3)), axis=0)
    merged = summarise(X[:1]).merge(summarise(X[1:70])).merge(summarise(X[70:]))
    assert_allclose(merged.mean, X.mean(axis=0))
    assert_allclose(merged.squares, 100 * X.var(axis=0))
    assert_array_equal(merged.span, np.ptp(X, axis=0))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_every_layout_gives_the_plain_result_and_is_left_alone(transform):
    X = np.random.default_rng(0).integers(0, 2, size=(40, 4)).astype(float)
    frozen = X.copy()
    frozen.flags.writeable = False
    frame = pd.DataFrame(X)
    expected = transform(X)
    assert_array_equal(X, frozen)
    assert X.flags.writeable
    for same in [
        frozen,
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        *(X.astype(kind) for kind in [">f8", int, bool]),
        *(frame.astype(kind) for kind in ["Int64", "float64[pyarrow]"]),
    ]:
        assert_array_equal(transform(same), expected)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("shape", [(300, 4), (4, 300)])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_named(transform, shape, value, cause):
    X = np.ones(shape)
    X[3, 2] = value
    with pytest.raises(ValueError, match=f"{cause}.* row 3, column 2"):
        transform(X)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_unusable_tables_are_refused(transform):
    with pytest.raises(ValueError, match="no rows"):
        transform(np.empty((0, 3)))


@pytest.mark.parametrize("scale", [kmlib.min_max_scale, kmlib.standard_scale])
def test_scaling_would_make_a_sparse_matrix_dense(scale):
    with pytest.raises(TypeError, match="sparse"):
        scale(sparse.eye_array(3))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_same_bits_on_one_thread(transform):
    X = np.random.default_rng(0).normal(size=(150_000, 20))
    with threads(1):
        alone = transform(X)
    assert_array_equal(transform(X), alone)
