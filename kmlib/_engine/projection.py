"""Products of a centred table C with a few vectors, in one pass.

Four rows are multiplied by two vectors at a time, in float64, so that each load feeds several sums.
"""

from typing import Any

import numpy as np

from kmlib._engine.approximate import multiply_two, padded_shape
from kmlib._engine.arrays import Array, empty, zeros
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.shuffles import load_rows
from kmlib._engine.simd import (
    four_zeros,
    lanes,
    load_strip,
    multiply_add,
    prefetch,
    quarter_totals,
    store,
)
from kmlib._engine.vectors import STRIP


@inner(allocates=True)
def _pad(vectors: Array) -> Array:
    count, d = vectors.shape
    padded = zeros(padded_shape(count, d), np.float64)
    for a in range(count):
        for j in range(d):
            padded[a, j] = vectors[a, j]
    return padded


@inner(forceinline=True)
def _four_from(first: int, n: int) -> Any:
    return first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)


@inner(forceinline=True)
def _prefetch_rows(X: Array, first: int, j: int) -> None:
    """Prefetch for four rows: further along them if they are long, or else later rows."""
    d = X.shape[1]
    at = first * d + j + (256 if d > 1024 else 4 * d * (1 + 128 // d))
    for row in range(4):
        prefetch(X, at + row * d)


@inner(forceinline=True)
def _score(X: Array, first: int, mean: Array, axes: Array, a: int, scores: Array) -> None:
    """The scores of four rows on axis a, and then on the next."""
    four, d, s0 = _four_from(first, len(X)), X.shape[1], four_zeros(axes)
    s1, at = s0, a * axes.shape[1]
    for j in range(0, d, lanes(s0) // 4):
        _prefetch_rows(X, first, j)
        if j + lanes(s0) // 4 <= d:  # A constant count compiles to plain loads.
            x = load_rows(X, four, j, lanes(s0) // 4, mean, 1, axes)
        else:
            x = load_rows(X, four, j, d - j, mean, 1, axes)
        s0, s1 = multiply_two(x, axes, at + j, s0, s1)
    store(scores, 0, quarter_totals(s0))
    store(scores, 4, quarter_totals(s1))


@inner(forceinline=True)
def _spread(X: Array, first: int, mean: Array, scores: Array, out: Array, a: int) -> None:
    """Add four rows, times their scores, to vector a and the next."""
    four, d, at = _four_from(first, len(X)), X.shape[1], a * out.shape[1]
    for row in range(len(X) - first, 4):
        scores[row] = scores[4 + row] = 0
    s = scores[0], scores[1], scores[2], scores[3], scores[4], scores[5], scores[6], scores[7]
    for j in range(0, d, STRIP):
        _prefetch_rows(X, first, j)
        middle, other = load_strip(mean, j, d - j), at + out.shape[1]
        u, v = load_strip(out, at + j, STRIP), load_strip(out, other + j, STRIP)
        for row in range(4):
            x = load_strip(X, four[row] * d + j, d - j) - middle
            u, v = multiply_add(x, s[row], u), multiply_add(x, s[4 + row], v)
        store(out, at + j, u)
        store(out, other + j, v)


@kernel
def project(X: Array, mean: Array, axes: Array, out: Array) -> bool:
    """Write `C @ axes.T` to `out`. True if all is finite."""
    scores, finite = empty(8, np.float64), True
    padded = _pad(axes)
    for first in range(0, len(X), 4):
        for a in range(0, len(axes), 2):
            _score(X, first, mean, padded, a, scores)
            b = min(a + 1, len(axes) - 1)
            for row, i in enumerate(_four_from(first, len(X))):
                line = out[unsigned(i)]
                line[unsigned(b)], line[unsigned(a)] = scores[4 + row], scores[row]
                finite &= abs(line[unsigned(a)]) + abs(line[unsigned(b)]) < np.inf
    return finite


@kernel
def combine(X: Array, mean: Array, vectors: Array, scored: bool, out: Array) -> None:
    """Write `vectors @ C` to `out`; or, if they are to be `scored` first, `vectors @ C.T @ C`."""
    scores = zeros(8, np.float64)
    sums = zeros(padded_shape(len(vectors), len(mean)), scores)
    axes = _pad(vectors) if scored else sums
    for first in range(0, len(X), 4):
        for a in range(0, len(vectors), 2):
            if scored:
                _score(X, first, mean, axes, a, scores)
            else:
                b = min(a + 1, len(vectors) - 1)
                for row, i in enumerate(_four_from(first, len(X))):
                    scores[row], scores[4 + row] = vectors[a, i], vectors[b, i]
            _spread(X, first, mean, scores, sums, a)
    for a in range(len(out)):
        for j in range(len(mean)):
            out[a, j] = sums[a, j]
