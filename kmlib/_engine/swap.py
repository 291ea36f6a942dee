"""The search for the global minimum: move one centre far, let the rows settle, keep it if better.

This is random swap (Fränti 2018) with Hartigan's moves in place of Lloyd's steps. Some tries hand
a small group of rows to another cluster instead.
"""

from typing import Any

import numpy as np

from kmlib._engine.arrays import Array, empty, zeros
from kmlib._engine.d2_sampling import bisect
from kmlib._engine.euclidean import exact_distance
from kmlib._engine.hartigan import (
    COUNT,
    DIRTY,
    JOINING,
    LABEL,
    LEAVING,
    WEIGHT,
    price,
    shift,
    sweep,
)
from kmlib._engine.jit import inner, kernel
from kmlib._engine.simd import lanes
from kmlib._engine.vectors import STRIP

PATIENCE = 30  # A swap is given up if this many more sweeps like the last would not repay it.


@inner
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        a, b = source[i], target[i]
        for j in range(len(a)):
            b[j] = a[j]


@inner
def _recount(data: Any, rows: Array, clusters: Array, k: int) -> float:
    """Compute the clusters afresh from the labels, free of built-up rounding. Returns the SSE."""
    X, weights = data[0], data[1]
    for line in range(len(clusters) - 1):
        for c in range(k):
            clusters[line, c] = 0
    for i in range(len(X)):
        shift(data, i, clusters, np.intp(rows[LABEL, i]), 1)
    sse = 0.0
    for i in range(len(X)):
        c, square = int(rows[LABEL, i]), 0.0
        for j in range(X.shape[1]):
            square += (X[i, j] - clusters[j, c]) ** 2
        sse += weights[i] * square
    return sse


@inner
def _odds(weights: Array, rows: Array, clusters: Array, places: Array, spare: Array) -> None:
    """Running totals of the odds that a row gets a centre, which are its share of the SSE, and
    that a centre is given up, which fall with what its rows would pay elsewhere."""
    spare[:] = 0
    running = 0.0
    for i in range(len(places)):
        c = int(rows[LABEL, i])
        own = rows[LEAVING, i] * (1 - weights[i] / clusters[WEIGHT, c]) ** 2
        own = own if clusters[COUNT, c] > 1 and 0 < own < np.inf else 0.0
        running += weights[i] * own
        places[i] = running
        spare[c] += weights[i] * max(rows[JOINING, i] - own, 0.0)
    floor, running = running / len(spare) * 0.3, 0.0
    for c in range(len(spare)):
        running += 1 / (spare[c] + floor)
        spare[c] = running


@inner
def _swap(data: Any, rows: Array, clusters: Array, c: int, row: int, costs: Array) -> float:
    """Start cluster c again from one row, and send its rows elsewhere. Returns the SSE's rise."""
    X, weights = data[0], data[1]
    rise, home = 0.0, np.intp(rows[LABEL, row])
    for i in range(len(X)):
        if rows[LABEL, i] == c and i != row:
            best, saving = price(data, i, clusters, c, costs)
            rise += weights[i] * (costs[best] - saving)
            if clusters[COUNT, c] > 1:
                shift(data, i, clusters, c, -1)
            shift(data, i, clusters, best, 1)
            rows[LABEL, i], clusters[DIRTY, best] = best, 1
    if home != c:
        rise -= weights[row] * price(data, row, clusters, home, costs)[1]
        shift(data, row, clusters, home, -1)
        clusters[DIRTY, home] = 1
    rows[JOINING, row], rows[LABEL, row] = 0, c
    for j in range(X.shape[1]):
        clusters[j, c] = X[row, j]
    clusters[WEIGHT, c], clusters[COUNT, c], clusters[DIRTY, c] = weights[row], 1, 1
    return rise


@inner
def _hand_over(data: Any, rows: Array, clusters: Array, row: int, costs: Array) -> float:
    """Move a row, with those of its cluster that are nearer to it than to their centre, to the
    next best cluster. No single row would leave a tight group. Returns the SSE's rise."""
    X, weights, home = data[0], data[1], int(rows[LABEL, row])
    target, rise = price(data, row, clusters, home, costs)[0], 0.0
    for i in range(len(X)):
        if rows[LABEL, i] == home and clusters[COUNT, home] > 1:
            own = rows[LEAVING, i] * (1 - weights[i] / clusters[WEIGHT, home]) ** 2
            if exact_distance(X, i, X, row) < own:
                saving = price(data, i, clusters, home, costs)[1]
                rise += weights[i] * (costs[target] - saving)
                shift(data, i, clusters, home, -1)
                shift(data, i, clusters, target, 1)
                rows[LABEL, i], rows[JOINING, i] = target, 0
    clusters[DIRTY, home] = clusters[DIRTY, target] = 1
    return rise


@kernel
def search(
    X: Array, weights: Array, labels: Array, k: int, draws: Array, budget: float
) -> tuple[Array, float]:
    """Settle the labels, then try a swap for each pair of uniform `draws`, within a work budget.

    No cluster may be empty, and the rows should be of about unit size. Returns the best labels,
    and their SSE.
    """
    m, d = X.shape
    rows = zeros((3, -(-m // 64) * 64), np.float32)
    tiles, width = zeros(rows.shape[1] * (d + 1), np.float32), lanes(rows)
    for i in range(m):
        rows[LABEL, i], rows[JOINING, i] = labels[i], np.inf
        at = i // width * width * (d + 1) + i % width
        for j in range(d + 1):
            tiles[at + j * width] = X[i, j] if j < d else weights[i]
    data = X, weights, tiles
    clusters = zeros((d + 3, -(-k // STRIP) * STRIP), np.float64)
    for c in range(k, clusters.shape[1]):
        clusters[0, c], clusters[WEIGHT, c] = 1e100, 1  # Padding that no row will join.
    kept_rows, kept_clusters = empty(rows.shape, rows), empty(clusters.shape, clusters)
    costs, places, spare = (
        empty(clusters.shape[1], np.float64),
        empty(m, np.float64),
        empty(k, np.float64),
    )

    best, sse = np.inf, _recount(data, rows, clusters, k)
    for c in range(k):
        clusters[DIRTY, c] = 1
    work = tried = 0
    while True:
        for _ in range(300):
            gain, spent = sweep(data, rows, clusters, k, costs)
            sse, work = sse - gain, work + spent
            if gain == 0 or sse - PATIENCE * gain > best or work > 2 * budget:
                break
        if tried == 0 or sse < best * (1 - 1e-9):
            sse = _recount(data, rows, clusters, k)
            work += m * (30 + 3 * d)
        if tried == 0 or sse < best * (1 - 1e-9):
            best = sse
            _copy(rows, kept_rows)
            _copy(clusters, kept_clusters)
            _odds(weights, rows, clusters, places, spare)
        else:
            _copy(kept_rows, rows)
            _copy(kept_clusters, clusters)
        if tried == len(draws) or work > budget:
            break
        c, row = bisect(spare, draws[tried, 0]), bisect(places, draws[tried, 1])
        sse, tried = best, tried + 1
        work += 2 * m + np.intp(clusters[COUNT, c]) * (60 + k * (d + 12) // 6 + 4 * d)
        if tried % (2 + k // 8) == 0:
            sse += _hand_over(data, rows, clusters, row, costs)
        elif clusters[COUNT, np.intp(rows[LABEL, row])] > 1:
            sse += _swap(data, rows, clusters, c, row, costs)
    found = empty(m, np.int32)
    for i in range(m):
        found[i] = rows[LABEL, i]
    return found, best
