"""The explorer and the animations, as a user meets them in JupyterLab.

Each step waits for what the one before should show, so a busy machine only makes them slower.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import kmlib
from benchmarks.lab import CHROMIUM, jupyterlab

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")

ODD = "$x$ <b>y</b> %{z} & a name that goes on for a good deal longer than any axis could be"
AWKWARD = f"""
import numpy as np, pandas as pd, kmlib
X = np.random.default_rng(0).normal(size=(300, 2)) * [1e12, 1]
table = pd.DataFrame(X, [f"<i>{{j}}</i>" for j in range(300)], [{ODD!r}, "plain"])
kmlib.explore(table, 30)
"""
# The texts of the picture, and the controls, that reach beyond their frames.
CLIPPED = """() => [
    [".kmlib-picture", "text"], [".kmlib-explorer", "select, button, .kmlib-tabs"],
    [".kmlib-tabs", ".lm-TabBar-tab"],
].flatMap(([frame, parts]) => {
    const outer = document.querySelector(frame), box = outer.getBoundingClientRect();
    return [...outer.querySelectorAll(parts)].filter((part) => {
        const { left, right, top, bottom, width } = part.getBoundingClientRect();
        const beyond = [box.left - left, right - box.right, box.top - top, bottom - box.bottom];
        return width && Math.max(...beyond) > 2;
    }).map((part) => part.textContent);
})"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def run(folder):
    with jupyterlab(folder) as run:
        yield run


def in_sight(page, rows):
    """The picture's dots, once the panel is on the screen and has its verdict."""
    page.evaluate(
        """() => { const notebook = jupyterapp.shell.currentWidget.content;
        const at = notebook.widgets.findIndex((c) => c.node.querySelector(".kmlib-explorer"));
        return notebook.scrollToItem(Math.max(at, 0), "start") }"""
    )
    expect(page.locator(".kmlib-status")).to_contain_text("groups")
    page.locator(".kmlib-explorer").evaluate("(panel) => panel.scrollIntoView({block: 'center'})")
    dots = page.locator(".kmlib-picture .scatterlayer .point")
    expect(dots).to_have_count(rows)
    return dots


def point_at_highest(page, dots):
    top = dots.evaluate_all(
        "(dots) => dots.map((dot) => dot.getBoundingClientRect()).sort((a, b) => a.y - b.y)[0]"
    )
    place = top["x"] + top["width"] / 2, top["y"] + top["height"] / 2
    page.mouse.move(*place)
    return place


def open_tab(page, name):
    page.locator(".kmlib-tabs .lm-TabBar-tab", has_text=name).click()


