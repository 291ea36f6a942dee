"""Describe clusters by the features they were found on and by what else is known of the rows."""

import numpy as np
import pandas as pd

from kmlib.scaling import fit_standard

MAX_LEVELS = 20


def cluster_means(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of the rows with each label from 0 up; NaN for a label that no row has."""
    means = pd.DataFrame(X, copy=False).groupby(labels).mean()
    return means.reindex(range(labels.max() + 1)).to_numpy(np.float64)


def standard_profiles(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each cluster's mean less the overall mean, in standard deviations: (clusters, columns)."""
    return fit_standard(X).transform(cluster_means(X, labels))


def strongest(scores: np.ndarray, n: int) -> np.ndarray:
    """The positions of each row's `n` highest scores. Rounding keeps ties in column order."""
    return np.argsort(-scores.round(9), axis=1, kind="stable")[:, :n]


def levels(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's level of an annotation (-1 if blank), and the levels' names.

    Numbers and dates with many values are cut at their quartiles.
    """
    codes, distinct = values.factorize(sort=True)
    if values.dtype.kind not in "iufM" or len(distinct) <= MAX_LEVELS:
        return codes, [_name(level) for level in distinct]
    tops = np.unique(np.quantile(codes[codes >= 0], [0.25, 0.5, 0.75, 1], method="lower"))
    names = [
        " to ".join(_name(distinct[end]) for end in sorted({low, high}))
        for low, high in zip([0, *tops[:-1] + 1], tops, strict=True)
    ]
    return np.where(codes < 0, -1, np.searchsorted(tops, codes)), names


def cross_table(values: pd.Series, labels: np.ndarray) -> pd.DataFrame:
    """Count each level (rows) in each cluster (columns). Rare levels and blanks are pooled."""
    codes, names = levels(values)
    common = np.arange(len(names))
    if len(names) > MAX_LEVELS:
        totals = np.bincount(codes[codes >= 0])
        common = np.sort(np.argsort(-totals, kind="stable")[: MAX_LEVELS - 1])
    groups = [(names[code], codes == code) for code in common]
    groups.append(
        (f"({len(names) - len(common):,} others)", (codes >= 0) & ~np.isin(codes, common))
    )
    groups.append(("(blank)", codes < 0))
    groups = [(name, rows) for name, rows in groups if rows.any()]
    k = labels.max() + 1
    return pd.DataFrame(
        [np.bincount(labels[rows], minlength=k) for _, rows in groups],
        index=pd.Index([name for name, _ in groups], name=values.name),
        columns=pd.RangeIndex(k, name="cluster"),
    )


def _name(level: object) -> str:
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    if isinstance(level, float | np.floating):
        return f"{level:.0f}" if 1e5 <= abs(float(level)) < 1e15 else f"{level:.6g}"
    return str(level)
