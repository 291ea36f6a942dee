"""Give each column its role: the id, a feature or an annotation."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kmlib._common.wording import Private, count, listing
from kmlib.io.cells import (
    Cells,
    as_text,
    decimal_mark,
    is_number,
    is_text,
    matches,
    place,
    read_numbers,
)
from kmlib.io.missing import Missing
from kmlib.io.names import distinct, find, is_date_name, is_id_name, is_label_name, select

# The roles other than a feature's, as the notes call them.
IDS, TEXT, CODES, DATES = "ids", "text", "category codes", "dates"
EMPTY, UNCHOSEN = "empty", "not chosen"
# Dates as numbers: a spreadsheet's days, 20240131, and seconds or milliseconds since 1970.
_DATES = (15_000, 55_000), (19_000_000, 21_000_000), (5e8, 3e9), (5e11, 3e12)


def split(
    cells: Cells,
    id: str | None = None,
    columns: str | Iterable[str] | None = None,
    missing: Any = None,
    decimal: str | None = None,
    index: pd.Index | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features and the annotations. Rows are named by `index`, or else by an id column."""
    names = name_columns(cells)
    id = None if id is None else find(str(id), names, "--id")
    chosen = None if columns is None else set(select(columns, names))
    codes = Missing(missing, names)
    cells.decimal, cells.insist = decimal or decimal_mark(cells), decimal is not None

    X = np.empty((len(cells.rows), len(names)), order="F")
    features: list[str] = []
    aside: dict[str, str] = {}
    for j, name in enumerate(names):
        if name == id:
            role: str | np.ndarray = IDS
        elif chosen is None or name in chosen:
            role = _feature(codes.without_words(cells, j), j, guess=chosen is None)
        elif is_id_name(name) or (j == 0 and _share_distinct(cells, j) == 1):
            role = IDS
        else:
            role = UNCHOSEN
        if isinstance(role, str):
            aside[name] = role
        else:
            X[:, len(features)] = role
            features.append(name)
    if not features:
        raise ValueError(f"There is no column of numbers to cluster. {_describe(aside)}")
    kept = _drop_sum(cells, X[:, : len(features)])
    X = np.ascontiguousarray(X[kept, : len(features)])
    cells.notes += codes.blank_out(X, features)

    if index is not None:
        index = index[kept]
    elif id := id or _likeliest_id(cells, aside):
        index = _ids(cells, id)
        del aside[id]
    else:
        index = pd.RangeIndex(1, len(X) + 1, name="row")
    if aside:
        cells.notes.append(_describe(aside))
    about = {
        name: annotation(cells, j, aside[name]) for j, name in enumerate(names) if name in aside
    }
    return pd.DataFrame(X, index, features, copy=False), pd.DataFrame(about, index)


def name_columns(cells: Cells) -> list[str]:
    """Give every column a name of its own. R and pandas leave the row names' header empty."""
    names = [name or f"column_{j + 1}" for j, name in enumerate(cells.names)]
    if any(cells.names) and not cells.names[0] and "row" not in names:
        names[0] = "row"
    cells.names, repeated = distinct(names)
    if repeated:
        cells.notes.append(f"Numbered the repeats of these column names: {listing(repeated)}.")
    return cells.names


def annotation(cells: Cells, j: int, role: str = UNCHOSEN) -> Any:
    """Column j as numbers if it holds measurements, as ISO dates, or else as text."""
    if role == UNCHOSEN:
        with suppress(ValueError):
            if not isinstance(values := _feature(cells, j, guess=True), str):
                return values
    text = as_text(cells.columns[j])
    if role != EMPTY:
        with suppress(pa.ArrowInvalid):
            text = text.cast(pa.timestamp("us"))
    return pd.array(text.to_pandas(), copy=False)


def _feature(cells: Cells, j: int, guess: bool) -> np.ndarray | str:
    """Column j as numbers; or, if we may `guess` and it holds no measurements, its role."""
    name, column = cells.names[j], cells.columns[j]
    is_numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if not (is_numeric or is_text(column) or pa.types.is_decimal(column.type)):
        if guess:
            return DATES if pa.types.is_temporal(column.type) else TEXT
        cells.columns[j] = column = as_text(column)
    if guess and is_text(column) and _is_prose(column):
        return IDS if is_id_name(name) else TEXT
    values, bad = read_numbers(cells, j)
    known = values[~np.isnan(values)]
    if guess and bad.any() and (bad.sum() >= len(known) or is_id_name(name) or is_label_name(name)):
        return IDS if is_id_name(name) else TEXT
    if not guess and bad.any() and (truths := _truths(column)) is not None:
        return truths
    if (bad := bad | np.isinf(values)).any():
        others = f" ({count(bad.sum() - 1, 'more cell')} in it too)" if bad.sum() > 1 else ""
        raise ValueError(
            f"{place(cells, int(bad.argmax()), j)} is not a number{others}. Correct it, list it in "
            "--missing if it means no value, or choose other columns with --columns."
        )
    if guess and not len(known):
        return EMPTY
    if guess and is_date_name(name) and any(a < known.min() <= known.max() < b for a, b in _DATES):
        return DATES
    if guess and (known == np.rint(known)).all() and len(cells.names) > 1:
        return _role_of_whole_numbers(cells, j, known) or values
    return values


