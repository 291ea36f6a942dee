"""The explorer, driven from Python. test_lab.py uses it in a browser."""

import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

import kmlib
from kmlib.explorer import figures
from kmlib.explorer.controls import TABS
from kmlib.explorer.panel import Explorer


@pytest.fixture(autouse=True)
def _in_an_empty_folder_without_background_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Explorer, "_judge", lambda *_: None)


def blobs(n=90, seed=0):
    group = np.arange(n) % 3
    X = np.random.default_rng(seed).normal(size=(n, 3)) + 9 * np.eye(3)[group]
    table = pd.DataFrame(X, [f"r{j}" for j in range(n)], ["a", "b", "c"])
    return table.assign(kind=np.array(["p", "q", "r"])[group])


def send(widget, **event):
    """As the browser does."""
    widget._handle_custom_msg(event, [])


def page(panel, name):
    panel.controls["tabs"].selected_index = TABS.index(name)
    return panel.pages[name].value


def tick(panel, column, on):
    key = panel.result.recipe.table.index.get_loc(column)
    send(panel.pages["Columns"], key=key, value=on)


def traces(panel):
    return json.loads(panel.picture.value)["data"]


def colours(panel):
    by_row = {row: t["marker"]["color"] for t in traces(panel) for row in t["customdata"]}
    return pd.Series(by_row).sort_index()


def rerun(code, **variables):
    exec(code, variables)
    return variables["analysis"]


def test_it_opens_on_the_recommended_k_against_an_annotation():
    panel = kmlib.explore(blobs())
    assert panel.result.k == 3
    assert "3 separate groups" in panel.status.value
    assert "Adjusted Rand index 1.00" in panel.pages["Compare"].value


def test_each_control_changes_the_result_and_the_code_repeats_and_saves_it(tmp_path):
    panel = kmlib.explore("tissue", 8)
    moves = {"refine": False, "init": "random", "random_state": 5, "k": 6, "slider": 7}
    for name, value in (moves | {"scale": "standard", "n_components": 5, "data": "iris"}).items():
        before = panel.result.clustering.sse
        panel.controls[name].value = value
        assert panel.result.clustering.sse != before, name
        pd.testing.assert_series_equal(rerun(panel.code).labels, panel.result.labels)
    assert panel.result.matrix.shape == (150, 4)  # iris's own defaults, not tissue's settings
    assert len(pd.read_csv(tmp_path / "reports" / "iris" / "labels.csv")) == 150


def test_the_code_never_runs_on_other_data():
    table = blobs()
    named, unnamed = kmlib.explore(table, 3), kmlib.explore(table.iloc[:60], 3)
    assert rerun(named.code, table=table, data="tissue").labels.equals(named.result.labels)
    assert rerun(unnamed.code, table=table, data="tissue").labels.equals(unnamed.result.labels)
    with pytest.raises(AssertionError, match="not the data explored"):
        rerun(named.code, table=blobs(seed=1))
    with pytest.raises(ValueError, match="no longer in memory"):
        rerun(re.sub(r'explored\("\w+"', 'explored("0"', unnamed.code))


def test_the_code_follows_a_table_whose_variable_was_reused():
    names = {"kmlib": kmlib, "blobs": blobs}
    exec("df = blobs(); panel = kmlib.explore(df, 3); df = blobs(30)", names)
    assert len(rerun(names["panel"].code, **names).labels) == 90


def test_columns_are_switched_off_and_on():
    table = blobs().assign(same=1.0)
    panel = kmlib.explore(table, 3)
    plain = panel.code
    tick(panel, "a", False)
    assert panel.result.labels.equals(kmlib.analyse(table.drop(columns="a"), 3).labels)
    assert rerun(panel.code, table=table).labels.equals(panel.result.labels)
    assert ("a", ("annotation", "a")) in panel.controls["colour"].options
    tick(panel, "a", True)
    assert panel.code == plain
    tick(panel, "same", True)
    assert "same cannot be switched on" in panel.message.value
    tick(panel, "kind", True)
    assert panel.result.recipe.table.loc["kind", "coding"] == "category"


