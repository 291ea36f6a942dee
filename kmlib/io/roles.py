"""What one column holds, and whether it is a feature.

Each rule speaks of nearly all of a column's values, so that no single one decides.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmlib._common.wording import count, listing
from kmlib.io.cells import Cells, as_text, is_number, is_text, matches, place, read_numbers
from kmlib.io.dataset import Column
from kmlib.io.names import (
    distinct,
    is_date_name,
    is_duration_name,
    is_hour_name,
    is_id_name,
    is_label_name,
    is_personal_name,
    is_weight_name,
)

# Why a column is no feature, as the notes say it.
IDS, TEXT, CODES, DATES, EMPTY = "ids", "text", "category codes", "dates", "empty"
MOST_LEVELS = 100  # Of a category that is clustered on.
# Dates as numbers: a spreadsheet's days, 20240131, and seconds or milliseconds since 1970.
_DATES = (15_000, 55_000), (19_000_000, 21_000_000), (5e8, 3e9), (5e11, 3e12)
_CLOCK = r"^(?P<days>\d+ days?,? )?(?P<hours>\d+):(?P<minutes>[0-5]\d)(?P<seconds>:[0-5]\d\.?\d*)?$"
_VECTOR = r"^\[[-+\d.eE\s]+(,[-+\d.eE\s]+)+\]$"


def name_columns(cells: Cells) -> list[str]:
    """Give every column a name of its own. R and pandas leave the row names' header empty."""
    names = [name or f"column_{j + 1}" for j, name in enumerate(cells.names)]
    if any(cells.names) and not cells.names[0] and "row" not in names:
        names[0] = "row"
    cells.names, repeated = distinct(names)
    if repeated:
        cells.notes.append(f"Numbered the repeats of these column names: {listing(repeated)}.")
    return cells.names


def judge(cells: Cells, j: int) -> tuple[Column, np.ndarray | None]:
    """What column j is, where the user has not said; and its values, if it is a feature."""
    name, column = cells.names[j], cells.columns[j]
    declared = cells.declared.get(name, Column())

    def aside(reason: str, kind: str, role: str = "annotation") -> tuple[Column, None]:
        return replace(declared, role=role, kind=kind, reason=reason), None

    if declared.role != "feature" and declared.kind in ("category", "date", "text"):
        return aside(declared.reason or f"declared as {declared.kind}", declared.kind)
    if measured := _typed_measure(cells, j, declared.kind):
        return replace(declared, role="feature", kind=measured[0]), measured[1]
    if pa.types.is_temporal(column.type):
        return aside(DATES, "date")
    if pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type):
        return aside("categories", "category")
    if not _may_be_numbers(column):
        return aside(IDS if is_id_name(name) else TEXT, "text")
    values, bad = read_numbers(cells, j)
    known = values[np.isfinite(values)]
    is_labelled = is_id_name(name) or is_label_name(name) or is_personal_name(name)
    if bad.any() and (bad.sum() >= len(known) or is_labelled):
        return aside(IDS if is_id_name(name) else TEXT, "text")
    _refuse_text(cells, j, bad | np.isinf(values))
    if not len(known):
        return aside(EMPTY, "")
    if declared.role != "feature" and not declared.kind and len(cells.names) > 1:
        if is_weight_name(name):
            return aside("named as a sampling weight", "number", "weight")
        if is_date_name(name) and any(_mostly((a < known) & (known < b)) for a, b in _DATES):
            return aside(DATES, "date")
        if _mostly(known == np.rint(known)) and (reason := _codes(cells, j, known)):
            return aside(reason, "category" if reason == CODES else "text")
    return replace(declared, role="feature", kind=declared.kind or "number"), values


