"""The exact squared distance, which defines every label."""

import numpy as np

from kmlib._engine.arrays import Array
from kmlib._engine.jit import inner, kernel
from kmlib._engine.simd import load_strip, total
from kmlib._engine.vectors import STRIP


@inner(forceinline=True)
def exact_distance(X: Array, row: int, centers: Array, center: int) -> float:
    """The squared distance from differences in float64. Every processor gives the same bits."""
    d = X.shape[1]
    x, c, whole = row * d, center * d, d - d % STRIP
    gap = load_strip(X, x + whole, d - whole) - load_strip(centers, c + whole, d - whole)
    squares = gap * gap
    for j in range(0, whole, STRIP):
        gap = load_strip(X, x + j, STRIP) - load_strip(centers, c + j, STRIP)
        squares = squares + gap * gap
    return total(squares)


@kernel(allocates=False)
def label_by_brute_force(X: Array, centers: Array, labels: Array, squares: Array) -> int:
    """Fill `labels` and `squares` from all distances. Returns the ties (-1: not finite)."""
    ties = 0
    for row in range(len(X)):
        best, least, tied = 0, np.inf, False
        for c in range(len(centers)):
            square = exact_distance(X, row, centers, c)
            tied |= square == least
            if square < least:
                best, least, tied = c, square, False
        if least == np.inf:
            return -1
        labels[row], squares[row], ties = best, least, ties + tied
    return ties


def find_origin(X: Array) -> Array:
    """A point amid the rows that outliers do not move: the median of medians of nine rows."""
    origin = np.empty(X.shape[1], X.dtype)
    write_origin(X, origin)
    return origin


@kernel(allocates=False)
def write_origin(X: Array, origin: Array) -> None:
    s = (len(X) - 1) // 8
    for j in range(X.shape[1]):
        origin[j] = _median(
            _median(X[0, j], X[3 * s, j], X[6 * s, j]),
            _median(X[s, j], X[4 * s, j], X[7 * s, j]),
            _median(X[2 * s, j], X[5 * s, j], X[8 * s, j]),
        )


@inner
def _median(a: float, b: float, c: float) -> float:
    low, high = (a, b) if a < b else (b, a)
    return low if c < low else c if c < high else high
