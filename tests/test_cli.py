import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import kmlib
from kmlib.cli import commands, main


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = np.random.default_rng(0).normal(np.repeat([9, 0], [10, 20])[:, None], 1, (30, 3))
    ids = pd.Index([f"{i:03}" for i in range(30, 0, -1)], name="id")
    frame = pd.DataFrame(values, ids, ["a", "b", "c"])
    frame.to_csv("my data.csv")
    return frame


@pytest.fixture
def run(capsys):
    def run(*words):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def test_cluster_says_what_it_did_and_saves_the_figure(run):
    status, out, err = run("cluster", "tissue", "7")
    assert (status, err) == (0, "")
    for fact in ["189 rows", "2 principal components", "SSE 130.8", "tissue-clusters.png"]:
        assert fact in out
    with Image.open("tissue-clusters.png") as image:
        assert image.width > 1000


def test_json_is_alone_on_stdout_and_labels_keep_ids_and_order(run, table):
    status, out, err = run(
        "cluster", "my data.csv", "2", "--json", "--labels=labels.csv", "--scale=minmax"
    )
    result = json.loads(out)
    assert [status, *map(result.get, ["k", "sizes", "rows", "features"])] == [0, 2, [20, 10], 30, 3]
    scaled = (table - table.min()) / (table.max() - table.min())
    sse = sum(len(part) * part.var(ddof=0).sum() for part in (scaled[:10], scaled[10:]))
    assert result["sse"] == pytest.approx(sse)
    assert "my-data-clusters.png" in err
    labels = pd.read_csv("labels.csv", dtype={"id": str})
    assert labels[["id", "cluster"]].to_dict("list") == {
        "id": list(table.index),
        "cluster": [1] * 10 + [0] * 20,
    }


def test_a_saved_model_is_applied_and_refitted(run, table):
    words = ["--save=m.json", "--save-recipe=r.toml", "--labels=fit.csv", "--names=Low,High"]
    status, out, _ = run("cluster", "my data.csv", "2", *words)
    assert (status, "role     coding  transform  weight" in out) == (0, True)
    status, out, _ = run("apply", "m.json", "my data.csv", "--labels=l.csv", "--table=t.csv")
    assert (status, "Drift of the means" in out) == (0, True)
    assert Path("l.csv").read_text() == Path("fit.csv").read_text()
    back = pd.read_csv("t.csv", dtype={"id": str}).set_index("id")
    pd.testing.assert_frame_equal(back[["a", "b", "c"]], table)
    assert back["cluster_name"].tolist() == ["High"] * 10 + ["Low"] * 20

    table[:14].to_csv("new.csv")
    result = json.loads(
        run("cluster", "new.csv", "auto", "--init=m.json", "--recipe=r.toml", "--json")[1]
    )
    assert result["sizes"] == [4, 10]
    table.assign(b=table["b"] * 1000).to_csv("new.csv")
    status, _, err = run("apply", "m.json", "new.csv")
    assert (status, "b (" in err, "add --no-check" in err) == (1, True, True)
    assert run("apply", "m.json", "new.csv", "--no-check")[0] == 0
    assert Path("new-labels.csv").exists()


def test_messages_name_flags_in_the_command_and_parameters_in_python(run, table):
    table.assign(a=[-99, -98, *table["a"][2:]]).to_csv("codes.csv")
    assert "add --missing=-99,-98;" in run("cluster", "codes.csv", "2")[2]
    with pytest.raises(ValueError, match='add `missing="-99,-98"`;'):
        kmlib.load("codes.csv")


def test_weights_and_a_chosen_k(run, table):
    table.assign(w=[3] * 10 + [1] * 20).to_csv("w.csv")
    result = json.loads(run("cluster", "w.csv", "auto", "--k-max=5", "--weights=w", "--json")[1])
    assert (result["sizes"], result["features"]) == ([30, 20], 3)


