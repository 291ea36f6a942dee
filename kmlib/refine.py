"""From a local minimum towards the global one, by Hartigan's method and random swaps.

`hartigan` and `random_swap` state the two methods, and the tests hold their compiled form to
them. `refine` runs that form on a coreset, a few weighted points that stand for the table, and
lets Lloyd's algorithm finish on all rows.
"""

import numpy as np

from kmlib._engine.search import Refiner
from kmlib.lloyd import cluster_means, nearest_centers

__all__ = ["Refiner", "hartigan", "random_swap"]


def hartigan(X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Move single rows between clusters while that lowers the SSE. Returns the new labels.

    A move shifts both means. So a row of weight w, at squared distance D from the mean of a
    cluster of weight W, costs w D W / (W + w) to join it and saves w D W / (W - w) by leaving it.
    This finds gains that Lloyd's rule cannot see (Telgarsky and Vattani 2010).
    """
    labels, moved = labels.copy(), True
    while moved:
        moved = False
        for i, (x, w) in enumerate(zip(X, weights, strict=True)):
            own, W = labels[i], np.bincount(labels, weights)
            if np.count_nonzero(labels == own) > 1:
                D = ((cluster_means(X, labels, weights) - x) ** 2).sum(axis=1)
                costs = D * W / (W + w)
                costs[own] = D[own] * W[own] / (W[own] - w)
                if costs.min() < costs[own]:
                    labels[i], moved = costs.argmin(), True
    return labels


def random_swap(
    X: np.ndarray, centers: np.ndarray, weights: np.ndarray, swaps: int, rng: np.random.Generator
) -> np.ndarray:
    """Move one centre to a far row, let the rows settle, and keep the new centres if their SSE is
    lower (Fränti 2018). Small moves alone never take a centre from one group to another."""
    for _ in range(swaps):
        costs = weights * nearest_centers(X, centers)[1]
        trial = centers.copy()
        trial[rng.integers(len(centers))] = X[rng.choice(len(X), p=costs / costs.sum())]
        labels = hartigan(X, nearest_centers(X, trial)[0], weights)
        trial = cluster_means(X, labels, weights)
        if weights @ nearest_centers(X, trial)[1] < costs.sum():
            centers = trial
    return centers
