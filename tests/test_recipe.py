"""What the default preparation promises, on tables with planted groups."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import scale

import kmlib

SEEDS = range(3)


def triangle(seed=0, n=900):
    """Three groups, 6 deviations apart, in two columns."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=n)
    corners = 6 * np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    return (
        pd.DataFrame(corners[groups] + rng.normal(size=(n, 2)) + 20, columns=["a", "b"]),
        groups,
        rng,
    )


def mixed(seed):
    """Overlapping groups, so that any change in the preparation would move some label."""
    rng = np.random.default_rng(seed)
    groups, size = rng.integers(3, size=300), rng.normal(size=300)
    table = pd.DataFrame(rng.normal(size=(300, 3)) + 2 * np.eye(3)[groups] + size[:, None])
    table = table.add_prefix("x").assign(
        spend=rng.lognormal(groups, 1),
        plan=(groups + rng.integers(2, size=300)) % 4,
        member=rng.integers(2, size=300),
        **{f"item{j}": np.clip(np.rint(3 + size + rng.normal(size=300)), 1, 5) for j in range(3)},
    )
    table.iloc[::17, 1] = np.nan
    return table, rng


def labels_of(table, k=5, **options):
    return kmlib.analyse(table, k, **options).labels.to_numpy()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("ask", [False, True])
def test_units_column_order_and_category_numbers_change_no_label(seed, ask):
    table, rng = mixed(seed)
    if ask:
        table = table.rename(columns={"plan": "region"})
    code = table.columns[4]
    other = table * 10 ** rng.uniform(-4, 4, table.shape[1])
    other[code] = rng.permutation([40, 7, 13, 2])[table[code]]
    other["member"], other["x0"] = 2 - table["member"], 1.8 * table["x0"] + 32
    other = other[rng.permutation(table.columns)]
    options = {"columns": list(table)} if ask else {}
    assert ari(labels_of(table, **options), labels_of(other, **options)) == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_no_single_cell_decides_how_a_column_is_treated(seed):
    table, rng = mixed(seed)
    before = kmlib.analyse(table, 3)
    for name in table:
        for value in 666_666, -123.4, 0.5:
            changed = table.astype(float)
            changed.loc[rng.integers(300), name] = value
            after = kmlib.analyse(changed, 3)
            parts = ["role", "coding", "transform"]
            pd.testing.assert_frame_equal(after.recipe.table[parts], before.recipe.table[parts])
            assert after.clustering.sizes.min() > 30


@pytest.mark.filterwarnings("error")
def test_units_may_lie_at_the_ends_of_float64():
    table = triangle()[0]
    assert ari(labels_of(table, 3), labels_of(table * [1e-200, 1e200], 3)) == 1


def test_a_mistyped_income_is_named_and_leaves_three_groups():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=600)
    table = pd.DataFrame(rng.normal(50, 10, (600, 2)), columns=["a", "b"])
    table["income"] = rng.normal(30_000 + 24_000 * groups, 3000)
    table.loc[17, "income"] = 666_666
    found = kmlib.analyse(table)
    assert (found.k, found.recipe.table.loc["income", "transform"]) == (3, "none")
    assert ari(groups, found.labels) > 0.98
    assert "666,666 in income, row 17" in " ".join(found.notes)
    assert "666" not in " ".join(found.recipe.methods)
    assert found.assignments()["odd"][17]
    assert found.recipe.table["weight"].idxmax() == "income"


def test_a_small_far_group_is_no_slip():
    table, groups, _ = triangle(n=20_000)
    table.iloc[:10] += 500
    labels = labels_of(table, 4)
    assert np.flatnonzero(labels == 3).tolist() == list(range(10))
    assert ari(groups[10:], labels[10:]) > 0.97


@pytest.mark.parametrize("rates", [[0.5] * 4, np.linspace(0.01, 0.15, 7), "dummies"])
def test_unrelated_flags_are_set_aside(rates):
    table, groups, rng = triangle()
    is_one_hot = isinstance(rates, str)
    flags = (
        np.eye(4)[rng.integers(4, size=900)]
        if is_one_hot
        else rng.random((900, len(rates))) < rates
    )
    found = kmlib.analyse(table.join(pd.DataFrame(flags * 1).add_prefix("f")))
    assert (found.k, list(found.features)) == (3, ["a", "b"])
    assert ari(groups, found.labels) > 0.95
    assert "f0" in found.annotations