def test_hover_select_name_and_save(run, folder):
    shutil.copy(Path(__file__).parents[1] / "notebooks" / "explore.ipynb", folder)
    page, tissue = run("explore.ipynb"), kmlib.analyse("tissue")
    dots, status = in_sight(page, 189), page.locator(".kmlib-status")
    expect(status).to_contain_text(f"{tissue.choice.verdict}. {tissue.headline}")
    expect(page.locator(".kmlib-explorer")).to_be_in_viewport(ratio=1)

    height = pd.Series(tissue.plane[:, 1], tissue.dataset.ids)
    place, highest = point_at_highest(page, dots), height.idxmax()
    expect(page.locator(".kmlib-picture .hoverlayer")).to_contain_text(highest)
    page.mouse.click(*place)
    listed = page.locator(".kmlib-page:visible")
    expect(listed).to_contain_text("1 row")
    expect(listed).to_contain_text(highest)
    expect(page.locator(".kmlib-picture .point[style*='opacity: 0.2']")).to_have_count(188)

    area = page.locator(".kmlib-picture .nsewdrag").bounding_box()
    low, high = page.locator(".kmlib-picture .js-plotly-plot").evaluate("p => p.layout.yaxis.range")
    ranked = height.sort_values(ascending=False).to_numpy()
    above = 3 + (ranked[2:19] - ranked[3:20]).argmax()  # cut at a wide gap
    cut = area["y"] + area["height"] * (high - ranked[above - 1 : above + 1].mean()) / (high - low)
    left, right, top = area["x"] + 2, area["x"] + area["width"] - 2, area["y"] + 2
    page.mouse.move(left, cut)
    page.mouse.down()
    for corner in [(right, cut), (right, top), (left, top)]:
        page.mouse.move(*corner, steps=3)
    page.mouse.up()
    expect(listed).to_contain_text(f"{above} rows")
    for name in height.nlargest(above).index:
        expect(listed).to_contain_text(name)

    page.locator(".kmlib-slider .noUi-handle").press("ArrowRight")
    finer = kmlib.analyse("tissue", tissue.k + 1)
    expect(status).to_contain_text(finer.headline)
    open_tab(page, "Splits")
    expect(
        page.locator(".kmlib-splits .annotation-text", has_text=f"k = {finer.k}")
    ).to_be_visible()
    open_tab(page, "Clusters")
    page.get_by_label("Name of 1").fill("brain")
    page.keyboard.press("Enter")
    expect(page.locator(".kmlib-picture .legend")).to_contain_text("1: brain")

    open_tab(page, "Save")
    for what, file in [("labels", "labels.csv"), ("model", "model.json")]:
        page.get_by_role("button", name=f"Save the {what}").click()
        expect(page.locator(".kmlib-message")).to_contain_text(
            f"Saved {folder}/reports/tissue/{file}"
        )
    saved = pd.read_csv(folder / "reports/tissue/labels.csv", index_col=0)
    assert saved["cluster"].to_dict() == finer.labels.to_dict()
    assert kmlib.load_model(folder / "reports/tissue/model.json").names[1] == "brain"

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    assert (folder / "explore.ipynb").stat().st_size < 50_000
    elsewhere = "performance.getEntriesByType('resource').filter((r) => !r.name.includes(origin))"
    assert page.evaluate(f"{elsewhere}.map((r) => r.name)") == []


def test_odd_names_stay_text_and_nothing_is_clipped(run):
    page = run("awkward.ipynb", AWKWARD)
    dots = in_sight(page, 300)
    page.locator(".kmlib-y select").select_option(index=2)
    expect(page.locator(".kmlib-picture .ytitle")).to_contain_text("$x$ <b>y</b> %{z} &")
    point_at_highest(page, dots)
    expect(page.locator(".kmlib-picture .hoverlayer")).to_contain_text("</i>")
    expect(page.locator(".kmlib-picture .hoverlayer")).to_contain_text("%{z}")
    page.wait_for_function(f"!({CLIPPED})().length")

    open_tab(page, "Columns")
    page.get_by_label("plain").click()
    expect(page.locator(".kmlib-page:visible")).to_contain_text("annotation")
    page.get_by_label(ODD).click()  # the last feature
    expect(page.locator(".kmlib-message")).to_contain_text("Not done.")
    expect(page.get_by_label(ODD)).to_be_checked()

    page.evaluate("jupyterapp.shell.collapseLeft()")
    page.set_viewport_size({"width": 480, "height": 1200})
    page.wait_for_function("document.querySelector('.kmlib-picture svg').clientWidth < 400")
    page.wait_for_function(f"!({CLIPPED})().length")


def test_an_animation_is_stepped_played_and_paused(run):
    steps = "[[[0, 0], [j, 1]] for j in range(1, 5)]"
    code = f"from kmlib import plots\nplots.animate([[0, 0], [5, 1]], {steps}, seconds=0.2)"
    page = run("animation.ipynb", code)
    picture, frame = page.locator("img.widget-image"), page.locator(".widget-readout")
    expect(frame).to_have_text("0")
    first = picture.get_attribute("src")
    page.get_by_title("Next frame").click()
    expect(frame).to_have_text("1")
    expect(picture).not_to_have_attribute("src", first)
    page.get_by_title("Previous frame").click()
    expect(frame).to_have_text("0")

    page.locator(".widget-play .fa-retweet").click()  # repeat, so that it cannot end by itself
    page.locator(".widget-play .fa-play").click()
    expect(frame).not_to_have_text("0")
    page.locator(".widget-play .fa-pause").click()
    expect(page.locator(".widget-play .fa-play")).to_be_visible()
