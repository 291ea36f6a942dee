"""Lloyd's algorithm: give each row to its nearest centre, move each centre to its rows' mean.

The first two functions are the whole of an iteration. A back end's `assign` does both in one fast
pass, over rows that are in memory, sparse or on Dask, and the tests hold each to these two.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kmlib._common.validation import TooFewRows
from kmlib._engine.backend import Backend, Step


def nearest_centers(X: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre (in a tie, the first), and its squared distance from it."""
    squares = ((X[:, None, :] - centers[None, :, :]) ** 2).sum(axis=2)
    return squares.argmin(axis=1), squares.min(axis=1)


def cluster_means(X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean of each cluster's rows: the point from which their SSE is least."""
    clusters = [labels == c for c in range(labels.max() + 1)]
    return np.array([np.average(X[rows], axis=0, weights=weights[rows]) for rows in clusters])


class Run(NamedTuple):
    """Where Lloyd's algorithm stopped."""

    step: Step
    n_iter: int
    converged: bool


def lloyd(table: Backend, centers: np.ndarray, max_iter: int, tol: float) -> Run:
    """Iterate until no centre's squared move is above `tol` times its cluster's variance.

    Each cluster is judged by its own spread, so an outlier cannot loosen the rule for the others.
    """
    for iteration, step in enumerate(iterate(table, centers)):
        if step.shift <= tol or iteration == max_iter:
            break
    return Run(step, min(iteration + 1, max_iter), step.shift <= tol)


def iterate(table: Backend, centers: np.ndarray) -> Iterator[Step]:
    """The steps from these centres on, without end. Neither half of a step can raise the SSE."""
    table.reset()
    centers = centers.astype(table.dtype).astype(np.float64)  # As the result will hold them.
    while True:
        step = assign(table, centers)
        yield step
        centers = step.means


def assign(table: Backend, centers: np.ndarray) -> Step:
    """Assign the rows. A centre that gets none moves to the row that is farthest from any."""
    while (step := table.assign(centers)).empty:
        rows = table.farthest(centers, step.empty)
        if len(rows) == 0:
            raise TooFewRows(len(centers), len(centers) - step.empty)
        centers = centers.copy()
        centers[np.flatnonzero(step.sizes == 0)[: len(rows)]] = rows
    return step
