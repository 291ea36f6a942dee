"""Say whether the rows fall into groups, and recommend a number of clusters."""

from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from kmlib._common.validation import as_count, as_generator, as_weights
from kmlib.selection import reasons
from kmlib.selection.common import Sample, as_points
from kmlib.selection.criteria import criteria, favourites
from kmlib.selection.search import MOST, search

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10  # the table's last k, unless more are asked for or found


@dataclass(frozen=True, eq=False)
class Choice:
    """The recommended `k`, the `evidence` for groups, and the `reason` in sentences.

    evidence: "separate", "overlapping" or "none". `k` is 1 only for "none".
    segments: the k to cut at. With no evidence of groups it is the elbow. Otherwise it is `k`,
        unless k-means follows the groups better with another, as when it spends one on an outlier.
    alternatives: a coarser and a finer k, where the data supports them too.
    comparison: by k, the clusters against those of like tables without groups.
    table, favourites: the usual criteria by k, and the k that each would choose by itself.
    """

    k: int
    segments: int
    reason: str
    table: "pd.DataFrame"
    favourites: dict[str, int]
    evidence: str
    alternatives: tuple[int, ...]
    comparison: "pd.DataFrame"
    verdict: str  # a phrase for inside a sentence

    def __repr__(self) -> str:
        return f"{self.reason}\n{self.table.to_string(float_format=_short)}"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.reason)}</p>{self.table.to_html(float_format=_short)}"


def choose_k(
    X: ArrayLike, k_max: int | None = None, *, sample_weight: Any = None, random_state: int = 0
) -> Choice:
    """Test `X` for separate and overlapping groups, count them, and tabulate the usual criteria.

    k_max: the table's last k, and the most that may be recommended. The search does not depend on
        it. By default the table runs to 10, or to past the groups that are found.
    sample_weight: as for `kmeans`. Large weights add no evidence: a row is one observation.
    """
    if k_max is not None and as_count(k_max, "k_max", 2) > MOST:
        raise ValueError(f"`k_max` can be at most {MOST}, not {k_max:,}.")
    points, rng = as_points(X), as_generator(random_state)
    weights = as_weights(sample_weight, len(points))
    if weights is not None:
        points, weights = points[weights > 0], weights[weights > 0]
    sample = Sample(points, weights, rng)
    found = search(sample, rng)

    fits = found.fits
    last = k_max or max(SHOWN, max([found.segments, found.k, *found.alternatives]) + 2)
    if last > len(fits):
        fits = sample.fits(last, rng)
    table = criteria(sample, [fit.centers for fit in fits[:last]], rng)
    picks, last = favourites(table), len(table)
    return Choice(
        k=min(found.k, last),
        segments=min(found.segments, last),
        reason=reasons.reason(found, picks, last),
        table=table,
        favourites=picks,
        evidence=found.evidence,
        alternatives=tuple(
            k for k in found.alternatives if k < min(found.k, last) or found.k < k <= last
        ),
        comparison=found.comparison,
        verdict=reasons.verdict(found),
    )


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
