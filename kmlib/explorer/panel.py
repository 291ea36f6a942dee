"""A panel of controls for trying out an analysis in JupyterLab."""

import gc
import io
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from html import escape
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import kmlib
from kmlib import plots
from kmlib._common.validation import as_count
from kmlib.analysis.pipeline import Analysis, Space, project
from kmlib.analysis.preparation import SCALES
from kmlib.data import as_dataset
from kmlib.seeding import SEEDINGS

try:
    import ipywidgets as widgets
except ImportError as error:
    raise ImportError(
        "kmlib.explore needs ipywidgets, which kmlib's `lab` extra installs"
    ) from error

K_MAX = 12
ELBOW_ROWS = 2_000  # of a larger table, the elbow is estimated from a sample, to keep up
COMPONENTS = [1, 2, 3, 5, 10, 20, 50]


class Explorer(widgets.VBox):
    """The panel. `result` is the analysis on show, and `code` reproduces it.

    `controls` holds the widgets by name, so `panel.controls["k"].value = 5` moves one from Python.
    """

    def __init__(self, data: Any, k: int) -> None:
        given = as_dataset(data)
        named = isinstance(data, str | os.PathLike)
        self._first = os.fspath(data) if named else f"your data ({given.name})"
        self._source = {self._first: repr(self._first) if named else "data"}
        self._load = lru_cache(8)(lambda name: given if name == self._first else kmlib.load(name))
        self._space = lru_cache(4)(self._project)
        self._elbow = lru_cache(32)(self._estimate_elbow)
        self._quiet = False
        self.result: Analysis | None = None
        self.code = ""

        table = kmlib.datasets()
        names = dict.fromkeys([self._first, *table.index[table["source"] == "bundled"]])
        self.controls = {
            "data": widgets.Dropdown(options=list(names), description="Data set"),
            "scale": widgets.Dropdown(options=list(SCALES), description="Scaling"),
            "n_components": widgets.Dropdown(description="Components"),
            "k": widgets.IntSlider(k, 1, max(k, K_MAX), description="k", continuous_update=False),
            "init": widgets.Dropdown(
                options=list(SEEDINGS), value="greedy-k-means++", description="Seeding"
            ),
            "random_state": widgets.BoundedIntText(0, 0, 10**9, description="Seed"),
            "refine": widgets.Checkbox(True, description="Refine by swaps"),
        }
        self._status, self._listing = widgets.HTML(), widgets.HTML()
        self._pictures = {
            name: widgets.Image(format="png", layout={"width": width, "object_fit": "contain"})
            for name, width in [("clusters", "530px"), ("elbow", "380px"), ("profiles", "530px")]
        }
        for name, control in self.controls.items():
            control.add_class(f"kmlib-{name}")
            control.style.description_width = "100px"
            control.observe(self._changed, "value")
        for name, picture in self._pictures.items():
            picture.add_class(f"kmlib-{name}")
        wrapping = {"flex_flow": "row wrap", "align_items": "flex-start"}
        super().__init__(
            [
                widgets.Box(list(self.controls.values()), layout=wrapping),
                self._status.add_class("kmlib-status"),
                widgets.Box([*self._pictures.values(), self._listing], layout=wrapping),
            ]
        )
        self._changed({"owner": self.controls["data"]})

    def __repr__(self) -> str:
        return f"<Explorer of {self.controls['data'].value}>"

    def _changed(self, change: dict[str, Any]) -> None:
        if self._quiet:
            return
        if change["owner"] is self.controls["data"]:
            self._adopt_defaults()
        try:
            with _garbage_deferred(), warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                self._refresh()
        except (ValueError, TypeError) as error:
            # Show nothing that could be taken for the result of these settings.
            self.result, self.code = None, ""
            self._status.value, self._listing.value = _html("b", error), ""
        else:
            assert self.result is not None
            lines = [*self.result.notes, *dict.fromkeys(str(w.message) for w in caught)]
            self._status.value = _html("b", self.result.headline) + _html("div", " ".join(lines))
            self._listing.value = _html("pre", self.code)
        self.children[-1].layout.display = None if self.result else "none"

    def _adopt_defaults(self) -> None:
        dataset = self._load(self.controls["data"].value)
        counts = [count for count in COMPONENTS if count <= min(dataset.features.shape)]
        self._quiet = True
        self.controls["scale"].value = dataset.scale
        self.controls["n_components"].options = [*counts, "all"]
        self.controls["n_components"].value = dataset.components or "all"
        self._quiet = False

    def _refresh(self) -> None:
        options = {name: control.value for name, control in self.controls.items()}
        options["refine"] = "auto" if options["refine"] else False
        name, k = options.pop("data"), options.pop("k")
        lines = [f"{self._source.get(name, repr(name))}, {k}"]
        lines += [f"{option}={value!r}" for option, value in options.items()]
        self.code = "kmlib.analyse(\n" + "".join(f"    {line},\n" for line in lines) + ")"

        where = name, options.pop("scale"), options.pop("n_components")
        result = self.result = self._space(*where).cluster(k, **options)
        table, title = self._elbow(*where)
        self._show("clusters", 5.3, 0.16, 0.79, lambda ax: plots.clusters(result, ax=ax))
        self._show("elbow", 3.8, 0.26, 0.97, lambda ax: plots.elbow(table, k, ax=ax, title=title))
        self._show("profiles", 5.3, 0.36, 0.93, lambda ax: plots.profiles(result, 15, ax=ax))

    def _project(self, name: str, scale: str, n_components: int | str) -> Space:
        return project(self._load(name), scale=scale, n_components=n_components)

    def _estimate_elbow(self, *where: Any) -> tuple[Any, str]:
        """A quick search, which serves for every seeding and seed."""
        X = self._space(*where).matrix
        rows = X[np.random.default_rng(0).permutation(len(X))[:ELBOW_ROWS]]
        k_max = min(self.controls["k"].max, len(np.unique(rows, axis=0)))
        table = kmlib.elbow(rows, k_max, effort=0.1) * (len(X) / len(rows))
        return table, f"Estimated from {len(rows):,} rows" if len(rows) < len(X) else ""

    def _show(
        self, name: str, width: float, left: float, right: float, draw: Callable[[Axes], Axes]
    ) -> None:
        """Fixed margins and light compression: layout and zlib would cost more than the fit."""
        figure = Figure((width, 3.7), dpi=120)
        figure.subplots_adjust(left, 0.19, right, 0.92)
        canvas = FigureCanvasAgg(figure)
        draw(figure.subplots())
        canvas.draw()
        stream = io.BytesIO()
        Image.fromarray(np.asarray(canvas.buffer_rgba())).save(stream, "PNG", compress_level=1)
        self._pictures[name].value = stream.getvalue()


def explore(data: Any = "tissue", k: int = 3) -> Explorer:
    """A panel that redraws the clusters, the elbow and the profiles as its controls move.

    `data` is anything that `analyse` takes; the bundled data sets are on offer beside it.
    """
    return Explorer(data, as_count(k, "k"))


@contextmanager
def _garbage_deferred() -> Iterator[None]:
    """Figures that outlive a collection set off full ones, each as slow as half a redraw."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _html(tag: str, text: object) -> str:
    classes = "tex2jax_ignore mathjax_ignore"  # a user's `$...$` is not mathematics
    return f'<{tag} class="{classes}" style="line-height: 1.4">{escape(str(text))}</{tag}>'
