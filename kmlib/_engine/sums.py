"""Running sums of the clusters, which only the rows that change cluster touch.

Each fixed chunk of rows keeps one line of sums a cluster, about that cluster's anchor: the weighted
offsets, padded to whole strips, and then a strip that ends in the four numbers below.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from kmlib._engine.approximate import Array, exact_distance, scan_cycles
from kmlib._engine.arrays import empty, zeros
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import load_strip, per_line, prefetch, store, total
from kmlib._engine.vectors import STRIP

COUNT, WEIGHT, SQUARES, TRAFFIC = -4, -3, -2, -1  # Traffic: all squares ever added or taken away.
_SPAN = 1024  # Columns added at a time: their sums stay in the cache.


class Books(NamedTuple):
    """A table, its labels (padded by a tile), and its chunks' sums about the anchors."""

    X: Array
    weights: Array
    origin: Array
    anchors: Array
    labels: Array
    sums: Array


@kernel
def blank_sums(chunks: int, anchors: Array) -> Array:
    shape = chunks, len(anchors), -(-anchors.shape[1] // STRIP) * STRIP + STRIP
    return zeros(shape, anchors)


def open_books(X: Array, weights: Array, origin: Array, anchors: Array) -> Books:
    (n, d), k = X.shape, len(anchors)
    # Enough chunks to share among threads, but so few that their sums cost little time and memory.
    chunks = int(n * scan_cycles(k, d) / 1e5)
    if chunks > 1:
        two = 2 * (n >= 64 and k * d < 1e6)
        chunks = min(chunks, 64, max(two, min(n // (24 * k), max(n // 1500, 4))))
    sums = blank_sums(1 << max(chunks.bit_length() - 1, 0), anchors)
    return Books(X, weights, origin, anchors, np.zeros(n + 64, np.int32), sums)


@register_jitable
def chunk_rows(n: int, chunks: int, place: int) -> slice:
    return slice(place * n // chunks, (place + 1) * n // chunks)


@kernel(_nrt=False)
def move_rows(X: Array, weights: Array, rows: Array, targets: Array, books: Any) -> None:
    """Give these rows of a chunk new labels, and keep its sums in step."""
    (labels, anchors, sums, fresh), d = books, X.shape[1]
    for left in range(0, d, _SPAN):
        span = left, min(left + _SPAN, d)
        for i in range(len(rows)):
            row, ahead = rows[i], rows[min(i + 2, len(rows) - 1)]
            for j in range(left, span[1] * (d > _SPAN), per_line(X)):
                prefetch(X, ahead * d + j)
            weight = weights[unsigned(row)] if len(weights) else 1.0
            if weight != 0:
                if not fresh:
                    _add_row(X, row, span, anchors, sums, labels[unsigned(row)], -1.0, weight)
                _add_row(X, row, span, anchors, sums, targets[i], 1.0, weight)
    for i in range(len(rows)):
        labels[unsigned(rows[i])] = targets[i]


@inner(forceinline=True)
def _add_row(
    X: Array, row: int, span: Any, anchors: Array, sums: Array, c: int, sign: float, weight: float
) -> None:
    (left, right), d = span, X.shape[1]
    x, anchor, line, last = row * d, c * d, c * sums.shape[1], (right - 1) & -STRIP
    offset = load_strip(X, x + last, d - last) - load_strip(anchors, anchor + last, d - last)
    store(sums, line + last, load_strip(sums, line + last, STRIP) + offset * (sign * weight))
    squares = offset * offset
    for j in range(left, last, STRIP):
        offset = load_strip(X, x + j, STRIP) - load_strip(anchors, anchor + j, STRIP)
        store(sums, line + j, load_strip(sums, line + j, STRIP) + offset * (sign * weight))
        squares = squares + offset * offset
    square, once, tail = total(squares) * weight, sign * (left == 0), sums[unsigned(c)]
    tail[COUNT] += once
    tail[WEIGHT] += once * weight
    tail[SQUARES] += sign * square
    tail[TRAFFIC] += square


@kernel
def mean_of(sums: Array, centers: Array, like: Array) -> Array:
    """About the mean of all rows, in the precision of `like`."""
    mean, whole = zeros(len(like), like), 0.0
    for c in range(len(centers)):
        weight = 0.0
        for part in range(len(sums)):
            weight += sums[part, c, WEIGHT]
        whole += weight
        for j in range(len(mean) * (weight > 0)):
            mean[j] += (centers[c, j] - mean[j]) * (weight / whole)
    return mean


@kernel
def read_sums(sums: Array, anchors: Array, centers: Array, single: bool) -> Any:
    """From the chunks' sums: each cluster's mean and weight, the SSE, the traffic, the shift, and
    the number of empty clusters. With `single`, the means are rounded to float32."""
    k, d = centers.shape
    means, sizes = empty((k, d), sums), empty(k, sums)
    line = empty(sums.shape[2], sums)
    sse = traffic = shift = 0.0
    vacant = 0
    for c in range(k):
        for j in range(len(line)):
            line[j] = sums[0, c, j]
        for part in range(1, len(sums)):
            for j in range(len(line)):
                line[j] += sums[part, c, j]
        weight = sizes[c] = line[WEIGHT] if line[COUNT] else 0.0
        vacant += weight == 0
        share, squares = 1 / weight if weight else 0.0, line[SQUARES]
        for j in range(d):
            mean = anchors[c, j] + line[j] * share
            means[c, j] = np.float32(mean) if single else mean
        away = load_strip(line, 0, 0)
        for j in range(0, d, STRIP):
            offset = load_strip(centers, c * d + j, d - j) - load_strip(anchors, c * d + j, d - j)
            away = away + offset * (offset * weight - load_strip(line, j, STRIP) * 2.0)
        squares += total(away)
        move = weight * exact_distance(means, c, centers, c)
        if move > 0:
            shift = max(shift, move / max(squares, move))
        sse += squares
        traffic += line[TRAFFIC]
    return means, sizes, sse, traffic, shift, vacant


def sums_of(X: Array, weights: Array, labels: Array, anchors: Array) -> Array:
    """The sums, as one chunk, for any labels."""
    sums = blank_sums(1, anchors)
    move_rows(X, weights, np.arange(len(labels)), labels, (labels, anchors, sums[0], True))
    return sums
