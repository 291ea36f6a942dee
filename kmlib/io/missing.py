"""Numbers that stand for "no answer", such as 99."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmlib._common.wording import count, listing
from kmlib.io.cells import Cells, as_text, is_text
from kmlib.io.names import select

_HIGH = [9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 9998, 9999, 99999, 999999, 9999999]
_LOW = [*range(-9, 0), -66, -77, -88, -97, -98, -99, -888, -999, -9999, -99999, -999999]
_TYPE_LIMITS = [-32768, -32767, 32767, 65535, -(2**31), 1 - 2**31, 2**31 - 1]
CODES = np.array(
    _HIGH + _LOW + _TYPE_LIMITS + [99.9, 999.9, -99.9, -999.9, -999.25, -9999.9], float
)
_FILL = 1e20, 1e39  # The fill values of rasters and NetCDF lie here, up to the limit of float32.


class Missing:
    """The `missing` option: numbers and words, each for all columns or as in `age=999`.

    The word `none` says that codes which are not listed are real values.
    """

    def __init__(self, option: Any, names: list[str]) -> None:
        self.numbers: list[tuple[float, set[str]]] = []
        self.words: list[str] = []
        self.trusting = False
        if option is None:
            option = []
        elif isinstance(option, str) or not isinstance(option, Iterable):
            option = [option]
        for item in (part.strip() for given in option for part in str(given).split(",")):
            columns, _, code = item.rpartition("=")
            try:
                number = float(code)
            except ValueError:
                if item.lower() == "none":
                    self.trusting = True
                else:
                    self.words.append(item.lower())
            else:
                self.numbers.append(
                    (number, set(select(columns, names, "missing") if columns else names))
                )

    def without_words(self, cells: Cells, j: int) -> Cells:
        """The cells, with the listed words in column j made blank."""
        if self.words and is_text(column := cells.columns[j]):
            listed = pc.is_in(pc.utf8_lower(as_text(column)), pa.array(self.words))
            cells.columns[j] = pc.if_else(listed, None, column)
        return cells

    def blank_out(self, X: np.ndarray, names: list[str]) -> list[str]:
        """Set the listed codes to NaN in place, and refuse any others that look like codes."""
        notes = []
        for code, columns in self.numbers:
            hits = _equal(X, code) & np.array([name in columns for name in names])
            X[hits] = np.nan
            where = listing(name for name, hit in zip(names, hits.any(axis=0), strict=True) if hit)
            notes.append(
                f"Took {code:.10g} as missing in {count(hits.sum(), 'cell')} ({where or 'none'})."
            )
        if not self.trusting:
            _refuse_codes(X, names)
        return notes


def _equal(X: np.ndarray, code: float) -> np.ndarray:
    """A fill value such as -3.4e38 is written with more or fewer digits."""
    return (
        np.isclose(X, code, rtol=1e-2) if abs(code) >= _FILL[0] else np.equal(X, X.dtype.type(code))
    )


@np.errstate(over="ignore")
def _is_code(values: np.ndarray) -> np.ndarray:
    size = np.abs(values)
    return np.isin(values, CODES.astype(values.dtype)) | (size >= _FILL[0]) & (size < _FILL[1])


def _refuse_codes(X: np.ndarray, names: list[str]) -> None:
    """Chance puts a lone 9 or 99 at the top of some column of counts, so one is not enough."""
    ends = _is_code(np.fmin.reduce(X)) | _is_code(np.fmax.reduce(X))
    suspects = [stray for j in np.flatnonzero(ends) if (stray := _stray_codes(X[:, j]))]
    weight = sum(weight for stray in suspects for weight in stray.values())
    if weight >= 2 and len(suspects) >= len(names) / 200:
        found = sorted({code for stray in suspects for code in stray})
        holders = [names[j] for j in np.flatnonzero(ends) if np.isin(X[:, j], found).any()]
        codes = [f"{code:.10g}" for code in found]
        option = codes[0] if len(codes) == 1 else f'"{",".join(codes)}"'
        raise ValueError(
            f"The value{'s' * (len(codes) > 1)} {', '.join(codes)} lie{'s' * (len(codes) == 1)} "
            f"apart from the rest in {count(len(holders), 'column')} ({listing(holders, 50)}), "
            f"like a code for no answer. If so, add `missing={option}`; for real values, add "
            '`missing="none"`.'
        )


def _stray_codes(column: np.ndarray) -> dict[float, int]:
    """The codes that stand apart from a column's other values, each with a weight of evidence."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if values[-1] < 9 and np.array_equal(values, -values[::-1]):  # A scale such as -2, -1, 1, 2.
        return {}
    coded, values = _is_code(values), values.astype(float)
    # Peel codes off each end, and take the cut that leaves the most of them standing apart.
    low = int(coded.argmin()) if not coded.all() else 0
    high = len(values) - int(coded[::-1].argmin())
    found = {}
    for stop in range(max(high, low + 2), len(values)):
        gap, span = values[stop] - values[stop - 1], values[stop - 1] - values[low]
        is_scale = values[stop] == 9 and gap >= 3 and counts[stop] > 1  # As in 1-5, or 1-6.
        if values[stop] > 0 and (gap > span or is_scale):
            sure = values[stop] > 9 and gap > 5 * span
            found = {values[i]: counts[i] + sure for i in range(stop, len(values))}
            break
    low = int(np.count_nonzero(values[: low or len(values)] < 0)) if coded[0] else 0
    for start in range(min(low, len(values) - 2), 0, -1):
        gap, span = values[start] - values[start - 1], values[max(high - 1, start)] - values[start]
        apart = gap > span or (values[start] >= 0 and gap >= 7) or _below_a_scale(values, start)
        if values[start - 1] < 0 and apart and span > 0:
            found |= {values[i]: counts[i] + (values[i] <= -9) for i in range(start)}
            break
    return found


def _below_a_scale(values: np.ndarray, start: int) -> bool:
    """Whether the values before `start` are negative codes beside answers or counts.

    A scale that itself goes below zero, such as -3 to 3, has no gaps.
    """
    is_whole = (values == np.rint(values)).all()
    has_gap = (np.diff(values[: start + 1]) > 1).any()
    is_short = values[-1] <= 10 or values[start - 1] <= -7
    return bool(values[start] in (0, 1) and is_whole and has_gap and is_short)
