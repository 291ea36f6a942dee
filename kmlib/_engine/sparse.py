"""Distances and means for the rows of a CSR matrix, in time that follows its stored values.

A squared distance is first taken as |x|² - 2 x.c + |c|². Where rounding could matter, it is taken
again from differences, so that large offsets and ties give what they give in a dense table.
"""

from typing import Any

import numpy as np

from kmlib._common.validation import refuse_range
from kmlib._engine.arrays import Array, empty, frozen
from kmlib._engine.euclidean import exact_distance
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import load_strip, store
from kmlib._engine.threads import share_out
from kmlib._engine.vectors import STRIP

# As shares of |x|² + |c|²: two distances this close may be in either order, which allows for the
# rounding of a million products; and a distance this small has lost three digits.
CLOSE, SMALL = 1e-10, 1e-3


def find_nearest(X: Any, centers: Array) -> tuple[Array, Array, int]:
    """Each row's nearest centre and its squared distance from it, and the number of ties."""
    labels, squares = np.empty(X.shape[0], np.int32), np.empty((X.shape[0], 1))
    ties = _scan(X, centers, labels, squares)
    return labels, squares[:, 0], ties


def squared_distances(X: Any, centers: Array) -> Array:
    """From each row to each centre."""
    squares = np.empty((X.shape[0], len(centers)))
    _scan(X, centers, np.empty(0, np.int32), squares)
    return squares


def distances(X: Any, centers: Array) -> Array:
    return np.sqrt(squared_distances(X, centers)).astype(X.dtype, copy=False)


def cluster_means(X: Any, weights: Array, labels: Array, centers: Array) -> tuple[Array, Array]:
    """The clusters' means in the precision of X, and their squared distances from the centres.
    A cluster without weight keeps its centre."""
    means, moves, rows = np.empty(centers.shape), np.empty(len(centers)), _arrays(X)
    centers = np.ascontiguousarray(centers)
    share_out(
        lambda a, b: _add_up(rows, weights, labels, a, b, centers, means, moves),
        len(centers),
        4 * (X.nnz + centers.size),
    )
    return means, moves


def _arrays(X: Any) -> tuple[Array, Array, Array]:
    return frozen(X.data), frozen(X.indices), frozen(X.indptr)


