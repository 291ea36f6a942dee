"""What can be proven: the minimum on a line, and a lower bound on the SSE in any dimension."""

from typing import Any

import numpy as np

from kmlib._common.validation import as_count, as_matrix, as_problem, is_sparse
from kmlib._engine.backend import InMemory, in_memory
from kmlib._engine.dynamic_programme import interval_means
from kmlib._engine.result import Clustering, as_clustering
from kmlib.decomposition import principal_components
from kmlib.lloyd import Run, lloyd


def exact_1d(x: Any, k: int, sample_weight: Any = None) -> Clustering:
    """The proven minimum for one column, in O(k n log n) time and O(n) memory."""
    column = np.asanyarray(x).reshape(-1, 1) if np.ndim(x) == 1 else x
    X, k, weights = as_problem(column, k, sample_weight)
    if X.shape[1] != 1:
        raise ValueError(f"exact_1d takes one column, not {X.shape[1]}.")
    table = in_memory(X, weights)
    return as_clustering(table, solve_line(table, k))


def solve_line(table: InMemory, k: int) -> Run:
    """The best clusters of a table of one column."""
    X: Any = table.X
    means = interval_means(X.toarray() if is_sparse(X) else X, table.weights, k, best_intervals)
    return lloyd(table, means[:, None], max_iter=100, tol=0)  # This only labels the rows.


def best_intervals(values: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """The edges of the best k clusters of sorted values, which are intervals, in O(k n²) time.

    With least[m, j] the least SSE of the first j values in m clusters,

        least[m, j] = min over i < j of least[m - 1, i] + SSE(values[i:j]).

    The best i never falls as j rises, which lets the compiled form take O(k n log n).
    """
    n = len(values)
    least, starts = np.full((k + 1, n + 1), np.inf), np.zeros((k + 1, n + 1), np.intp)
    least[0, 0] = 0
    size, mean, sse = np.zeros((3, n))  # Of values[i:j], for each i.
    for j, (x, w) in enumerate(zip(values, weights, strict=True), start=1):
        gap, kept = x - mean[:j], size[:j] / (size[:j] + w)
        size[:j], mean[:j], sse[:j] = size[:j] + w, x - kept * gap, sse[:j] + w * kept * gap**2
        options = least[:-1, :j] + sse[:j]
        least[1:, j], starts[1:, j] = options.min(axis=1), options.argmin(axis=1)
    edges = [n]
    for m in range(k, 0, -1):
        edges.insert(0, starts[m, edges[0]])
    return np.array(edges)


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
    components = principal_components(X, None)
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