def test_columns_that_are_mostly_zero_do_not_take_the_result():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=400)
    zeros = rng.random((400, 2)) * (rng.random((400, 2)) < 0.3)
    assert ari(groups, labels_of(np.c_[rng.normal(2 * groups, 1, (4, 400)).T, zeros], 2)) > 0.85


def test_forty_groups_on_a_grid_keep_both_axes():
    rng = np.random.default_rng(0)
    groups = rng.integers(40, size=2000)
    assert ari(groups, labels_of(rng.normal(8 * np.c_[groups % 8, groups // 8]), 40)) > 0.99


def test_related_flags_are_a_battery():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=300)
    table = pd.DataFrame((rng.random((300, 12)) < 0.15 + 0.7 * groups[:, None]) * 1).add_prefix("s")
    assert ari(groups, labels_of(table.assign(age=rng.normal(50, 9, 300)), 2)) > 0.9


def test_refunds_do_not_stop_the_logarithm():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=900)
    spend = rng.lognormal(3 + 2 * np.repeat(np.eye(3), 3, axis=1)[groups], 0.7)
    spend = np.where(rng.random(spend.shape) < 0.1, -rng.uniform(1, 10, spend.shape), spend)
    assert ari(groups, labels_of(pd.DataFrame(spend), 3)) > 0.8


def test_a_category_that_is_asked_for_weighs_as_one_column():
    table, groups, rng = triangle()
    table["plan"] = rng.choice(["gold", "silver", "free", "trial"], 900)
    found = kmlib.analyse(table, 3, columns="a,b,plan")
    assert found.matrix[:, 2:].var(axis=0).sum() == pytest.approx(1, rel=0.01)
    assert ari(groups, found.labels) > 0.95
    assert found.profiles()["plan: gold"].between(0.15, 0.35).all()
    new = table.head(3).assign(plan=["GOLD", "unheard of", None])
    assert found.predict(new).tolist() == found.labels.head(3).tolist()


def test_places_and_hours_wrap_around():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=600)
    east = (rng.normal(np.array([180, 100, -70])[groups], 4) + 180) % 360 - 180
    places = pd.DataFrame({"pickup_lat": rng.normal(-17, 4, 600), "pickup_lon": east})
    assert ari(groups, labels_of(places, 3)) == 1
    hours = pd.DataFrame({"hour": rng.normal(8 * groups, 0.8) % 24})
    found = kmlib.analyse(hours, 3)
    assert ari(groups, found.labels) == 1
    assert sorted(found.profiles()["hour"].round() % 24) == [0, 8, 16]


@pytest.mark.parametrize("name", ["cosine", "correlation"])
def test_rows_are_compared_by_shape(name):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=200)
    curves = 1.5 + np.sin(np.arange(24) / 4 + 2 * groups[:, None]) + rng.normal(0, 0.1, (200, 24))
    curves *= rng.lognormal(0, 2, (200, 1))
    curves[5] = 0
    found = kmlib.analyse(curves, 3, scale=name)
    assert found.left_out.to_dict() == {5: "no shape to compare"}
    assert ari(groups[found.clustered], found.clustering.labels) == 1
    from scipy.spatial.distance import pdist

    np.testing.assert_allclose(pdist(found.matrix[:5], "sqeuclidean"), 2 * pdist(curves[:5], name))


def test_a_mostly_blank_column_makes_no_third_group():
    rng = np.random.default_rng(0)
    groups = rng.integers(2, size=800)
    table = pd.DataFrame(rng.normal(size=(800, 4)) + groups[:, None] * [3, 3, 3, 8])
    table.loc[rng.random(800) < 0.6, 3] = np.nan
    found = kmlib.analyse(table)
    assert found.k == 2
    assert ari(groups, found.labels) > 0.95


def test_rows_without_values_get_no_cluster_and_are_counted():
    table, groups, _ = triangle()
    table.iloc[:270] = np.nan
    found = kmlib.analyse(table, 3)
    assert found.labels.isna().tolist() == [True] * 270 + [False] * 630
    assert "Gave no cluster to 270 rows: too few values." in found.notes
    assert ari(groups[270:], found.clustering.labels) > 0.95
    pd.testing.assert_series_equal(found.predict(table), found.labels)
    assert found.predict(table.head(2)).isna().all()
    with pytest.raises(ValueError, match="Nearly all rows.*870: too few values"):
        kmlib.analyse(table.mask(np.c_[:900, :900] < 870), 3)


