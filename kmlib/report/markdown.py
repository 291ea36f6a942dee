"""Text, numbers and tables as Markdown that JupyterLab and pandoc read alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from kmlib._common import wording

if TYPE_CHECKING:
    import pandas as pd

PAGE_CHARACTERS = 98  # of a table, across the PDF's page
WRAPPED_CHARACTERS = 22  # the least that a column of long text is squeezed to
FIGURES = r"[-−–+<>±%(),.e\d\s]*"  # text such as `1.2 (0.3)`, which is aligned as a number is
# Signs that are markup anywhere; those that start a block; and runs that become a dash or ellipsis.
MARKUP = r"""[\\`*_{}\[\]<>#$|~^@&"']|^[-+=:]|-(?=-)|\.(?=\.)"""


def text(value: object) -> str:
    """Markdown that reads as `value` does. All text that comes from data goes through this."""
    words = " ".join(wording.one_line(value).split())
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
    names = list(values)
    if not 1 < len(names) <= most + 1:
        return text(wording.listing(names, most)) or "none"
    return text(f"{wording.listing(names[:-1], most)} and {wording.shorten(names[-1])}")


def grids(frame: pd.DataFrame, formats: str | Mapping[Any, str]) -> list[str]:
    """Every cell of a table, in several parts if it is wider than a page."""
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
    return [
        "\n".join(f"| {' | '.join(row)} |" for row in zip(*(c.lines for c in part), strict=True))
        for part in parts
    ]


class _Column:
    """A table's column as lines of Markdown, with the characters that it needs on the page."""

    def __init__(self, label: object, values: pd.Series, spec: str, stub: bool = False):
        blanks = values.isna()
        cells = ["–" if blank else _cell(v, spec) for v, blank in zip(values, blanks, strict=True)]
        words = stub or any(isinstance(v, str) and not re.fullmatch(FIGURES, v) for v in values)
        self.lines = [text(label), ":--" if words else "--:", *map(text, cells)]
        longest = max((len(s) + s.count("%") for s in [*cells, *str(label).split()]), default=0)
        self.width = min(longest, WRAPPED_CHARACTERS) + 2


def _cell(value: Any, spec: str) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if spec:  # `z` drops the sign of what rounds to zero
        return format(float(value), re.sub(r"^\+?", r"\g<0>z", spec)).replace("-", "−")
    return (f"{value:,}" if isinstance(value, Integral) else number(float(value))).replace("-", "−")
