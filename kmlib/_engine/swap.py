"""Random swap, compiled. `refine.random_swap` states it, and `hartigan.py` the arguments.

This form gives up cheap centres more often, and abandons a swap as soon as it looks lost. Some
tries hand a small group of rows to another cluster instead.
"""

from typing import Any

import numpy as np

from kmlib._engine.arrays import Array, empty, zeros
from kmlib._engine.d2_sampling import bisect
from kmlib._engine.hartigan import (
    COUNT,
    DIRTY,
    JOINING,
    LABEL,
    RIVAL,
    distance,
    price,
    shift,
    sweep,
)
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import lanes
from kmlib._engine.vectors import STRIP


@inner
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        a, b = source[i], target[i]
        for j in range(len(a)):
            b[j] = a[j]


@inner
def _recount(data: Any, rows: Array, clusters: Array, costs: Array) -> float:
    """Take the means afresh from the labels, free of built-up rounding. Returns the SSE, and
    leaves each row's squared distance in `costs`."""
    X, weights, _ = data
    for c in range(len(clusters)):
        for j in range(clusters.shape[1]):
            clusters[c, j] = 0.0
    for i in range(len(X)):
        shift(X, i, clusters, np.intp(rows[LABEL, i]), weights[i])
    sse = 0.0
    for i in range(len(X)):
        costs[i] = distance(X, i, clusters, np.intp(rows[LABEL, i]))
        sse += weights[i] * costs[i]
    return sse


@inner
def _odds(weights: Array, rows: Array, costs: Array, places: Array, spare: Array) -> None:
    """Running totals of the odds that a row gets a centre, which are its share of the SSE, and
    that a centre is given up, which fall with what its rows would pay elsewhere."""
    for c in range(len(spare)):
        spare[c] = 0.0
    running = 0.0
    for i in range(len(places)):
        running += weights[i] * costs[i]
        places[i] = running
        spare[unsigned(rows[LABEL, i])] += weights[i] * max(rows[JOINING, i] - costs[i], 0.0)
    floor, running = running / len(spare) * 0.3, 0.0
    for c in range(len(spare)):
        running += 1 / (spare[c] + floor)
        spare[c] = running


@inner
def _swap(data: Any, rows: Array, clusters: Array, costs: Array, c: int, row: int) -> float:
    """Start cluster c again from one row, and send its rows to their rivals. Returns the SSE's
    rise."""
    X, weights, _ = data
    rise, home = 0.0, np.intp(rows[LABEL, row])
    if home != c:
        rise += price(X, row, clusters, home, -weights[row])
        shift(X, row, clusters, home, -weights[row])
        rows[RIVAL, row] = home
    for i in range(len(X)):
        if rows[LABEL, i] == c:
            rise -= weights[i] * costs[i]
            if i != row:
                other = np.intp(rows[RIVAL, i])
                rise += price(X, i, clusters, other, weights[i])
                shift(X, i, clusters, other, weights[i])
                rows[LABEL, i], rows[RIVAL, i] = other, c
    for j in range(clusters.shape[1]):
        clusters[c, j] = 0.0
    shift(X, row, clusters, c, weights[row])
    rows[LABEL, row] = c
    return rise


@inner
def _hand_over(data: Any, rows: Array, clusters: Array, costs: Array, row: int) -> float:
    """Move a row to its rival, with those of its cluster that are nearer to it than to their
    centre. No single row would leave a tight group. Returns the SSE's rise."""
    X, weights, _ = data
    rise, home, other = 0.0, np.intp(rows[LABEL, row]), np.intp(rows[RIVAL, row])
    for i in range(len(X)):
        movable = rows[LABEL, i] == home and clusters[home, COUNT] > 1
        if movable and distance(X, i, X, row) < costs[i]:
            rise += price(X, i, clusters, home, -weights[i])
            rise += price(X, i, clusters, other, weights[i])
            shift(X, i, clusters, home, -weights[i])
            shift(X, i, clusters, other, weights[i])
            rows[LABEL, i], rows[RIVAL, i] = other, home
    return rise


@kernel
def search(
    X: Array,
    d: int,
    weights: Array,
    labels: Array,
    k: int,
    draws: Array,
    budget: float,
    patience: float,
) -> float:
    """Settle the labels, then try a swap for each pair of uniform `draws`, within a budget of
    cycles. Leaves the best labels in place, and returns their SSE.

    A swap is abandoned once `patience` more sweeps like the last would not repay it.
    X has `d` columns, and zeros up to a whole strip. Its rows should be of about unit size, k at
    least 2, and no cluster empty.
    """
    m, d, changed = len(X), d + d % 2, empty((k, d + d % 2 + 2), np.float32)
    width = lanes(changed)
    rows = zeros((4, -(-m // width) * width), np.float32)
    tiles = zeros(rows.shape[1] * (d + 1), np.float32)
    for i in range(rows.shape[1]):
        rows[LABEL, i], rows[JOINING, i] = labels[i] if i < m else -1, np.inf
    for i in range(m):
        at = i // width * width * (d + 1) + i % width
        for j in range(d):
            tiles[at + j * width] = X[i, j]
        tiles[at + d * width] = weights[i]
    data, clusters = (X, weights, tiles), empty((k, X.shape[1] + STRIP), X)
    kept_rows, kept_clusters = empty(rows.shape, rows), empty(clusters.shape, X)
    costs, new_costs, places, spare = empty(m, X), empty(m, X), empty(m, X), empty(k, X)

    best, sse, work, tried = np.inf, _recount(data, rows, clusters, costs), 0, 0
    repricing, stale, priced = True, False, 0
    while True:
        sweeps, settled = 0, False
        while not settled:
            gain, spent = sweep(data, rows, clusters, changed)
            sse, work, sweeps = sse - gain, work + spent, sweeps + 1
            settled = gain == 0 or sse - patience * gain > best or work > 2 * budget
        if repricing or sse < best * (1 - 1e-9):
            sse, work = _recount(data, rows, clusters, new_costs), work + m * (60 + d)
        if repricing or sse < best * (1 - 1e-9):
            best, stale, costs, new_costs = sse, sweeps > 1 or not repricing, new_costs, costs
            for c in range(k):
                clusters[c, DIRTY] = 0.0
            _copy(rows, kept_rows)
            _copy(clusters, kept_clusters)
            _odds(weights, rows, costs, places, spare)
        else:
            _copy(kept_rows, rows)
            _copy(kept_clusters, clusters)

        # Rivals may be out of date after a change. Price all anew at the end, and now and then.
        sse, done = best, tried == len(draws) or work > budget or best == 0
        repricing = stale and (done or work - priced > m * (k * (d + 6) + 800))
        if repricing:
            priced = work
            for c in range(k):
                clusters[c, DIRTY] = 1.0
        elif done:
            break
        else:
            c, row = bisect(spare, draws[tried, 0]), bisect(places, draws[tried, 1])
            tried, work = tried + 1, work + 3 * m + m * (60 + 2 * d) // k
            if tried % (3 + k // 8) == 0:
                sse += _hand_over(data, rows, clusters, costs, row)
            elif clusters[np.intp(rows[LABEL, row]), COUNT] > 1:
                sse += _swap(data, rows, clusters, costs, c, row)
    for i in range(m):
        labels[i] = rows[LABEL, i]
    return best
