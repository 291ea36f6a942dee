"""A study is run again when its cells, its parameters, its data or the library change."""

from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from kmlib.report import execution, studies


def write_study(study, source):
    cell = new_code_cell(source, metadata={"tags": ["parameters"]})
    execution.write(new_notebook(cells=[cell]), studies.NOTEBOOKS / studies.STUDIES[study])


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Builds four tiny studies without a kernel, and returns those that had to be run."""
    monkeypatch.chdir(tmp_path)
    for name in "notebooks", "library":
        Path(name).mkdir()
    monkeypatch.setattr(studies.kmlib, "__file__", "library/__init__.py")
    for study in studies.STUDIES:
        own = "k = 3\nload_options = {}" if study == "genetic" else ""
        write_study(study, f"dataset = 'iris'\nseed = 0\n{own}")
    ran = []

    def execute(path, parameters, folder):
        ran.append(path.name[:2])
        return new_notebook(cells=[new_code_cell(metadata={"tags": ["injected-parameters"]})])

    def run(*settings):
        ran.clear()
        for name in studies.STUDIES.values():
            studies.run(Path("reports", name), settings)
        return " ".join(ran)

    monkeypatch.setattr(execution, "execute", execute)
    return run


def test_only_what_is_stale_is_run(build):
    everything = "01 02 03 04"
    assert build() == everything
    assert build() == build("seed=0") == ""
    assert build("k=5") == build() == "01"
    assert build("seed=1") == build() == everything
    write_study("yelp", "dataset = 'iris'")
    assert build() == "03"
    for source in "one", "two":
        Path("library/module.py").write_text(source)
        assert [build(), build()] == [everything, ""]


@pytest.mark.parametrize("name", ["dataset", "samples"])
def test_a_file_counts_by_its_content_and_is_named_without_its_folder(build, tmp_path, name):
    build()
    table = tmp_path / "genes.csv"
    for content, expected in ("one", "01"), ("one", ""), ("two", "01"):
        table.write_text(content)
        assert build(f"genetic.{name}={table}") == expected
    assert "'../genes.csv'" in Path("reports/01-genetic.ipynb").read_text()


def test_other_users_than_the_stand_in_go_only_to_the_private_folder(build):
    with pytest.raises(ValueError, match="stay private"):
        build("yelp.dataset=ruspini")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("sead=1", "unknown parameter 'sead'; choose from dataset, seed, k"),
        ("yelp.k=1", "unknown parameter 'yelp.k'"),
        ("genes.k=1", "is not name=value"),
        ("seed", "is not name=value"),
    ],
)
def test_an_unknown_parameter_is_an_error(build, setting, message):
    with pytest.raises(ValueError, match=message):
        build(setting)
