"""Running sums of the clusters, which only the rows that change cluster touch.

Each fixed chunk of rows keeps one line of sums a cluster, about that cluster's anchor: the weighted
offsets, padded to whole strips, and then a strip that ends in the four numbers below.

Kernels take a table as `(X, weights, anchors, sums, labels)`. A label of -1 is none yet.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from kmlib._engine.arrays import Array, aligned_zeros, empty, frozen
from kmlib._engine.euclidean import exact_distance
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import load_strip, per_line, prefetch, store, total
from kmlib._engine.tuning import SUM_COLUMNS
from kmlib._engine.vectors import STRIP

COUNT, WEIGHT, SQUARES = -4, -3, -2
TURNOVER = -1  # All squares ever added or taken away: it bounds the rounding of their sum.


def blank_sums(chunks: int, anchors: Array) -> Array:
    return aligned_zeros(chunks, len(anchors), _line_length(anchors))


def _line_length(anchors: Array) -> int:
    return -(-anchors.shape[1] // STRIP) * STRIP + STRIP


def sums_of(X: Array, weights: Array, labels: Array, anchors: Array) -> Array:
    """The sums, as one chunk, for any labels."""
    fitting = X.shape == (len(labels), anchors.shape[1]) and len(weights) in (0, len(X))
    if not (fitting and 0 <= labels.min() <= labels.max() < len(anchors)):
        raise ValueError("The labels, weights and centres do not fit the rows.")
    sums, none = blank_sums(1, anchors), np.full(len(X), -1, np.int32)
    move_rows((frozen(X), weights, anchors, sums[0], none), np.arange(len(X)), labels)
    return sums


def read_sums(sums: Array, anchors: Array, centers: Array, single: bool) -> Any:
    """From the chunks' sums: each cluster's mean and weight, the SSE, the turnover, the shift, and
    the number of empty clusters. With `single`, the means are rounded to float32."""
    if centers.shape != anchors.shape or sums.shape[1:] != (len(anchors), _line_length(anchors)):
        raise ValueError("The centres do not fit the sums.")
    means, sizes = np.empty(centers.shape), np.empty(len(centers))
    return means, sizes, *_read_sums(sums, anchors, centers, single, means, sizes)


@register_jitable
def chunk_of(table: Any, number: int) -> Any:
    """One chunk of a table, with its own sums. Its labels go on to the end of the table's."""
    X, weights, anchors, sums, labels = table
    start, stop = number * len(X) // len(sums), (number + 1) * len(X) // len(sums)
    return X[start:stop], weights[start:stop], anchors, sums[number], labels[start:]


@kernel(allocates=False)
def move_rows(chunk: Any, rows: Array, targets: Array) -> None:
    """Give these rows of a chunk new labels, and keep its sums in step."""
    X, weights, anchors, sums, labels = chunk
    d = X.shape[1]
    for left in range(0, d, SUM_COLUMNS):
        span = left, min(left + SUM_COLUMNS, d)
        for i in range(len(rows)):
            row, ahead = rows[i], rows[min(i + 2, len(rows) - 1)]
            for j in range(left, span[1] * (d > SUM_COLUMNS), per_line(X)):
                prefetch(X, ahead * d + j)
            weight, old = weights[unsigned(row)] if len(weights) else 1.0, labels[unsigned(row)]
            if weight != 0:
                if old >= 0:
                    _add_row(X, row, span, anchors, sums, old, -1.0, weight)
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
    tail[TURNOVER] += square


@kernel
def _read_sums(
    sums: Array, anchors: Array, centers: Array, single: bool, means: Array, sizes: Array
) -> tuple[float, float, float, int]:
    k, d = centers.shape
    line = empty(sums.shape[2], sums)
    sse = turnover = shift = 0.0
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
        turnover += line[TURNOVER]
    return sse, turnover, shift, vacant
