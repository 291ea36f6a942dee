"""How often two rows share a cluster when the table is resampled (Monti et al. 2003)."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.progress import progress
from kmlib._common.validation import TooFewRows, as_count, as_generator, as_weights
from kmlib._engine.distances import find_nearest
from kmlib._engine.result import Clustering
from kmlib._engine.threads import map_tasks
from kmlib.clustering import Settings, fit
from kmlib.selection.common import as_points, narrowed, quick_fit, stratified

if TYPE_CHECKING:
    import pandas as pd

SHARE = 0.8  # of the rows, in each resample
ROWS = 10_000  # in one resample, at most
STARTS, CLOSE = 10, 1.03  # for a resample: the most, and the ratio of SSEs that ends them
MATRIX_ROWS = 1_000  # a picture cannot show more
AMBIGUOUS = 0.1, 0.9  # a pair whose consensus lies between is neither together nor apart


class _AtK(NamedTuple):
    labels: np.ndarray
    confidence: np.ndarray
    rows: np.ndarray
    matrix: np.ndarray
    ambiguous: float


@dataclass(frozen=True, eq=False)
class Consensus:
    """The consensus at `k`, and a `table` that sums it up for each k that was tried."""

    k: int
    resamples: int
    _results: dict[int, _AtK] = field(repr=False)

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster in the fit to the whole table."""
        return self._results[self.k].labels

    @property
    def confidence(self) -> np.ndarray:
        """Each row's mean consensus with the other rows of its cluster; NaN if it is alone."""
        return self._results[self.k].confidence

    @property
    def rows(self) -> np.ndarray:
        """The rows of `matrix`, cluster by cluster: all of them, or about 1,000."""
        return self._results[self.k].rows

    @property
    def matrix(self) -> np.ndarray:
        """For each pair of `rows`, the share of the resamples that put them in one cluster."""
        return self._results[self.k].matrix

    @property
    def table(self) -> "pd.DataFrame":
        """By k: the share of ambiguous pairs, and the clusters' mean and lowest consensus."""
        import pandas as pd

        lines = {}
        for k, result in self._results.items():
            clusters = pd.Series(result.confidence).groupby(result.labels).mean()
            lines[k] = result.ambiguous, clusters.mean(), clusters.min()
        columns = ["ambiguous", "consensus", "weakest"]
        return pd.DataFrame.from_dict(lines, "index", columns=columns).rename_axis("k")

    def at(self, k: int) -> "Consensus":
        """The same result, turned to another of the ks that were tried."""
        if k not in self._results:
            raise ValueError(f"k = {k} was not tried: choose from {list(self._results)}.")
        return replace(self, k=k)

    def __repr__(self) -> str:
        return f"Consensus of {self.resamples} resamples\n{self.table.round(3).to_string()}"


def consensus(
    X: ArrayLike,
    k: int | Iterable[int],
    *,
    resamples: int = 50,
    sample_weight: Any = None,
    random_state: int = 0,
) -> Consensus:
    """Fit k-means to random 80% samples of `X`, and see how far the fits agree on all its rows.

    Given several ks, such as `range(2, 9)`, the result shows the one with the fewest ambiguous
    pairs. Agreement does not prove groups: a long cloud is always cut in the same place.
    """
    points = narrowed(as_points(X))
    weights = as_weights(sample_weight, len(points))
    given = k if isinstance(k, Iterable) else [k]
    ks = sorted({as_count(each, "k", 2) for each in given})
    if not ks:
        raise ValueError("k is empty: give a number of clusters, or several.")
    resamples = as_count(resamples, "resamples", 2)
    results = {
        k: _at_k(points, k, weights, resamples, random_state)
        for k in progress(ks, "Resampling each k")
    }
    return Consensus(min(ks, key=lambda k: results[k].ambiguous), resamples, results)


def _at_k(X: np.ndarray, k: int, weights: np.ndarray | None, resamples: int, seed: int) -> _AtK:
    rng = as_generator(seed)
    whole = fit(X, k, weights, Settings(random_state=seed))
    labels, costs = find_nearest(X, whole.centers.astype(np.float64))
    costs *= 1 if weights is None else weights
    rows, stands_for = stratified(labels, MATRIX_ROWS, rng)
    counted = np.arange(len(X)) if weights is None else np.flatnonzero(weights)
    size = min(round(SHARE * len(counted)), ROWS)

    def resample(rng: np.random.Generator) -> np.ndarray:
        drawn = rng.choice(counted, size, replace=False)
        theirs = None if weights is None else weights[drawn]
        centers = _centers(X[drawn], k, theirs, costs[drawn].sum(), rng)
        return find_nearest(X, centers, measure=False)[0]

    # A row's companions are counted from the cross table of two labellings, so no pair is stored.
    companions, shown = np.zeros(len(X)), []
    for batch in np.array_split(np.array(rng.spawn(resamples)), -(-resamples * len(X) // 2**22)):
        for found in map_tasks(resample, batch):
            both = labels.astype(np.intp) * k + found
            companions += np.bincount(both)[both] - 1
            shown.append(found[rows])
    others = np.bincount(labels)[labels] - 1.0
    confidence = companions / resamples / np.where(others > 0, others, np.nan)

    order = np.lexsort((-confidence[rows], labels[rows]))
    matrix = _together(np.transpose(shown)[order], k)
    return _AtK(labels, confidence, rows[order], matrix, _ambiguous(matrix, stands_for[order]))


def _centers(
    X: np.ndarray, k: int, weights: Any, known: float, rng: np.random.Generator
) -> np.ndarray:
    """Centres from fresh starts, until one comes close to a `known` SSE. Otherwise the consensus
    would count poor local minima as doubt about the groups."""
    fits: list[Clustering] = []
    try:
        while not fits or (len(fits) < STARTS and fits[-1].sse > CLOSE * known):
            fits.append(quick_fit(X, k, rng, weights, steps=100))
    except TooFewRows:  # The sample has lost some of a table's few distinct rows.
        return np.unique(X, axis=0).astype(np.float64)
    return min(fits, key=lambda found: found.sse).centers.astype(np.float64)


def _together(labellings: np.ndarray, k: int) -> np.ndarray:
    """The share of the labellings (columns) in which each pair of rows has the same label."""
    member = np.eye(k, dtype=np.float32)[labellings].reshape(len(labellings), -1)
    return member @ member.T / np.float32(labellings.shape[1])


def _ambiguous(matrix: np.ndarray, stands_for: np.ndarray) -> float:
    """The proportion of ambiguous clustering, PAC (Şenbabaoğlu et al. 2014)."""
    between = (matrix > AMBIGUOUS[0]) & (matrix < AMBIGUOUS[1])
    pairs = stands_for.sum() ** 2 - stands_for @ stands_for
    return float(np.einsum("ij,j->i", between, stands_for) @ stands_for / pairs)
