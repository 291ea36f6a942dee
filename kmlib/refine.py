"""From a local minimum towards the global one.

The search itself is in `kernels.swaps`. It runs on the distinct rows of a small table, or on a
weighted summary of a large one, and Lloyd's algorithm then finishes on all rows. Effort is counted
in swaps and arithmetic, never in seconds, so that results repeat.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kmlib.decomposition import rough_scores
from kmlib.geometry import distances, find_nearest
from kmlib.kernels.swaps import search
from kmlib.kernels.threads import map_tasks
from kmlib.lloyd import Run, assign, lloyd
from kmlib.partition import Partition, Rows
from kmlib.sampling import fold, oversample
from kmlib.scatter import narrowed
from kmlib.validation import TooFewRows

SWAPS = 25  # For each cluster, in each of two searches.
MODEST = 2_000_000  # Up to this many cells, passes over a table and copies of it cost little.


class Points:
    """Weighted points that stand for a table, ready to be searched."""

    def __init__(self, points: np.ndarray, weights: np.ndarray, hidden: float = 0.0) -> None:
        self.hidden = hidden  # The SSE of the table's rows about the points that stand for them.
        self.rows = Rows(points, weights)
        # The search wants unit size, and gains from having no more columns than points.
        wide = points.shape[1] > max(len(points), 64)
        moved = narrowed(points) if wide else points - self.rows.origin.astype(np.float64)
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
        budget = min(1e7 * (not self.hidden) + 1500 * m * max(k, 8), 2e8) * (effort or 1)
        draws = rng.random((math.ceil(SWAPS * k * effort), 2))
        return partial(search, self._points, self._weights, labels, k, draws, budget)

    def _regroup(self, centers: np.ndarray, effort: float, rng: np.random.Generator) -> np.ndarray:
        """Search among a few large cells. There a tight group, which no single row would leave,
        can change its cluster in one move."""
        k = len(centers)
        if len(self._points) < 8 * k + 40 or _affordable(self.rows) < 3 * k + 10:
            return centers
        cells = _cell_means(self.rows, [(2 * k + 10) // 3] * 3, centers, rng)
        if len(cells[0]) <= k:
            return centers
        return Points(*cells[:2]).search_once(centers, effort * min(3, 12 / k), rng)

    def drop_one(self, centers: np.ndarray) -> np.ndarray:
        """The centres after the merger of two clusters that raises the SSE least (Ward 1963)."""
        sizes = self.rows.assign(centers).sizes + 1e-300
        costs = distances(centers, centers) ** 2 / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        merged = np.average(centers[[a, b]], axis=0, weights=sizes[[a, b]])
        return np.vstack([np.delete(centers, [a, b], axis=0), merged])


@dataclass
class Refiner:
    """The search for one table."""

    table: Partition
    effort: float
    max_iter: int
    tol: float
    rng: np.random.Generator

    def improve(self, best: Run) -> Run:
        """A result at least as good as this one."""
        table = self.table
        if isinstance(table, Rows) and self._is_bulky(len(best.step.centers)):
            return self._converge(self._better(best, self._search_shadow(table, best.step.centers)))
        points = self._summarise(best.step.centers)
        # A coarse summary misjudges close rivals, each in its own way. If passes over the table
        # are cheap, try both searches' results on all rows, and consult a second summary.
        modest = self._is_modest()
        thorough = modest and points.hidden > 0.1 * best.step.sse
        rounds = math.ceil(self.effort * (1 + thorough))
        for number in range(rounds):
            if number and points.hidden:
                points = self._summarise(best.step.centers)
            rivals = points.search(best.step.centers, self.effort / rounds, self.rng)
            for centers in rivals if thorough else rivals[:1]:
                best = self._better(best, centers)
        if modest and points.hidden:  # Hartigan's moves on every row.
            every_row = table.map(_with_weight)[0]
            best = self._better(best, every_row.search_once(best.step.centers, 0, self.rng))
        return self._converge(best)

    def ladder(self, top: Run) -> list[Run]:
        """A result for each k up to that of `top`. Each search starts from the k above."""
        k_max = len(top.step.centers)
        best = {k_max: top}
        # Each summary misjudges close rivals in its own way, so consult several if that is cheap.
        cheap = self._is_modest(3) and not self._is_small(k_max)
        rounds = max(math.ceil(3 * min(self.effort, 1) * cheap), 1)
        for number in range(rounds):
            centers = best[k_max].step.centers
            points = self._summarise(centers)
            for k in range(k_max, 0, -1):
                rivals = points.search(centers, self.effort / rounds, self.rng)
                if points.hidden and 1 < k < k_max and not number:  # It may misjudge the start too.
                    rivals.append(centers)
                runs = [lloyd(self.table, rival, self.max_iter, self.tol) for rival in rivals]
                run = min(runs, key=lambda run: run.step.sse)
                if k not in best or run.step.sse < best[k].step.sse * (1 - 1e-12):
                    best[k] = run
                centers = points.drop_one(best[k].step.centers) if k > 1 else centers
        for k in range(2, k_max + 1 if rounds > 1 else 0):  # A summary hides much of their spread.
            split = self.table.map(partial(_split_widest, best[k - 1].step.centers))[0]
            best[k] = self._better(best[k], split)
        return [self._converge(best[k]) for k in range(1, k_max + 1)]

    def _is_modest(self, leeway: int = 1) -> bool:
        return isinstance(self.table, Rows) and self.table.X.size <= leeway * MODEST

    def _is_small(self, k: int) -> bool:
        n, d = self.table.shape
        fits = 16 * n * min(n, d) < _memory(self.table)
        return isinstance(self.table, Rows) and n <= 4 * _cells(k) and fits

    def _is_bulky(self, k: int) -> bool:
        """Whether the table is so wide that its summary would take too much memory."""
        wide = self.table.shape[1] > max(1000, 8 * k)
        return wide and not self._is_small(k) and _affordable(self.table) < _cells(k)

    def _search_shadow(self, table: Rows, centers: np.ndarray) -> np.ndarray:
        """Search on the table's leading components, where clusters differ (Drineas et al. 2004)."""
        shadow = Rows(rough_scores(table.X, 2 * len(centers), self.rng), table.weights)
        start = shadow.means(table.labels(centers), np.zeros((len(centers), shadow.shape[1])))
        try:
            run = replace(self, table=shadow).improve(lloyd(shadow, start, self.max_iter, self.tol))
        except TooFewRows:  # Different rows can have one shadow.
            return centers
        return table.means(shadow.labels(run.step.centers), centers)

    def _summarise(self, centers: np.ndarray) -> Points:
        if self._is_small(len(centers)):
            return self.table.map(_distinct if self._is_modest() else _with_weight)[0]
        cells = _cells(len(centers))
        return Points(*_cell_means(self.table, [cells // 8, cells], centers, self.rng))

    def _better(self, best: Run, centers: np.ndarray) -> Run:
        run = lloyd(self.table, centers, self.max_iter, self.tol)
        return run if run.step.sse < best.step.sse * (1 - 1e-12) else best

    def _converge(self, run: Run) -> Run:
        for _ in range(4):
            if not run.converged:
                run = lloyd(self.table, run.step.means, self.max_iter, self.tol)
        return run


def _cells(k: int) -> int:
    return 600 + 10 * k


def _memory(table: Partition) -> float:
    """The bytes that a search may take: 80 MB and half the table's size."""
    return 8e7 + math.prod(table.shape) * table.dtype.itemsize / 2


def _affordable(table: Partition) -> int:
    """The cells that fit in that memory. Each takes about eight rows of float64."""
    return int(_memory(table) / (64 * table.shape[1]))


def _cell_means(
    table: Partition, batches: list[int], centers: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """The means, weights and SSE of cells around rows drawn by distance, which keeps far groups."""
    table.forget()
    step = table.assign(oversample(table, batches, rng, centers))
    table.forget()
    return step.means[step.sizes > 0], step.sizes[step.sizes > 0], step.sse


def _split_widest(
    centers: np.ndarray, X: np.ndarray, weights: np.ndarray | None, block: int
) -> np.ndarray:
    """The centres, with that of the cluster of highest SSE split towards its farthest row."""
    labels, costs = find_nearest(X, centers)
    costs *= 1 if weights is None else weights
    widest = np.bincount(labels, costs).argmax()
    step = (X[np.argmax(costs * (labels == widest))] - centers[widest]) / 16
    return np.vstack([np.delete(centers, widest, 0), centers[widest] + [step, -step]])


def _distinct(X: np.ndarray, weights: np.ndarray | None, block: int) -> Points:
    return Points(*fold(X, weights))


def _with_weight(X: np.ndarray, weights: np.ndarray | None, block: int) -> Points:
    weights = np.ones(len(X)) if weights is None else weights
    return Points(X, weights) if weights.all() else Points(X[weights > 0], weights[weights > 0])
