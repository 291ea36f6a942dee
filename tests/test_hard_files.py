"""Files that other tools get wrong, from the file to the labels, with default settings."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from sklearn.metrics import adjusted_rand_score

import kmlib

N = 300
GROUPS = np.random.default_rng(0).integers(3, size=N)


def questionnaire():
    """Twelve items scored 0-3, of which each group endorses its own four."""
    noise = np.random.default_rng(1).normal(0, 0.6, (N, 12))
    answers = (0.5 + 2 * (np.arange(12) % 3 == GROUPS[:, None]) + noise).round().clip(0, 3)
    table = pd.DataFrame(answers.astype(int), columns=[f"q{j}" for j in range(1, 13)])
    table.insert(0, "id", np.arange(1001, 1001 + N))
    return table


@pytest.fixture
def saved(tmp_path):
    def saved(table, name="table.csv"):
        table.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return saved


def agreement(data, groups=GROUPS):
    return adjusted_rand_score(groups, kmlib.analyse(data, 3).labels)


def test_a_numeric_id_is_no_feature(saved):
    data = kmlib.load(saved(questionnaire()))
    assert data.features.index[0] == "1001"
    assert agreement(data) == 1


def test_a_sample_sheet_is_joined_by_id_as_text(saved):
    ids = ["007", "NA", "7", *(f"{i:03d}" for i in range(10, N + 7))]
    sheet = pd.DataFrame({"site": [f"at {i}" for i in ids], "dose": GROUPS / 2, "key": ids})
    sheet = sheet.drop(index=5).sample(frac=1, random_state=0)
    sheet.loc[N] = "nowhere", 0, "999"
    data = kmlib.load(saved(questionnaire().assign(id=ids)), samples=saved(sheet, "sheet.csv"))
    assert list(data.annotations["site"][:3]) == ["at 007", "at NA", "at 7"]
    np.testing.assert_array_equal(data.annotations["dose"][6:], GROUPS[6:] / 2)
    assert data.notes[-2:] == ("Not in the sample sheet: 012.", "Not in the table: 999.")
    assert [path.name for path in data.sources] == ["table.csv", "sheet.csv"]


def test_99_for_no_answer_stops_and_names_the_option(saved):
    table = questionnaire()
    table.loc[::20, "q2"] = table.loc[7, "q9"] = 99
    with pytest.raises(ValueError, match=r"\(q2, q9\).*`missing=99`"):
        kmlib.load(saved(table))
    assert agreement(kmlib.load(saved(table), missing="99")) == 1


@pytest.mark.parametrize("blank", ["", " "])
def test_blanks_are_imputed_and_counted(saved, blank):
    holes = np.random.default_rng(2).random((N, 13)) < [0] + [0.03] * 12
    result = kmlib.analyse(saved(questionnaire().astype(str).mask(holes, blank)), 3)
    assert adjusted_rand_score(GROUPS, result.labels) > 0.98
    assert f"Imputed {holes.sum()} blank cells" in " ".join(result.notes)


def test_spss_gives_its_stored_codes_and_declared_missing_values(tmp_path):
    table = questionnaire()
    table.loc[:4, "q1"] = 9
    labels = {0: "never", 1: "sometimes", 2: "often", 3: "always", 9: "no answer"}
    pyreadstat.write_sav(
        table,
        tmp_path / "t.sav",
        variable_value_labels=dict.fromkeys(table.columns[1:], labels),
        missing_ranges={"q1": [9]},
    )
    data = kmlib.load(tmp_path / "t.sav")
    np.testing.assert_array_equal(data.features, table.iloc[:, 1:].replace(9, np.nan))
    assert data.features.index[0] == "1001"


def test_one_text_cell_is_named(saved):
    table = questionnaire().astype(str)
    table.loc[40, "q5"] = "two"
    with pytest.raises(ValueError, match=r"Row 42 \(id 1041\), column 'q5': 'two' is not a number"):
        kmlib.load(saved(table))


def test_heavy_tails_are_logged(saved):
    logs = np.random.default_rng(3).normal(1.8 * GROUPS[:, None] + 1, 0.8, (N, 6))
    result = kmlib.analyse(saved(pd.DataFrame(np.exp(logs).round()).add_prefix("n")), 3)
    assert adjusted_rand_score(GROUPS, result.labels) > 0.9
    assert "Logged 6 heavy-tailed columns" in " ".join(result.notes)


@pytest.mark.parametrize("scale", ["auto", "expression"])
def test_rna_seq_counts_with_genes_in_rows(saved, scale):
    rng, groups = np.random.default_rng(4), GROUPS[:60]
    changes = rng.normal(0, 1, (3000, 3)) * (rng.random((3000, 1)) < 0.05)
    means = rng.lognormal(3, 2, (3000, 1)) * np.exp(changes[:, groups]) * rng.lognormal(0, 0.8, 60)
    table = pd.DataFrame(rng.negative_binomial(10, 10 / (10 + means))).add_prefix("S")
    path = saved(table.rename(index="G{}".format).reset_index(names="gene"))
    result = kmlib.analyse(path, 3, scale=scale)
    assert result.notes[0].startswith("Took 60 samples (S0, S1")
    assert adjusted_rand_score(groups, result.labels) == 1


def test_one_severity_continuum_has_no_groups(saved):
    rng = np.random.default_rng(5)
    answers = (rng.gamma(2, 0.5, (1000, 1)) + rng.normal(0, 0.6, (1000, 12))).round().clip(0, 3)
    choice = kmlib.analyse(saved(pd.DataFrame(answers).add_prefix("q"))).choice
    assert choice.k == 1
    assert "no evidence of groups" in choice.reason.lower()
