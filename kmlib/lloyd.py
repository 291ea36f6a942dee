"""Lloyd's algorithm: give each row to its nearest centre, move each centre to its rows' mean."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kmlib._common.validation import TooFewRows
from kmlib._engine.backend import Backend, Step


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
    """The steps from these centres on, without end. The SSE never rises from one to the next."""
    table.forget()
    centers = centers.astype(table.dtype).astype(np.float64)
    while True:
        step = assign(table, centers)
        yield step
        centers = step.means


def assign(table: Backend, centers: np.ndarray) -> Step:
    """Assign the rows. A centre that gets none moves to the row that is served worst."""
    while (step := table.assign(centers)).empty:
        rows = table.farthest(centers, step.empty)
        if len(rows) == 0:
            raise TooFewRows(len(centers), len(centers) - step.empty)
        centers = centers.copy()
        centers[np.flatnonzero(step.sizes == 0)[: len(rows)]] = rows
    return step
