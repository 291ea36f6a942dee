import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression
from scipy.stats import kstest, skew
from sklearn import metrics

import kmlib
from kmlib import plots
from kmlib._engine.threads import threads
from kmlib.clustering import elbow_fits
from kmlib.selection.dither import dither
from kmlib.selection.null import Null, _rising, unimodal
from kmlib.selection.valleys import valley_between, valley_score

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def blobs(sizes, d=5, apart=8, seed=0):
    """Normal groups at the corners of a simplex."""
    centres = np.eye(len(sizes), d).repeat(sizes, axis=0) * apart / 2**0.5
    return centres + np.random.default_rng(seed).normal(size=centres.shape)


def severity(rng, n=1500, items=21):
    """Answers from 0 to 3 that follow one skewed trait, and pile up at both ends."""
    return np.clip(rng.normal(rng.gamma(2, 0.6, (n, 1)), 0.6, (n, items)).round(), 0, 3)


NO_GROUPS = {
    "normal": lambda rng: rng.normal(size=(400, 5)),
    "uniform": lambda rng: rng.random((400, 2)),
    "one column": lambda rng: rng.random((300, 1)),
    "skewed": lambda rng: rng.lognormal(size=(400, 3)),
    "severity": severity,
    "two items": lambda rng: severity(rng, items=2),
    "imputed": lambda rng: np.where(rng.random((1500, 2)) < 0.1, 1.4, severity(rng, items=2)),
    "logged counts": lambda rng: np.log1p(rng.poisson(rng.lognormal(size=(1500, 1)))),
    "wide": lambda rng: rng.normal(size=(60, 2000)),
    "many rows": lambda rng: rng.normal(size=(25_000, 5)),
}


@pytest.mark.parametrize("kind", NO_GROUPS)
def test_one_population_shows_no_groups_but_gets_segments(kind):
    choice = kmlib.choose_k(NO_GROUPS[kind](np.random.default_rng(0)), 6)
    assert (choice.k, choice.evidence, choice.alternatives) == (1, "none", ())
    assert choice.reason.startswith("No evidence of groups")
    assert "continuum" not in choice.reason
    assert choice.segments > 1
    assert f"{choice.segments} segments" in choice.reason


@pytest.mark.parametrize(
    ("sizes", "d", "apart"),
    [
        ([300, 40], 2, 7),
        ([200, 150, 30, 60, 400, 25, 90], 10, 7),
        ([6, 5, 7], 3, 25),
        ([30, 14, 10, 6], 2000, 40),
    ],
)
def test_separate_groups_are_counted(sizes, d, apart):
    choice = kmlib.choose_k(blobs(sizes, d, apart))
    assert choice.k == choice.segments == len(sizes)
    assert choice.verdict == f"{len(sizes)} separate groups"


@pytest.mark.parametrize("step", [1e-6, 1])
def test_groups_in_a_line_are_counted_even_if_rounded(step):
    x = np.random.default_rng(0).normal(np.repeat([0, 8, 16, 30], [200, 50, 300, 80]))
    assert kmlib.choose_k((x / step).round()[:, None]).k == 4


@pytest.mark.parametrize("d", [2, 50])
def test_a_few_repeated_points_are_groups(d):
    choice = kmlib.choose_k(np.random.default_rng(0).normal(size=(3, d)).repeat(5, axis=0))
    assert choice.k == len(choice.table) == 3


def test_an_outlier_is_no_group_but_gets_its_own_cluster():
    choice = kmlib.choose_k(np.vstack([blobs([100, 80, 60]), np.full(5, 99_999)]))
    assert (choice.k, choice.segments) == (3, 4)
    assert "k = 4" in choice.reason


def test_a_rare_group_is_counted_though_k_means_passes_it_over():
    choice = kmlib.choose_k(blobs([4000, 4000, 15], apart=10))
    assert (choice.k, choice.segments) == (3, 2)
    assert "better with k = 2" in choice.reason


def test_more_groups_than_k_max_are_reported():
    choice = kmlib.choose_k(blobs([60] * 5), 3)
    assert choice.k == 3
    assert "5 separate groups" in choice.reason


def test_overlapping_groups_get_one_k_whatever_k_max_is():
    X = blobs([150] * 4, apart=3.4)
    first, *others = (kmlib.choose_k(X, k_max) for k_max in [None, 5, 25])
    assert (first.k, first.evidence, len(first.table)) == (4, "overlapping", 10)
    for other in others:
        assert (other.k, other.segments) == (4, 4)
        assert other.comparison.equals(first.comparison)
    assert len(other.table) == 25