def test_the_verdict_follows_a_change_of_columns(monkeypatch):
    monkeypatch.undo()
    table = blobs().assign(u=np.random.default_rng(1).normal(size=90))
    panel = kmlib.explore(table)
    for column in "abc":
        tick(panel, column, False)
    panel._judging.join()
    assert "Verdict: no evidence of groups" in panel.status.value


def test_a_cluster_keeps_its_colour_and_name_as_its_number_changes():
    sizes, middles = [30, 30, 40], [0, 10, 100]  # at k = 2 the first two merge, and come first
    x = np.repeat(middles, sizes) + np.random.default_rng(0).normal(size=100)
    panel = kmlib.explore(x, 3)
    panel.controls["scale"].value = "none"
    send(panel.pages["Clusters"], key=0, value="far")
    send(panel.pages["Clusters"], key=1, value="near")
    before = colours(panel)
    panel.controls["k"].value = 2
    assert (panel.result.labels.iloc[-1], panel.result.names) == (1, ["0", "far"])
    assert colours(panel)[60:].equals(before[60:])
    assert colours(panel)[0] in set(before[:60])
    panel.controls["k"].value = 3
    assert colours(panel).equals(before)
    assert panel.result.names == rerun(panel.code, x=x).names == ["far", "near", "2"]
    send(panel.pages["Clusters"], key=2, value="far")
    assert "Another cluster is called" in panel.message.value


def test_the_splits_are_those_of_the_real_fits():
    panel = kmlib.explore("ruspini", 3)
    page(panel, "Splits")
    links = pd.DataFrame(json.loads(panel.splits.value)["data"][0]["link"])
    three_to_four = links[links["source"].between(3, 5)]  # k = 1 and 2 have three nodes
    counts = pd.crosstab(*(kmlib.analyse("ruspini", k).labels.to_numpy() for k in (3, 4))).stack()
    np.testing.assert_allclose(three_to_four["value"], 100 * counts[counts > 0] / 75)


def test_a_selection_lists_its_rows_and_what_sets_them_apart():
    table = blobs()
    table.iloc[4, :3] = np.nan  # a row without a cluster must not shift the others
    panel = kmlib.explore(table, 3)
    panel.controls["x"].value, panel.controls["y"].value = ("feature", "a"), ("feature", "b")
    send(panel.picture, polygon=[[5, 20, 20, 5], [-9, -9, 20, 20]])
    inside, outside = table[table["a"] > 5], table[table["a"] <= 5]
    assert panel.selection.index.equals(inside.index)
    first = re.search(r"<tbody><tr>(.*?)</tr>", panel.pages["Selection"].value)[1]
    name, mean, others, _ = re.findall(r">([^<>]+)<", first)
    assert name == "a"
    assert [float(mean), float(others)] == pytest.approx(
        [inside["a"].mean(), outside["a"].mean()], rel=0.01
    )
    send(panel.picture, row=10)
    assert list(panel.selection.index) == ["r11"]
    panel.controls["clear"].click()
    assert panel.selection.empty


def test_a_large_table_is_thinned_but_keeps_far_rows_and_is_selected_whole():
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    X[123] = 9, -9
    panel = kmlib.explore(X, 4)
    panel.controls["x"].value, panel.controls["y"].value = [
        ("feature", f"column_{j}") for j in "12"
    ]
    drawn = colours(panel).index
    assert len(drawn) < 2 * figures.DOTS
    assert 123 in drawn
    triangle = [[-1, 2, 0], [0, 0, 2]]
    send(panel.picture, polygon=triangle)
    assert len(panel.selection) == Path(np.transpose(triangle)).contains_points(X).sum() > 10_000
    send(panel.picture, view=[[0, 0.3], [0, 0.3]])
    assert list(colours(panel).index) == list(np.flatnonzero(((X >= 0) & (X <= 0.3)).all(axis=1)))