def read_chosen(cells: Cells, j: int) -> tuple[Column, Any]:
    """Column j as the feature that the user asked for: numbers, or else a `pd.Categorical`."""
    name, column = cells.names[j], cells.columns[j]
    about = replace(cells.declared.get(name, Column()), role="feature", reason="chosen")
    if measured := _typed_measure(cells, j, about.kind, chosen=True):
        return replace(about, kind=measured[0]), measured[1]
    is_category = about.kind == "category" or (
        not about.kind and pa.types.is_dictionary(column.type)
    )
    if not (is_text(column) or _is_numeric(column)):
        cells.columns[j] = column = _text(column)
    values, bad = read_numbers(cells, j)
    known = values[np.isfinite(values)]
    if bad.any() and (truths := _truths(column)) is not None:
        return replace(about, kind="category", levels=((0, "no"), (1, "yes"))), truths
    if bad.any() and (is_category or (about.kind in ("", "text") and bad.sum() >= len(known))):
        levels = pd.Categorical(as_text(column).to_pandas())
        if not is_category and len(levels.categories) > min(MOST_LEVELS, len(levels) / 2):
            _refuse_text(cells, j, bad)
        return replace(about, kind="category"), levels
    _refuse_text(cells, j, bad | np.isinf(values))
    if not about.kind and len(known) and _mostly(known == np.rint(known)):
        is_category |= _codes(cells, j, known) == CODES and len(np.unique(known)) <= MOST_LEVELS
    return replace(about, kind="category" if is_category else about.kind or "number"), values


def annotation(cells: Cells, j: int, about: Column | None = None) -> Any:
    """Column j with its labels, as numbers if it holds measurements, as dates, or else as text."""
    about, column = about or cells.declared.get(cells.names[j], Column()), cells.columns[j]
    if about.levels and about.kind == "category":
        return _labelled(read_numbers(cells, j)[0], dict(about.levels))
    if about.kind in ("", "number", "rating", "duration") and about.reason not in (IDS, EMPTY):
        with suppress(ValueError):
            found, values = judge(cells, j)
            if found.role == "weight" or about.role == "weight":
                return read_numbers(cells, j)[0]
            if values is not None and values.ndim == 1:
                return values
    text = _text(column)
    if about.reason != EMPTY:
        with suppress(pa.ArrowInvalid):
            text = text.cast(pa.timestamp("us"))
    return pd.array(text.to_pandas(), copy=False)


def _labelled(codes: np.ndarray, labels: dict[float, str]) -> pd.Categorical:
    """Codes as their labels, in the codes' order. A code without a label stands for itself."""
    names = {code: labels.get(code, f"{code:g}") for code in np.unique(codes[~np.isnan(codes)])}
    return pd.Categorical(pd.Series(codes).map(names), list(dict.fromkeys(names.values())))


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        return pa.chunked_array([[str(v) if v else None for v in column.to_pylist()]], pa.string())
    return as_text(column)


