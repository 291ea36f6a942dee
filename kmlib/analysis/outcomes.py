"""The clusters against columns that took no part in finding them, with effect sizes and tests."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from kmlib.analysis.disclosure import HANDFUL, head_counts, is_measurement
from kmlib.analysis.profiles import cross_table

SHUFFLES = 9_999


class Test(NamedTuple):
    n: int
    effect: str
    effect_size: float = np.nan
    test: str = ""
    statistic: float = np.nan
    p: float = np.nan


def outcomes(
    columns: Iterable[pd.Series],
    labels: np.ndarray,
    weights: np.ndarray | None = None,
    persons: np.ndarray | None = None,
) -> pd.DataFrame:
    """The table that `Analysis.outcomes` describes. Each column has a value for each label.

    If each row's person is given, a cluster's figures are blank where they are of only a handful.
    """
    k = labels.max() + 1
    weights = np.ones(len(labels)) if weights is None else np.asarray(weights, float)
    described, tests = {}, {}
    for column in columns:
        known = (column.notna() & ~column.isin([np.inf, -np.inf])).to_numpy() & (weights > 0)
        if known.any():
            compare = _measurement if is_measurement(column[known]) else _category
            by_cluster, tests[column.name] = compare(column[known], labels[known], weights[known])
            if persons is not None:
                enough = head_counts(labels[known], persons[known], k) > HANDFUL
                by_cluster = by_cluster.loc[:, enough[by_cluster.columns]]
            described[column.name] = by_cluster.reindex(columns=range(k))
    summary = pd.DataFrame(tests.values(), pd.Index(tests, name="column"), Test._fields)
    summary["p_adjusted"] = holm(summary["p"].to_numpy(float))
    if not described:
        nothing = pd.MultiIndex.from_arrays([[], []], names=["column", "level"])
        return pd.DataFrame(index=nothing, columns=[*range(k), *summary.columns])
    return pd.concat(described, names=["column", "level"]).rename_axis(columns=None).join(summary)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjustment, which bounds the chance of any false finding. NaN is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def _measurement(
    column: pd.Series, labels: np.ndarray, weights: np.ndarray
) -> tuple[pd.DataFrame, Test]:
    clusters, groups = np.unique(labels, return_inverse=True)
    x, total = column.to_numpy(float), np.bincount(groups, weights)
    x, origin = x - x[0], x[0]  # so that a constant has no variance, whatever the rounding
    means = np.bincount(groups, weights * x) / total
    squares = np.bincount(groups, weights * (x - means[groups]) ** 2)
    between = total @ (means - np.average(means, weights=total)) ** 2
    squares[squares < 1e-24 * between] = 0
    n = total**2 / np.bincount(groups, weights**2)  # Kish's effective sample size
    variances = squares / total * n / np.where(n > 1 + 1e-9, n - 1, np.nan)
    table = pd.DataFrame([means + origin, np.sqrt(variances)], ["mean", "SD"], clusters)

    k, within = len(clusters), squares.sum()
    if k < 2 or between + within == 0 or n.sum() <= k:
        return table, Test(len(x), "eta squared")
    if (variances > 0).all():
        name, (F, freedom) = "Welch's ANOVA", _welch(means, variances, n)
    else:  # Welch's statistic divides by each cluster's variance.
        name, freedom = "ANOVA", n.sum() - k
        F = between / (k - 1) / (within / freedom) if within else np.inf
    eta_squared = between / (between + within)
    return table, Test(len(x), "eta squared", eta_squared, name, F, fdtrc(k - 1, freedom, F))


def _welch(means: np.ndarray, variances: np.ndarray, n: np.ndarray) -> tuple[float, float]:
    """The F statistic for means whose variances may differ, and its second degrees of freedom."""
    k, precision = len(means), n / variances
    between = precision @ (means - np.average(means, weights=precision)) ** 2 / (k - 1)
    imbalance = ((1 - precision / precision.sum()) ** 2 / (n - 1)).sum() / (k**2 - 1)
    return between / (1 + 2 * (k - 2) * imbalance), 1 / (3 * imbalance)


def _category(
    column: pd.Series, labels: np.ndarray, weights: np.ndarray
) -> tuple[pd.DataFrame, Test]:
    counts = cross_table(column, labels, weights)
    counts = counts.loc[:, counts.sum() > 0]
    table, n = 100 * counts / counts.sum(), weights.sum() ** 2 / (weights**2).sum()
    if min(counts.shape) < 2:
        return table, Test(len(column), "Cramér's V")
    observed = counts.to_numpy() * n / weights.sum()
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / n
    chi_squared = ((observed - expected) ** 2 / expected).sum()
    freedom = (len(observed) - 1) * (observed.shape[1] - 1)
    name, p = "chi-squared", chdtrc(freedom, chi_squared)
    if expected.min() < 1 or (expected < 5).mean() > 0.2:  # Cochran's rule: too few for the formula
        name, p = "chi-squared, permuted", _permuted(observed, chi_squared)
    cramers_v = np.sqrt(chi_squared / n / (min(observed.shape) - 1))
    return table, Test(len(column), "Cramér's V", cramers_v, name, chi_squared, p)


def _permuted(observed: np.ndarray, chi_squared: float) -> float:
    """The share of random tables with the same totals whose statistic is as large."""
    from scipy.stats import random_table

    whole = np.diff(observed.cumsum().round(), prepend=0).astype(int).reshape(observed.shape)
    rows, columns = (totals[totals > 0] for totals in (whole.sum(axis=1), whole.sum(axis=0)))
    expected, rng = np.outer(rows, columns) / whole.sum(), np.random.default_rng(0)
    as_large = 0
    for size in np.diff(np.linspace(0, SHUFFLES, 21, dtype=int)):  # in parts, to spare memory
        tables = random_table.rvs(rows, columns, size=size, random_state=rng)
        statistics = ((tables - expected) ** 2 / expected).sum(axis=(1, 2))
        as_large += (statistics >= chi_squared * (1 - 1e-9)).sum()
    return (1 + as_large) / (1 + SHUFFLES)
