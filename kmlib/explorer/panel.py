"""The explorer's panel: its controls, and what each of them does."""

import inspect
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from html import escape
from pathlib import Path
from threading import Lock, Timer
from typing import Any

import numpy as np
import pandas as pd
from IPython import get_ipython
from IPython.display import display

from kmlib._common.wording import listing
from kmlib.analysis.pipeline import Analysis
from kmlib.explorer import figures, saving, tables
from kmlib.explorer.rows import Rows, Variable
from kmlib.explorer.session import Fit, Fitter, Settings
from kmlib.explorer.sources import Source

try:
    import ipywidgets as widgets

    from kmlib.explorer import controls
    from kmlib.explorer.widgets import Html, Plot
except ImportError as error:
    raise ImportError(
        f"kmlib.explore needs {error.name}, which kmlib's `lab` extra installs"
    ) from error

EXPECTED = (ValueError, TypeError, OSError, MemoryError, ImportError)
PAUSE = 1.0  # seconds without a change before a new verdict is sought


class Explorer(widgets.VBox):
    """The panel. `result` is the analysis on show, and `code` repeats and saves it.

    `controls` holds the widgets by name, so `panel.controls["k"].value = 5` moves one from Python.
    A change that fails is undone, and the panel says why.
    """

    def __init__(self, source: Source, k: int | None) -> None:
        self._fitter, self._given, self._opened = Fitter(), source, [source.title]
        self._selected: np.ndarray | None = None  # a mask of the data set's rows
        self._view: figures.View = None
        self._replaceable: list[Path] = []  # files that the user has been warned of
        self._setting = False
        self._judging, self._one_verdict, self._drawing = Timer(0, int), Lock(), Lock()

        self.controls = controls.make()
        self.controls["folder"].value = f"reports/{source.dataset.name}"
        self.status, self.message = Html(), Html()
        self.picture, self.splits = Plot(self._pointed), Plot()
        self.pages = {name: Html() for name in controls.TABS}
        self.pages |= {"Clusters": Html(self._named), "Columns": Html(self._switched)}
        super().__init__(controls.arrange(self))
        self.add_class("kmlib-explorer")

        problem = ""
        try:
            self._fit = self._fitter(Settings(source, k))
        except (ValueError, TypeError) as error:
            if k is None:
                raise
            self._fit = self._fitter(Settings(source))
            problem = f"Showing k = {self._fit.k}, not {k!r}. {error}"
        self._set_controls()
        self.controls["tabs"].selected_index = int(self.controls["against"].value is not None)
        self._show(self._fit)
        self._say(problem, "kmlib-problem")
        self._listen()

    @property
    def result(self) -> Analysis:
        """The analysis on show."""
        return self._fit.result

    @property
    def code(self) -> str:
        """Python that repeats the analysis on show, and saves it."""
        return saving.code(self._fit, self.controls["folder"].value)

    @property
    def selection(self) -> pd.DataFrame:
        """The selected rows by id, with their clusters, annotations and features."""
        rows, mask = self._fit.rows, self._mask
        chosen = np.flatnonzero(False if mask is None else mask)
        parts = [pd.DataFrame({"cluster": self._fit.labels}), rows.annotations, rows.features]
        return pd.concat([part.iloc[chosen].set_axis(rows.ids[chosen]) for part in parts], axis=1)

    def __repr__(self) -> str:
        return f"<Explorer of {self._fit.settings.source.title}>"

    def _listen(self) -> None:
        def on(names: str, action: Callable[[Any], Any], trait: str = "value") -> None:
            for name in names.split():
                self.controls[name].observe(lambda c: self._setting or action(c.new), trait)

        for name in ["k", "scale", "n_components", "init", "random_state", "refine"]:
            on(name, lambda value, name=name: self._change(**{name: value}))  # type: ignore[misc]
        on("slider", lambda k: self._change(k=k))
        on("data path", self._open)
        # Enter, on a path that failed before
        self.controls["path"].on_msg(lambda path, *_: self._open(path.value))
        on("colour", lambda _: self._draw_picture())
        on("x y", lambda _: self._pointed(view=None))
        on("against search folder", lambda _: self._draw_page())
        on("tabs", lambda _: self._draw_page(), "selected_index")
        self.controls["recommended"].on_click(lambda _: self._change(k=None))
        self.controls["clear"].on_click(lambda _: self._select(None))
        for what in saving.FILES:
            self.controls[what].on_click(lambda _, what=what: self._save(what))

    # What the user does

    def _change(self, **settings: Any) -> None:
        with self._working("Clustering"):
            self._show(self._fitter(replace(self._fit.settings, **settings), self._fit))

    def _open(self, typed: str) -> None:
        if name := typed.strip().strip("\"'"):  # a copied path may come in quotes
            with self._working(f"Reading {name} and choosing k"):
                in_memory = name == self._given.title and not self._given.path
                source = self._given if in_memory else Source(name)
                fit = self._fitter(Settings(source))
                self._opened, self._selected = [*self._opened, source.title], None
                self.controls["folder"].value = f"reports/{source.dataset.name}"
                self.controls["path"].value = ""
                self._show(fit)

    def _switched(self, key: int, value: bool) -> None:
        with self._working("Clustering"):
            self._show(self._fitter.switched(self._fit, self.result.recipe.table.index[key], value))
        self.pages["Columns"].value += " "  # a redraw, to put the box back if that failed

    def _named(self, key: int, value: str) -> None:
        with self._working("Naming"):
            self._show(self._fit.with_name(key, value.strip()))

    def _pointed(self, **event: Any) -> None:
        fit, (x, y, by) = self._fit, self._axes
        match event:
            case {"row": row}:
                self._select(np.arange(len(fit.rows)) == row)
            case {"group": group}:
                self._select(figures.colouring(fit, by).groups == group)
            case {"polygon": polygon}:
                self._select(figures.inside(figures.coordinates(fit.rows, x, y), polygon))
            case {"view": view}:
                self._view = view
                self._draw_picture()

    def _select(self, mask: np.ndarray | None) -> None:
        self._selected = None
        if mask is not None and mask.any():
            self._selected = np.zeros(len(self._fit.all_labels), bool)
            self._selected[self._fit.rows.positions[mask]] = True
            with self._unheard():
                self.controls["tabs"].selected_index = controls.TABS.index("Selection")
        self._draw_picture()
        self._draw_page()

    def _save(self, what: str) -> None:
        folder = Path(self.controls["folder"].value).expanduser().absolute()
        warned, self._replaceable = self._replaceable, []
        with self._working(f"Saving the {what}"):
            paths = [folder / name for name in saving.FILES[what]]
            if (there := [path for path in paths if path.exists()]) and there != warned:
                self._replaceable, names = there, listing(path.name for path in there)
                raise FileExistsError(f"{folder} already has {names}. Press again to replace.")
            saving.save(self._fit, what, folder)
            self._say(f"Saved {paths[0]}")

    # What the panel shows

    @property
    def _tab(self) -> str:
        return controls.TABS[self.controls["tabs"].selected_index]

    @property
    def _axes(self) -> tuple[Variable, Variable, Variable]:
        return self.controls["x"].value, self.controls["y"].value, self.controls["colour"].value

    @property
    def _mask(self) -> np.ndarray | None:
        """Which of the clustered rows are selected, if any is."""
        mask = None if self._selected is None else self._selected[self._fit.rows.positions]
        return mask if mask is not None and mask.any() else None

    def _show(self, fit: Fit) -> None:
        with self._drawing:
            if fit.rows is not self._fit.rows:
                self._view = None
            self._fit = fit
            self._set_controls()
            self._draw_picture()
            self._draw_status()
            self._draw_page()
        if fit.rows.choice is None:
            self._judging.cancel()
            self._judging = Timer(PAUSE, self._judge, [fit.rows])
            self._judging.start()

    def _judge(self, rows: Rows) -> None:
        """Find the verdict. It takes seconds, so it has a thread, and the controls stay free."""
        with self._one_verdict:
            if rows.choice or rows is not self._fit.rows:
                return
            try:
                rows.choice = rows.space.choose_k()
            except EXPECTED as error:
                self.status.value = tables.paragraph(f"There is no verdict. {error}")
                return
        with self._drawing:
            self._draw_status()
            if self._tab == "Splits":
                self._draw_page()

    def _draw_status(self) -> None:
        fit, choice, button = self._fit, self._fit.rows.choice, self.controls["recommended"]
        self.status.value = tables.status(fit)
        button.disabled = not choice or fit.k == choice.segments
        button.description = f"Recommended: {choice.segments if choice else '…'}"

    def _draw_picture(self) -> None:
        self.picture.show(figures.scatter(self._fit, *self._axes, self._view, self._mask))

    def _draw_page(self) -> None:
        """Only the page in sight is kept up to date."""
        fit, annotation = self._fit, self.controls["against"].value
        match name := self._tab:
            case "Clusters":
                page = tables.clusters(fit)
            case "Compare":
                page = tables.against(fit, annotation)
            case "Selection":
                page = tables.selection(fit, self._mask, annotation)
            case "Splits":
                self.splits.show(figures.splits(fit))
                page = tables.splits(fit)
            case "Columns":
                page = tables.recipe(fit.analysis.recipe.table, self.controls["search"].value)
            case "Options":
                page = "".join(map(tables.paragraph, fit.analysis.notes))
            case _:
                page = f"<pre>{escape(self.code)}</pre>"
        self.pages[name].value = page

    def _set_controls(self) -> None:
        with self._unheard():
            controls.update(self.controls, self._fit, self._opened)

    def _say(self, text: str, kind: str = "") -> None:
        self.message.value = tables.paragraph(text, kind) if text else ""

    @contextmanager
    def _unheard(self) -> Iterator[None]:
        self._setting = True
        try:
            yield
        finally:
            self._setting = False

    @contextmanager
    def _working(self, task: str) -> Iterator[None]:
        """Show progress, then any warning or error. After an error, put the controls back."""
        self.message.value = tables.progress(task)
        try:
            with warnings.catch_warnings(record=True) as caught:
                yield
        except EXPECTED as error:
            self._set_controls()
            self._say(f"Not done. {error}", "kmlib-problem")
        finally:
            if "<progress>" in self.message.value:
                self._say(" ".join(dict.fromkeys(str(warning.message) for warning in caught)))


def explore(data: Any = "tissue", k: int | None = None) -> Explorer:
    """A panel for JupyterLab, in which to look at the clusters of `data` and try other settings.

    `data` is anything that `analyse` takes. By default `k` is the recommended one.
    """
    caller = inspect.stack(0)[1].frame
    waiting = widgets.HTML(tables.progress("Reading the data and choosing k"))
    if get_ipython():
        display(waiting._repr_mimebundle_() | {"text/plain": ""}, raw=True)
    try:
        return Explorer(Source(data, ChainMap(caller.f_locals, caller.f_globals)), k)
    finally:
        waiting.layout.display = "none"
