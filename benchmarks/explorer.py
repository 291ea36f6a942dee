"""The time from moving one of the explorer's controls to the new picture, in real JupyterLab."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.common import groups, markdown, ms
from benchmarks.lab import CHROMIUM, jupyterlab

SIZES = [40_000, 1_000_000]
# A control's field, and the values to give it in turn.
CHANGES = {
    "k from 4 to 8": (".kmlib-k input", ["4", "6", "7", "8", "5"]),
    "Colour": (".kmlib-colour select", ["x1", "Confidence", "Cluster"]),
    "An axis": (".kmlib-x select", ["x1", "PC3", "PC1"]),
}
REDRAW = """([selector, value]) => new Promise((done) => {
    const field = document.querySelector(selector), started = performance.now();
    const painted = () => setTimeout(() => done((performance.now() - started) / 1000));
    document.querySelector(".kmlib-picture .js-plotly-plot")
        .once("plotly_afterplot", () => requestAnimationFrame(painted));
    field.value = value;
    field.dispatchEvent(new Event("change", { bubbles: true }));
})"""


def redraws(page) -> dict[str, str]:
    page.locator(".kmlib-picture .point").first.wait_for(state="attached")
    page.locator(".kmlib-explorer").scroll_into_view_if_needed()
    page.wait_for_function("!document.querySelector('.kmlib-status progress')")
    line = {}
    for name, (selector, values) in CHANGES.items():
        times = []
        for value in values:
            page.wait_for_timeout(400)
            times.append(page.evaluate(REDRAW, [selector, value]))
        line[f"{name}, ms"] = f"{ms(median(times))} ({ms(max(times))})"
    return line


def run(folder: Path | None) -> str:
    if not CHROMIUM:
        return "Not measured: this needs chromium on the PATH."
    lines = []
    with TemporaryDirectory() as name, jupyterlab(Path(name)) as notebook:
        for n in SIZES:
            pd.DataFrame(groups(n, 10, 6)).add_prefix("x").to_parquet(Path(name, f"{n}.parquet"))
            page = notebook(f"{n}.ipynb", f"import kmlib\nkmlib.explore('{n}.parquet', 3)")
            lines.append({"Rows": f"{n:,}"} | redraws(page))
    return markdown(lines)
