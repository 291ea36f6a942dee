"""The explorer's controls: what they are, where they sit, and what they offer for a fit."""

from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

import kmlib
from kmlib._common.options import SCALES
from kmlib._common.seedings import NAMES
from kmlib._common.wording import shorten
from kmlib.explorer.saving import FILES
from kmlib.explorer.session import Fit

if TYPE_CHECKING:
    from kmlib.explorer.panel import Explorer

TABS = ["Clusters", "Compare", "Selection", "Splits", "Columns", "Options", "Save"]
COMPONENTS = [1, 2, 3, 5, 10, 20, 50]
SLIDER = 20  # its end, unless k is larger


def make() -> dict[str, Any]:
    """Each control by name. It also has the CSS class `kmlib-NAME`."""
    once = {"continuous_update": False}
    controls = {
        "data": widgets.Dropdown(description="Data"),
        "path": widgets.Text(placeholder="or a file's path, then Enter", **once),
        "slider": widgets.IntSlider(min=1, description="k", readout=False, **once),
        "k": widgets.IntText(),
        "recommended": widgets.Button(tooltip="Go to the recommended k"),
        "colour": widgets.Dropdown(description="Colour"),
        "x": widgets.Dropdown(description="x"),
        "y": widgets.Dropdown(description="y"),
        "tabs": widgets.Tab(),
        "against": widgets.Dropdown(description="Clusters against"),
        "clear": widgets.Button(description="Select none"),
        "search": widgets.Text(placeholder="Find a column"),
        "scale": widgets.Dropdown(options=list(SCALES), description="Scaling"),
        "n_components": widgets.Dropdown(description="Components"),
        "init": widgets.Dropdown(options=NAMES, description="Seeding"),
        "random_state": widgets.BoundedIntText(0, 0, 10**9, description="Seed"),
        "refine": widgets.Checkbox(True, description="Refine by swaps", indent=False),
        "folder": widgets.Text(description="Folder"),
        **{what: widgets.Button(description=f"Save the {what}") for what in FILES},
    }
    for name, control in controls.items():
        control.add_class(f"kmlib-{name}")
    return controls


def arrange(panel: "Explorer") -> list[widgets.Widget]:
    """The panel's parts, from top to bottom. Their sizes are in panel.css."""

    def box(kind: str, *children: widgets.Widget) -> widgets.Box:
        return widgets.Box(children).add_class(f"kmlib-{kind}")

    def line(names: str) -> widgets.Box:
        return box("line", *(panel.controls[name] for name in names.split()))

    above = {
        "Compare": [line("against")],
        "Selection": [line("clear")],
        "Splits": [panel.splits.add_class("kmlib-splits")],
        "Columns": [line("search")],
        "Options": [line("scale n_components"), line("init random_state refine")],
        "Save": [line("folder"), line(" ".join(FILES))],
    }
    tabs = panel.controls["tabs"]
    tabs.children = [box("page", *above.get(name, []), panel.pages[name]) for name in TABS]
    tabs.titles = TABS
    left = box("left", line("colour x y"), panel.picture.add_class("kmlib-picture"))
    notices = panel.status.add_class("kmlib-status"), panel.message.add_class("kmlib-message")
    return [
        line("data path slider k recommended"),
        box("notices", *notices),
        box("panes", left, tabs),
    ]


def update(controls: dict[str, Any], fit: Fit, opened: list[str]) -> None:
    """Set the controls to the fit's settings. A menu keeps its choice while that is on offer."""
    settings, rows, named = fit.settings, fit.rows, kmlib.datasets()

    def offer(name: str, options: dict[Any, str], default: Any, keep: bool = False) -> None:
        control, pairs = controls[name], tuple((label, key) for key, label in options.items())
        value = control.value if keep and control.value in options else default
        if control.options != pairs:
            control.options = pairs
        control.value = value

    names = [*opened, *named.index[named["source"] == "bundled"]]
    offer("data", {name: name for name in names}, settings.source.title)
    for name, axis in zip("xy", rows.axes, strict=False):
        offer(name, rows.axes, axis, keep=True)
    offer("colour", rows.colours, next(iter(rows.colours)), keep=True)
    annotations = {name: shorten(name) for name in rows.annotations.columns}
    offer("against", annotations, rows.likeliest_label, keep=True)

    kept = fit.analysis.n_components or "all"
    counts = {n for n in COMPONENTS if n <= min(fit.analysis.scaled.shape)} | {kept} - {"all"}
    offer("n_components", {n: str(n) for n in [*sorted(counts), "all"]}, kept)
    controls["slider"].max = max(SLIDER, fit.k)
    controls["slider"].value = controls["k"].value = fit.k
    controls["scale"].value = fit.analysis.recipe.scale
    for name in ["init", "random_state", "refine"]:
        controls[name].value = getattr(settings, name)
