"""What a notebook shows: computed prose, tables and figures.

Each is ordinary Markdown or a PNG, so JupyterLab draws it, nbval compares it and the report takes
it over. Prose points to a figure or table by its name: `[figure](#scree)`, `[table](#markers)`.
"""

from __future__ import annotations

import io
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from inspect import cleandoc
from pathlib import PurePath
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

from IPython.display import display

from kmlib._common.wording import count, shareable
from kmlib.report.markdown import grids, listing, number, text
from kmlib.report.parameters import with_paths

if TYPE_CHECKING:
    import pandas as pd

    from kmlib.analysis.pipeline import Analysis
    from kmlib.data import Dataset
    from kmlib.selection.choice import Choice

__all__ = ["count", "figure", "listing", "number", "provenance", "say", "steps", "table", "text"]
__all__ += ["verdict"]

DOTS_PER_INCH = 170
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.09,
}

# Numbers go by first mention, so prose can point ahead and a cell that is run again keeps its own.
_numbers: dict[str, dict[str, int]] = {"Figure": {}, "Table": {}}


def verdict(choice: Choice) -> str:
    """What `choose_k` found, to go inside a sentence."""
    return choice.verdict


def say(markdown: str) -> None:
    """Show a paragraph whose numbers were computed."""
    _show(cleandoc(markdown))


def table(
    frame: pd.DataFrame, name: str, caption: str, formats: str | Mapping[Any, str] = ""
) -> None:
    """Show every cell of a table, in several parts if it is wider than a page.

    `formats` is a format specification such as `.1%`, for all columns or by column.
    """
    _show("\n\n".join([_caption("Table", name, caption), *grids(frame, formats)]), table=name)


@contextmanager
def figure(
    name: str, caption: str, panels: int = 1, size: tuple[float, float] | None = None
) -> Iterator[Any]:
    """Give axes to draw on, then show them. Panels sit side by side where there is room."""
    import matplotlib
    from matplotlib.figure import Figure

    from kmlib.plots.checksum import describe

    size = size or ((5, 3.4) if panels == 1 else (3.25, 2.8))
    with matplotlib.rc_context(STYLE):
        sheets = [Figure(size, DOTS_PER_INCH, layout="constrained") for _ in range(panels)]
        axes = [sheet.subplots() for sheet in sheets]
        yield axes[0] if panels == 1 else axes
        _show(_caption("Figure", name, caption), figure=name)  # first, as links scroll to it
        for letter, sheet, ax in zip(ascii_lowercase, sheets, axes, strict=False):
            if panels > 1:
                ax.set_title(f"({letter})", loc="left", size=9, weight="bold")
            png = io.BytesIO()
            sheet.savefig(png, format="png", metadata={"Software": None})
            bundle = {
                "image/png": b64encode(png.getvalue()).decode(),
                "text/plain": describe(sheet),
            }
            inches = sheet.get_figwidth()
            metadata = {"image/png": {"width": round(110 * inches)}, "kmlib": {"inches": inches}}
            display(bundle, metadata=metadata, raw=True)


def steps(analysis: Analysis) -> None:
    """List what was done to a table after it was read."""
    say("The table was prepared as follows.")
    _show("\n".join(f"- {text(shareable(note))}" for note in analysis.notes[1:]))


def provenance(*datasets: Dataset, **parameters: object) -> None:
    """Show what a rerun needs: each table's size and checksum, and the parameters."""
    lines = []
    for data in datasets:
        source = f"Source: {text(data.citation)}. " if data.citation else ""
        digest = f"SHA-256: `{data.checksum}`" if data.checksum else ""
        lines.append(f"- *{text(data.name)}*: {count(len(data.ids), 'row')}. {source}{digest}")
    settings = (f"{name} = {value}" for name, value in _shareable(parameters).items())
    _show("\n".join([*lines, f"- Parameters: {text('; '.join(settings))}."]))


def _shareable(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters without folders, which may name their owner, or a value for each row."""
    shown = with_paths(parameters, lambda path: PurePath(path).name)
    for name, value in shown.items():
        if name.endswith("_options"):
            shown[name] = _shareable(value)
        elif name in ("weights", "init", "recipe") and not isinstance(value, str | None):
            shown[name] = "as given"
    return shown


def _caption(kind: str, name: str, caption: str) -> str:
    return f'<span id="{name}"></span>**{_label(kind, name)}.** {" ".join(caption.split())}'


def _label(kind: str, name: str) -> str:
    numbers = _numbers[kind]
    return f"{kind}\xa0{numbers.setdefault(name, len(numbers) + 1)}"


def _show(markdown: str, **metadata: str) -> None:
    def link(match: re.Match[str]) -> str:
        return f"[{_label(match[1].capitalize(), match[2])}](#{match[2]})"

    numbered = re.sub(r"(?i)\[(figure|table)\]\(#([\w-]+)\)", link, markdown)
    display({"text/markdown": numbered}, metadata={"kmlib": metadata}, raw=True)
