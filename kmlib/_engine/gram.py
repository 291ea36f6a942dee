"""The dot products between all centred columns of a table, or between all its centred rows.

A short piece of each is copied to one line of a buffer, in float32 or float64. The pieces meet four
by four, and the 16 products of each meeting are added up in float64.
"""

from typing import Any

import numpy as np

from kmlib._engine.approximate import Array
from kmlib._engine.arrays import empty, zeros
from kmlib._engine.jit import inner, kernel
from kmlib._engine.shuffles import load_four, turn_strip
from kmlib._engine.simd import (
    add_to,
    fill,
    lanes,
    load_quarter,
    multiply_add,
    per_line,
    prefetch,
    sixteen_totals,
)
from kmlib._engine.vectors import STRIP

_PIECE = 32  # Cache lines in a piece. One more lies between two pieces, lest they share cache sets.
_PANEL = 128  # Pieces that stay in the cache while all others meet them.


def blank_products(count: int) -> Array:
    """Room for the products of this many lines."""
    fours = -(-count // 4)
    return np.zeros(16 * (fours * (fours + 1) // 2))


@inner
def _room(count: int, like: Array) -> int:
    return (count + STRIP) * (_PIECE + 1) * per_line(like)


@inner
def _add_products(pieces: Array, count: int, length: int, products: Array) -> None:
    """The pieces must be 0 from `length` to the end of a cache line."""
    stride = (_PIECE + 1) * per_line(pieces)
    for panel in range(0, count, _PANEL):
        for a in range(panel, count, 4):
            for b in range(panel, min(a + 1, panel + _PANEL), 4):
                s0 = s1 = s2 = s3 = fill(pieces, 0)
                for j in range(0, length, lanes(pieces) // 4):
                    four, at = load_four(pieces, b * stride + j, stride), a * stride + j
                    s0 = multiply_add(four, load_quarter(pieces, at), s0)
                    s1 = multiply_add(four, load_quarter(pieces, at + stride), s1)
                    s2 = multiply_add(four, load_quarter(pieces, at + 2 * stride), s2)
                    s3 = multiply_add(four, load_quarter(pieces, at + 3 * stride), s3)
                add_to(products, _place(a, b), sixteen_totals(s0, s1, s2, s3))


@inner(forceinline=True)
def _place(a: int, b: int) -> int:
    """Where the meeting of lines a and b is kept, if b is not past a."""
    return 8 * (a // 4) * (a // 4 + 1) + 16 * (b // 4)


@kernel
def add_column_products(X: Array, origin: Array, products: Array) -> None:
    """Add the products of the columns of `X - origin`, and of a last column of ones.

    They are taken in the precision of `origin`.
    """
    (n, d), line = X.shape, per_line(origin)
    pieces, rows, stride = (
        zeros(_room(d + 1, origin), origin),
        empty(line, np.intp),
        (_PIECE + 1) * line,
    )
    for start in range(0, n, _PIECE * line):
        length = min(_PIECE * line, n - start)
        for first in range(0, length, line):
            for r in range(line):
                rows[r] = min(start + first + r, n - 1)
            ahead = (start + first + line * (1 + 64 // d)) * d
            for j in range(0, d, STRIP):
                for cell in range(0, STRIP * line, per_line(X)):
                    prefetch(X, ahead + j * line + cell)
                turn_strip(X, rows, j, d - j, origin, 1, pieces, j * stride + first, stride)
        for cell in range(length):
            pieces[d * stride + cell] = 1
        _clear(pieces, d + 1, length)
        _add_products(pieces, d + 1, length, products)


@kernel
def add_row_products(X: Array, columns: Any, mean: Array, like: Array, products: Array) -> None:
    """Add the products of the rows of `X - mean` over a span of columns, in `like`'s precision."""
    (n, d), line, pieces = X.shape, per_line(like), zeros(_room(len(X), like), like)
    for start in range(columns[0], columns[1], _PIECE * line):
        middle = mean[start : min(start + _PIECE * line, columns[1])]
        for row in range(n):
            for cell in range(0, len(middle), per_line(X)):
                prefetch(X, (row + 2) * d + start + cell)
            cells, piece = X[row, start:], pieces[row * (_PIECE + 1) * line :]
            for j in range(len(middle)):
                piece[j] = cells[j] - middle[j]
        _clear(pieces, n, len(middle))
        _add_products(pieces, n, len(middle), products)


@inner
def _clear(pieces: Array, count: int, length: int) -> None:
    for piece in range(count):
        for cell in range(length, length + -length % per_line(pieces)):
            pieces[piece * (_PIECE + 1) * per_line(pieces) + cell] = 0


@kernel
def as_square(products: Array, count: int) -> Array:
    """The symmetric matrix of the products."""
    matrix = empty((count, count), np.float64)
    for left in range(0, count, 64):  # Narrow bands keep the mirrored cells in the cache.
        for a in range(left, count):
            for b in range(left, min(a + 1, left + 64)):
                matrix[a, b] = matrix[b, a] = products[_place(a, b) + a % 4 * 4 + b % 4]
    return matrix
