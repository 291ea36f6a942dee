"""Drawing rows: by weight, or by their squared distance D from the nearest centre."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kmlib._common.validation import refuse_range
from kmlib._engine.approximate import (
    SINGLE,
    UNWEIGHTED,
    find_origin,
    frozen,
    pack_centers,
    scan_cycles,
)
from kmlib._engine.backend import Backend
from kmlib._engine.d2_sampling import BLOCK, draw_by_cost, search, take_center, try_centers
from kmlib._engine.distances import find_nearest
from kmlib._engine.threads import map_chunks, share_out

Weights = np.ndarray | None


class Sampler:
    """Draws from n rows, with replacement, in proportion to a fixed mass (None: uniformly)."""

    def __init__(self, n: int, mass: Weights) -> None:
        self._n, self._cumulative = n, None if mass is None else np.cumsum(mass)

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self._cumulative is None:
            return (rng.random(count) * self._n).astype(np.intp)
        return search(self._cumulative, rng.random(count))


class Costs:
    """Each row's D, kept up to date as centres are added."""

    def __init__(self, X: np.ndarray, weights: Weights, centers: np.ndarray) -> None:
        self._X, self._weights = frozen(X), UNWEIGHTED if weights is None else weights
        self._origin, self._marks = find_origin(self._X), np.empty(len(X), np.uint16)
        self._costs = find_nearest(X, centers.astype(np.float64))[1]
        mass = self._costs if weights is None else self._costs * weights
        self._subtotals = np.add.reduceat(mass, np.arange(0, len(X), BLOCK))
        if not self.total < np.inf:
            refuse_range(X)
        self._sketch, self._unit = self._X, 1.0
        self._shift: Any = 0.0

    def sketch(self) -> None:
        """Screen a float32 copy from now on, if the table is of a size where that pays: half as
        much to read may fit in the cache. The draws do not change."""
        X = self._X
        if X.itemsize == 8 and 4e6 < X.nbytes < 1e8 and (largest := self._costs.max()):
            self._shift, self._unit = self._origin, 2.0 ** -np.ceil(np.log2(largest) / 2)
            copy = np.empty(X.shape, np.float32)

            def convert(start: int, stop: int) -> None:
                copy[start:stop] = (X[start:stop] - self._shift) * self._unit

            map_chunks(convert, len(X), 1 + 50_000 // X.shape[1])
            self._sketch, self._origin = frozen(copy), np.zeros(X.shape[1], np.float32)

    @property
    def total(self) -> float:
        return self._subtotals.sum()

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Rows drawn in proportion to weight times D."""
        return draw_by_cost(self._costs, self._weights, self._subtotals, rng.random(count))

    def add_best(self, rows: np.ndarray) -> int:
        """Make a centre of whichever of these rows lowers the total most, and return it."""
        X, weights, blocks = self._X, self._weights, len(self._subtotals)
        trials = X.take(rows, axis=0).astype(np.float64, copy=False)
        frame = pack_centers((trials - self._shift) * self._unit, self._origin, SINGLE, 0.0)
        view, savings = (self._sketch, self._unit, frame), np.zeros((blocks, len(rows)))
        trying = self._costs, self._marks, savings
        cycles = len(X) * scan_cycles(*trials.shape) / 2
        share_out(lambda a, b: try_centers(X, weights, a, b, trials, view, trying), blocks, cycles)
        best, taking = savings.sum(axis=0).argmax(), (self._costs, self._marks, self._subtotals)
        share_out(
            lambda a, b: take_center(X, weights, a, b, trials, best, taking), blocks, 4 * len(X)
        )
        return rows[best]


def mixture(X: np.ndarray, weights: Weights, center: np.ndarray) -> tuple[np.ndarray, Sampler]:
    """The law q that is half uniform and half in proportion to D, and a sampler for it.

    q is given for one unit of weight. It reaches rare far rows, yet leaves none out.
    """
    q = find_nearest(X, center)[1]
    total, n = (q.sum(), len(X)) if weights is None else ((q * weights).sum(), weights.sum())
    if not total < np.inf:
        refuse_range(X)
    q *= 0.5 / total if total else 0
    q += (0.5 if total else 1) / n
    return q, Sampler(len(X), q if weights is None else q * weights)


def oversample(
    table: Backend,
    batches: Sequence[int],
    rng: np.random.Generator,
    centers: np.ndarray | None = None,
) -> np.ndarray:
    """Add distinct rows to `centers`, or to one row drawn uniformly, in one pass for each batch.

    In a pass, each row joins by itself with probability min(1, batch * D / sum of D).
    """
    if centers is None:
        firsts = table.map(partial(_first_row, seed=rng.integers(2**63)))
        mass = np.array([weight for weight, _ in firsts])
        centers = firsts[Sampler(len(mass), mass).draw(rng, 1)[0]][1].astype(np.float64)
    for batch in batches:
        parts = table.map(partial(_offer, centers=centers, batch=batch, seed=rng.integers(2**63)))
        table.evaluations += table.shape[0] * len(centers)
        total = sum(subtotal for subtotal, _, _ in parts)
        joining = np.concatenate([rows[bids > total] for _, bids, rows in parts])
        centers = np.concatenate([centers, fold(joining, None)[0]])
    return centers


def _first_row(X: np.ndarray, weights: Weights, block: int, seed: Any) -> tuple[float, np.ndarray]:
    row = Sampler(len(X), weights).draw(np.random.default_rng([seed, block]), 1)
    return len(X) if weights is None else weights.sum(), X[row]


def _offer(
    X: np.ndarray, weights: Weights, block: int, centers: np.ndarray, batch: int, seed: Any
) -> tuple[float, np.ndarray, np.ndarray]:
    """A block's sum of D, and the rows that will join if their bid is above the table's sum."""
    bids = find_nearest(X, centers)[1]
    if weights is not None:
        bids *= weights
    subtotal = bids.sum()
    bids /= np.random.default_rng([seed, block]).random(len(X))
    bids *= batch
    hopeful = np.flatnonzero(bids > subtotal)
    return subtotal, bids[hopeful], X[hopeful]


def fold(X: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows that have weight, in an order of their own, and the weight of each."""
    rows = (X + 0.0).view(f"V{X.shape[1] * X.itemsize}")[:, 0]  # -0.0 + 0.0 is 0.0.
    _, first, where = np.unique(rows, return_index=True, return_inverse=True)
    totals = np.bincount(where, weights).astype(np.float64)
    # In the order of their bytes, a change in the last digit would shuffle the rows.
    slant = np.sqrt(np.arange(2, X.shape[1] + 2))
    order = np.argsort(np.einsum("ij,j->i", X, slant)[first], kind="stable")
    order = order[totals[order] > 0]
    return X[first[order]], totals[order]
