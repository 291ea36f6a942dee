"""A report and its notebook name no person and no absolute path."""

import subprocess

import numpy as np
import pandas as pd
import pytest

from kmlib.analysis.disclosure import pool_rare, shareable_columns
from kmlib.report import report_on


def visits(patients, each):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "name": [f"Qz{chr(97 + i % 26)}{chr(97 + i // 26)} Madeup" for i in range(patients)],
            "contact": [f"qz{i}@example.org" for i in range(patients)],
            "reach": [f"555-01{i:02}-77" for i in range(patients)],
            "born": pd.date_range("1961-03-07", periods=patients, freq="411D").astype(str),
            "ward": np.resize(["east", "west"], patients),
        }
    )
    rows = people.loc[people.index.repeat(each)].reset_index(drop=True)
    values = rng.normal(size=(len(rows), 2)) + 9 * (rows[["ward"]] == "east").to_numpy()
    return rows.assign(pulse=values[:, 0], weight=values[:, 1])


@pytest.mark.parametrize(("patients", "each"), [(40, 2), (40, 30), (8, 12)])
def test_repeated_personal_values_are_not_categories(patients, each):
    table = visits(patients, each).drop(columns=["pulse", "weight"])
    assert shareable_columns(table.assign(alias=table["name"].str.upper())) == ["ward"]


def test_rare_levels_are_pooled():
    pooled = pool_rare(pd.Series(["a"] * 6 + ["b", "c", None]))
    assert pooled.value_counts().to_dict() == {"a": 6, "(rare values)": 2}


def test_a_report_on_repeated_visits_names_nobody(tmp_path):
    table = visits(40, 2)
    table.insert(0, "patient_id", [f"QZ-{i // 2}" for i in range(80)])
    table.to_csv(tmp_path / "visites é.csv", index=False)
    folder = report_on(
        tmp_path / "visites é.csv", load_options={"id": "patient_id"}, output=tmp_path / "out"
    )
    texts = [(folder / name).read_text() for name in ("report.html", "your-data.ipynb")]
    texts.append(subprocess.check_output(["pdftotext", folder / "report.pdf", "-"], text=True))
    secrets = table[["patient_id", "name", "contact", "reach", "born"]].to_numpy().ravel()
    for text in texts:
        assert "east" in text
        assert [secret for secret in {*secrets, str(tmp_path)} if secret in text] == []
