"""Compare new rows with those that a model was fitted on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from kmlib._common.wording import count, listing, shorten
from kmlib.analysis.recipe import distribution
from kmlib.io.missing import CODES

ENOUGH = 5  # Values from which a column's median and spread are trusted.


@dataclass(frozen=True, eq=False)
class Reference:
    """For each fitted feature, in original units: no value of any row, only round summaries."""

    mean: np.ndarray
    deviation: np.ndarray
    low: np.ndarray  # A little beyond all but the few most extreme values.
    high: np.ndarray
    small: np.ndarray  # Half the least size but 0, and twice the greatest; again but for a few.
    large: np.ndarray
    floor: np.ndarray  # Well beyond every value.
    ceiling: np.ndarray


def fit_reference(features: np.ndarray, rows: Any, logged: np.ndarray) -> Reference:
    """Summarise the features, mostly by these rows. The range of a `logged` one is left wider."""
    X = np.sort(features[rows].astype(float), axis=0)
    sizes = np.sort(np.where(X == 0, np.nan, abs(X)), axis=0)

    def ends(X: np.ndarray) -> np.ndarray:
        counts = np.count_nonzero(~np.isnan(X), axis=0)
        cuts = np.array([distribution.few(n) for n in counts])
        return np.nan_to_num(np.take_along_axis(X, np.array([cuts, counts - 1 - cuts]), axis=0))

    (low, high), (small, large), frame = ends(X), ends(sizes), pd.DataFrame(X)
    least, most = np.nan_to_num([np.fmin.reduce(features), np.fmax.reduce(features)]).astype(float)
    bulk = _widened(low, high + 2 * abs(high) * logged, 0.1 * (high - low))
    sizes = np.array([[float(f"{size:.1e}") for size in end] for end in (small / 2, large * 2)])
    moments = np.nan_to_num([frame.mean(), frame.std(ddof=0)])
    return Reference(*moments, *bulk, *sizes, *_widened(least, most, (most - least) / 4))


def _widened(low: np.ndarray, high: np.ndarray, margin: np.ndarray) -> np.ndarray:
    """A range with a margin, rounded outwards."""
    step = 10 ** np.floor(np.log10(np.where(margin > 0, margin, 1e-9)))
    return np.array([np.floor((low - margin) / step), np.ceil((high + margin) / step)]) * step


def drift_table(features: pd.DataFrame, fitted: Reference) -> pd.DataFrame:
    """For each feature: both means, the shift in fitted deviations, and the share out of range."""
    means = features.mean().to_numpy()
    outside = (features.lt(fitted.low) | features.gt(fitted.high)).sum() / features.count()
    shift = (means - fitted.mean) / np.where(fitted.deviation > 0, fitted.deviation, np.nan)
    table = {"fitted": fitted.mean, "new": means, "shift": shift, "outside": outside.to_numpy()}
    return pd.DataFrame(table, features.columns).rename_axis("feature")


def describe_drift(drift: pd.DataFrame, assignments: pd.DataFrame) -> list[str]:
    """Sentences on the largest shifts, and on the rows that fit no cluster well."""
    shifts = drift["shift"].dropna().sort_values(key=abs, ascending=False).head(3)
    largest = listing(f"{shorten(name, 30)} {shift:+.2f}" for name, shift in shifts.items())
    notes = [
        f"Drift of the means, in fitted standard deviations, largest first: {largest or 'none'}."
    ]
    if odd := assignments["odd"].sum():
        notes.append(f"Found {count(odd, 'odd row')}: far from every centre, or with a wild value.")
    if none := assignments["cluster"].isna().sum():
        notes.append(f"Gave no cluster to {count(none, 'row')}.")
    return notes


def refuse_other_units(features: pd.DataFrame, fitted: Reference, checked: np.ndarray) -> None:
    """Stop if a feature among those `checked` is plainly not on the scale that it was fitted on."""
    X = features.iloc[:: 1 + len(features) // 10_000].reset_index(drop=True).astype(float)
    middle, size = X.median().to_numpy(), X.abs().where(X != 0).median().to_numpy()
    enough, outside = X.count().to_numpy() >= ENOUGH, (middle < fitted.low) | (middle > fitted.high)
    beyond = np.fmax(fitted.small / size, size / np.where(fitted.large > 0, fitted.large, np.nan))
    many_sizes = (X.ne(0) & X.notna()).sum().to_numpy() >= 2 * ENOUGH
    standardised = (abs(X.mean()) < 0.05) & (abs(X.std() - 1) < 0.06)
    was_not = (abs(fitted.mean) > fitted.deviation / 2 + 0.5) | (fitted.deviation > 3)
    far = outside & (enough | (beyond > 30)) | many_sizes & (beyond > 1)
    far = (far | enough & standardised.to_numpy() & was_not) & checked & (fitted.deviation > 0)
    if far.any():
        cases = [
            f"{shorten(X.columns[j], 30)} ({middle[j]:.3g}, not {fitted.mean[j]:.3g})"
            for j in np.flatnonzero(far)
        ]
        raise ValueError(
            f"The new rows are far out of the fitted range in {count(far.sum(), 'column')}, as if "
            f"in another unit or already scaled; their typical values: {listing(cases, 20)}. "
            "Convert them or, if they are right, add `check=False`."
        )
    coded = (X.isin(CODES) & (X.lt(fitted.floor) | X.gt(fitted.ceiling))).loc[:, checked]
    strays = X.loc[:, checked].where(coded).stack().value_counts()
    if codes := [f"{code:.10g}" for code in sorted(strays.index[strays > 1 + len(X) // 500])]:
        where, option = listing(coded.columns[coded.any()]), ",".join(codes)
        raise ValueError(
            f"The new rows hold {listing(codes)} outside the fitted range, like a code for no "
            f'answer ({where}). If so, add `missing="{option}"`; for real values, add '
            "`check=False`."
        )
