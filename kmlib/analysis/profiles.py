"""Describe clusters by the features they were found on and by what else is known of the rows."""

import numpy as np
import pandas as pd

from kmlib.scaling import fit_standard

MAX_LEVELS = 20
MARGIN = 0.5  # In standard deviations: what Cohen calls a medium difference.


def cluster_means(
    X: np.ndarray | pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The mean of the values present, for each label from 0 up; NaN where there are none."""
    table = pd.DataFrame(X, copy=False)
    if weights is None:
        means = table.groupby(labels).mean()
    else:
        present = table.notna().mul(weights, axis=0).groupby(labels).sum()
        means = table.mul(weights, axis=0).groupby(labels).sum() / present
    return means.reindex(range(labels.max() + 1)).to_numpy(np.float64)


def cluster_medians(
    table: pd.DataFrame, labels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """The medians likewise. A row of weight w counts as w rows."""
    if weights is None:
        return table.groupby(labels).median().to_numpy(np.float64)
    members = (labels == cluster for cluster in range(labels.max() + 1))
    return np.array(
        [[_median(x, weights[rows]) for x in table[rows].to_numpy(float).T] for rows in members]
    )


def standard_profiles(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Each cluster's mean less the overall mean, in standard deviations: (clusters, columns)."""
    if weights is None:
        return fit_standard(X).transform(cluster_means(X, labels))
    Z = fit_standard(X[weights > 0]).transform(X)
    Z -= np.average(Z, axis=0, weights=weights)
    deviations = np.sqrt(np.average(Z**2, axis=0, weights=weights))
    return cluster_means(Z, labels, weights) / np.where(deviations > 0, deviations, 1)


def other_means(means: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each cluster, the mean of all the other rows, given each mean's total weight."""
    sums = np.nan_to_num(means) * totals
    others = totals.sum(axis=0) - totals
    return (sums.sum(axis=0) - sums) / np.where(others > 0, others, np.nan)


def strongest(scores: np.ndarray, n: int) -> np.ndarray:
    """The positions of each row's `n` highest scores. Rounding keeps ties in column order."""
    return np.argsort(-scores.round(9), axis=1, kind="stable")[:, :n]


def most_telling(scores: np.ndarray, n: int) -> np.ndarray:
    """The positions of `n` features: each cluster in turn picks its furthest from the mean."""
    return pd.unique(strongest(abs(scores), n).T.ravel())[:n]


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


def cross_table(
    values: pd.Series, labels: np.ndarray, weights: np.ndarray | None = None
) -> pd.DataFrame:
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
        [
            np.bincount(labels[rows], None if weights is None else weights[rows], k)
            for _, rows in groups
        ],
        index=pd.Index([name for name, _ in groups], name=values.name),
        columns=pd.RangeIndex(k, name="cluster"),
    )


def _median(x: np.ndarray, weights: np.ndarray) -> float:
    present = ~np.isnan(x) & (weights > 0)
    if not present.any():
        return np.nan
    low, high = (
        sign * np.quantile(sign * x[present], 0.5, weights=weights[present], method="inverted_cdf")
        for sign in (1, -1)
    )
    return float(low + high) / 2


def _name(level: object) -> str:
    if isinstance(level, pd.Timestamp):
        return str(level).removesuffix(" 00:00:00")
    if isinstance(level, float | np.floating):
        return f"{level:.0f}" if 1e5 <= abs(float(level)) < 1e15 else f"{level:.6g}"
    return str(level)
