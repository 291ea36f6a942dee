"""Products of a centred table C with a few vectors, in one pass and in float64.

Four rows meet two vectors at a time, so that each load feeds several sums.
"""

from typing import Any

import numpy as np

from kmlib.kernels.jit import inner, kernel, unsigned
from kmlib.kernels.screen import Array, aligned
from kmlib.kernels.shuffles import load_rows
from kmlib.kernels.simd import (
    fill,
    lanes,
    load_quarter,
    load_strip,
    multiply_add,
    prefetch,
    quarter_totals,
    store,
)
from kmlib.kernels.vectors import STRIP


@kernel
def _padded(count: int, d: int) -> Array:
    """Zeros for an even number of vectors, each of whole strips."""
    shape = count + count % 2, -(-d // STRIP) * STRIP
    cells = aligned(shape[0] * shape[1], np.empty(0))
    for cell in range(len(cells)):
        cells[cell] = 0
    return cells.reshape(shape)


@kernel
def _pad(vectors: Array, mean: Array) -> Array:
    padded = _padded(len(vectors), len(mean))
    for a in range(len(vectors)):
        for j in range(len(mean)):
            padded[a, j] = vectors[a, j]
    return padded


@inner(forceinline=True)
def _four_from(first: int, n: int) -> Any:
    return first, min(first + 1, n - 1), min(first + 2, n - 1), min(first + 3, n - 1)


@inner(forceinline=True)
def _ask_ahead(X: Array, first: int, j: int) -> None:
    """Prefetch for four rows: further along them if they are long, or else later rows."""
    d = X.shape[1]
    at = first * d + j + (256 if d > 1024 else 4 * d * (1 + 128 // d))
    for row in range(4):
        prefetch(X, at + row * d)


@inner(forceinline=True)
def _score(X: Array, first: int, mean: Array, axes: Array, a: int, scores: Array) -> None:
    """The scores of four rows on axis a, and then on the next."""
    four, d, s0 = _four_from(first, len(X)), X.shape[1], fill(axes, 0)
    s1, at = s0, a * axes.shape[1]
    for j in range(0, d, lanes(axes) // 4):
        _ask_ahead(X, first, j)
        x = load_rows(X, four, j, d - j, mean, 1, axes)
        s0 = multiply_add(x, load_quarter(axes, at + j), s0)
        s1 = multiply_add(x, load_quarter(axes, at + axes.shape[1] + j), s1)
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
        _ask_ahead(X, first, j)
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
    padded, scores, finite = _pad(axes, mean), np.empty(8), True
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
def combine(X: Array, mean: Array, vectors: Array, scored: bool) -> Array:
    """`vectors @ C`; or, if they are to be `scored` first, `vectors @ C.T @ C`."""
    out, scores = _padded(len(vectors), len(mean)), np.zeros(8)
    axes = _pad(vectors, mean) if scored else out
    for first in range(0, len(X), 4):
        for a in range(0, len(vectors), 2):
            if scored:
                _score(X, first, mean, axes, a, scores)
            else:
                b = min(a + 1, len(vectors) - 1)
                for row, i in enumerate(_four_from(first, len(X))):
                    scores[row], scores[4 + row] = vectors[a, i], vectors[b, i]
            _spread(X, first, mean, scores, out, a)
    return out[: len(vectors), : len(mean)]
