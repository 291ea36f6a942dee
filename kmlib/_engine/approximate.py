"""Squared distances from a tile of rows to all centres: fast, with a known error.

They are |x - c|^2 = |x|^2 + |c|^2 - 2 x.c, one multiply-add a value, usually in float32 and always
about an origin near the data. They decide nothing that their rounding could change: whatever is in
doubt goes to `exact_distance`, which alone defines the answer.
"""

from typing import Any, NamedTuple

import numpy as np

from kmlib._engine.arrays import Array, empty, zeros
from kmlib._engine.euclidean import write_origin
from kmlib._engine.jit import inner
from kmlib._engine.shuffles import load_rows, transpose_strip
from kmlib._engine.simd import (
    add_to,
    fill,
    four_zeros,
    lanes,
    load,
    load_like,
    load_quarter,
    multiply_add,
    per_line,
    prefetch,
    quarter_totals,
    store,
)
from kmlib._engine.tuning import CACHED, COLUMN_BLOCK, FEW_CENTERS
from kmlib._engine.vectors import AVX512, STRIP

TINY = 1e-30  # Covers what underflows in float32, where the centres are scaled to about 1e6.


class Packed(NamedTuple):
    """Centres, moved to an origin and scaled. The last is repeated to fill the arrays."""

    origin: Array
    vectors: Array  # -2c
    norms: Array  # A little under |c|^2.
    scale: float


@inner
def relative_error(like: Array, additions: int) -> float:
    """A distance in this precision is off by at most this share of |x|^2 + |c|^2, if no product
    passes through more than so many additions."""
    return 2.1 * (2.0**-24 if like.itemsize == 4 else 2.0**-53) * (additions + 10)


@inner
def scan_additions(d: int) -> int:
    return min(d, COLUMN_BLOCK) + d // COLUMN_BLOCK


@inner(forceinline=True)
def upper_bound(least: Any, own: Any, error: float) -> Any:
    """The most that a squared distance can be, given the least that it can be, and |x|^2."""
    return least * (1 + 5 * error) + own * (7 * error) + 3 * TINY


@inner(fastmath={"reassoc"})
def scale_for(centers: Array, origin: Array) -> float:
    """The power of two, which scales without rounding, that puts the centres within about 1e6."""
    reach = 0.0
    for c in range(len(centers)):
        squares, center = 0.0, centers[c]
        for j in range(len(origin)):
            squares += (center[j] - origin[j]) * (center[j] - origin[j])
        reach = max(reach, squares)
    limit = 120.0 if origin.itemsize == 4 else 480.0  # Past this, more is merely in doubt.
    return 2.0 ** min(max(20 - np.floor(np.log2(reach) / 2), -limit), limit) if reach else 1.0


@inner(fastmath={"reassoc"})
def pack_centers(centers: Array, packed: Packed, error: float) -> None:
    """Fill the vectors and the norms."""
    origin, vectors, norms, scale = packed
    for c in range(len(vectors)):
        squares, center, vector = 0.0, centers[min(c, len(centers) - 1)], vectors[c]
        for j in range(len(center)):
            value = (center[j] - origin[j]) * scale
            vector[j] = -2 * value
            squares += value * value
        norms[c] = squares * (1 - error)


