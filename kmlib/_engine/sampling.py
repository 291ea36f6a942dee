"""Drawing rows: by weight, or by their squared distance D from the nearest centre."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from kmlib._common.validation import refuse_range
from kmlib._engine.backend import Backend
from kmlib._engine.d2_sampling import search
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
        centers = np.concatenate([centers, unique_rows(joining, None)[0]])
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


def unique_rows(X: np.ndarray, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows that have weight, in an order of their own, and the weight of each."""
    rows = (X + 0.0).view(f"V{X.shape[1] * X.itemsize}")[:, 0]  # -0.0 + 0.0 is 0.0.
    _, first, where = np.unique(rows, return_index=True, return_inverse=True)
    totals = np.bincount(where, weights).astype(np.float64)
    # In the order of their bytes, a change in the last digit would shuffle the rows.
    slant = np.sqrt(np.arange(2, X.shape[1] + 2))
    order = np.argsort(np.einsum("ij,j->i", X, slant)[first], kind="stable")
    order = order[totals[order] > 0]
    return X[first[order]], totals[order]
