"""What the search for the global minimum runs on: a table's rows, or cells that stand for them."""

import math
from functools import partial
from typing import Any

import numpy as np

from kmlib._engine.backend import Backend, InMemory
from kmlib._engine.covariance import reduce_columns
from kmlib._engine.distances import distances
from kmlib._engine.euclidean import find_origin
from kmlib._engine.sampling import oversample, unique_rows
from kmlib._engine.swap import search
from kmlib._engine.threads import map_tasks
from kmlib.lloyd import assign

SWAPS = 25  # For each cluster, in each of two searches.


class Coreset:
    """Weighted points that stand for a table, ready to be searched."""

    def __init__(self, points: np.ndarray, weights: np.ndarray, residual: float = 0.0) -> None:
        self.residual = (
            residual  # The SSE of the table's rows about the points that stand for them.
        )
        self.rows = InMemory(points, weights)
        # The search wants unit size, and gains from having no more columns than points.
        wide = points.shape[1] > max(len(points), 64)
        moved = (
            reduce_columns(points) if wide else points - find_origin(self.rows.X).astype(np.float64)
        )
        moved /= max(moved.max(), -moved.min()) or 1
        self._points, self._weights = np.ascontiguousarray(moved), weights / weights.mean()

    def search(
        self, centers: np.ndarray, effort: float, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """The centres that two searches end on: the better first, and no repeat."""
        k = len(centers)
        if len(self._points) < k or k == 1:
            return [centers]
        starts = centers, self._regroup(centers, effort, rng)
        tasks = [self._task(start, effort, rng) for start in starts]
        found = sorted(map_tasks(lambda task: task(), tasks), key=lambda result: result[1])
        count = 1 + (found[1][1] > found[0][1] * (1 + 1e-9))
        return [self.rows.means(labels, centers) for labels, _ in found[:count]]

    def search_once(
        self, centers: np.ndarray, effort: float, rng: np.random.Generator
    ) -> np.ndarray:
        """The centres that one search ends on. Without effort, it makes Hartigan's moves only."""
        return self.rows.means(self._task(centers, effort, rng)()[0], centers)

    def _task(self, centers: np.ndarray, effort: float, rng: np.random.Generator) -> Any:
        m, k = len(self._points), len(centers)
        labels = self.rows.labels(assign(self.rows, centers).centers)
        budget = min(1e7 * (not self.residual) + 1500 * m * max(k, 8), 2e8) * (effort or 1)
        draws = rng.random((math.ceil(SWAPS * k * effort), 2))
        return partial(search, self._points, self._weights, labels, k, draws, budget)

    def _regroup(self, centers: np.ndarray, effort: float, rng: np.random.Generator) -> np.ndarray:
        """Search among a few large cells. There a tight group, which no single row would leave,
        can change its cluster in one move."""
        k = len(centers)
        if len(self._points) < 8 * k + 40 or affordable_points(self.rows) < 3 * k + 10:
            return centers
        cells = cell_means(self.rows, [(2 * k + 10) // 3] * 3, centers, rng)
        if len(cells[0]) <= k:
            return centers
        return Coreset(*cells[:2]).search_once(centers, effort * min(3, 12 / k), rng)

    def drop_one(self, centers: np.ndarray) -> np.ndarray:
        """The centres after the merger of two clusters that raises the SSE least (Ward 1963)."""
        sizes = self.rows.assign(centers).sizes + 1e-300
        costs = distances(centers, centers) ** 2 / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        merged = np.average(centers[[a, b]], axis=0, weights=sizes[[a, b]])
        return np.vstack([np.delete(centers, [a, b], axis=0), merged])


def memory_for(table: Backend) -> float:
    """The bytes that a search may take: 80 MB and half the table's size."""
    return 8e7 + math.prod(table.shape) * table.dtype.itemsize / 2


def affordable_points(table: Backend) -> int:
    """The cells that fit in that memory. Each takes about eight rows of float64."""
    return int(memory_for(table) / (64 * table.shape[1]))


def cell_means(
    table: Backend, batches: list[int], centers: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """The means, weights and SSE of cells around rows drawn by distance, which keeps far groups."""
    table.reset()
    step = table.assign(oversample(table, batches, rng, centers))
    table.reset()
    return step.means[step.sizes > 0], step.sizes[step.sizes > 0], step.sse


def distinct_points(X: np.ndarray, weights: np.ndarray | None, block: int) -> Coreset:
    return Coreset(*unique_rows(X, weights))


def weighted_points(X: np.ndarray, weights: np.ndarray | None, block: int) -> Coreset:
    weights = np.ones(len(X)) if weights is None else weights
    return Coreset(X, weights) if weights.all() else Coreset(X[weights > 0], weights[weights > 0])