@inner
def padded_shape(count: int, d: int) -> tuple[int, int]:
    """Kernels want an even number of vectors, padded with zeros to whole cache lines."""
    return count + count % 2, -(-d // 16) * 16


@inner(allocates=True)
def prepare_scan(X: Array, centers: Array, like: Any) -> tuple[Packed, Array, Array]:
    """The centres packed in the precision of `like`, and room for a tile and its scores."""
    (k, d), origin = centers.shape, empty(X.shape[1], X)
    write_origin(X, origin)
    vectors = zeros(padded_shape(k, d), like)
    packed = Packed(origin, vectors, empty(len(vectors), like), scale_for(centers, origin))
    pack_centers(centers, packed, relative_error(vectors, scan_additions(d)))
    return packed, empty(COLUMN_BLOCK * lanes(vectors), like), empty((k + 2) * lanes(vectors), like)


@inner
def next_rows(X: Array, first: int, count: int, rows: Array, large: bool) -> None:
    """Fill a tile's `rows` from `first` on, and ask memory for those that follow."""
    d = X.shape[1]
    for r in range(len(rows)):
        rows[r] = first + min(r, count - 1)
    if d <= COLUMN_BLOCK and large:
        for value in range(0, len(rows) * d, per_line(X)):
            prefetch(X, (first + len(rows)) * d + value)


@inner(forceinline=True)
def _add_score(scores: Array, c: int, products: Any, norms: Array, start: int) -> None:
    at = c * lanes(scores)
    store(scores, at, products + (load(scores, at) if start else fill(scores, norms[c])))


@inner(forceinline=True)
def scan(X: Array, rows: Array, packed: Packed, tile: Array, scores: Array) -> Any:
    """Score up to one tile of rows against every centre, and return a value `own` for each row.

    With `scores` read as one line of lanes a centre, `own + scores[c]` is at most the scaled
    squared distance to centre c, and short of it by at most twice the error. `rows` has a multiple
    of four rows, and up to the end of a tile must be followed by rows that exist.
    """
    if X.shape[1] >= COLUMN_BLOCK and len(packed.vectors) <= FEW_CENTERS:
        _along_rows(X, rows, packed, tile, scores)
    else:
        _across_rows(X, rows, packed, tile, scores)
    error = relative_error(tile, scan_additions(X.shape[1]))
    return load(scores, len(packed.vectors) * lanes(tile)) * (1 - error) - TINY


@inner
def _along_rows(X: Array, rows: Array, packed: Packed, tile: Array, scores: Array) -> None:
    """The scores, and then a line of |x|^2. A vector holds a few columns of each of four rows."""
    origin, vectors, norms, scale = packed
    (k, padded), d, width = vectors.shape, X.shape[1], lanes(tile)
    zero, line = four_zeros(tile), per_line(X)
    step = lanes(zero) // 4
    for c in range(k + 1):
        store(scores, c * width, fill(tile, norms[c] if c < k else 0))
    for r in range(0, len(rows), 4):
        four = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
        ahead = (rows[r + 4] - rows[r] if r + 4 < len(rows) else 4) * d
        if X.size <= CACHED or d > 100 * line:  # The next four would fill the cache.
            ahead = (4 if X.size <= CACHED else 24) * line
        for start in range(0, d, 64 * step):
            stop, own, s0, s1 = min(start + 64 * step, d), zero, zero, zero
            for j in range(start, stop, step):
                new_line = step >= line or j % line == 0
                for value in range(ahead + j, ahead + j + step * new_line, line):
                    prefetch(X, four[0] * d + value)
                    prefetch(X, four[1] * d + value)
                    prefetch(X, four[2] * d + value)
                    prefetch(X, four[3] * d + value)
                if j + step <= d:  # A constant count compiles to plain loads.
                    x = load_rows(X, four, j, step, origin, scale, tile)
                else:
                    x = load_rows(X, four, j, d - j, origin, scale, tile)
                store(tile, 4 * (j - start), x)
                own = multiply_add(x, x, own)
                if AVX512:  # Its registers hold two centres too, which hide the wait for memory.
                    s0, s1 = multiply_two(x, vectors, j, s0, s1)
            add_to(scores, k * width + r, quarter_totals(own))
            for c in range(0, k, 2):
                for j in range(start, stop if c or not AVX512 else 0, step):
                    x = load_like(tile, 4 * (j - start), zero)
                    s0, s1 = multiply_two(x, vectors, c * padded + j, s0, s1)
                add_to(scores, c * width + r, quarter_totals(s0))
                add_to(scores, (c + 1) * width + r, quarter_totals(s1))
                s0 = s1 = zero


@inner(forceinline=True)
def multiply_two(x: Any, vectors: Array, at: int, s0: Any, s1: Any) -> Any:
    """Add the products of four rows with the padded vector that holds value `at`, and the next."""
    first, second = load_quarter(vectors, at, x), load_quarter(vectors, at + vectors.shape[1], x)
    return multiply_add(x, first, s0), multiply_add(x, second, s1)


@inner
def _across_rows(X: Array, rows: Array, packed: Packed, tile: Array, scores: Array) -> None:
    """The same as `_along_rows`. A vector holds one column of all the rows."""
    origin, vectors, norms, scale = packed
    d, width = X.shape[1], lanes(tile)
    zero = own = fill(tile, 0)
    for start in range(0, d, COLUMN_BLOCK):
        depth = min(COLUMN_BLOCK, d - start)
        for j in range(0, depth, STRIP):
            if start + COLUMN_BLOCK + j < d and X.size > CACHED and j % per_line(X) == 0:
                for row in rows:  # The processor cannot follow this many rows by itself.
                    prefetch(X, row * d + start + COLUMN_BLOCK + j)
            if j + STRIP <= depth:  # A constant count compiles to plain loads.
                transpose_strip(X, rows, start + j, STRIP, origin, scale, tile, j * width, width)
            else:
                transpose_strip(
                    X, rows, start + j, depth - j, origin, scale, tile, j * width, width
                )
        even = odd = zero
        for j in range(0, depth, 2):  # Two sums, so that neither waits for the other.
            x, y = load(tile, j * width), load(tile, (j + 1) * width)
            even, odd = multiply_add(x, x, even), multiply_add(y, y, odd)
        own = own + (even + odd)
        for c in range(0, len(vectors), 4):  # Four centres at once: each load feeds four sums.
            s0 = s1 = s2 = s3 = zero
            c0, c1 = vectors[c, start:], vectors[c + 1, start:]
            if c + 2 == len(vectors):
                for j in range(depth):
                    x = load(tile, j * width)
                    s0, s1 = multiply_add(x, c0[j], s0), multiply_add(x, c1[j], s1)
            else:
                c2, c3 = vectors[c + 2, start:], vectors[c + 3, start:]
                for j in range(depth):
                    x = load(tile, j * width)
                    s0, s1 = multiply_add(x, c0[j], s0), multiply_add(x, c1[j], s1)
                    s2, s3 = multiply_add(x, c2[j], s2), multiply_add(x, c3[j], s3)
                _add_score(scores, c + 2, s2, norms, start)
                _add_score(scores, c + 3, s3, norms, start)
            _add_score(scores, c, s0, norms, start)
            _add_score(scores, c + 1, s1, norms, start)
    store(scores, len(vectors) * width, own)
