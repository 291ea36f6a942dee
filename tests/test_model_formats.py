"""Every saved format opens in every later release. The files in `models/` are never rewritten."""

from pathlib import Path

import pandas as pd
import pytest

import kmlib

FOLDER = Path(__file__).with_name("models")
MODELS = sorted(path.stem for path in FOLDER.glob("*.json"))


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_what_it_gave_when_it_was_saved(name, tmp_path):
    expected = pd.read_csv(FOLDER / f"{name}-expected.csv")
    model = kmlib.load_model(FOLDER / f"{name}.json")
    model.save(tmp_path / "again.json")
    for opened in model, kmlib.load_model(tmp_path / "again.json"):
        found = opened.assignments(FOLDER / f"{name}-rows.csv").reset_index(drop=True)
        parts = ["cluster", "distance", "confidence"]
        pd.testing.assert_frame_equal(
            found[parts].astype(float), expected[parts].astype(float), atol=1e-5
        )
        assert opened.names == ["First", "Second", "Third"]


def test_there_is_a_file_of_each_kind():
    assert MODELS == ["format-1-expression", "format-1-questionnaire", "format-1-table"]
