"""Scale scores, reliability, screening and weights, against independent answers."""

import tomllib

import numpy as np
import pandas as pd
import pytest
import respondents as made
from respondents import AGREE, ANSWERS, GROUPS, SIGNS
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import kmlib
from kmlib.analysis import psychometrics
from kmlib.analysis.questionnaire import fit_questionnaire
from kmlib.data.questionnaires import QUESTIONNAIRES, read_scales
from kmlib.report.own_data import report_on

PLAIN = made.plain()
SCALES = made.scales(PLAIN.columns)
QUALTRICS_SCALES = made.scales([f"Q{q}_{i}" for q in (1, 2) for i in range(1, 6)])
KEYED = 3 + SIGNS * (ANSWERS - 3)
SCORES = np.c_[KEYED[:, :5].mean(axis=1), KEYED[:, 5:].mean(axis=1)]


def test_bfi_scores_and_alpha_equal_an_independent_computation():
    answers, key = kmlib.load("bfi").features, QUESTIONNAIRES["bfi"]
    X = answers.to_numpy(copy=True)
    turned = [0, 8, 9, 10, 11, 21, 24]
    X[:, turned] = 7 - X[:, turned]
    np.testing.assert_allclose(key.scores(answers), np.nanmean(X.reshape(-1, 5, 5), axis=2))
    alphas = psychometrics.reliability(answers, key)["alpha"]
    for alpha, items in zip(alphas, np.split(X, 5, axis=1), strict=True):
        # Hoyt's form, from a two-way analysis of variance of people by items.
        items = items[~np.isnan(items).any(axis=1)]
        people = items.mean(axis=1, keepdims=True) - items.mean()
        residuals = items - items.mean(axis=0) - people
        assert alpha == pytest.approx(1 - (residuals**2).sum() / 4 / (5 * (people**2).sum()))
    assert psychometrics.parallel_analysis(answers)["kept"].sum() in (5, 6)


def test_the_named_sets_keep_their_defaults_unless_scales_are_given():
    assert kmlib.analyse("bfi", 2, refine=False).matrix.shape[1] == 2
    scored = kmlib.analyse("bfi", 2, scales="bfi", refine=False)
    assert list(scored.features) == list(QUESTIONNAIRES["bfi"].scales)
    assert scored.matrix.shape[1] == 5


@pytest.mark.parametrize("table", [PLAIN, made.plain(AGREE)])
def test_scales_are_scored_and_clustered(table):
    analysis = kmlib.analyse(table, 3, scales=SCALES)
    np.testing.assert_allclose(analysis.features, SCORES)
    assert adjusted_rand_score(GROUPS, analysis.labels) > 0.95
    assert list(analysis.annotations) == ["age"]


def test_a_scales_file_with_everything(tmp_path):
    (tmp_path / "scales.toml").write_text(
        """\ufeffrange = [0, 4]
        [scales]
        work = ["Statement F", "statement g"]
        [scales.mood]
        items = ["At home? - Statement A", "Statement B", "-Statement C"]
        min_answered = 3
        bands = { low = 5, high = 12 }
        """,
        "utf-8",
    )
    table = made.survey_monkey()
    table.iloc[1, 9] = "Don't know"
    data = kmlib.load(table, scales=tmp_path / "scales.toml")
    step = fit_questionnaire(data)
    totals = (KEYED[:, :3] - 1).sum(axis=1)
    np.testing.assert_allclose(step.features(data)["mood"], [np.nan, *totals[1:] / 3])
    bands = step.scales.severities(step.answers(data))["mood"]
    assert list(bands[1:]) == list(np.where(totals[1:] <= 5, "low", "high"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[scales]\na = [mood1]", "not valid TOML"),
        ('[scales]\na = ["mood1", "modo2"]', "no 'modo2'. Did you mean mood2"),
        ('[scales]\na = ["mood1"]\nrange = [1, 5]', "move the line 'range = ...' above"),
        ('rnage = [1, 5]\n[scales]\na = ["mood1"]', "has 'rnage', but takes"),
        ('range = [5, 1]\n[scales]\na = ["mood1"]', "range must be the lowest and the highest"),
        ('range = [1, 4]\n[scales]\na = ["mood1"]', "'mood1' holds 5, outside its range of 1 to 4"),
        ('[scales]\na = ["mood1", "-mood1"]', "lists mood1 twice"),
        ("[scales]\na = []", "has no items"),
        ('[scales.a]\nitems = ["mood1"]\nmin_answered = 2', "from 1 to 1"),
        ('[scales.a]\nitems = ["mood1"]\nbands = {x = 3, y = 2}', "must rise"),
    ],
)
def test_a_bad_scales_file_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "scales.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        kmlib.analyse(PLAIN, 3, scales=tmp_path / "scales.toml")


def test_only_an_item_keyed_the_wrong_way_is_pointed_out():
    wrong = {
        "scales": {"mood": [f"mood{i}" for i in range(1, 6)], "work": SCALES["scales"]["work"]}
    }
    notes = [note for note in kmlib.analyse(PLAIN, 3, scales=wrong).notes if "wrong way" in note]
    assert [note.split()[0] for note in notes] == ["mood3"]
    assert not any("wrong way" in note for note in kmlib.analyse(PLAIN, 3, scales=SCALES).notes)


