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
_LOW = [-1, -2, -3, -4, -7, -8, -9, -66, -77, -88, -97, -98, -99, -888, -999, -9999, -99999]
CODES = np.array(_HIGH + _LOW + [99.9, 999.9, -99.9, -999.9, -999.25], float)


class Missing:
    """The --missing option: numbers and words, each for all columns or as in `age=999`.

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
                self.numbers.append((number, set(select(columns, names) if columns else names)))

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
            hits = (X == code) & np.array([name in columns for name in names])  # noqa: SIM300
            X[hits] = np.nan
            where = listing(name for name, hit in zip(names, hits.any(axis=0), strict=True) if hit)
            notes.append(
                f"Took {code:g} as missing in {count(hits.sum(), 'cell')} ({where or 'none'})."
            )
        if not self.trusting:
            _refuse_codes(X, names)
        return notes


def _refuse_codes(X: np.ndarray, names: list[str]) -> None:
    """Chance puts a lone 9 or 99 at the top of some column of counts, so one is not enough."""
    ends = np.isin(np.fmin.reduce(X), CODES) | np.isin(np.fmax.reduce(X), CODES)
    suspects = {names[j]: found for j in np.flatnonzero(ends) if (found := _stray_codes(X[:, j]))}
    weight = sum(weight for found in suspects.values() for weight in found.values())
    if weight >= 2 and len(suspects) >= len(names) / 200:
        codes = ",".join(f"{code:g}" for code in sorted(set().union(*suspects.values())))
        option = f"--missing{'=' if codes.startswith('-') else ' '}{codes}"
        raise ValueError(
            f"The value {codes} lies far from the rest in {count(len(suspects), 'column')} "
            f"({listing(suspects, 50)}), like a code for no answer. If it is one, add {option}; "
            "if it is a real value, add --missing none."
        )


def _stray_codes(column: np.ndarray) -> dict[float, int]:
    """The codes that stand apart from a column's other values, each with a weight of evidence."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    coded = np.isin(values, CODES)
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
    for start in range(min(low, len(values) - 2), 0, -1):
        gap, span = values[start] - values[start - 1], values[max(high - 1, start)] - values[start]
        # Small negatives stand apart only from answers that start at 1.
        apart = gap > span or (values[start] >= 0 and (gap >= 7 or 1 <= values[start] < span <= 10))
        if values[start - 1] < 0 and apart and span > 0:
            found |= {values[i]: counts[i] + (values[i] <= -9) for i in range(start)}
            break
    return found