@pytest.mark.parametrize(("k", "d"), [(15, 10), (40, 2)])
def test_many_groups_are_found_with_no_option(k, d):
    centres = np.zeros((k, d))
    centres[:, :2] = 9 * np.transpose(np.divmod(np.arange(k), 6))
    choice = kmlib.choose_k(np.random.default_rng(0).normal(centres.repeat(15, axis=0)))
    assert (choice.k, choice.segments, choice.evidence) == (k, k, "separate")
    assert len(choice.table) > k


def test_groups_within_groups_have_a_coarser_alternative():
    centres = np.array([[0, 0, 0], [0, 8, 0], [30, 0, 0], [30, 0, 8]])
    choice = kmlib.choose_k(np.random.default_rng(0).normal(centres.repeat(60, axis=0)))
    assert (choice.k, choice.alternatives) == (4, (2,))


def test_weights_act_as_copies_in_the_table_and_add_no_evidence():
    X, weights = blobs([60, 50, 40]), np.random.default_rng(0).integers(1, 4, 150)
    weights[110:] = 0
    choice, copies = kmlib.choose_k(X, 2, sample_weight=weights), X.repeat(weights, axis=0)
    fit = kmlib.kmeans(copies, 2)
    assert choice.verdict == "2 separate groups"
    assert choice.table["sse"][2] == pytest.approx(fit.sse)
    for name in ["calinski_harabasz", "davies_bouldin"]:
        expected = getattr(metrics, f"{name}_score")(copies, fit.labels)
        assert choice.table[name][2] == pytest.approx(expected)
    assert kmlib.choose_k(X[:60], sample_weight=1000 * weights[:60]).evidence == "none"


def test_the_null_keeps_skew_ties_and_correlations():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(1000, 1)) + 0.7 * rng.normal(size=(1000, 3))
    X = np.column_stack([np.exp(normal[:, 0] / 2), normal[:, 1] > 1, -normal[:, 2].round()])
    null = Null(X, rng)
    tables = [null.draw(rng) for _ in range(10)]
    correlations = np.mean([np.corrcoef(table.T) for table in tables], axis=0)
    assert_allclose(correlations, np.corrcoef(X.T), atol=0.03)
    assert_allclose(np.mean(skew(tables, axis=1), axis=0), skew(X), atol=0.2)
    assert_allclose(tables[0].std(axis=0), X.std(axis=0))
    assert len(np.unique(tables[0][:, 1])) == 2


def test_the_null_levels_a_dip_in_a_column():
    x = np.sort(np.random.default_rng(0).normal(np.repeat([0, 10], 500)))
    assert np.histogram(x, [4, 6])[0] == 0
    assert np.histogram(unimodal(x), [4, 6])[0] > 100
    for values in np.random.default_rng(0).normal(np.linspace(0, 2, 50), size=(20, 50)):
        assert_allclose(_rising(values), isotonic_regression(values).x)


def test_the_table_matches_scikit_learn():
    X = blobs([90, 60, 40], apart=6)
    choice = kmlib.choose_k(X, 5)
    for k, fit in enumerate(elbow_fits(X, 5)[1:], 2):
        row = choice.table.loc[k]
        assert row["sse"] == pytest.approx(fit.sse)
        for name in ["silhouette", "calinski_harabasz", "davies_bouldin"]:
            assert row[name] == pytest.approx(getattr(metrics, f"{name}_score")(X, fit.labels))
    assert set(choice.favourites.values()) == {3}


def test_the_gap_of_an_even_line_is_near_zero():
    table = kmlib.choose_k(np.linspace(0, 5, 1000)[:, None], 4).table
    assert_allclose(table["gap"], 0, atol=0.04)
    # The log of a uniform sample's variance has a standard deviation of sqrt(0.8 / n).
    assert table.loc[1, "gap_error"] == pytest.approx((0.8 / 1000) ** 0.5, rel=0.6)


def test_a_sampled_table_still_reports_the_whole_sse(monkeypatch):
    monkeypatch.setattr("kmlib.selection.common.ROWS", 500)
    X = blobs([2000, 1000])
    choice = kmlib.choose_k(X, 3)
    assert choice.k == 2
    assert_allclose(choice.table["sse"][:2], kmlib.elbow(X, 2)["sse"], rtol=0.02)