def test_the_draft_finds_the_scales_and_can_be_used_as_it_is():
    words = ["nie", "selten", 'so "lala"', "oft", "immer"]
    data = kmlib.load(made.plain(words), scales={"answers": {"häufig": words}})
    draft = tomllib.loads(fit_questionnaire(data).draft(data))
    np.testing.assert_allclose(kmlib.analyse(made.plain(words), 3, scales=draft).features, SCORES)


def test_the_draft_of_bfi_has_its_five_traits():
    data = kmlib.load("bfi")
    draft = read_scales(tomllib.loads(fit_questionnaire(data).draft(data)))
    found = {item: name for name, items in draft.scales.items() for item in items}
    assert adjusted_rand_score([item[0] for item in found], list(found.values())) > 0.9


def careless():
    table = made.qualtrics().astype(object)
    items = list(table.filter(regex=r"^Q[12]_\d"))
    table.loc[2, "Finished"] = 0
    table.loc[3, "Duration (in seconds)"] = 11
    table.loc[4, items] = 5
    table.loc[5, "Status"] = 1
    table.loc[6, items] = ""
    return table


@pytest.mark.parametrize("scales", [None, QUALTRICS_SCALES])
def test_who_is_left_out_and_why(scales):
    analysis = kmlib.analyse(careless(), 3, scales=scales)
    reasons = ["unfinished", "too fast", "straight-lining", "preview or spam", "too few answers"]
    assert list(analysis.left_out) == reasons
    assert list(analysis.labels.isna()) == [True] * 5 + [False] * (made.N - 5)
    assert analysis.step.respondents(analysis.dataset)["left out"].sum() == 5


def test_the_checks_can_be_chosen():
    scales = {**QUALTRICS_SCALES, "leave_out": ["too fast"], "min_seconds": 10}
    analysis = kmlib.analyse(careless(), 3, scales=scales)
    assert list(analysis.left_out) == ["preview or spam", "too few answers"]


def test_having_no_symptom_is_not_straight_lining():
    symptoms = pd.DataFrame(KEYED, columns=PLAIN.columns[:10])
    symptoms.iloc[:9] = 1
    assert kmlib.analyse(symptoms, 3, scales={}).clustered.all()


def test_speed_from_start_and_end_times():
    table = made.survey_monkey()
    table.iloc[1, 3] = "03/01/2024 09:00:15 AM"
    assert list(kmlib.analyse(table, 3).left_out) == ["too fast"]


def test_weighted_means_equal_those_of_repeated_rows():
    weights = np.random.default_rng(0).integers(4, size=made.N)
    repeated = PLAIN.loc[PLAIN.index.repeat(weights)].reset_index(drop=True)
    weighted = kmlib.analyse(PLAIN, 3, scales=SCALES, weights=weights)
    expected = kmlib.analyse(repeated, 3, scales=SCALES).profiles().sort_values("mood")
    np.testing.assert_allclose(weighted.profiles().sort_values("mood"), expected)
    means = psychometrics.mean_intervals(weighted.features, weighted.labels, weights)["mean"]
    np.testing.assert_allclose(means.unstack().sort_values("mood"), expected)
    shares = psychometrics.explained(PLAIN, GROUPS, weights)
    F = stats.f_oneway(*(rows for _, rows in repeated.groupby(GROUPS.repeat(weights)))).statistic
    np.testing.assert_allclose(shares, 2 * F / (2 * F + len(repeated) - 3))


def test_unweighted_intervals_are_students_and_a_handful_has_none():
    labels = np.where(np.arange(made.N) < 5, 3, GROUPS)
    table = psychometrics.mean_intervals(PLAIN, labels)
    interval = stats.ttest_1samp(PLAIN["age"][labels == 1], 0).confidence_interval()
    np.testing.assert_allclose(table.loc[(1, "age"), ["low", "high"]], interval)
    assert table.loc[3].isna().all(axis=None)


@pytest.mark.parametrize("scales", [None, SCALES])
def test_a_saved_model_numbers_one_new_answer_as_it_did_all(tmp_path, scales):
    labels = ["Never", "Almost never", "Sometimes", "Fairly often", "Very often"]
    table = made.plain(labels)
    analysis = kmlib.analyse(table, 3, scales=scales)
    analysis.save(tmp_path / "model.json")
    model = kmlib.load_model(tmp_path / "model.json")
    assert [model.predict(table[i : i + 1]).item() for i in range(6)] == list(analysis.labels[:6])


@pytest.mark.parametrize(
    "name",
    [
        "qualtrics.csv",
        "google_forms.csv",
        "surveymonkey.csv",
        "redcap.csv",
        "spss.sav",
        "stata.dta",
    ],
)
def test_each_made_up_export_gives_its_three_groups(shared, name):
    groups = pd.read_csv(shared / "exports" / "made_up_groups.csv")["group"]
    labels = kmlib.analyse(shared / "exports" / name).labels[: len(groups)]
    assert adjusted_rand_score(groups, labels) >= 0.9


def test_the_report_on_an_export_has_a_draft_and_names_nobody(tmp_path):
    careless().to_csv(tmp_path / "export.csv", index=False)
    folder = report_on(tmp_path / "export.csv", k=3, output=tmp_path / "report")
    page = (folder / "report.html").read_text("utf-8")
    assert "How old are you?" in page
    assert "192.0.2." not in page
    assert "R_1eef" not in page
    assert len(read_scales(folder / "scales-draft.toml").scales) == 2