@pytest.mark.parametrize("k", [0, -1, 5, 2.5, 10**6])
def test_a_bad_k_says_why_and_leaves_a_panel_that_works(k):
    panel = kmlib.explore(np.repeat(np.eye(3), 5, axis=0), k)
    assert f"not {k}" in panel.message.value
    panel.controls["k"].value = 1
    assert (panel.result.k, panel.message.value) == (1, "")
    panel.controls["k"].value = 4
    assert "3 distinct" in panel.message.value
    assert panel.result.k == panel.controls["k"].value == panel.controls["slider"].value == 1


def test_a_bad_path_says_where_it_looked(tmp_path):
    with pytest.raises(FileNotFoundError, match=re.escape(f"Looked in {tmp_path}")):
        kmlib.explore("mine.csv")
    panel = kmlib.explore(blobs(), 3)
    panel.controls["path"].value = '"mine.csv"'
    assert f"Looked in {tmp_path}" in panel.message.value
    blobs(60).to_csv("mine.csv")
    send(panel.controls["path"], event="submit")
    assert len(panel.result.labels) == len(rerun(panel.code).labels) == 60
    panel.controls["data"].value = "your table (in memory)"
    assert len(panel.result.labels) == 90


def test_saving_asks_before_it_replaces_and_never_replaces_the_input(tmp_path):
    blobs().to_csv("labels.csv")
    panel = kmlib.explore("labels.csv", 3)
    panel.controls["folder"].value = "."
    for _ in range(2):
        panel.controls["labels"].click()
    assert "it is an input" in panel.message.value
    (tmp_path / "model.json").write_text("mine")
    panel.controls["model"].click()
    assert (tmp_path / "model.json").read_text() == "mine"
    panel.controls["model"].click()
    assert list(kmlib.load_model("model.json").predict("labels.csv")) == list(panel.result.labels)


def test_a_report_on_a_frame_is_of_the_analysis_on_show(tmp_path):
    panel = kmlib.explore(blobs(), 4)
    tick(panel, "c", False)
    send(panel.pages["Clusters"], key=0, value="Alpha")
    panel.controls["report"].click()
    assert "Saved" in panel.message.value
    saved = pd.read_csv(tmp_path / "reports/data/labels.csv", index_col=0)
    assert saved["cluster"].to_dict() == panel.result.labels.to_dict()
    assert "Alpha" in (tmp_path / "reports/data/report.html").read_text("utf-8")


def test_no_report_is_made_from_a_file_that_has_changed():
    blobs().to_csv("mine.csv")
    panel = kmlib.explore("mine.csv", 3)
    blobs(seed=1).to_csv("mine.csv")
    panel.controls["report"].click()
    assert "not the one in its file" in panel.message.value


AWKWARD = {
    "one column": lambda: blobs()["a"].to_numpy(),
    "two rows": lambda: blobs(2),
    "counts": lambda: np.random.default_rng(0).poisson(np.geomspace(0.2, 900, 2500), (12, 2500)),
    "kinds": lambda: blobs().assign(
        when=pd.date_range("2020", periods=90),
        flag=[True, False] * 45,
        gaps=pd.array([1, None, 2] * 30, "Int64"),
        blank=None,
    ),
    "repeated ids": lambda: pd.read_csv(io.StringIO(blobs().to_csv()), index_col="kind"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_every_page_and_colour_is_drawn_for_awkward_tables(name):
    panel = kmlib.explore(AWKWARD[name](), 2)
    send(panel.picture, row=0)
    for _, by in panel.controls["colour"].options[:8]:
        panel.controls["colour"].value = by
        assert len(colours(panel)) == len(panel.result.matrix)
    for _, annotation in panel.controls["against"].options:
        panel.controls["against"].value = annotation
        assert "Rand index" in page(panel, "Compare")
    assert all(page(panel, tab) for tab in TABS if tab != "Splits")
    page(panel, "Splits")
    assert json.loads(panel.splits.value)["data"][0]["link"]["value"]