def test_elbow_gives_the_published_minima(run):
    result = json.loads(run("elbow", "iris", "3", "--json", "--output", "elbow.PDF")[1])
    assert result["k"] == [1, 2, 3]
    assert result["sse"] == pytest.approx([681.3706, 152.348, 78.8514], rel=1e-5)
    assert Path("elbow.PDF").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (
            "--no-refine --init random --seed 4",
            {"refine": False, "init": "random", "random_state": 4},
        ),
        ("--scale standard --components 3", {"scale": "standard", "n_components": 3}),
        ("--batch-size 16 --threads 1", {"batch_size": 16}),
        ("--effort 0.01 --components all", {"effort": 0.01, "n_components": None}),
    ],
)
def test_options_reach_the_fit(run, words, options):
    result = json.loads(run("cluster", "tissue", "9", "--json", *words.split())[1])
    assert result["sse"] == kmlib.analyse("tissue", 9, **options).clustering.sse
    assert result["sse"] != kmlib.analyse("tissue", 9).clustering.sse


def test_options_reach_the_reader(run):
    _, out, _ = run("cluster", "my data.csv", "2", "--json", "--columns", "a,b")
    assert json.loads(out)["features"] == 2
    _, out, _ = run("cluster", "my data.csv", "2", "--json", "--transpose")
    assert json.loads(out)["rows"] == 3


def test_report_is_given_only_the_options_that_were_typed(run, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "kmlib.report.report_on", lambda *a, **k: calls.append((a, k)) or Path("out"), raising=False
    )
    assert (
        run("report", "x.csv", "--k", "3", "--missing", "-9", "--no-header", "--seed", "1")[0] == 0
    )
    reading = {"missing": ["-9"], "header": False}
    assert calls == [
        (("x.csv",), {"k": 3, "load_options": reading, "analyse_options": {"random_state": 1}})
    ]


def test_datasets_lists_each_name(run):
    names = list(kmlib.datasets().index)
    assert [line.split()[0] for line in run("datasets")[1].splitlines()[1:]] == names
    assert list(json.loads(run("datasets", "--json")[1])) == names


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "COMMAND"),
        ("cluster iris", "K"),
        ("cluster iris 0", "at least 1"),
        ("cluster iris 2.5", "whole number"),
        ("cluster iris 500", "500"),
        ("elbow iris 500", "500"),
        ("cluster cdnow 10001", "limit of 10,000"),
        ("cluster iris 3 --components 9", "at most 4"),
        ("cluster iris 3 --components some", "all or"),
        ("cluster iris 3 --effort nan", "above 0"),
        ("cluster iris 3 --init best", "k-means++"),
        ("cluster iris 3 --batch-size 9 --effort 2", "--effort"),
        ("cluster iris 3 --output figure.txt", ".png"),
        ("cluster iris 3 --labels labels.xlsx", ".csv"),
        ("cluster absent.csv 3", "absent.csv"),
        ("cluster absent.csv 3 --labels nowhere/labels.csv", "no folder"),
    ],
)
def test_a_bad_argument_gets_one_line_and_writes_nothing(run, words, cause):
    status, _, err = run(*words.split())
    assert status in (1, 2)
    assert err.count("\n") == 1
    assert cause in err
    assert [path.name for path in Path().iterdir()] == ["my data.csv"]


def test_the_input_is_never_overwritten(run):
    before = Path("my data.csv").read_bytes()
    status, _, err = run("cluster", "my data.csv", "2", "--labels", "./my data.csv")
    assert (status, Path("my data.csv").read_bytes()) == (1, before)
    assert "it is an input" in err


def test_running_out_of_memory_is_one_line(run, monkeypatch):
    monkeypatch.setitem(commands.COMMANDS, "datasets", lambda _: np.empty(2**55))
    status, _, err = run("datasets")
    assert (status, err.count("\n")) == (1, 1)
    assert "out of memory" in err


@pytest.mark.filterwarnings("default")
def test_a_warning_is_one_line(run):
    status, _, err = run("cluster", "bfi", "9", "--max-iter", "1", "--no-refine")
    assert (status, err.count("\n")) == (0, 1)
    assert err.startswith("kmlib: warning:")


def test_ctrl_c_ends_a_long_fit_quietly():
    words = [sys.executable, "-m", "kmlib", "elbow", "cdnow", "200", "--effort", "100"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        words, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **pipes
    ) as process:
        try:
            next(line for line in process.stdout if line.startswith("Clustered on"))
            process.send_signal(signal.SIGINT)
            _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, err) == (130, "kmlib: interrupted\n")


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [(["--help"], {"numpy"}), (["cluster", "tissue", "7"], {"sklearn", "seaborn", "IPython"})],
)
def test_slow_libraries_are_not_imported(words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "kmlib", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "kmlib.cli" in imported
    assert not imported & unwanted
