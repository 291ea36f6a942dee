"""What can be proven: the minimum on a line, and a floor under the SSE in any dimension."""

from typing import Any

import numpy as np

from kmlib._common.validation import (
    LARGEST,
    TooFewRows,
    as_count,
    as_matrix,
    as_problem,
    refuse_range,
)
from kmlib._engine.backend import InMemory
from kmlib._engine.dynamic_programme import (
    add_interval,
    measure_intervals,
    merge_repeats,
    running_totals,
)
from kmlib._engine.result import Clustering, conclude
from kmlib._engine.threads import map_tasks
from kmlib.decomposition import fit_pca
from kmlib.lloyd import Run, lloyd


def exact_1d(x: Any, k: int, sample_weight: Any = None) -> Clustering:
    """The proven minimum for one column, in O(k n log n) time and O(n) memory."""
    column = np.asanyarray(x).reshape(-1, 1) if np.ndim(x) == 1 else x
    X, k, weights = as_problem(column, k, sample_weight)
    if X.shape[1] != 1:
        raise ValueError(f"exact_1d takes one column, not {X.shape[1]}.")
    table = InMemory(X, weights)
    return conclude(table, solve_line(table, k))


def solve_line(table: InMemory, k: int) -> Run:
    """The best clusters of a table of one column. They are intervals of its sorted values."""
    edges = np.array([0, *_ends(*_totals(table, k), k)])
    means, _ = measure_intervals(*_distinct(table), edges)  # Sorting again takes less memory.
    return lloyd(table, means[:, None], max_iter=100, tol=0)  # This only labels the rows.


def lower_bound(X: Any, k: int) -> float:
    """A number that the SSE of k clusters is proven not to be below.

    Clusters explain a share r of the scatter along each principal component. No r is above what
    the exact solution for that component alone explains, and as k centres span only k - 1
    dimensions, the shares add up to k - 1 at most (Ding and He 2004). The bound hands out those
    shares, largest component first.
    """
    X, k = as_matrix(X).astype(np.float64, copy=False), as_count(k, "The number of clusters")
    if k >= len(X):
        return 0.0
    components = fit_pca(X)
    scatters = components.variance * (len(X) - 1)
    bound, shares = 0.0, k - 1.0
    for axis, scatter in zip(components.axes, scatters, strict=True):
        if shares <= 0 or scatter <= 1e-12 * scatters[0]:
            bound += scatter * (shares <= 0)
            continue
        scores = np.einsum("ij,j->i", X, axis) - components.mean @ axis
        least = exact_1d(scores, k).sse if len(np.unique(scores)) > k else 0.0
        bound += max(least, (1 - shares) * scatter)
        shares -= 1 - least / scatter
    return max(float(bound - 1e-13 * scatters[0]), 0.0)  # Less the components' rounding.


def _distinct(table: InMemory) -> tuple[np.ndarray, np.ndarray]:
    """The different values that have weight, sorted, and the weight of each."""
    if table.weights is None:
        values, weights = np.sort(table.X[:, 0]), np.ones(len(table.X))
    else:
        order = np.argsort(table.X[:, 0], kind="stable")
        values, weights = table.X[order, 0], table.weights[order]
    if not float(values[-1]) - float(values[0]) < LARGEST:
        refuse_range(table.X)
    values = values.astype(np.float64, copy=False)
    count = merge_repeats(values, weights)
    return values[:count], weights[:count]


def _totals(table: InMemory, k: int) -> tuple[np.ndarray, np.ndarray]:
    values, weights = _distinct(table)
    if len(values) < k:
        raise TooFewRows(k, len(values))
    known = np.inf
    if 1 < k < len(values):  # One solution cuts at the widest gaps.
        cuts = np.sort(np.argpartition(np.diff(values), 1 - k)[1 - k :]) + 1
        known = measure_intervals(values, weights, np.array([0, *cuts, len(values)]))[1]
    return running_totals(values, weights, known)


def _ends(W: np.ndarray, S: np.ndarray, k: int) -> list[int]:
    """Where the k intervals end. Solving from both ends finds the middle cut, and then each half is
    solved alike (Hirschberg 1975), so that no table of n by k is needed."""
    if k == 1:
        return [len(W) - 1]
    cut = _middle_cut(W, S, k)
    later = _ends(W[cut:], S[cut:], k - k // 2)
    return [*_ends(W[: cut + 1], S[: cut + 1], k // 2), *(cut + end for end in later)]


def _middle_cut(W: np.ndarray, S: np.ndarray, k: int) -> int:
    def solve(backwards: bool) -> np.ndarray:
        gains, starts = np.zeros(len(W)), np.zeros(len(W), np.uint32)
        for _ in range((k + backwards) // 2):
            add_interval(W, S, backwards, gains, starts)
        return gains

    side_by_side = 2000 < len(W) < 12_000_000  # It takes four more bytes a value.
    left, right = (map_tasks if side_by_side else map)(solve, (False, True))
    left += right[::-1]
    return int(left.argmax())
