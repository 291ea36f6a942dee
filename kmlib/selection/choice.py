"""Recommend a number of clusters, or say that there are no distinct groups."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import as_count, as_generator, as_weights
from kmlib._common.wording import count
from kmlib.clustering import elbow_fits
from kmlib.selection.common import as_points, count_distinct, narrowed, quick_fit
from kmlib.selection.criteria import criteria, favourites
from kmlib.selection.groups import Groups, find_groups
from kmlib.selection.null import Null

if TYPE_CHECKING:
    import pandas as pd

ROWS = 100_000  # a larger table is sampled
MOST = 200  # the largest k_max: the work grows with its square
FEW_ROWS = 30
_NAMES = {
    "elbow": "the elbow",
    "silhouette": "the silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin",
    "gap": "the gap statistic",
}


@dataclass(frozen=True, eq=False)
class Choice:
    """The recommended `k`, where 1 means no distinct groups, and the `reason` for it.

    `segments` is the k to cut at. With no groups it is the elbow. With groups it is `k`, unless
    k-means follows them better with another, as when it spends one on an outlier. `table` has
    the usual criteria for each k, and `favourites` the k that each would choose by itself.
    """

    k: int
    segments: int
    reason: str
    table: "pd.DataFrame"
    favourites: dict[str, int]
    evidence: str
    alternatives: tuple[int, ...]

    @property
    def verdict(self) -> str:
        """What was found, as a phrase for inside a sentence."""
        return f"{self.k} {self.evidence} groups" if self.k > 1 else "no evidence of groups"

    def __repr__(self) -> str:
        return f"{self.reason}\n{self.table.to_string(float_format=_short)}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.reason)}</p>{self.table.to_html(float_format=_short)}"


def choose_k(
    X: ArrayLike, k_max: int | None = None, *, sample_weight: Any = None, random_state: int = 0
) -> Choice:
    """Count the distinct groups in `X`, and tabulate the usual criteria for k = 1..`k_max`."""
    k_max = 10 if k_max is None else k_max
    if as_count(k_max, "k_max", 2) > MOST:
        raise ValueError(f"k_max can be at most {MOST}, not {k_max:,}.")
    points, rng = narrowed(as_points(X)), as_generator(random_state)
    if (weights := as_weights(sample_weight, len(points))) is not None:
        points = points[rng.random(len(points)) < weights / weights[weights > 0].mean()]
    n = len(points)
    sample = points if n <= ROWS else points[rng.choice(n, ROWS, replace=False)]
    k_max = count_distinct(sample, min(k_max, max(n - 1, 1)))
    fits = elbow_fits(sample, k_max, random_state=random_state)
    table = criteria(points, sample, [fit.centers for fit in fits], rng)
    picks = favourites(table)
    clusterings = [fit.labels for fit in fits]
    groups = find_groups(sample, clusterings, rng)
    k = segments = min(groups.number, k_max)
    table["separation"] = np.log(table["sse"][1] / table["sse"].where(table["sse"] > 0))
    table["null_mean"], table["null_error"] = _null(sample[:1000], k_max, rng)
    excess = table["separation"] - table["null_mean"]
    evidence = "separate" if k > 1 else "none"
    if k == 1 and (excess - 3 * table["null_error"]).max() > 0.1:
        evidence, k = "overlapping", picks["silhouette"]
        segments, reason = k, f"{k} overlapping groups."
    elif k == 1:
        segments = picks["elbow"]
        reason = _no_groups(n, segments)
    elif groups.number > k_max:
        reason = (
            f"At least {groups.number} distinct groups, with valleys of low density between them. "
            f"That is more than k_max = {k_max}: raise it, or give k yourself."
        )
    else:
        reason = _some_groups(k, picks)
        if not _shows(_crossed(clusterings[k - 1], groups)):
            segments, caveat = _closest(k, [_crossed(labels, groups) for labels in clusterings])
            reason += caveat
    return Choice(k, segments, reason, table, picks, evidence, ())


def _null(X: np.ndarray, k_max: int, rng: np.random.Generator) -> tuple[Any, Any]:
    X = X[:, np.ptp(X, axis=0) > 0].astype(np.float64)
    if len(X) < FEW_ROWS or count_distinct(X, 3 * k_max) < 3 * k_max:
        return np.nan, np.nan
    null = Null(X, rng)
    tables = [null.draw(rng) for _ in range(5)]
    logs = np.log([[quick_fit(Y, k, rng).sse for k in range(1, k_max + 1)] for Y in tables])
    return (logs[:, :1] - logs).mean(axis=0), (logs[:, :1] - logs).std(axis=0)


def _crossed(labels: np.ndarray, groups: Groups) -> np.ndarray:
    """The rows in each cluster (rows) and group (columns), without the outliers."""
    counts = np.zeros((labels.max() + 1, groups.number + 1))
    np.add.at(counts, (labels, groups.labels), 1)
    return counts[:, :-1]


def _shows(counts: np.ndarray) -> bool:
    """Whether most of each group's rows lie in clusters where that group is the largest."""
    at_home = np.bincount(counts.argmax(axis=1), counts.max(axis=1), counts.shape[1])
    return bool((at_home > counts.sum(axis=0) / 2).all())


def _overlap(counts: np.ndarray) -> float:
    """Of the pairs of rows that share a cluster or a group, the share that share both."""
    both, cluster, group = (np.square(c).sum() for c in (counts, counts.sum(1), counts.sum(0)))
    return both / (cluster + group - both)


def _closest(k: int, crossed: list[np.ndarray]) -> tuple[int, str]:
    """Where to cut when the k-means fit for k misses a group, and the sentences that say so."""
    showing = [j for j, counts in enumerate(crossed, 1) if _shows(counts)]
    best = 2 + int(np.argmax([_overlap(counts) for counts in crossed[1:]]))
    if showing and best not in showing and showing[0] <= k + 2:
        best = showing[0]
    caveat = (
        f" But k-means with k = {k} does not follow the valleys, as happens with outliers and with "
        "groups of very unequal size or shape."
    )
    if best != k:
        caveat += f" It does better with k = {best}, so that is the cut."
    if showing and best not in showing:
        caveat += f" It takes k = {showing[0]} to show every group."
    return best, caveat


def _no_groups(n: int, segments: int) -> str:
    reason = "No distinct groups: no valley of low density divides the rows."
    if segments > 1:
        reason += f" The elbow suggests {segments} segments."
    if n < FEW_ROWS:
        reason += f" With only {count(n, 'row')}, all but the plainest groups would be missed."
    return reason


def _some_groups(k: int, picks: dict[str, int]) -> str:
    reason = f"{k} distinct groups: a valley of low density parts each from its neighbours."
    if agreeing := [_NAMES[name] for name, pick in picks.items() if pick == k]:
        reason += f" Criteria that also choose {k}: {', '.join(agreeing)}."
    if (finer := picks["silhouette"]) > k:
        reason += f" Groups that touch count as one here; the silhouette prefers {finer}."
    return reason


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
