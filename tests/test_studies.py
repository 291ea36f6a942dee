"""The two studies of users, on other data than their defaults."""

import re
from pathlib import Path

import pytest
from publishers import made_up_users, write_yelp

from kmlib.report import execution

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run(name, folder, **parameters):
    return shown_in(execution.execute(NOTEBOOKS / f"{name}.ipynb", parameters, folder))


def shown_in(notebook):
    """All that the notebook shows, as one line of text. It must not warn."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    forms = [output.data.get("text/markdown") or output.data["text/plain"] for output in outputs]
    return " ".join(" ".join(forms).split())


@pytest.fixture
def few_users(tmp_path, monkeypatch):
    """A file of Yelp's with 36 made-up users, of whom 12 are distinct."""
    monkeypatch.setenv("KMLIB_DATA", str(tmp_path))
    users = made_up_users(36)
    return write_yelp(tmp_path / "users.json", users.iloc[[*range(12)] * 3].set_axis(users.index))


def test_the_study_of_users_on_fewer_distinct_rows_than_k(few_users, tmp_path):
    shown = run("03-yelp", tmp_path, dataset=few_users, trials=2, batch_sizes=[50])
    assert "Too few rows are distinct to try a $k$ above 6." in shown
    assert "**36 rows**: at $k = 6$," in shown
    assert not re.search(r"\b(nan|inf)\b|enlarged|made-up-0", shown)


def test_the_study_of_the_minimum_on_fewer_distinct_rows_than_k(few_users, tmp_path):
    shown = run("04-global-minimum", tmp_path, dataset=few_users, trials=1, restarts=2)
    assert "Its minimum at $k = 6$" in shown
    assert not re.search(r"\b(nan|inf)\b", shown)


def test_the_stored_studies_end_with_their_answers():
    users = shown_in(execution.read(NOTEBOOKS / "03-yelp.ipynb"))
    assert re.search(
        r"\*\*200,000 rows\*\* \(enlarged\): at .* online from .* in batches of", users
    )
    minimum = shown_in(execution.read(NOTEBOOKS / "04-global-minimum.ipynb"))
    assert re.search(r"above the exact minimum.* reaches that minimum in \d+% of runs", minimum)


def test_the_study_of_users_on_real_forum_users(shared, tmp_path):
    path = shared / "studies" / "forum_users_40324x13.csv.gz"
    small = {"k": 6, "trials": 2, "batch_sizes": [50], "ks": [5, 25], "sample_rows": 3000}
    shown = run("03-yelp", tmp_path, dataset=path, table_sizes=[1000], **small)
    assert "These are not Yelp's data" in shown
    assert "40,324 rows of 12 features" in shown
    assert "a random 3,000 of the rows" in shown
    assert "**40,324 rows**: at $k = 6$," in shown
    assert "nan" not in shown.split()
