"""Hartigan's method: move single rows between clusters while that lowers the SSE.

Moving a row also moves both centres. So a row of weight w at squared distance D from a cluster of
weight W costs w D W / (W + w) to join it, and saves w D W / (W - w) by leaving it. This finds gains
that Lloyd's rule cannot see (Telgarsky and Vattani 2010).

The arguments that these functions share:
- `data`: the rows, their weights, and a float32 copy of both, transposed in tiles.
- `rows`: for each row its LABEL, what it would save by LEAVING and, at the least, pay for JOINING
  another cluster. These are in float32, and only pick out the rows worth an exact look.
- `clusters`: one column a cluster, with the centre and then its WEIGHT, COUNT and a DIRTY flag.
"""

from typing import Any

import numpy as np

from kmlib._engine.arrays import Array
from kmlib._engine.jit import inner
from kmlib._engine.simd import (
    fill,
    if_less,
    lanes,
    load,
    load_strip,
    lowest_bit,
    minimum,
    not_above,
    store,
)
from kmlib._engine.vectors import STRIP

LABEL, LEAVING, JOINING = 0, 1, 2
WEIGHT, COUNT, DIRTY = -3, -2, -1


@inner
def price(data: Any, i: int, clusters: Array, own: int, costs: Array) -> tuple[int, float]:
    """Fill `costs` with what row i would pay to join each cluster, per unit of its weight.

    Returns the cheapest cluster but its `own`, and what it saves by leaving that.
    """
    x, w, line = data[0][i], data[1][i], clusters.shape[1]
    for c in range(0, len(costs), STRIP):
        squares = load_strip(costs, 0, 0)
        for j in range(len(x)):
            offset = load_strip(clusters, j * line + c, STRIP) - x[j]
            squares = squares + offset * offset
        weight = load_strip(clusters, len(x) * line + c, STRIP)
        store(costs, c, squares * weight / (weight + w))
    total = clusters[WEIGHT, own]
    saving = costs[own] * (total + w) / (total - w) if clusters[COUNT, own] > 1 else 0.0
    costs[own] = np.inf
    best, least = 0, np.inf
    for c in range(len(costs)):
        if costs[c] < least:
            best, least = c, costs[c]
    return best, saving


@inner
def shift(data: Any, i: int, clusters: Array, c: int, sign: int) -> None:
    """Add row i to cluster c (sign 1) or take it out (sign -1)."""
    x, w = data[0][i], sign * data[1][i]
    clusters[WEIGHT, c] += w
    clusters[COUNT, c] += sign
    share = w / clusters[WEIGHT, c]
    for j in range(len(x)):
        clusters[j, c] += share * (x[j] - clusters[j, c])


@inner
def _reprice(data: Any, rows: Array, clusters: Array, c: int) -> None:
    """Update every row's saving or cost with respect to one cluster."""
    tiles, d, padded = data[2], data[0].shape[1], rows.shape[1]
    width, weight = lanes(tiles), clusters[WEIGHT, c]
    for start in range(0, padded, width):
        squares = fill(tiles, 0)
        for j in range(d):
            offset = load(tiles, start * (d + 1) + j * width) - clusters[j, c]
            squares = squares + offset * offset
        w = load(tiles, start * (d + 1) + d * width)
        apart = load(rows, start) - c
        apart = apart * apart  # 0 for the cluster's own rows.
        cost = squares * weight / (if_less(apart, 0.5, w * -1, w) + weight)
        leaving, joining = load(rows, padded + start), load(rows, 2 * padded + start)
        store(rows, padded + start, if_less(apart, 0.5, cost, leaving))
        store(rows, 2 * padded + start, if_less(apart, 0.5, joining, minimum(cost, joining)))


@inner
def sweep(data: Any, rows: Array, clusters: Array, k: int, costs: Array) -> tuple[float, int]:
    """Look at the rows that the changed clusters may have unsettled, and move those that gain.

    Returns the fall in the SSE, and a count of the work done.
    """
    (m, d), padded = data[0].shape, rows.shape[1]
    gain, work = 0.0, 0
    for c in range(k):
        if clusters[DIRTY, c]:
            _reprice(data, rows, clusters, c)
            clusters[DIRTY, c] = 0
            work += 30 + m * (d + 6) // 16
    for start in range(0, m, lanes(rows)):
        hopeful = not_above(load(rows, 2 * padded + start), load(rows, padded + start))
        while hopeful and start + lowest_bit(hopeful) < m:
            i = start + lowest_bit(hopeful)
            hopeful &= hopeful - 1
            own = np.intp(rows[LABEL, i])
            best, saving = price(data, i, clusters, own, costs)
            cost = costs[best]
            work += 60 + k * (d + 12) // 6
            if cost < saving * (1 - 1e-10):
                gain += data[1][i] * (saving - cost)
                shift(data, i, clusters, own, -1)
                shift(data, i, clusters, best, 1)
                clusters[DIRTY, own] = clusters[DIRTY, best] = 1
                rows[LABEL, i], costs[best] = best, np.inf
                work += 4 * d
                cost = saving
                for other in costs:
                    cost = min(cost, other)
            else:
                rows[LEAVING, i] = saving
            rows[JOINING, i] = cost
    return gain, work
