"""Drawing rows: by weight, or by their squared distance D from the nearest centre."""

from typing import Any

import numpy as np

from kmlib._common.validation import TooFewRows, is_sparse, refuse_range
from kmlib._engine import sparse
from kmlib._engine.backend import Backend, take
from kmlib._engine.d2_sampling import Costs, search
from kmlib._engine.distances import find_nearest

Weights = np.ndarray | None


class Sampler:
    """Draws from n rows, with replacement, in proportion to a fixed mass (None: uniformly)."""

    def __init__(self, n: int, mass: Weights) -> None:
        self._n, self._cumulative = n, None if mass is None else np.cumsum(mass)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self._cumulative is None:
            return (rng.random(count) * self._n).astype(np.intp)
        return search(self._cumulative, rng.random(count))


def mixture(X: np.ndarray, weights: Weights, center: np.ndarray) -> tuple[np.ndarray, Sampler]:
    """The distribution q that is half uniform and half in proportion to D, and a sampler for it.

    q is given for one unit of weight. It reaches rare far rows, yet leaves none out.
    """
    q = find_nearest(X, center)[1]
    total, n = (q.sum(), len(q)) if weights is None else ((q * weights).sum(), weights.sum())
    if not total < np.inf:
        refuse_range(X)
    q *= 0.5 / total if total else 0
    q += (0.5 if total else 1) / n
    return q, Sampler(len(q), q if weights is None else q * weights)


class SparseCosts:
    """`Costs` for a CSR matrix."""

    def __init__(self, X: Any, weights: Weights, centers: np.ndarray) -> None:
        self._X, self._weights = X, np.ones(X.shape[0]) if weights is None else weights
        self._costs = find_nearest(X, centers)[1] * self._weights

    @property
    def total(self) -> float:
        return self._costs.sum()

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return Sampler(len(self._costs), self._costs).draw(rng, count)

    def add_best(self, rows: np.ndarray) -> int:
        after = sparse.squared_distances(self._X, take(self._X, rows)).T * self._weights
        best = np.minimum(after, self._costs, out=after).sum(axis=1).argmin()
        self._costs = after[best].copy()
        return rows[best]


def costs_of(X: Any, weights: Weights, centers: np.ndarray) -> Costs | SparseCosts:
    """Each row's weight times D, to draw by and to add centres to."""
    return (SparseCosts if is_sparse(X) else Costs)(X, weights, centers)


def draw_far_rows(
    X: Any, weights: Weights, centers: np.ndarray, count: float, rng: np.random.Generator
) -> np.ndarray:
    """About `count` distinct rows. Each joins with probability min(1, count * D / sum of D)."""
    costs = find_nearest(X, centers)[1] * (1 if weights is None else weights)
    joining = np.flatnonzero(rng.random(len(costs)) * costs.sum() < count * costs)
    return unique_rows(take(X, joining), None)[0]


def at_least(k: int, rows: np.ndarray, table: Backend) -> np.ndarray:
    """These distinct rows, with the table's farthest ones added if there are fewer than k."""
    while len(rows) < k:
        more = table.farthest(rows.astype(np.float64), k - len(rows))
        if len(more) == 0:
            raise TooFewRows(k, len(rows))
        rows = np.concatenate([rows, more.astype(rows.dtype)])
    return rows


def sensitivities(X: np.ndarray, weights: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """A distribution over the rows that loses no group: a third by weight, a third by D, and a
    third evenly over the clusters of these centres."""
    labels, D = find_nearest(X, centers)
    shares = 1 / weights.sum() + D / (np.sum(weights * D) or 1)
    shares += 1 / (len(centers) * np.bincount(labels, weights)[labels] + 1e-300)
    return weights * shares / 3


def sensitivity_sample(
    X: np.ndarray, weights: Weights, k: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, weighted so that their SSE about any centres estimates that of all."""
    centers = X[Sampler(len(X), weights).draw(rng, 1)].astype(np.float64)
    for _ in range(2):
        centers = np.concatenate([centers, draw_far_rows(X, weights, centers, k, rng)])
    weights = np.ones(len(X)) if weights is None else weights
    chances = np.minimum(size * sensitivities(X, weights, centers), 1)
    chances = chances if len(X) > size else np.sign(weights)
    drawn = rng.random(len(X)) < chances
    return X[drawn], weights[drawn] / chances[drawn]


def unique_rows(X: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows that have weight, in an order of their own, and the weight of each."""
    # The order is along a slanted line, so that a change in the last digit does not shuffle it.
    keys = np.einsum("ij,j->i", X, np.sqrt(np.arange(2, X.shape[1] + 2)))
    order = np.argsort(keys)
    new, level = np.ones(len(X), bool), keys[order[1:]] == keys[order[:-1]]
    if level.any():  # Rows that are level on that line go by their bytes.
        places = np.flatnonzero(np.r_[False, level] | np.r_[level, False])
        tied = np.sort(order[places])
        raw = (X[tied] + 0.0).view(f"V{X.shape[1] * X.itemsize}")[:, 0]  # -0.0 + 0.0 is 0.0.
        ranks = np.unique(raw, return_inverse=True)[1]
        within = np.lexsort((ranks, keys[tied]))
        order[places], new[places[1:]] = tied[within], np.diff(ranks[within]) != 0
    totals = np.bincount(new.cumsum() - 1, None if weights is None else weights[order]) * 1.0
    return X.take(order[new][totals > 0], axis=0), totals[totals > 0]
