"""Markers, rules and outcomes, against scipy, scikit-learn and repeated rows."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

import kmlib
from kmlib.analysis.outcomes import holm, outcomes
from kmlib.analysis.rules import find_rules

GROUPS = np.repeat([0, 1, 2], [120, 100, 80])


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": np.array([50, 20, 87.5])[GROUPS] + rng.normal(0, 3, 300),
            "spend": np.array([200, 100, 325])[GROUPS] + rng.normal(0, 9, 300),
            "age": 40 + 3 * GROUPS + rng.normal(0, 5 + 2 * GROUPS),
            "smokes": np.where(rng.random(300) < 0.2 + 0.2 * GROUPS, "smoker", "never"),
            "town": rng.choice(["Ash", "Elm", "Oak"], 300),
        }
    )


@pytest.fixture(scope="module")
def result(table):
    result = kmlib.analyse(kmlib.load(table, columns="income,spend"), 3)
    assert (result.clustering.labels == GROUPS).all()
    return result


def test_an_ordinary_cluster_is_average(result):
    words = [set(marks.split(", ")) for marks in result.summary()["marked by"]]
    assert words == [{"average"}, {"low income", "low spend"}, {"high income", "high spend"}]
    assert set(result.markers()["cluster"]) == {1, 2}


def test_one_far_row_does_not_make_all_the_others_low():
    x = np.append(np.random.default_rng(0).normal(size=60), 40.0)
    assert kmlib.analyse(x, 2, scale="none").summary()["marked by"][0] == "average"


def test_weights_count_as_repeated_rows(table):
    table = table.assign(spend=table["spend"].mask(table.index % 17 == 0))
    weights = np.random.default_rng(1).integers(0, 4, 300) + (GROUPS == 0)
    options = {"columns": "income,spend", "scale": "standard"}
    weighted = kmlib.analyse(table, 3, weights=weights, **options)
    repeated = kmlib.analyse(table.loc[table.index.repeat(weights)].reset_index(), 3, **options)
    for statistic in "mean", "median":
        pd.testing.assert_frame_equal(weighted.profiles(statistic), repeated.profiles(statistic))
    np.testing.assert_allclose(weighted.shares, repeated.shares)
    columns = ["cluster", "feature", "mean", "others"]
    ours, theirs = (
        a.markers()[columns].sort_values(columns).to_numpy() for a in (weighted, repeated)
    )
    np.testing.assert_allclose(ours[:, 2:].astype(float), theirs[:, 2:].astype(float))
    ours, theirs = (
        a.outcomes("age,smokes").drop(("age", "SD"))[[0, 1, 2, "effect_size"]]
        for a in (weighted, repeated)
    )
    pd.testing.assert_frame_equal(ours, theirs)


def test_outcomes_equal_scipys(table, result):
    found, ages = result.outcomes(), [table["age"][c == GROUPS] for c in range(3)]
    assert found.index.unique("column").tolist() == ["age", "smokes", "town"]
    mean, deviation = found.loc["age", "mean"], found.loc["age", "SD"]
    assert mean[:3].tolist() == pytest.approx([age.mean() for age in ages])
    assert deviation[:3].tolist() == pytest.approx([age.std() for age in ages])
    welch, F = stats.f_oneway(*ages, equal_var=False), stats.f_oneway(*ages).statistic
    assert [mean["statistic"], mean["p"]] == pytest.approx(list(welch), rel=1e-9, abs=0)
    assert mean["effect_size"] == pytest.approx(2 * F / (2 * F + 297))

    counts = pd.crosstab(table["smokes"], GROUPS)
    smokers, test = found.loc["smokes", "smoker"], stats.chi2_contingency(counts, correction=False)
    assert smokers[:3].tolist() == pytest.approx(
        (100 * counts / counts.sum()).loc["smoker"].tolist()
    )
    assert [smokers["statistic"], smokers["p"]] == pytest.approx(test[:2], rel=1e-9, abs=0)
    assert smokers["effect_size"] == pytest.approx(stats.contingency.association(counts))


def test_holm_equals_its_definition():
    p = np.array([0.04, np.nan, 0.01, 0.9, 0.03, 0.6])
    np.testing.assert_allclose(holm(p), [0.12, np.nan, 0.05, 1, 0.12, 1])


def test_few_rows_get_a_permutation_test():
    labels, values = np.repeat([0, 1], 8), pd.Series(list("aaaaaaababbbbbba"), name="x")
    line = outcomes([values], labels).iloc[0]
    assert line["test"] == "chi-squared, permuted"
    assert line["p"] == pytest.approx(stats.fisher_exact(pd.crosstab(values, labels))[1], abs=0.006)


def test_the_tests_keep_their_level_under_survey_weights():
    rng, labels = np.random.default_rng(0), np.arange(240) % 3
    columns = [pd.Series(rng.normal(size=240), name=f"x{j}") for j in range(150)]
    columns += [pd.Series(rng.integers(2, size=240), name=f"c{j}") for j in range(150)]
    p = outcomes(columns, labels, 1000 * rng.gamma(2, size=240)).groupby("column")["p"].first()
    assert 0.02 < (p < 0.05).mean() < 0.09


def test_columns_without_spread_or_values_do_not_fail():
    labels = np.repeat([0, 1], 10)
    table = pd.DataFrame({"same": 0.1, "step": labels + 0.1, "none": np.nan, "one": "a"})
    found = outcomes([column for _, column in table.items()], labels).groupby("column").first()
    assert found["p"].fillna(-1).to_dict() == {"one": -1, "same": -1, "step": 0}


def test_outcomes_can_be_named_or_brought(table, result):
    assert result.outcomes("town").index.unique("column").tolist() == ["town"]
    brought = result.outcomes(table[["age"]].sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(brought, result.outcomes(["age"]))
    with pytest.raises(ValueError, match="built to differ on income"):
        result.outcomes("income")
    with pytest.raises(ValueError, match="Did you mean town"):
        result.outcomes("twon")


def fits(rule, table):
    """The rows that meet a rule, read as a person would."""
    query = re.sub(r"(\w+) between (\S+) and ([^\s,]+)", r"\2 < \1 < \3", rule)
    return table.eval(query.replace("above", ">").replace("below", "<").replace(", ", " and "))


@pytest.mark.parametrize("seed", range(4))
def test_rules_mean_what_they_say_and_match_a_tree(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(400, 3)) + rng.normal(0, 2.5, (4, 3))[rng.integers(4, size=400)]
    table, labels = pd.DataFrame(X.round(seed), columns=list("abc")), kmlib.kmeans(X, 4).labels
    rules, given = find_rules(table, labels, None), np.full(400, -1)
    for cluster, rule in rules.table.iterrows():
        rows = fits(rule["rule"], table).to_numpy()
        assert (given[rows] == -1).all()
        assert (rows.sum(), (labels[rows] == cluster).mean()) == (rule["rows"], rule["precision"])
        given[rows] = cluster
    assert rules.accuracy == pytest.approx((given == labels).mean())
    tree = DecisionTreeClassifier(max_leaf_nodes=len(rules.table), min_samples_leaf=6)
    assert rules.accuracy > tree.fit(table, labels).score(table, labels) - 0.03


def test_rules_are_few_and_round(result):
    rules = result.rules()
    assert (rules.accuracy, rules.table.index.tolist()) == (1, [0, 1, 2])
    assert all(int(n) % 5 == 0 for n in re.findall(r"[\d.]+", " ".join(rules.table["rule"])))