def _scan(X: Any, centers: Array, labels: Array, squares: Array) -> int:
    (k, d), rows = centers.shape, _arrays(X)
    strips = -(-k // STRIP)
    columns, norms = np.empty((strips, d, STRIP)), np.zeros((2, strips * STRIP))
    centers = np.ascontiguousarray(centers, np.float64)
    share_out(lambda a, b: _transpose(centers, a, b, columns, norms), strips, 3 * columns.size)
    ties = share_out(
        lambda a, b: _measure(rows, a, b, k, columns, norms, labels, squares),
        X.shape[0],
        4 * strips * X.nnz + 4 * k * X.shape[0],
    )
    if min(ties) < 0:
        refuse_range(X)
    return sum(ties)


@inner(forceinline=True)
def _two_sum(high: Any, low: Any, term: Any) -> Any:
    """Add to a total that is kept with its rounding error, `low` (Knuth's two-sum)."""
    total = high + term
    part = total - high
    return total, low + ((high - (total - part)) + (term - part))


@kernel
def _transpose(centers: Array, first: int, last: int, columns: Array, norms: Array) -> None:
    """Lay the centres out in strips, column by column, and take each |c|² with its error."""
    k, d = centers.shape
    for strip in range(first, last):
        for j in range(d):
            for lane in range(STRIP):
                columns[strip, j, lane] = centers[unsigned(min(strip * STRIP + lane, k - 1)), j]
        high = low = load_strip(norms, 0, 0)
        for j in range(d):
            values = load_strip(columns, (strip * d + j) * STRIP, STRIP)
            high, low = _two_sum(high, low, values * values)
        store(norms, strip * STRIP, high)
        store(norms, norms.shape[1] + strip * STRIP, low)


@kernel
def _measure(
    rows: Any,
    start: int,
    stop: int,
    k: int,
    columns: Array,
    norms: Array,
    labels: Array,
    out: Array,
) -> int:
    """Fill `labels`, and `out` with the squared distance to the nearest centre or, without labels,
    to each. Returns the ties, or -1 if a distance is not finite."""
    (values, indices, ends), d, width = rows, columns.shape[1], norms.shape[1]
    squares, ties, largest = empty(width, np.float64), 0, 0.0
    for c in range(k):
        largest = max(largest, norms[0, c])
    for i in range(start, stop):
        entries, own = range(unsigned(ends[i]), unsigned(ends[i + 1])), 0.0
        for a in range(0, k, 3 * STRIP):  # Three strips share each value; the last may repeat.
            b, c = min(a + STRIP, width - STRIP), min(a + 2 * STRIP, width - STRIP)
            dots_a = dots_b = dots_c = load_strip(norms, 0, 0)
            own = 0.0
            for p in entries:
                value, at = np.float64(values[p]), indices[p] * STRIP
                dots_a = dots_a + load_strip(columns, a * d + at, STRIP) * value
                dots_b = dots_b + load_strip(columns, b * d + at, STRIP) * value
                dots_c = dots_c + load_strip(columns, c * d + at, STRIP) * value
                own += value * value
            store(squares, a, load_strip(norms, a, STRIP) - dots_a * 2.0 + own)
            store(squares, b, load_strip(norms, b, STRIP) - dots_b * 2.0 + own)
            store(squares, c, load_strip(norms, c, STRIP) - dots_c * 2.0 + own)
        if not 4 * (own + largest) < np.inf:
            return -1
        least = second = np.inf
        for c in range(k):
            least, second = min(least, squares[c]), min(second, max(least, squares[c]))
        rival, small = least + CLOSE * (own + largest), SMALL * (own + largest)
        doubt = (
            small if len(labels) == 0 else rival if second <= rival or least < small else -np.inf
        )
        for c in range(0, k, STRIP):
            doubtful = False
            for lane in range(c, min(c + STRIP, k)):
                doubtful |= squares[lane] <= doubt
            if doubtful:  # Differences where the row has values, and the rest of |c|² elsewhere.
                gaps = high = low = load_strip(norms, 0, 0)
                for p in entries:
                    center = load_strip(columns, c * d + indices[p] * STRIP, STRIP)
                    gap = center - np.float64(values[p])
                    gaps = gaps + gap * gap
                    high, low = _two_sum(high, low, center * center)
                rest = (load_strip(norms, c, STRIP) - high) + (
                    load_strip(norms, width + c, STRIP) - low
                )
                store(squares, c, gaps + rest)
        if len(labels):
            best, tied = 0, False
            for c in range(1, k):
                if squares[c] <= squares[best]:
                    tied = squares[c] == squares[best]
                    best = best if tied else c
            labels[i], out[i, 0], ties = best, max(squares[best], 0.0), ties + tied
        else:
            for c in range(k):
                out[i, c] = max(squares[c], 0.0)
    return ties


@kernel
def _add_up(
    rows: Any,
    weights: Array,
    labels: Array,
    first: int,
    last: int,
    centers: Array,
    means: Array,
    moves: Array,
) -> None:
    values, indices, ends = rows
    for c in range(first, last):
        mean, center, size = means[c], centers[c], 0.0
        for j in range(len(mean)):
            mean[j] = 0
        for i in range(len(labels)):
            if labels[i] == c:
                weight = weights[i]
                size += weight
                for p in range(unsigned(ends[i]), unsigned(ends[i + 1])):
                    mean[unsigned(indices[p])] += weight * values[p]
        for j in range(len(mean)):
            exact = mean[j] / size if size else center[j]
            mean[j] = np.float32(exact) if values.itemsize == 4 else exact
        moves[c] = exact_distance(means, c, centers, c)
