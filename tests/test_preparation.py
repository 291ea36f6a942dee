import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale, scale

import kmlib
from kmlib._common.options import SCALES
from kmlib.analysis.recipe.distribution import clump_weight, has_heavy_tail


def counts(rows=80, columns=5):
    values = np.random.default_rng(0).lognormal(3, 1.5, (rows, columns)).round()
    return pd.DataFrame(values).add_prefix("c")


@pytest.mark.parametrize(("name", "peer"), [("minmax", minmax_scale), ("standard", scale)])
def test_plain_scalings_equal_scikit_learns_around_blanks(name, peer):
    table = counts().mask(np.eye(80, 5, dtype=bool))
    matrix = kmlib.prepare(table, name).matrix
    assert np.isfinite(matrix).all()
    np.testing.assert_allclose(np.where(table.isna(), np.nan, matrix), peer(table), atol=1e-12)


@pytest.mark.parametrize("name", [name for name in SCALES if name != "expression"])
def test_new_rows_are_prepared_as_the_fitted_ones(name):
    table = counts().mask(np.eye(80, 5, dtype=bool)).assign(same=4.0, blank=np.nan)
    before = table.copy()
    fitted = kmlib.prepare(table, name)
    pd.testing.assert_frame_equal(table, before)
    assert "Set aside 1 empty column: blank." in fitted.notes
    assert ("same" in fitted.columns) == (name in ("none", "cosine", "correlation"))
    shuffled = table.iloc[:7, ::-1].assign(note="text")
    np.testing.assert_allclose(fitted.transform(shuffled), fitted.matrix[:7])
    np.testing.assert_allclose(fitted.transform(table.to_numpy()), fitted.matrix)
    with pytest.raises(ValueError, match="lack these columns: c1"):
        fitted.transform(table.drop(columns="c1"))


def test_a_blank_is_filled_from_the_rows_own_group():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 4)) + 20 * rng.integers(3, size=(3000, 1))
    holed = X.copy()
    holed[np.arange(300), rng.integers(4, size=300)] = np.nan
    assert abs(kmlib.prepare(holed, "none").matrix - X).max() < 5


def planted(kind, rng):
    groups = rng.choice(3, 600, p=[0.6, 0.3, 0.1])
    noise = rng.normal(size=(600, 6))
    corners = noise + 7 * np.eye(3, 6)[groups]
    if kind == "one telling column":
        return noise + np.outer(8 * groups, np.eye(6)[0]), groups
    if kind == "any units":
        return (corners + 20) * 10 ** rng.uniform(-4, 4, 6), groups
    if kind == "a yes-or-no column and an age":
        return np.c_[corners, rng.integers(2, size=600), rng.integers(18, 80, 600)], groups
    if kind == "a small, far group":
        return noise + np.array([5, 10, 100])[groups, None], groups
    return np.exp(0.6 * noise + 2 * groups[:, None]) * 1e-6, groups


@pytest.mark.parametrize(
    "kind",
    [
        "one telling column",
        "any units",
        "a yes-or-no column and an age",
        "a small, far group",
        "tails",
    ],
)
def test_auto_keeps_separated_groups_apart(kind):
    for seed in range(3):
        X, groups = planted(kind, np.random.default_rng(seed))
        labels = KMeans(3, n_init=5, random_state=0).fit_predict(kmlib.prepare(X).matrix)
        assert adjusted_rand_score(groups, labels) > 0.95


def test_only_heavy_tails_are_logged():
    rng = np.random.default_rng(0)
    far_group = rng.normal(5, 1, 500) + 100 * (np.arange(500) < 30)
    assert has_heavy_tail(np.sort(rng.lognormal(3, 1.5, 500).round()))
    for x in rng.normal(50, 10, 500), rng.standard_t(2, 500), far_group, rng.random(500) < 0.05:
        assert not has_heavy_tail(np.sort(x).astype(float))


def test_a_column_gains_weight_only_from_clumps():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=900)
    clumped = noise + 10 * (np.arange(900) % 3)
    assert clump_weight(np.sort(clumped)) == pytest.approx(clumped.std() / 3, rel=0.1)
    for x in noise, (3 * noise).round(), rng.random(900), rng.exponential(size=900):
        assert clump_weight(np.sort(x)) == pytest.approx(1, abs=0.05)


def test_pixels_and_ratings_are_not_taken_for_rna_seq():
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=(50, 400)) * (rng.random((50, 400)) < rng.random(400) ** 4)
    ratings = np.c_[rng.integers(1, 6, (50, 400)), rng.integers(90_000, size=50)]
    assert kmlib.prepare(pixels).scale == kmlib.prepare(ratings).scale == "auto"


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        ([[1.0]], "zscore", "must be one of auto, minmax"),
        ([[1, np.inf]], "auto", "Row 0, column 'column_2' is infinite"),
        ([[np.nan]], "auto", "Every cell is blank"),
    ],
)
def test_bad_input(table, name, message):
    with pytest.raises(ValueError, match=message):
        kmlib.prepare(table, name)


def test_rounding_does_not_choose_among_tied_prototypes():
    answers = kmlib.load("bfi").features
    filled = kmlib.prepare(answers, "none").matrix
    np.testing.assert_allclose(
        kmlib.prepare(answers.iloc[:, ::-1] / 7, "none").matrix[:, ::-1] * 7, filled
    )
