"""Hartigan's method, compiled. `refine.hartigan` states it.

The arguments that these functions share:
- `data`: the rows, padded to whole strips; their weights; and a float32 copy of both, transposed
  in tiles, with an even number of columns before the weights.
- `rows`: for each row its LABEL, what it would save by LEAVING, and what it would pay for JOINING
  its RIVAL, the cheapest other cluster. They are in float32, and only pick out the rows that are
  worth an exact look.
- `clusters`: a line for each, with its mean, padded, and last its WEIGHT, COUNT and a DIRTY flag.
"""

from typing import Any

import numpy as np

from kmlib._engine.arrays import Array
from kmlib._engine.jit import inner, unsigned
from kmlib._engine.simd import (
    fill,
    first_bits,
    if_less,
    lanes,
    load,
    load_strip,
    lowest_bit,
    minimum,
    not_above,
    store,
    total,
)
from kmlib._engine.vectors import STRIP, lanewise

LABEL, RIVAL, LEAVING, JOINING = range(4)
WEIGHT, COUNT, DIRTY = -3, -2, -1

if_equal = lanewise(4, lambda ir, a, b, x, y: ir.select(ir.fcmp_ordered("==", a, b), x, y))


@inner(forceinline=True)
def distance(X: Array, i: int, points: Array, c: int) -> float:
    """The squared distance from row i to point c."""
    squares = load_strip(X, 0, 0)
    for j in range(0, X.shape[1], STRIP):
        gap = load_strip(X, i * X.shape[1] + j, STRIP)
        gap = gap - load_strip(points, c * points.shape[1] + j, STRIP)
        squares = squares + gap * gap
    return total(squares)


@inner(forceinline=True)
def price(X: Array, i: int, clusters: Array, c: int, w: float) -> float:
    """The rise in the SSE if row i joins cluster c with weight w or, with -w, leaves it."""
    weight = clusters[unsigned(c), WEIGHT]
    return w * weight / (weight + w) * distance(X, i, clusters, c)


@inner(forceinline=True)
def shift(X: Array, i: int, clusters: Array, c: int, w: float) -> None:
    """Add row i to cluster c with weight w or, with -w, take it out."""
    line = clusters[unsigned(c)]
    line[WEIGHT] += w
    line[COUNT] += 1.0 if w > 0 else -1.0
    line[DIRTY], share = 1.0, w / line[WEIGHT]
    for j in range(0, X.shape[1], STRIP):
        mean = load_strip(line, j, STRIP)
        store(line, j, mean + (load_strip(X, i * X.shape[1] + j, STRIP) - mean) * share)


@inner
def sweep(data: Any, rows: Array, clusters: Array, changed: Array) -> tuple[float, int]:
    """Price all rows against the dirty clusters, and move those that gain by joining their rival.

    A rival that has become dearer is replaced from among the dirty clusters only, so a move may be
    missed until all are marked. Returns the fall in the SSE, and about the cycles spent.
    """
    (X, weights, tiles), padded, width = data, rows.shape[1], lanes(rows)
    d, count = changed.shape[1] - 2, 0
    for c in range(len(clusters)):
        if clusters[c, DIRTY]:
            for j in range(d):
                changed[count, j] = clusters[c, j]
            changed[count, d], changed[count, d + 1] = clusters[c, WEIGHT], c
            clusters[c, DIRTY], count = 0.0, count + 1
    gain, looks = 0.0, 0
    for start in range(0, padded, width):
        tile = tiles[start * (d + 1) :]
        w, label = load(tile, d * width), load(rows, start)
        rival, leaving = load(rows, RIVAL * padded + start), load(rows, LEAVING * padded + start)
        joining, least, best = load(rows, JOINING * padded + start), fill(w, np.inf), rival
        for place in range(count):
            center = changed[unsigned(place)]
            even = odd = fill(w, 0)
            for j in range(0, d, 2):
                a = load(tile, j * width) - center[unsigned(j)]
                b = load(tile, j * width + width) - center[unsigned(j + 1)]
                even, odd = even + a * a, odd + b * b
            weight, number = center[unsigned(d)], center[unsigned(d + 1)]
            cost = (even + odd) * weight / (if_equal(label, number, w * -1, w) + weight)
            leaving = if_equal(label, number, cost, leaving)
            joining = if_equal(rival, number, np.inf, joining)
            cost = if_equal(label, number, np.inf, cost)
            best, least = if_less(cost, least, number, best), minimum(cost, least)
        store(rows, RIVAL * padded + start, if_less(least, joining, best, rival))
        joining = minimum(least, joining)
        store(rows, LEAVING * padded + start, leaving)
        store(rows, JOINING * padded + start, joining)
        hopeful = ~not_above(leaving, joining) & first_bits(width)
        while hopeful:
            i, hopeful, looks = start + lowest_bit(hopeful), hopeful & (hopeful - 1), looks + 1
            own, other = np.intp(rows[LABEL, i]), np.intp(rows[RIVAL, i])
            saving = -price(X, i, clusters, own, -weights[i])
            rise = price(X, i, clusters, other, weights[i])
            if rise < saving * (1 - 1e-10) and clusters[own, COUNT] > 1:
                shift(X, i, clusters, own, -weights[i])
                shift(X, i, clusters, other, weights[i])
                rows[LABEL, i], rows[RIVAL, i], gain = other, own, gain + saving - rise
    return gain, len(X) * (8 + count * (d + 6)) // 8 + looks * (100 + 2 * d)
