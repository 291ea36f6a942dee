"""What every fit promises, on ordinary and on hard input."""

import multiprocessing
import os
import subprocess
import sys
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from oracle import blobs, same_partition, squared_distances
from scipy import sparse

import kmlib
from kmlib._engine.threads import map_tasks, thread_count
from kmlib.seeding import SEEDINGS

FITS = {
    "refined": kmlib.KMeans,
    "textbook": partial(kmlib.KMeans, refine=False),
    "online": kmlib.MiniBatchKMeans,
}
X3, GROUPS = blobs(300, 3, 3, spread=40)


@pytest.fixture(params=FITS)
def make(request):
    return FITS[request.param]


@pytest.mark.filterwarnings("ignore::kmlib.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(20))
def test_labels_sse_and_numbering(make, seed):
    rng = np.random.default_rng(seed)  # Small whole numbers: many ties.
    X = rng.integers(0, 6, (rng.choice([40, 200, 5000]), 2)).astype(["f4", "f8"][seed % 2])
    before = X.copy()
    model = make(7, max_iter=[1, 100][seed % 3 > 0], random_state=seed).fit(X)
    assert (before == X).all()
    assert X.flags.writeable
    assert (model.labels_ == model.predict(X)).all()
    assert model.inertia_ == pytest.approx(
        squared_distances(X, model.cluster_centers_).min(1).sum(), rel=1e-11
    )
    assert model.score(X) == pytest.approx(-model.inertia_, rel=1e-11)
    assert model.cluster_sizes_.tolist() == np.bincount(model.labels_).tolist()
    assert model.cluster_sizes_.min() > 0
    keys = list(zip(-model.cluster_sizes_, model.cluster_centers_.tolist(), strict=True))
    assert keys == sorted(keys)


def bits(make, X):
    model = make(12).fit(X)
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_


def test_same_bits_at_any_number_of_threads(make, monkeypatch):
    X, results = blobs(30_000, 10, 9, spread=1)[0], set()
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for count in (1, 2, 7):
        results.add(bits(partial(make, n_threads=count), X))
    with ThreadPoolExecutor(3) as pool:
        results.update(pool.map(bits, [make] * 3, [X] * 3))
    assert len(results) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_after_a_fork():
    X = blobs(30_000, 10, 12)[0]
    expected = bits(kmlib.KMeans, X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(bits, (kmlib.KMeans, X)).get(60) == expected


def test_helpers_that_come_and_go_change_nothing(monkeypatch):
    X = blobs(9000, 30, 1)[0]
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)

    def steps(count, pause):
        with kmlib.threads(count):
            for step in kmlib.lloyd_steps(X, X[:6], max_iter=40):
                time.sleep(pause * (step.iteration % 3))
                yield step.centers.tobytes(), step.labels.tobytes()

    alone = list(steps(1, 0))
    with ThreadPoolExecutor(4) as pool:
        runs = pool.map(lambda run: list(steps(2 + run % 4, run * 2e-5)), range(12))
        assert all(run == alone for run in runs)


def test_thread_limits_are_obeyed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert thread_count() == 6
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert thread_count() == 3
    with kmlib.threads(2):
        assert thread_count() == 2
        assert map_tasks(lambda _: thread_count(), range(3)) == [1, 1, 1]
    with kmlib.threads(99):
        assert thread_count() == 6


@pytest.mark.filterwarnings("ignore::kmlib.ConvergenceWarning")
@pytest.mark.parametrize("n", [500, 8000])
def test_the_last_digits_do_not_steer_the_search(make, n):
    """Another processor's logarithm or BLAS changes them."""
    X = blobs(n, 6, 1)[0]
    assert (make(15).fit_predict(X) == make(15).fit_predict(X * (1 + 3e-16))).all()


def test_the_mathematics_imports_nothing_heavy():
    script = (
        "import sys, kmlib; assert 'numpy' not in sys.modules\n"
        "kmlib.kmeans([[0, 1], [2, 3], [9, 9]], 2); kmlib.minibatch_kmeans\n"
        "print({'sklearn', 'matplotlib', 'pandas', 'dask', 'IPython'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(("offset", "dtype"), [(1e5, "f4"), (1.7e9, "f8")])
def test_large_offsets(make, offset, dtype):
    X = (offset + np.c_[[0, 1, 3, 4]]).astype(dtype)
    model = make(2).fit(X)
    assert same_partition(model.labels_, [0, 0, 1, 1])
    assert (model.predict(X) == model.labels_).all()


def test_a_huge_constant_column_changes_nothing(make):
    assert (make(3).fit_predict(np.c_[X3, np.full(300, 1e12)]) == make(3).fit_predict(X3)).all()


@pytest.mark.parametrize("scale", [1e200, 1e-200, 1e-160])
@pytest.mark.parametrize("columns", [1, 3])
def test_extreme_scales_name_the_range(make, scale, columns):
    with pytest.raises(ValueError, match="range"):
        make(3).fit(X3[:, :columns] * scale)


@pytest.mark.parametrize(("scale", "dtype"), [(1e100, "f8"), (1e-100, "f8"), (1e35, "f4")])
def test_large_and_small_scales_work(make, scale, dtype):
    assert same_partition(make(3).fit_predict((X3 * scale).astype(dtype)), GROUPS)


@pytest.mark.parametrize(("fitted", "asked"), [("f4", "f8"), ("f8", "f4")])
def test_fit_and_predict_in_different_precisions(make, fitted, asked):
    model = make(3).fit(X3.astype(fitted))
    assert (model.predict(X3.astype(asked)) == model.labels_).all()
    assert (model.transform(X3.astype(asked)).argmin(1) == model.labels_).all()


@pytest.mark.parametrize("refine", [True, False])
def test_an_outlier_does_not_loosen_the_stopping_rule(refine):
    X = np.r_[np.random.default_rng(0).normal(size=(3000, 2)), [[99_999, 0]]]
    found = kmlib.kmeans(X, 8, refine=refine)
    means = [X[found.labels == c].mean(0) for c in range(8)]
    np.testing.assert_allclose(found.centers, means, atol=1e-10)


@pytest.mark.parametrize("n", [60, 6000])
def test_weights_act_as_copies(make, n):
    X = blobs(n, 2, 4, spread=5)[0]
    weights = np.random.default_rng(0).integers(0, 4, n)
    X[weights == 0] *= 1e6
    weighted, repeated = make(4).fit(X, sample_weight=weights), make(4).fit(X.repeat(weights, 0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-8)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)
    assert (weighted.cluster_sizes_ == repeated.cluster_sizes_).all()


def test_an_empty_cluster_is_refilled(make):
    model = make(3, init=np.c_[[4, 0, 1]]).fit(np.c_[[1, 2, 3]])
    assert model.inertia_ == 0
    assert sorted(model.labels_) == [0, 1, 2]


@pytest.mark.parametrize("init", SEEDINGS)
@pytest.mark.parametrize("copies", [5, 400])
def test_as_many_clusters_as_distinct_rows(make, init, copies):
    X = np.random.default_rng(0).normal(size=(16, 3)).repeat([copies] * 15 + [1], axis=0)
    model = make(16, init=init).fit(X)
    assert model.inertia_ == 0
    assert len(set(model.labels_)) == 16


@pytest.mark.parametrize("init", [*SEEDINGS, np.eye(5, 2)], ids=[*SEEDINGS, "array"])
@pytest.mark.parametrize("copies", [1, 9])
def test_too_few_distinct_rows(make, init, copies):
    with pytest.raises(ValueError, match="5 clusters.* 3 distinct rows"):
        make(5, init=init).fit(np.repeat([[0.1, 1], [2, 3], [5, 7]], copies, axis=0))


@pytest.mark.parametrize("seed", range(5))
def test_ten_far_rows_get_their_own_cluster(make, seed):
    X = blobs(20_000, 2, 3, seed=seed)[0]
    X[5000:5010] += 1000
    assert make(4, random_state=seed).fit(X).cluster_sizes_[-1] == 10


WHOLE = np.round(X3)
FORMS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "read-only": lambda X: np.frombuffer(X.tobytes()).reshape(X.shape),
    "integer": lambda X: X.astype(np.int16),
    "list": np.ndarray.tolist,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "arrow": lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array(make, form):
    assert bits(make, FORMS[form](WHOLE)) == bits(make, WHOLE)


def test_booleans():
    assert kmlib.kmeans(WHOLE > 0, 2).sse == kmlib.kmeans((WHOLE > 0) * 1.0, 2).sse


def spoilt(value, dtype=float):
    X = X3.astype(dtype)
    X[17, 2] = value
    return X


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (spoilt(np.nan), r"NaN\) at row 17, column 2"),
        (spoilt(np.nan)[:, 2:], r"NaN\) at row 17, column 0"),
        (spoilt(-np.inf), "infinity at row 17, column 2"),
        (spoilt("n/a", object), "text, 'n/a', at row 17, column 2"),
        (np.ma.masked_invalid(spoilt(np.nan)), "masked value at row 17, column 2"),
        (pd.DataFrame(spoilt(np.nan), columns=[*"abc"]).convert_dtypes(), r"17, column 2 \('c'"),
        (X3[:0], "no rows"),
        (X3[:, 0], "2D array"),
        (sparse.csr_array(spoilt(np.nan)), r"NaN\) at row 17, column 2"),
    ],
)
def test_bad_data_is_named(make, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make(3).fit(X)


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_data_is_named_after_the_fit_too(method, value):
    with pytest.raises(ValueError, match="row 17, column 2"):
        getattr(kmlib.KMeans(3).fit(X3), method)(spoilt(value))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": -np.arange(300)}, "not negative.*row 1"),
        ({"sample_weight": [1, 2]}, "300 rows"),
        ({"init": "best"}, "Unknown seeding 'best'"),
        ({"init": np.ones((2, 3))}, r"\(3, 3\) is needed"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"random_state": -1}, "seed"),
    ],
)
@pytest.mark.parametrize("function", ["kmeans", "minibatch_kmeans"])
def test_bad_options_are_named(function, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(kmlib, function)(X3, 3, **options)


def test_stopping_at_max_iter_warns():
    X = blobs(2000, 5, 1)[0]
    with pytest.warns(kmlib.ConvergenceWarning, match="max_iter=2"):
        assert not kmlib.KMeans(8, refine=False, max_iter=2).fit(X).converged_
    with warnings.catch_warnings(action="error"):
        assert kmlib.KMeans(8).fit(X).converged_


@pytest.mark.parametrize(
    ("kind", "shape"), [*((kind, (100_000, 60)) for kind in FITS), ("refined", (400, 30_000))]
)
def test_a_memory_map_is_not_copied(kind, shape, tmp_path):
    make = FITS[kind]
    np.save(tmp_path / "X.npy", blobs(*shape, 4)[0])
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    make(4).fit(X)  # Compiling takes memory too.
    tracemalloc.start()
    make(4).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("seed", range(30))
def test_numbering_ends_when_ties_keep_changing_the_sizes(seed):
    X = np.random.default_rng(seed).integers(0, 2, (150, 10))
    found = kmlib.kmeans(X, 60, refine=False, tol=1, random_state=seed)  # It stops on the seeds.
    assert (np.diff(found.sizes) <= 0).all()
    assert (found.labels == kmlib.nearest(X, found.centers)[0]).all()
