"""From features in their own units to the matrix that is clustered.

The steps, in order: set aside columns that say nothing, take logarithms, scale, fill blanks.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.validation import as_matrix
from kmlib._common.wording import count, listing
from kmlib.analysis.imputation import choose_donors, fill_blanks
from kmlib.analysis.spread import log_unit, spread_within
from kmlib.scaling import Scaling, block_rows, fit_min_max, fit_standard

SCALES = ("auto", "minmax", "standard", "log", "expression", "none")
GENES = 1_000  # How many of the most variable genes the expression recipe keeps.
MANY_COLUMNS = 50  # More are taken to be one kind of measurement, as genes or pixels are.
ALIKE = 3  # Columns whose spreads are within this factor are taken to share a unit.
_SAMPLE = 1_000_000  # Cells from which the columns' shapes are judged.


@dataclass(frozen=True, eq=False, repr=False)
class Preparation:
    """A fitted preparation. `matrix` holds the prepared rows, in the kept `columns` of `inputs`.

    `logged` maps each heavy-tailed column to the u of its transform, sign(x) log(1 + |x| / u).
    `prior` is what the expression recipe adds to counts per million before their logarithm.
    """

    scale: str
    inputs: pd.Index
    columns: pd.Index
    logged: dict[Any, float]
    prior: float
    notes: tuple[str, ...]
    scaling: Scaling | None
    donors: np.ndarray
    matrix: np.ndarray

    def transform(self, rows: Any) -> np.ndarray:
        """New rows, prepared as the fitted ones were. A frame's columns are matched by name."""
        needed = self.inputs if self.scale == "expression" else self.columns
        if not isinstance(rows, pd.DataFrame):
            rows = as_matrix(rows, finite=False)
            if rows.shape[1] != len(self.inputs):
                raise ValueError(f"Expected {len(self.inputs)} columns, but got {rows.shape[1]}.")
            rows = pd.DataFrame(rows, columns=self.inputs)
        places = rows.columns.astype(str).get_indexer_for(needed.astype(str))
        if len(places) > len(needed):
            raise ValueError("Columns of the new rows share a name.")
        if (places < 0).any():
            raise ValueError(f"The new rows lack these columns: {listing(needed[places < 0])}.")
        X = _values(rows.iloc[:, places])
        if self.scale == "expression":
            X = _log_cpm(X, rows.index, self.prior)[0][:, needed.get_indexer(self.columns)]
        X = _rescaled(X, _units(self.columns, self.logged), self.scaling)
        fill_blanks(X, self.donors)
        return X

    def __repr__(self) -> str:
        return "\n".join([f"Preparation of {count(len(self.matrix), 'row')}", *self.notes])


def prepare(features: Any, scale: str = "auto") -> Preparation:
    """Fit the preparation of a table of numbers, in which blanks are NaN.

    - "auto": logarithms of the columns with heavy tails, then a scaling that keeps groups apart;
      or "expression", for what look like RNA-seq counts.
    - "minmax", "standard": that scaling of each column.
    - "log": logarithms of the columns with heavy tails, then min-max.
    - "expression": log2 counts per million of the most variable genes.
    - "none": the columns as they are.
    """
    if scale not in SCALES:
        raise ValueError(f"The scale (--scale) must be one of {', '.join(SCALES)}, not {scale!r}.")
    if not isinstance(features, pd.DataFrame):
        features = pd.DataFrame(as_matrix(features, finite=False), copy=False)
    inputs, X = features.columns, _values(features)
    if inputs.has_duplicates:
        raise ValueError(f"Columns share a name: {listing(inputs[inputs.duplicated()])}.")
    if scale == "auto" and _look_like_counts(X):
        scale = "expression"

    kept, notes = _informative(X, inputs, constant=scale == "none")
    prior = 0.0
    if scale == "expression":
        X, prior = _log_cpm(X, features.index)
        kept = _most_variable(X, kept)
        notes.append(
            "Took the values as RNA-seq counts: log2 counts per million of "
            f"the {count(kept.sum(), 'most variable gene')} of {len(kept):,}."
        )
    columns, places = inputs[kept], np.flatnonzero(kept)

    logged = {}
    if scale in ("auto", "log"):
        tails = zip(columns, map(log_unit, _samples(X, places)), strict=True)
        logged = {name: unit for name, unit in tails if unit}
    if logged:
        notes.append(f"Logged {count(len(logged), 'heavy-tailed column')}: {listing(logged)}.")
    units = _units(columns, logged)
    scaling, said = _fit_scaling(X, places, units, scale)
    if scaling or not kept.all() or _has_blanks(X):  # Otherwise the input serves, uncopied.
        X = _rescaled(X, units, scaling, places)

    notes += said + _count_blanks(X)
    donors = choose_donors(X)
    fill_blanks(X, donors)
    return Preparation(scale, inputs, columns, logged, prior, tuple(notes), scaling, donors, X)


