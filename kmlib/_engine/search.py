"""From a local minimum towards the global one.

The search itself is in `kernels.swaps`. It runs on the distinct rows of a small table, or on a
weighted coreset of a large one, and Lloyd's algorithm then finishes on all rows. Effort is counted
in swaps and arithmetic, never in seconds, so that results repeat.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from kmlib._common.validation import TooFewRows
from kmlib._engine.backend import Backend, InMemory
from kmlib._engine.coreset import (
    Coreset,
    affordable_points,
    cell_means,
    distinct_points,
    memory_for,
    weighted_points,
)
from kmlib._engine.distances import find_nearest
from kmlib.decomposition import rough_scores
from kmlib.lloyd import Run, lloyd

CHEAP = 2_000_000  # Up to this many values, passes over a table and copies of it cost little.


@dataclass
class Refiner:
    """The search for one table."""

    table: Backend
    effort: float
    max_iter: int
    tol: float
    rng: np.random.Generator

    def improve(self, best: Run) -> Run:
        """A result at least as good as this one."""
        table = self.table
        if isinstance(table, InMemory) and self._is_wide(len(best.step.centers)):
            return self._converge(
                self._better(best, self._search_projection(table, best.step.centers))
            )
        points = self._coreset(best.step.centers)
        # A coarse coreset misjudges close rivals, each in its own way. If passes over the table
        # are cheap, try both searches' results on all rows, and consult a second coreset.
        cheap = self._passes_are_cheap()
        thorough = cheap and points.residual > 0.1 * best.step.sse
        rounds = math.ceil(self.effort * (1 + thorough))
        for number in range(rounds):
            if number and points.residual:
                points = self._coreset(best.step.centers)
            rivals = points.search(best.step.centers, self.effort / rounds, self.rng)
            for centers in rivals if thorough else rivals[:1]:
                best = self._better(best, centers)
        if cheap and points.residual:  # Hartigan's moves on every row.
            every_row = table.map(weighted_points)[0]
            best = self._better(best, every_row.search_once(best.step.centers, 0, self.rng))
        return self._converge(best)

    def path(self, top: Run) -> list[Run]:
        """A result for each k up to that of `top`. Each search starts from the k above."""
        k_max = len(top.step.centers)
        best = {k_max: top}
        # Each coreset misjudges close rivals in its own way, so consult several if that is cheap.
        cheap = self._passes_are_cheap(3) and not self._is_small(k_max)
        rounds = max(math.ceil(3 * min(self.effort, 1) * cheap), 1)
        for number in range(rounds):
            centers = best[k_max].step.centers
            points = self._coreset(centers)
            for k in range(k_max, 0, -1):
                rivals = points.search(centers, self.effort / rounds, self.rng)
                if (
                    points.residual and 1 < k < k_max and not number
                ):  # It may misjudge the start too.
                    rivals.append(centers)
                runs = [lloyd(self.table, rival, self.max_iter, self.tol) for rival in rivals]
                run = min(runs, key=lambda run: run.step.sse)
                if k not in best or _beats(run, best[k]):
                    best[k] = run
                centers = points.drop_one(best[k].step.centers) if k > 1 else centers
        if rounds > 1:  # Coresets hide the spread within clusters, so try a split on all rows.
            for k in range(2, k_max + 1):
                split = self.table.map(partial(_split_widest, best[k - 1].step.centers))[0]
                best[k] = self._better(best[k], split)
        return [self._converge(best[k]) for k in range(1, k_max + 1)]

    def _passes_are_cheap(self, leeway: int = 1) -> bool:
        return isinstance(self.table, InMemory) and self.table.X.size <= leeway * CHEAP

    def _is_small(self, k: int) -> bool:
        n, d = self.table.shape
        fits = 16 * n * min(n, d) < memory_for(self.table)
        return isinstance(self.table, InMemory) and n <= 4 * _points(k) and fits

    def _is_wide(self, k: int) -> bool:
        """Whether the table is so wide that its coreset would take too much memory."""
        wide = self.table.shape[1] > max(1000, 8 * k)
        return wide and not self._is_small(k) and affordable_points(self.table) < _points(k)

    def _search_projection(self, table: InMemory, centers: np.ndarray) -> np.ndarray:
        """Search on the table's leading components, where clusters differ (Drineas et al. 2004)."""
        projection = InMemory(rough_scores(table.X, 2 * len(centers), self.rng), table.weights)
        start = projection.means(
            table.labels(centers), np.zeros((len(centers), projection.shape[1]))
        )
        try:
            run = replace(self, table=projection).improve(
                lloyd(projection, start, self.max_iter, self.tol)
            )
        except TooFewRows:  # Different rows can have one projection.
            return centers
        return table.means(projection.labels(run.step.centers), centers)

    def _coreset(self, centers: np.ndarray) -> Coreset:
        if self._is_small(len(centers)):
            return self.table.map(distinct_points if self._passes_are_cheap() else weighted_points)[
                0
            ]
        cells = _points(len(centers))
        return Coreset(*cell_means(self.table, [cells // 8, cells], centers, self.rng))

    def _better(self, best: Run, centers: np.ndarray) -> Run:
        run = lloyd(self.table, centers, self.max_iter, self.tol)
        return run if _beats(run, best) else best

    def _converge(self, run: Run) -> Run:
        for _ in range(4):
            if not run.converged:
                run = lloyd(self.table, run.step.means, self.max_iter, self.tol)
        return run


def _beats(run: Run, best: Run) -> bool:
    """Whether its SSE is lower by more than rounding."""
    return run.step.sse < best.step.sse * (1 - 1e-12)


def _points(k: int) -> int:
    return 600 + 10 * k


def _split_widest(
    centers: np.ndarray, X: np.ndarray, weights: np.ndarray | None, block: int
) -> np.ndarray:
    """The centres, with that of the cluster of highest SSE split towards its farthest row."""
    labels, costs = find_nearest(X, centers)
    costs *= 1 if weights is None else weights
    widest = np.bincount(labels, costs).argmax()
    step = (X[np.argmax(costs * (labels == widest))] - centers[widest]) / 16
    return np.vstack([np.delete(centers, widest, 0), centers[widest] + [step, -step]])
