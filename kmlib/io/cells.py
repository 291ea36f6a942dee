"""A table as a file holds it, and how its cells are read as numbers."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmlib._common.wording import shorten
from kmlib.io.dataset import Column

# What programs and people put in a number column for "no value", in lower case.
BLANKS = [
    "",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "\\n",
    ".",
    "-",
    "--",
    "?",
]
BLANKS += ["\N{EN DASH}", "\N{EM DASH}"]
_BLANKS = pa.array(BLANKS)
_OTHER = {".": ",", ",": "."}
_SPACERS = " '\u2019\u00a0\u202f\u2009"  # Written between thousands.
_UNITS = "[ \u00a0\u202f]?[$€£¥₹%][ \u00a0\u202f]?"
_SIGNS = {_UNITS: "", "\N{MINUS SIGN}": "-", r"^\((.+)\)$": r"-\1", r"^(.+)-$": r"-\1"}


def _pattern(mark: str) -> str:
    """A number with this decimal mark. Its thousands may be grouped, in the Indian way too."""
    group = f"[{_OTHER[mark]}{_SPACERS}]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return rf"^[+-]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"


_NUMBER = {mark: _pattern(mark) for mark in _OTHER}
_ANY_NUMBER = re.compile("|".join(_NUMBER.values()))


@dataclass
class Cells:
    """Named columns of text or of typed values, with each row's number as a spreadsheet shows it.

    `decimal` is the table's decimal mark, or None if each column must settle its own, with the
    `separator` as a hint. Unless we `insist` on it, a column may use the other mark throughout.
    """

    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    separator: str = ","
    notes: list[str] = field(default_factory=list)
    decimal: str | None = "."
    insist: bool = False
    declared: dict[str, Column] = field(default_factory=dict)  # What the file says of its columns.
    kind: str = "table"  # As in `Dataset`.

    def keep(self, wanted: np.ndarray) -> None:
        """Drop all but the wanted rows."""
        if not wanted.all():
            mask = pa.array(wanted)
            self.columns = [column.filter(mask) for column in self.columns]
            self.rows = self.rows[wanted]


def is_number(cell: str) -> bool:
    """Whether one cell is a number, with either decimal mark."""
    return bool(_ANY_NUMBER.match(re.sub(_UNITS, "", cell).strip("()-\N{MINUS SIGN}")))


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def frame_cells(frame: pd.DataFrame) -> Cells:
    """The columns of a DataFrame."""
    names = [str(name).strip() for name in frame.columns]
    columns = [as_column(values) for _, values in frame.items()]
    return Cells(names, columns, np.arange(len(frame)) + 1)


def as_column(values: Any) -> pa.ChunkedArray:
    """Values as numbers, dates, durations, categories or lists if all are alike, else as text."""
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        array = pa.array(values, from_pandas=True)
        column = array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
        if _is_plain(getattr(column.type, "value_type", column.type)):
            return column
    is_blank = pd.Series(values, dtype=object).isna()
    cells = zip(values, is_blank, strict=True)
    text = [None if blank else cell_text(value) or None for value, blank in cells]
    return pa.chunked_array([text], pa.string())


def _is_plain(kind: pa.DataType) -> bool:
    """Not bytes, a UUID, a geometry, a record or the like."""
    types = pa.types
    tests = types.is_primitive, types.is_decimal, types.is_string, types.is_large_string
    return any(test(kind) for test in tests) and not types.is_null(kind)


def cell_text(value: Any) -> str:
    """A Python value as a spreadsheet shows it."""
    if value is None:
        return ""
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return text.strip() if text.isprintable() and "\ufffd" not in text else value.hex()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as trimmed text, null where it is empty."""
    if pa.types.is_nested(column.type):
        column = pa.chunked_array([list(map(cell_text, column.to_pylist()))], pa.string())
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):  # Whole numbers are written out in full.
            column = column.cast(pa.int64())
    text = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def decimal_mark(cells: Cells) -> str | None:
    """The decimal mark that the whole table uses, or None if each column must settle its own."""
    columns = [column for column in cells.columns if is_text(column)]
    for part in [column[:1000] for column in columns[:200]], columns:
        chunks = [chunk.cast(pa.string()) for column in part for chunk in column.chunks]
        text = pa.chunked_array(chunks, pa.string())
        text = _signed(text.filter(pc.match_substring_regex(text, r"\d[.,]\d")))
        point, comma = (matches(text, _NUMBER[mark]) for mark in ".,")
        marks = [mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()]
        if marks:
            return marks[0] if len(marks) == 1 else None
    return "." if cells.separator == "," or not point.any() else None


def read_numbers(cells: Cells, j: int) -> tuple[np.ndarray, np.ndarray]:
    """Column j as floats, and which of its cells are neither numbers nor blank."""
    column, mark = cells.columns[j], cells.decimal
    if not is_text(column):
        return _floats(column), np.zeros(len(column), bool)
    first = mark or ("," if cells.separator == ";" else ".")
    values, bad = _parse(column, first)
    if cells.insist or (mark and not bad.any()):
        return values, bad
    others, other_bad = _parse(column, _OTHER[first])
    if other_bad.sum() < bad.sum():
        return others, other_bad
    # 1.234 beside 2.500 is a decimal, as a program writes them; beside 950 it may be a thousand.
    differs = abs(values - others) > 0
    if mark or other_bad.any() or not differs.any():
        return values, bad
    if not (matches(column, f"[{first}]") | np.isnan(values)).all():
        i = int(differs.argmax())
        raise ValueError(
            f"{place(cells, i, j)} could be {values[i]:g} or {others[i]:g}. "
            'Give the decimal mark with `decimal="."` or `decimal=","`.'
        )
    return values, bad


def place(cells: Cells, i: int, j: int) -> str:
    """A cell, for an error message."""
    cell, first = (shorten(cell_text(cells.columns[k][i].as_py())) for k in (j, 0))
    label = f" ({shorten(cells.names[0])} {first})" if j and first else ""
    return f"Row {cells.rows[i]}{label}, column '{shorten(cells.names[j])}': '{cell}'"


def _parse(column: pa.ChunkedArray, mark: str) -> tuple[np.ndarray, np.ndarray]:
    """Three tries, from the fastest: plain numbers, then blanks too, then any spelling."""
    none = np.zeros(len(column), bool)
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return _floats(column), none
    text = pc.utf8_trim_whitespace(column)
    text = pc.if_else(pc.is_in(pc.ascii_lower(text), _BLANKS), None, text)
    with suppress(pa.ArrowInvalid):
        if mark == "." or not pc.any(pc.match_substring(text, ".")).as_py():
            return _floats(pc.replace_substring(text, mark, ".")), none
    text = _signed(text)
    good = matches(text, _NUMBER[mark])
    digits = pc.if_else(good, text, None)
    digits = pc.replace_substring_regex(digits, f"[{_OTHER[mark]}{_SPACERS}]", "")
    return _floats(pc.replace_substring(digits, mark, ".")), ~good & text.is_valid().to_numpy()


def _signed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without currency or per cent signs, and with a plain minus in front."""
    text = pc.utf8_trim_whitespace(text)
    if matches(text, "|".join(_SIGNS)).any():
        for pattern, replacement in _SIGNS.items():
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells hold the regular expression."""
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def _floats(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy()