def _values(frame: pd.DataFrame) -> np.ndarray:
    X = as_matrix(frame.to_numpy(), finite=False)
    if np.isinf([np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)]).any():
        row, column = np.argwhere(np.isinf(X))[0]
        raise ValueError(f"Row {frame.index[row]}, column {frame.columns[column]!r} is infinite.")
    return X


def _informative(X: np.ndarray, names: pd.Index, constant: bool) -> tuple[np.ndarray, list[str]]:
    """Which columns to keep: not the empty ones, and the constant ones only if asked or alone."""
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    if np.isnan(low).all():
        raise ValueError("Every cell is blank: there is nothing to cluster.")
    useless = {
        "empty": np.isnan(low),
        "constant": (low == high) & (low < high).any() & (not constant),
    }
    notes = [
        f"Set aside {count(mask.sum(), f'{kind} column')}: {listing(names[mask])}."
        for kind, mask in useless.items()
        if mask.any()
    ]
    return ~(useless["empty"] | useless["constant"]), notes


def _look_like_counts(X: np.ndarray) -> bool:
    """Hundreds of columns of whole numbers, at levels as unequal as genes' are."""
    if X.shape[1] < 200:
        return False
    sample = np.nan_to_num(X[:: -(-len(X) // 200)])
    if np.fmin.reduce(X, axis=None) < 0 or sample.max() <= 255 or (sample % 1).any():
        return False
    middle, upper = np.quantile(sample.mean(axis=0), [0.5, 0.95])
    return bool(upper > 3 * middle and (np.fmax.reduce(X, axis=1) > 0).all())


def _log_cpm(X: np.ndarray, ids: pd.Index, prior: float = 0) -> tuple[np.ndarray, float]:
    """log2(prior + counts per million), which removes each sample's library size; and the prior.

    The prior is worth five reads in a small library. With less, the most variable genes would be
    the faintest ones, whose zeros tell only how deeply a sample was sequenced.
    """
    totals = np.nansum(X, axis=1, keepdims=True)
    unfit = (np.fmin.reduce(X, axis=1) < 0) | (totals[:, 0] == 0)
    if unfit.any():
        raise ValueError(
            "--scale expression needs counts, with a sample in each row, but these rows are "
            f"negative or all zero: {listing(ids[unfit])}. If samples are columns, add --transpose."
        )
    prior = prior or max(1.0, 5e6 / float(np.quantile(totals, 0.1)))
    cpm = X * (1e6 / totals)
    return np.log2(np.add(cpm, prior, out=cpm), out=cpm), prior


def _most_variable(X: np.ndarray, kept: np.ndarray) -> np.ndarray:
    candidates = np.flatnonzero(kept)
    order = np.argsort(-np.nanvar(X[:, candidates], axis=0), kind="stable")
    return np.isin(np.arange(len(kept)), candidates[order[:GENES]])


def _samples(X: np.ndarray, places: np.ndarray) -> Iterator[np.ndarray]:
    """Each of these columns without its blanks: all of it, or a fixed sample if it is long."""
    size = min(len(X), max(1_000, _SAMPLE // len(places)))
    rows = np.sort(np.random.default_rng(0).choice(len(X), size, replace=False))
    for j in places:
        column = X[rows, j].astype(float)
        yield column[~np.isnan(column)]


def _units(columns: pd.Index, logged: dict[Any, float]) -> np.ndarray:
    """Each column's unit for its logarithm, or 0 if it is not logged."""
    return np.array([logged.get(name, 0.0) for name in columns])


def _logs(X: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Take the logarithms in place."""
    if (heavy := units > 0).any():
        X[:, heavy] = np.copysign(np.log1p(abs(X[:, heavy]) / units[heavy]), X[:, heavy])
    return X


def _fit_scaling(
    X: np.ndarray, places: np.ndarray, units: np.ndarray, scale: str
) -> tuple[Scaling | None, list[str]]:
    """The scaling of these columns after their logarithms, and the note on it."""
    if scale in ("none", "expression"):
        return None, ["Kept the columns in their own units."] * (scale == "none")
    if scale == "standard":
        fits = [fit_standard(x[~np.isnan(x), None]) for x in (X[:, j] for j in places)]
        scaling = Scaling(np.hstack([f.offset for f in fits]), np.hstack([f.scale for f in fits]))
        return scaling, ["Scaled each column to mean 0 and variance 1."]
    extremes = np.array([np.fmin.reduce(X)[places], np.fmax.reduce(X)[places]], float)
    scaling = fit_min_max(_logs(extremes, units))
    min_max = scaling, ["Scaled each column to run from 0 to 1."]
    if scale != "auto" or (len(places) > MANY_COLUMNS and units.any()):
        return min_max

    spreads = scaling.scale.copy()
    for j, x in enumerate(_samples(X, places)):
        x = (_logs(x[:, None], units[[j]])[:, 0] - scaling.offset[j]) / scaling.scale[j]
        if len(x) and np.ptp(x):  # The logarithm of a count has gaps, but they part no groups.
            spreads[j] *= x.std() if units[j] else spread_within(x)
    if not units.any() and spreads.max() < ALIKE * np.quantile(spreads, 0.02, method="lower"):
        same = np.full_like(spreads, spreads.max())
        return Scaling(scaling.offset, same), ["The columns vary alike, so all were scaled alike."]
    if len(places) > MANY_COLUMNS:  # Rare values of a gene or pixel would swell.
        return min_max
    note = "Divided each column by its standard deviation (within groups, if it shows clear ones)."
    return Scaling(scaling.offset, spreads), [note]


def _rescaled(
    X: np.ndarray, units: np.ndarray, scaling: Scaling | None, places: Any = slice(None)
) -> np.ndarray:
    """A logged and scaled copy of these columns, made a block at a time. Blanks stay blank."""
    result = np.empty((len(X), len(units)), X.dtype)
    for start in range(0, len(X), step := block_rows(X)):
        block = _logs(X[start : start + step, places].copy(), units)
        if scaling:
            blank = np.isnan(block)
            block = scaling.transform(np.where(blank, scaling.offset.astype(X.dtype), block))
            block[blank] = np.nan
        result[start : start + step] = block
    return result


def _has_blanks(X: np.ndarray) -> bool:
    return bool(np.isnan(X.min()))


def _count_blanks(X: np.ndarray) -> list[str]:
    if not _has_blanks(X):
        return []
    blanks = np.isnan(X).sum(axis=1)
    notes = [
        f"Imputed {count(blanks.sum(), 'blank cell')} ({blanks.sum() / X.size:.1%}) in "
        f"{count((blanks > 0).sum(), 'row')} from the most similar rows; no row was dropped."
    ]
    if mostly := (blanks > X.shape[1] / 2).sum():
        notes.append(f"In {count(mostly, 'row')} most cells are blank: those labels are guesses.")
    return notes
