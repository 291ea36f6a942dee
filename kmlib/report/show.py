"""What a notebook shows: computed prose, tables and figures.

Each is ordinary Markdown or a PNG, so JupyterLab draws it, nbval compares it and the report
takes it over. Prose points to an exhibit by its name: `[figure](#scree)`, `[table](#markers)`.
"""

import io
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from inspect import cleandoc
from numbers import Integral, Real
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from IPython.display import display

from kmlib._common.wording import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from kmlib.analysis.pipeline import Analysis
    from kmlib.data import Dataset
    from kmlib.selection.choice import Choice

PAGE_CHARACTERS = 98  # of a table, across the PDF's page
WRAPPED_CHARACTERS = 22  # the least that a column of long text is squeezed to
DOTS_PER_INCH = 170
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.09,
}
# Signs that are markup anywhere; those that start a block; and runs that become a dash or ellipsis.
MARKUP = r"""[\\`*_{}\[\]<>#$|~^@&"']|^[-+=:]|-(?=-)|\.(?=\.)"""


def text(value: object) -> str:
    """Markdown that reads as `value` does. All text that comes from data goes through this."""
    words = " ".join(one_line(value).split())
    # JupyterLab would typeset even escaped dollars as mathematics, but not across an element.
    escaped = re.sub(MARKUP, r"\\\g<0>", words).replace(r"\$", r"<span>\$</span>")
    return re.sub(r"^\d+(?=[.)]( |$))", r"\g<0>\\", escaped)  # `1.` would start a list


def number(value: float) -> str:
    """Three significant digits, or all the digits before the point."""
    if value != 0 and not 1e-4 <= abs(value) < 1e12:
        return f"{value:.2e}"
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == 0 else f"{value:#.3g}"


def listing(values: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, as text; `none` if there are none."""
    names = [text(value) for value in values]
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "none"


def verdict(choice: "Choice") -> str:
    """What `choose_k` found, to go inside a sentence."""
    return f"{choice.k if choice.k > 1 else 'no'} distinct groups"


def say(markdown: str) -> None:
    """Show a paragraph whose numbers were computed."""
    _show(cleandoc(markdown))


def table(
    frame: pd.DataFrame, name: str, caption: str, formats: str | Mapping[Any, str] = ""
) -> None:
    """Show every cell of a table, in several parts if it is wider than a page.

    `formats` is a format specification such as `.1%`, for all columns or by column.
    """
    specs = formats if isinstance(formats, Mapping) else dict.fromkeys(frame.columns, formats)
    stubs = []
    for depth, level in enumerate(frame.index.names):
        names = frame.index.get_level_values(depth).to_series().astype(object)
        if depth < frame.index.nlevels - 1:  # a group of rows is named once
            names = names.mask(names == names.shift(), "")
        stubs.append(_Column(level or "", names, "", stub=True))
    parts = [list(stubs)]
    for label, values in frame.items():
        column = _Column(label, values, specs.get(label, ""))
        overflows = sum(c.width for c in [*parts[-1], column]) > PAGE_CHARACTERS
        if overflows and len(parts[-1]) > len(stubs):
            parts.append(list(stubs))
        parts[-1].append(column)
    blocks = [" ".join(caption.split())]
    for part in parts:
        rows = zip(*(column.lines for column in part), strict=True)
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
    _show("\n\n".join(blocks), table=name)


@contextmanager
def figure(
    name: str, caption: str, panels: int = 1, size: tuple[float, float] | None = None
) -> Iterator[Any]:
    """Give axes to draw on, then show them. Panels sit side by side where there is room."""
    import matplotlib
    from matplotlib.figure import Figure

    size = size or ((5, 3.4) if panels == 1 else (3.25, 2.8))
    with matplotlib.rc_context(STYLE):
        sheets = [Figure(size, DOTS_PER_INCH, layout="constrained") for _ in range(panels)]
        axes = [sheet.subplots() for sheet in sheets]
        yield axes[0] if panels == 1 else axes
        for letter, sheet, ax in zip(ascii_lowercase, sheets, axes, strict=False):
            if panels > 1:
                ax.set_title(f"({letter})", loc="left", size=9, weight="bold")
            png = io.BytesIO()
            sheet.savefig(png, format="png", metadata={"Software": None})
            bundle = {"image/png": b64encode(png.getvalue()).decode(), "text/plain": _describe(ax)}
            inches = sheet.get_figwidth()
            metadata = {"image/png": {"width": round(110 * inches)}, "kmlib": {"inches": inches}}
            display(bundle, metadata=metadata, raw=True)
    _show(" ".join(caption.split()), figure=name)


def steps(analysis: "Analysis") -> None:
    """List what was done to a table after it was read."""
    say("The table was prepared as follows.")
    _show("\n".join(f"- {text(note)}" for note in analysis.notes[1:]))


def provenance(*datasets: "Dataset", **parameters: object) -> None:
    """Show what a rerun needs: each table's size and checksum, and the parameters."""
    lines = []
    for data in datasets:
        size = "{:,} rows × {:,} features".format(*data.features.shape)
        source = f"Source: {text(data.citation)}. " if data.citation else ""
        lines.append(f"- *{text(data.name)}*: {size}. {source}SHA-256: `{data.checksum}`")
    settings = "; ".join(text(f"{name} = {value}") for name, value in parameters.items())
    _show("\n".join([*lines, f"- Parameters: {settings}."]))


class _Column:
    """A table's column as lines of Markdown, with the characters that it needs on the page."""

    def __init__(self, label: object, values: Iterable[Any], spec: str, stub: bool = False):
        values = list(values)
        cells = [_cell(value, spec) for value in values]
        words = stub or any(isinstance(v, str) and not re.match(r"[-−\d]", v) for v in values)
        self.lines = [text(label), ":--" if words else "--:", *map(text, cells)]
        longest = max(map(len, [*cells, *str(label).split()]), default=0)
        self.width = min(longest, WRAPPED_CHARACTERS) + 2


def _cell(value: Any, spec: str) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if spec:  # `z` drops the sign of what rounds to zero
        return format(float(value), re.sub(r"^\+?", r"\g<0>z", spec)).replace("-", "−")
    return (f"{value:,}" if isinstance(value, Integral) else number(float(value))).replace("-", "−")


def _describe(ax: "Axes") -> str:
    """A picture's text form, for nbval: the label that `kmlib.plots` gives, or its ranges."""
    if ax.get_label():
        return str(ax.get_label())
    ranges = []
    for label, ends in [
        (ax.get_xlabel(), ax.dataLim.intervalx),
        (ax.get_ylabel(), ax.dataLim.intervaly),
    ]:
        low, high = np.where(np.abs(ends) < 1e-6 * np.abs(ends).max(), 0, ends)
        ranges.append(f"{label or 'position'} from {low:.3g} to {high:.3g}")
    return "Plot of " + ", against ".join(reversed(ranges))


def _show(markdown: str, **metadata: str) -> None:
    display({"text/markdown": markdown}, metadata={"kmlib": metadata}, raw=True)