def test_units_offsets_and_threads_change_nothing():
    X = blobs([90, 60, 40])
    with threads(1):
        alone = kmlib.choose_k(X, 5)
    pd.testing.assert_frame_equal(kmlib.choose_k(X, 5).table, alone.table, check_exact=True)
    for same in [X * 1e-30, np.float32(X + 1e5), np.column_stack([X, np.full(len(X), 1e12)])]:
        assert kmlib.choose_k(same, 5).k == alone.k == 3


@pytest.mark.parametrize("X", [[[1.0]], [[1], [2]], np.eye(4), np.ones((30, 2)), np.ones((3, 9))])
def test_tiny_and_constant_tables_have_no_groups(X):
    choice = kmlib.choose_k(X)
    assert choice.k == 1
    assert choice.reason in repr(choice)
    assert choice.reason.startswith("Too few rows") == (len(X) < 30)
    for plot in plots.choice, plots.evidence:
        assert plot(choice, ax=Figure().subplots()).get_label()


def test_bad_input_is_named():
    for k_max in [1, 2.5, 201]:
        with pytest.raises(ValueError, match="k_max"):
            kmlib.choose_k(np.eye(5), k_max)
    with pytest.raises(ValueError, match="row 1, column 0"):
        kmlib.choose_k([[0], [np.nan], [1]])
    with pytest.raises(ValueError, match="range"):
        kmlib.choose_k(np.eye(5) * 1e200)


def test_valleys_are_rare_in_the_flattest_single_mode():
    lines = np.sort(np.random.default_rng(0).random((1000, 60)))
    assert np.mean([valley_score(line, 30) > 2.8 for line in lines]) < 0.01


def test_a_random_split_in_many_dimensions_is_not_apart():
    A, B = np.random.default_rng(0).normal(size=(2, 30, 2000))
    assert abs(valley_between(A, B).apart) < 1


def test_dither_fills_the_steps_of_a_scale_but_not_a_real_gap():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(1, 6, 2000), rng.choice([1, 2, 3, 11, 12, 13], 2000)])
    smooth, _ = dither(X, rng)
    assert kstest(smooth[:, 0], "uniform", (0.5, 5)).pvalue > 0.01
    assert not (abs(smooth[:, 1] - 7) < 3).any()


def test_real_clusters_are_stable_and_an_arbitrary_split_is_not():
    X = blobs([300, 100], d=8, apart=15)
    labels = np.where(np.arange(400) >= 300, "far", np.where(X[:, 7] > 0, "left", "right"))
    stability = kmlib.stability(X, labels, trials=8)
    assert stability["far"] == 1
    assert stability[["left", "right"]].max() < 0.7
    with threads(1):
        assert kmlib.stability(X, labels, trials=8).equals(stability)


def test_stability_is_the_jaccard_overlap():
    X = blobs([1000, 1000], apart=30)
    labels = np.arange(2000) >= 500  # Half of the first group, and all the rest.
    assert_allclose(kmlib.stability(X, labels, trials=5), [1 / 2, 2 / 3], atol=0.02)


def test_stability_keeps_a_rare_cluster_and_copes_with_repeats():
    X, labels = blobs([20_000, 10], apart=300), np.repeat([0, 1], [20_000, 10])
    assert kmlib.stability(X, labels, trials=3).tolist() == [1, 1]
    assert kmlib.stability(np.eye(3)[[0, 0, 1, 2]], [0, 0, 1, 2]).tolist() == [1, 1, 1]


def test_published_tables(shared):
    table = pd.read_csv(shared / "shapes" / "unbalance.csv.gz")
    assert kmlib.choose_k(table.drop(columns="group")).k == 8
    answers = pd.read_csv(shared / "studies" / "dass_39775x55.csv.gz").filter(regex=r"^Q\d+A$")
    assert kmlib.choose_k(answers, 4).k == 1
    mall = pd.read_csv(shared / "exports" / "mall.csv").iloc[:, -2:]
    assert kmlib.choose_k(kmlib.standard_scale(mall)).k == 5
    tumours = pd.read_csv(shared / "labelled" / "tables" / "wdbc.csv.gz").drop(columns="truth")
    assert kmlib.analyse(tumours).choice.evidence != "none"
