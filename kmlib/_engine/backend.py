"""The back ends: which rows belong to which centre, and what they add up to."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kmlib._common.validation import is_sparse, refuse_range
from kmlib._engine import sparse
from kmlib._engine.arrays import UNWEIGHTED, frozen
from kmlib._engine.assign import Assignment
from kmlib._engine.distances import find_nearest
from kmlib._engine.sums import read_sums, sums_of


class Step(NamedTuple):
    """Some centres, and the clusters that they make."""

    centers: np.ndarray
    means: np.ndarray  # Of each cluster: the next centres.
    sizes: np.ndarray  # The weight of each cluster.
    sse: float
    shift: float  # The largest squared way from a centre to its mean, over its cluster's variance.
    empty: int  # Clusters without rows.
    ties: int  # Rows that two centres are equally near to.


class Backend:
    """A table that can be assigned to one set of centres after another.

    A subclass says where the rows are. Lloyd's algorithm sees a table only through this class, and
    so runs alike on dense rows, on sparse ones and on Dask.
    """

    shape: tuple[int, int]
    dtype: np.dtype
    weighted: bool
    evaluations: float = 0  # Distances computed so far.
    _anchors = np.empty((0, 0))

    def assign(self, centers: np.ndarray) -> Step:
        """Give each row to its nearest centre."""
        fresh = self._anchors.shape != centers.shape
        if fresh:
            self._anchors = centers
        sums, ties = self.sums(centers, self._anchors, fresh)
        single = self.dtype.itemsize == 4
        means, sizes, sse, turnover, shift, empty = read_sums(sums, self._anchors, centers, single)
        if not turnover <= 1e3 * sse and not fresh:  # The sums have lost digits: start them again.
            self.reset()
            return self.assign(centers)
        if not sse < np.inf:
            self.map(lambda X, weights, block: refuse_range(X))
        return Step(centers, means, sizes, sse, shift, empty, ties)

    def reset(self) -> None:
        """Carry nothing over to the next assignment, whose centres may be anywhere."""
        self._anchors = Backend._anchors

    def farthest(self, centers: np.ndarray, count: int) -> np.ndarray:
        """Up to `count` different rows that lie farthest from all centres, and on none."""

        def in_block(X: np.ndarray, weights: np.ndarray | None, block: int) -> np.ndarray:
            squares = find_nearest(X, centers)[1]
            if weights is not None:
                squares[weights == 0] = 0
            least = np.partition(squares, -count)[-count] if count < len(squares) else 0
            far = np.r_[np.flatnonzero(squares > least), np.flatnonzero(squares == least)[:count]]
            return np.column_stack([-squares[far], take(X, far)])

        rows = np.array(sorted(set(map(tuple, np.concatenate(self.map(in_block)).tolist()))))
        return rows[rows[:, 0] < 0, 1:][:count]

    def sums(self, centers: np.ndarray, anchors: np.ndarray, fresh: bool) -> tuple[np.ndarray, int]:
        """The clusters' sums about their anchors, as `sums.py` lays them out; the ties."""
        raise NotImplementedError

    def sample(self, k: int, rng: np.random.Generator) -> "InMemory":
        """For a table that is not in memory: weighted rows that stand for it, k or more."""
        raise NotImplementedError

    def labels(self, centers: np.ndarray) -> Any:
        """Each row's nearest centre."""
        raise NotImplementedError

    def map(self, function: Callable[[Any, np.ndarray | None, int], Any]) -> list[Any]:
        """`function(rows, weights, number)` for each block of the table that has rows."""
        raise NotImplementedError


class InMemory(Backend):
    """A checked matrix in memory. It keeps labels and bounds, so that later passes skip rows."""

    _assignment: Assignment | None = None

    def __init__(self, X: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.X, self.weights, self.weighted = frozen(X), weights, weights is not None
        self.shape, self.dtype, self._centers = (len(X), X.shape[1]), X.dtype, self._anchors
        self._weights = UNWEIGHTED if weights is None else weights

    def reset(self) -> None:
        super().reset()
        self._assignment = None  # Its bounds take memory.

    def labels(self, centers: np.ndarray) -> np.ndarray:
        if self._assignment and centers is self._centers:
            return self._assignment.labels.copy()
        return find_nearest(self.X, centers, measure=False)[0]

    def means(self, labels: np.ndarray, near: np.ndarray) -> np.ndarray:
        """The clusters' means for any labels. They are summed about the points `near`."""
        return read_sums(sums_of(self.X, self._weights, labels, near), near, near, False)[0]

    def map(self, function: Callable[[Any, np.ndarray | None, int], Any]) -> list[Any]:
        return [function(self.X, self.weights, 0)]

    def sums(self, centers: np.ndarray, anchors: np.ndarray, fresh: bool) -> tuple[np.ndarray, int]:
        if fresh or self._assignment is None:
            self._assignment = Assignment(self.X, self._weights, anchors)
        self._centers = centers
        evaluations, ties = self._assignment.update(centers)
        if ties < 0:
            refuse_range(self.X)
        self.evaluations += evaluations
        return self._assignment.sums, ties


class SparseInMemory(InMemory):
    """A checked CSR matrix. Only the centres are dense."""

    def __init__(self, X: Any, weights: np.ndarray | None = None) -> None:
        self.X, self.weights, self.weighted = X, weights, weights is not None
        self.shape, self.dtype, self._centers = X.shape, X.dtype, self._anchors
        self._weights = np.ones(X.shape[0]) if weights is None else weights

    def assign(self, centers: np.ndarray) -> Step:
        labels, squares, ties = sparse.find_nearest(self.X, centers)
        self._centers, self._labels, k = centers, labels, len(centers)
        self.evaluations += len(labels) * k
        sizes = np.bincount(labels, self._weights, k)
        sse = np.bincount(labels, self._weights * squares, k)
        means, moves = sparse.cluster_means(self.X, self._weights, labels, centers)
        means[sse == 0], moves[sse == 0] = centers[sse == 0], 0  # Sums would only add rounding.
        shift = np.max(sizes * moves / np.maximum(sse, 1e-300)).clip(max=1)
        empty = int(np.count_nonzero(sizes == 0))
        return Step(centers, means, sizes, float(sse.sum()), float(shift), empty, ties)

    def labels(self, centers: np.ndarray) -> np.ndarray:
        return self._labels if centers is self._centers else find_nearest(self.X, centers)[0]

    def means(self, labels: np.ndarray, near: np.ndarray) -> np.ndarray:
        return sparse.cluster_means(self.X, self._weights, labels, near)[0]


def in_memory(X: Any, weights: np.ndarray | None = None) -> InMemory:
    """The back end for a checked matrix."""
    return (SparseInMemory if is_sparse(X) else InMemory)(X, weights)


def subset(X: Any, rows: Any) -> Any:
    """These rows, as sparse as X is."""
    return X[rows] if is_sparse(X) else X.take(rows, axis=0)


def take(X: Any, rows: Any) -> np.ndarray:
    """A few rows, as a dense array."""
    return X[rows].toarray() if is_sparse(X) else X.take(rows, axis=0)