def test_a_table_of_words_is_not_clustered_on_its_one_number():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({j: rng.choice([f"a{j}", f"b{j}", f"c{j}"], 90) for j in range(8)})
    table["x"] = rng.random(90)
    with pytest.raises(ValueError, match="Nearly all of the table was set aside: 8 columns"):
        kmlib.analyse(table, 3)
    assert kmlib.analyse(table, 3, columns="x").k == 3


def test_a_sum_that_is_constant_but_for_rounding_is_left_out():
    shares = pd.DataFrame(np.random.default_rng(0).dirichlet([5] * 7, 200))
    shares["total"] = shares.sum(axis=1)
    assert shares["total"].nunique() > 1
    assert (
        kmlib.analyse(shares, 2, scale="standard").recipe.table.loc["total", "reason"] == "constant"
    )


@pytest.mark.parametrize("name", ["auto", "standard", "minmax"])
def test_a_whole_weight_acts_as_repeated_rows(name):
    table, _, rng = triangle(n=200)
    weights = rng.integers(0, 4, 200)
    weighted = kmlib.analyse(table.assign(w=weights), 3, weights="w", scale=name)
    repeated = kmlib.analyse(table.loc[table.index.repeat(weights)], 3, scale=name)
    assert weighted.clustering.sse == pytest.approx(repeated.clustering.sse)
    assert weighted.clustering.sizes.tolist() == repeated.clustering.sizes.tolist()
    assert weighted.recipe.table.loc["w", "role"] == "weight"
    pd.testing.assert_series_equal(
        kmlib.analyse(table, 3, weights=weights, scale=name).labels, weighted.labels
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 2], "2 values for 900 rows"), (-np.ones(900), "-1 at row 0"), ("wt", "no 'wt'")],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        kmlib.analyse(triangle()[0], 3, weights=weights)


def test_one_continuous_factor_keeps_its_main_axis():
    rng = np.random.default_rng(0)
    severity = rng.normal(size=500)
    labels = labels_of(pd.DataFrame(severity[:, None] + rng.normal(0, 0.6, (500, 8))), 2)
    assert abs(np.corrcoef(labels, severity)[0, 1]) > 0.7


def test_a_recipe_can_be_changed_and_passed_back(tmp_path):
    table, _ = mixed(0)
    first = kmlib.analyse(table.assign(town=["a", "b"] * 150), 4)
    first.recipe.save(tmp_path / "recipe.toml")
    first.save(tmp_path / "model.json")
    source = first.labelled()
    for recipe in (
        first.recipe,
        first.recipe.table,
        tmp_path / "recipe.toml",
        tmp_path / "model.json",
    ):
        np.testing.assert_array_equal(kmlib.analyse(source, 4, recipe=recipe).matrix, first.matrix)
    changed = first.recipe.change("x0", role="left out").change("town", role="feature")
    changed = changed.change("spend", transform="none").change("x1", weight=5)
    second = kmlib.analyse(source, 4, recipe=changed)
    assert {"x0", "town: b"} & set(second.features) == {"town: b"}
    assert second.recipe.table.loc["spend", "transform"] == "none"
    assert second.matrix[:, 0].std() == pytest.approx(5, rel=0.05)
    pd.testing.assert_series_equal(second.predict(source), second.labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[columns]\na = { role = 'featur' }", "role is one of feature"),
        ("[columns]\na = { wieght = 2 }", "unexpected entry 'wieght'"),
        ("[columns]\nz = { role = 'feature' }", "table lacks: z"),
        ("[columns", "r.toml cannot be read as a recipe"),
    ],
)
def test_a_bad_recipe_names_its_fault(text, message, tmp_path):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        kmlib.analyse(triangle()[0], 3, recipe=tmp_path / "r.toml")


def test_no_column_of_the_credit_cards_outweighs_the_rest(shared):
    found = kmlib.analyse(shared / "exports/credit_cards.csv.gz", 4)
    variances = found.matrix.var(axis=0)
    assert variances.max() < 5 * np.median(variances)
    shown = found.recipe.table["weight"][found.preparation.columns]
    np.testing.assert_allclose(np.sqrt(variances), shown, rtol=0.3)


def test_real_tables_are_recovered_better_than_by_standard_scaling(shared):
    scores = []
    for path in sorted(shared.glob("labelled/tables/*.gz")):
        table = pd.read_csv(path)
        truth = table.pop("truth")
        peer = KMeans(truth.nunique(), n_init=10, random_state=0).fit_predict(scale(table))
        scores.append([ari(truth, labels_of(table, truth.nunique())), ari(truth, peer)])
    ours, theirs = np.transpose(scores)
    assert ours.mean() >= 0.65
    assert (ours > theirs - 0.1).all()
