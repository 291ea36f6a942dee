"""Products of a centred table C with a few vectors, in one pass.

Four rows meet two vectors at a time, in float64, so that each load feeds several sums.
"""

from typing import Any

import numpy as np

from kmlib._engine.approximate import (
    CACHED,
    Array,
    meet_two,
    next_rows,
    padded_shape,
    screen,
    workspace,
    write_scores,
)
from kmlib._engine.arrays import empty, zeros
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.shuffles import load_rows
from kmlib._engine.simd import (
    fill,
    lanes,
    load,
    load_strip,
    multiply_add,
    prefetch,
    quarter_totals,
    store,
    total,
)
from kmlib._engine.vectors import STRIP


@kernel
def _pad(vectors: Array, like: Array) -> Array:
    """The vectors as kernels want them, in the precision of `like`."""
    count, d = vectors.shape
    padded = zeros(padded_shape(count, d), like)
    for a in range(count):
        for j in range(d):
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
        s0, s1 = meet_two(x, axes, at + j, s0, s1)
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
    scores, finite = empty(8, np.float64), True
    padded = _pad(axes, scores)
    for first in range(0, len(X), 4):
        for a in range(0, len(axes), 2):
            _score(X, first, mean, padded, a, scores)
            b = min(a + 1, len(axes) - 1)
            for row, i in enumerate(_four_from(first, len(X))):
                line = out[unsigned(i)]
                line[unsigned(b)], line[unsigned(a)] = scores[4 + row], scores[row]
                finite &= abs(line[unsigned(a)]) + abs(line[unsigned(b)]) < np.inf
    return finite


def frame_of(mean: Array, axes: Array, like: Array) -> Any:
    """What `screen` takes, so that its scores are those on these axes."""
    origin, padded = mean.astype(like.dtype), _pad(axes, like)
    starts = np.resize(np.einsum("aj,j->a", axes, origin - mean), len(padded))
    return origin, padded, starts.astype(like.dtype), 1.0


@kernel
def project_tiles(X: Array, frame: Any, out: Array) -> bool:
    """`project` for many axes, in the precision of X."""
    tile, scores, _ = workspace(frame[1])
    rows, nothing = empty(lanes(tile), np.intp), fill(tile, 0)
    for first in range(0, len(X), len(rows)):
        count = min(len(rows), len(X) - first)
        next_rows(X, first, count, rows, X.size > CACHED)
        screen(X, rows, frame, tile, scores)
        for a in range(out.shape[1]):
            nothing = nothing + load(scores, a * len(rows)) * 0.0  # NaN, unless they are finite.
        write_scores(scores, out[first : first + count])
    return total(nothing) == 0


@kernel
def combine(X: Array, mean: Array, vectors: Array, scored: bool) -> Array:
    """`vectors @ C`; or, if they are to be `scored` first, `vectors @ C.T @ C`."""
    scores = zeros(8, np.float64)
    out = zeros(padded_shape(len(vectors), len(mean)), scores)
    axes = _pad(vectors, scores) if scored else out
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


@kernel(fastmath={"reassoc", "contract"})
def extend_basis(basis: Array, known: int, block: Array, coordinates: Array) -> None:
    """Add a block of vectors to the `known` rows of an orthonormal basis (Gram-Schmidt).

    If the block is the image of the last rows known, their lines of `coordinates` get its own.
    """
    for new in range(known, known + len(block)):
        vector, line, kept = basis[new], coordinates[max(new - len(block), 0)], known > 0
        for j in range(len(vector)):
            vector[j] = block[new - known, j]
        for attempt in range(1, 100):
            before = _dot(vector, vector)
            for old in range(new - 1, -1, -1):
                along = _dot(vector, basis[old])
                for j in range(len(vector)):
                    vector[j] -= along * basis[old, j]
                line[old] += along * kept
            squares = _dot(vector, vector)
            if squares > before / 2:  # Little was taken away, so little rounding is left.
                break
            if attempt % 3 == 0:  # The vector lay in the basis: any new direction will do.
                for j in range(len(vector)):
                    vector[j], kept = np.sin((new + attempt) * (j + 1.0) ** 2), False
        length = np.sqrt(squares)
        line[new] += length * kept
        for j in range(len(vector)):
            vector[j] *= 1 / length


@inner(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> float:
    result = 0.0
    for j in range(len(a)):
        result += a[j] * b[j]
    return result