def _is_prose(column: pa.ChunkedArray) -> bool:
    """A quick test that spares a long column of text the reading as numbers."""
    if len(column) < 5_000:
        return False
    sample = as_text(column.take(np.arange(0, len(column), len(column) // 200))).drop_null()
    cells = sample.to_pylist()
    return len(set(cells)) > 20 and not any(map(is_number, cells))


def _truths(column: pa.ChunkedArray) -> np.ndarray | None:
    """Yes and no, or true and false, as 1 and 0."""
    text = pc.utf8_lower(as_text(column))
    places = pc.index_in(text, pa.array(["no", "yes", "false", "true"]))
    return places.to_numpy() % 2.0 if places.null_count == text.null_count else None


def _role_of_whole_numbers(cells: Cells, j: int, x: np.ndarray) -> str | None:
    name, column, n = cells.names[j], cells.columns[j], len(x)
    if is_id_name(name):
        return IDS
    if is_label_name(name):
        return CODES
    if n >= 8 and x[-1] - x[0] == n - 1 and (np.diff(x) == 1).all():
        return IDS
    if (j == 0 or is_id_name(name, loose=True)) and len(np.unique(x)) == n:
        # Measurements this close together would repeat, with odds of a thousand to one.
        too_even = n * n > 14 * (np.ptp(x) + 1)
        one_length = n >= 8 and x.min() >= 1e6 and len(f"{x.min():.0f}") == len(f"{x.max():.0f}")
        if too_even or (one_length and x.max() < 1e19) or is_id_name(name, loose=True):
            return IDS
    if is_text(column) and matches(column, r"^0\d{2,}$").any():
        return IDS if j == 0 else CODES  # Padded with zeros, as 007 and postcodes are.
    return None


def _drop_sum(cells: Cells, X: np.ndarray) -> slice:
    """Drop a last or first row that is the sum of the others, and return the rows that are left."""
    for i, rest in (len(X) - 1, slice(-1)), (0, slice(1, None)):
        row = np.nan_to_num(X[i])
        if len(X) > 5 and (row > np.fmax.reduce(X[rest][:50])).any():
            is_sum = np.isclose(np.nansum(X[rest], axis=0), row, rtol=1e-4, atol=0)
            if is_sum[row != 0].mean() > 0.5:
                cells.notes.append(f"Skipped row {cells.rows[i]}, which is the sum of the others.")
                cells.keep(np.arange(len(X)) != i)
                return rest
    return slice(None)


def _share_distinct(cells: Cells, j: int) -> float:
    return pc.count_distinct(as_text(cells.columns[j])).as_py() / len(cells.rows)


def _likeliest_id(cells: Cells, aside: dict[str, str]) -> str | None:
    """A column named as an id and mostly distinct, or else a distinct first column of text."""
    ranks = {}
    for j, name in enumerate(cells.names):
        is_id = aside.get(name) == IDS
        if is_id or (aside.get(name) == TEXT and (j == 0 or is_id_name(name, loose=True))):
            share = _share_distinct(cells, j)
            is_counter = name in ("row", "Unnamed: 0") or not is_id_name(name, loose=True)
            if share > (0.5 if is_id else 0.9):
                ranks[name] = (not is_counter, is_id, share)
    return max(ranks, key=ranks.__getitem__, default=None)


def _ids(cells: Cells, name: str) -> pd.Index:
    """The id column as text. Blank and repeated ids are made distinct, and a note says so."""
    ids = pd.Index(as_text(cells.columns[cells.names.index(name)]).to_pandas(), name=name)
    if ids.hasnans:
        blank = [f"(row {row})" for row in cells.rows[ids.isna()]]
        cells.notes.append(f"Named the rows that have no id by their place: {listing(blank)}.")
        ids = ids.where(ids.notna(), [f"(row {row})" for row in cells.rows])
    if ids.has_duplicates:
        unique, repeated = distinct(ids)
        kept = "Kept every row, and numbered the repeats of"
        public = f"{kept} {count(len(repeated), 'id')}."
        cells.notes.append(Private.of(f"{kept} these ids: {listing(repeated)}.", public))
        ids = pd.Index(unique, name=name)
    return ids


def _describe(aside: dict[str, str]) -> str:
    roles = dict.fromkeys(aside.values())
    parts = [f"{listing(n for n in aside if aside[n] == role)} ({role})" for role in roles]
    return f"Set aside as annotations: {'; '.join(parts)}. --columns chooses the features."
