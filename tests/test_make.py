"""What the Makefile would run, in a copy whose path has a space."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kmlib.report.studies import STUDIES

ROOT = Path(__file__).parents[1]
# Stands in for Python: it tells its version, logs each job, and writes the job's files.
PYTHON = """#!/bin/sh
case "$1 $2 $3" in
    "-c "*) printf "{version}"; exit ;;
    "-m venv "*) rm -rf "$4"; mkdir -p "$4/bin"; cp "$0" "$4/bin/python"; touch "$4/pyvenv.cfg" ;;
    *" run") mkdir -p "$(dirname "$4")"; echo "${{5:+\\"injected-parameters\\"}}" > "$4" ;;
    *" paper") touch "$4.html" "$4.pdf" ;;
esac
echo "$*" >> log
"""


@pytest.fixture
def make(tmp_path):
    folder = tmp_path / "a clone"
    folder.mkdir()
    for name in "Makefile", "pyproject.toml", "constraints.txt":
        shutil.copy(ROOT / name, folder)

    shutil.copytree(ROOT / "notebooks", folder / "notebooks")
    for name, version in {"python3": "3.11", "newer": "3.12", "older": ""}.items():
        (tmp_path / name).write_text(PYTHON.format(version=version))
        (tmp_path / name).chmod(0o755)

    def run(*words, **environment):
        (folder / "log").write_text("")
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", **environment}
        options = {"env": environment, "capture_output": True, "text": True}
        result = subprocess.run(["make", *words], cwd=folder, **options)
        result.log = (folder / "log").read_text()
        result.jobs = re.findall(r"kmlib.report ((?:run|paper|own) \S+)", result.log)
        return result

    run.folder = folder
    return run


def age(folder):
    """Let a minute pass."""
    for path in folder.rglob("*"):
        then = path.stat().st_mtime_ns - 60 * 10**9
        os.utime(path, ns=(then, then))


def last_command(result):
    return shlex.split(result.stdout.replace("\\\n", "").splitlines()[-1])


def test_bare_make_explains_each_target_and_installs_nothing(make):
    shown = make().stdout
    targets = (ROOT / "Makefile").read_text().split(".PHONY: help")[1].splitlines()[0].split()
    assert [target for target in targets if f"make {target} " not in shown] == []
    assert not (make.folder / ".venv").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["GENETICS=tcga"], "unknown parameter GENETICS"),
        (["K=3"], "K needs DATA"),
        (["SAMPLES=a.csv"], "SAMPLES needs GENETIC"),
        (["DATA=a.csv", "YELP=b.zip"], "YELP cannot go with DATA"),
    ],
)
def test_a_parameter_that_would_be_ignored_is_an_error(make, words, message):
    result = make("-n", "report", *words)
    assert result.returncode != 0
    assert message in result.stderr
    assert "pip install" not in result.stdout


def test_paths_reach_the_command_as_typed(make):
    path = "my files/it's $5 (new) #1.csv"
    assert last_command(make("-n", "report", f"DATA={path}", "K=4"))[-3:] == ["--k=4", "--", path]
    assert f"yelp.dataset={path} " in make("report", f"YELP={path}").log
    command = last_command(make("-n", "report", f"GENETIC={path}", f"SAMPLES={path}"))
    assert command[-2:] == [f"genetic.dataset={path}", f"genetic.samples={path}"]


def test_each_study_has_a_rule_and_only_stale_ones_run(make):
    runs = [f"run reports/{name}" for name in STUDIES.values()]
    assert make("reports/03-yelp.pdf").jobs == [runs[2], "paper reports/03-yelp"]
    assert sorted(make("-j", "report").jobs) == ["paper reports/report", *runs[:2], runs[3]]
    assert make("-q", "reports/report.pdf").returncode == 0
    age(make.folder)
    (make.folder / "notebooks" / STUDIES["genetic"]).touch()
    assert make("report").jobs == [runs[0], "paper reports/report"]
    (make.folder / "reports" / "report.pdf").unlink()
    assert make("report").jobs == ["paper reports/report"]


def test_a_study_that_had_parameters_is_run_again_without_them(make):
    target = "reports/01-genetic.ipynb"
    runs = [len(make(target, *words).jobs) for words in ([], ["PARAMS=seed=1"], [], [])]
    assert runs == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("words", "last"),
    [
        (["GENETIC=my counts"], ["own genetic"]),
        (["PSYCHOLOGICAL=a.csv", "SCALES=b.toml"], ["own psychological"]),
        (["GENETIC=tcga", "PSYCHOLOGICAL=dass"], ["paper reports/report"]),
        (["GENETIC=a.tsv", "YELP=b.zip"], ["own genetic", "paper reports/private/report"]),
        (["PARAMS='yelp.dataset=my users.csv'"], ["paper reports/private/report"]),
    ],
)
def test_the_data_decides_which_reports_are_written(make, words, last):
    assert sorted(job for job in make("report", *words).jobs if job[:3] != "run") == last


def test_an_old_python_gets_one_line_and_another_can_then_be_named(make):
    refused = make("report", "PYTHON=older")
    assert refused.returncode != 0
    assert re.fullmatch(r".*needs Python 3.11 or later.*PYTHON=python3.12.*\n", refused.stderr)
    assert not (make.folder / ".venv").exists()
    made = ["venv" in make("data", *words).log for words in ([], *[["PYTHON=newer"]] * 2, [])]
    assert made == [True, True, False, False]


def test_the_report_installs_only_what_it_needs(make):
    assert re.findall(r"-e (\S+)", make("report").log) == [".[expression]"]
    assert re.findall(r"-e (\S+)", make("-j", "lint", "lab").log) == [".[lab,dask]", ".[dev]"]


def test_the_shells_variables_are_not_parameters(make):
    assert make("report", DATA="/data", YELP="x").jobs[-1] == "paper reports/report"


def test_a_conda_environment_is_used_only_if_it_has_this_checkout(make):
    prefix = str(Path(sys.executable).parents[1])
    assert "-m venv" in make("-n", "lint", CONDA_PREFIX=prefix).stdout
    (make.folder / "kmlib").symlink_to(ROOT / "kmlib")
    assert ".venv" not in make("-n", "lint", CONDA_PREFIX=prefix).stdout


def test_clean_keeps_reports_on_a_users_own_table(make):
    files = ["reports/03-yelp.pdf", "reports/mine/your-data.ipynb", "data/downloads/big.zip"]
    for name in [*files, "kmlib/a.py", "tests/a.py", "benchmarks/a.py"]:
        (make.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (make.folder / name).touch()
    assert make("clean").returncode == 0
    assert [(make.folder / name).exists() for name in files] == [False, True, True]