def _mostly(holds: np.ndarray) -> bool:
    """Whether something holds of all values, but for a slip or one in a hundred."""
    return bool(len(holds) - np.count_nonzero(holds) <= max(len(holds) // 100, len(holds) >= 20))


def _is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(is_kind(column.type) for is_kind in kinds)


def _may_be_numbers(column: pa.ChunkedArray) -> bool:
    """A quick test that spares a long column of prose the reading as numbers."""
    if not is_text(column) or len(column) < 5_000:
        return is_text(column) or _is_numeric(column)
    sample = as_text(column.take(np.arange(0, len(column), len(column) // 200))).drop_null()
    cells = sample.to_pylist()
    return len(set(cells)) <= 20 or any(map(is_number, cells))


def _refuse_text(cells: Cells, j: int, bad: np.ndarray) -> None:
    if bad.any():
        others = f" ({count(bad.sum() - 1, 'more cell')} in it too)" if bad.sum() > 1 else ""
        raise ValueError(
            f"{place(cells, int(bad.argmax()), j)} is not a number{others}. Correct it, list it in "
            "`missing=` if it means no value, or choose other columns with `columns=`."
        )


def _truths(column: pa.ChunkedArray) -> np.ndarray | None:
    """Yes and no, or true and false, as 1 and 0."""
    text = pc.utf8_lower(as_text(column))
    places = pc.index_in(text, pa.array(["no", "yes", "false", "true", "n", "y", "0", "1"]))
    return places.to_numpy() % 2.0 if places.null_count == text.null_count else None


def _typed_measure(
    cells: Cells, j: int, kind: str, chosen: bool = False
) -> tuple[str, np.ndarray] | None:
    """A duration in seconds, a time of day in hours or a vector, with its kind; or else None."""
    name, column = cells.names[j], cells.columns[j]
    if pa.types.is_duration(column.type):
        return "duration", column.to_numpy() / np.timedelta64(1, "s")
    if pa.types.is_time(column.type):
        cells.columns[j] = column = column.cast(pa.string())
    if is_text(column):
        first = column[:200].drop_null().to_pylist()
        if (
            sum(":" in cell or "[" in cell for cell in first) * 2 <= len(first)
            or kind == "category"
        ):
            return None
        text = as_text(column)
        if matches(text, _VECTOR).sum() * 2 > len(text) - text.null_count:
            _refuse_text(cells, j, ~matches(text, _VECTOR) & text.is_valid().to_numpy())
            column = pc.split_pattern_regex(pc.utf8_trim(text, "[] "), r"\s*,\s*")
            column = column.cast(pa.list_(pa.float64()))
        elif matches(text, _CLOCK).sum() * 2 > len(text) - text.null_count:
            seconds = _seconds(text)
            is_span = is_duration_name(name) or (seconds > 86_400).sum() > 1 or "day" in first[0]
            kind = kind or ("hour" if is_hour_name(name) or not is_span else "duration")
            if chosen or kind == "duration" or is_hour_name(name):
                _refuse_text(cells, j, np.isnan(seconds) & text.is_valid().to_numpy())
                return ("hour", seconds / 3600) if kind == "hour" else ("duration", seconds)
    return _vectors(column)


def _seconds(text: pa.ChunkedArray) -> np.ndarray:
    """`1:30` is an hour and a half, as are `1:30:00` and `0 days 01:30:00`."""
    total = np.zeros(len(text))
    for part, unit in zip(
        pc.extract_regex(text, _CLOCK).flatten(), [86_400, 3600, 60, 1], strict=True
    ):
        digits = pc.utf8_lpad(pc.utf8_trim(part, ":days, "), 1, "0")
        total += unit * digits.cast(pa.float64()).to_numpy()
    return total


def _vectors(column: pa.ChunkedArray) -> tuple[str, np.ndarray] | None:
    """Lists of numbers as a matrix, if nearly all are equally long. The others are blank."""
    lists = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    if not isinstance(column.type, lists) or not _is_numeric(pc.list_flatten(column)):
        return None
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    length = np.bincount(lengths[lengths > 0], minlength=1).argmax()
    if not length or not _mostly(lengths[lengths > 0] == length):
        return None
    X = np.full((len(column), length), np.nan)
    whole = pc.list_flatten(column.filter(pa.array(lengths == length)))
    X[lengths == length] = whole.cast(pa.float64()).to_numpy().reshape(-1, length)
    return "vector", X


def _codes(cells: Cells, j: int, x: np.ndarray) -> str | None:
    """Whether whole numbers are ids or codes, and which."""
    name, column, n = cells.names[j], cells.columns[j], len(x)
    if is_id_name(name):
        return IDS
    if is_label_name(name) or is_personal_name(name):
        return CODES
    if n >= 8 and _mostly(x - np.arange(n) == np.median((x - np.arange(n))[:5])):
        return IDS  # A row counter.
    may_be_id = is_id_name(name, loose=True)
    if j == 0 or may_be_id or is_label_name(name, loose=True):
        values = np.unique(x)
        if _mostly(np.arange(n) < len(values)):
            low, high = values[[1, -2] if n >= 20 else [0, -1]]
            # Measurements this close together would repeat, with odds of a thousand to one.
            too_even = n * n > (14 + 6 * (n - len(values))) * (high - low + 1)
            one_length = n >= 8 and low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}")
            if may_be_id or (j == 0 and (too_even or (one_length and high < 1e19))):
                return IDS
        if is_label_name(name, loose=True) and len(values) <= MOST_LEVELS:
            return CODES
    if is_text(column) and matches(column, r"^0\d{2,}$").sum() > 1:
        return IDS if j == 0 else CODES  # Padded with zeros, as 007 and postcodes are.
    return None
