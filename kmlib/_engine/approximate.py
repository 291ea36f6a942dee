"""Squared distances from a tile of rows to all centres: fast, with a known error.

The screen uses |x - c|^2 = |x|^2 + |c|^2 - 2 x.c, one multiply-add a cell, usually in float32 and
always about an origin near the data. It decides nothing that its rounding could change: whatever
is in doubt goes to `exact_distance`, which alone defines the answer.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from kmlib._engine.arrays import UNWEIGHTED as UNWEIGHTED
from kmlib._engine.arrays import Array, empty, zeros
from kmlib._engine.arrays import frozen as frozen
from kmlib._engine.euclidean import exact_distance as exact_distance
from kmlib._engine.euclidean import find_origin as find_origin
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.shuffles import load_rows, turn_strip
from kmlib._engine.simd import (
    add_to,
    fill,
    lanes,
    load,
    load_quarter,
    multiply_add,
    per_line,
    prefetch,
    quarter_totals,
    store,
)
from kmlib._engine.vectors import STRIP

DEPTH = 128  # Columns transposed at a time: they stay in the first-level cache.
FEW = 32  # So few centres do not repay the transposing of long rows.
CACHED = 200_000  # A table of fewer cells stays in the cache, and needs no prefetching.
FLOOR = 1e-30  # Covers what underflows in float32, where the centres are scaled to about 1e6.
SINGLE = np.empty(0, np.float32)  # Asks for a screen in float32.


@register_jitable
def scan_cycles(k: int, d: int) -> float:
    """A rough cost of finding one row's nearest centre."""
    return 20 + (0.3 if d >= DEPTH and k <= FEW else 1.5) * d + k * (d + 5) / 30


@inner
def relative_error(tile: Array, d: int) -> float:
    """A screened distance is off by at most this share of |x|^2 + |c|^2."""
    rounding = 2.0**-24 if tile.itemsize == 4 else 2.0**-53
    return 2.1 * rounding * (min(d, DEPTH) + d // DEPTH + 10)


@inner(forceinline=True)
def ceiling_of(least: Any, own: Any, error: float) -> Any:
    """The most that a squared distance can be, given the least from the screen, and |x|^2."""
    return least * (1 + 5 * error) + own * (7 * error) + 3 * FLOOR


@inner(fastmath={"reassoc"})
def scale_for(centers: Array, origin: Array) -> float:
    """The power of two, which scales without rounding, that puts the centres within about 1e6."""
    reach = 0.0
    for c in range(len(centers)):
        squares = 0.0
        for j in range(len(origin)):
            squares += (centers[c, j] - origin[j]) ** 2
        reach = max(reach, squares)
    limit = 120.0 if origin.itemsize == 4 else 480.0  # Past this, the screen is merely less sure.
    return 2.0 ** min(max(20 - np.floor(np.log2(reach) / 2), -limit), limit) if reach else 1.0


@kernel(fastmath={"reassoc"})
def pack_centers(centers: Array, origin: Array, like: Array, scale: float) -> Any:
    """The frame: the origin; -2c and (a little under) |c|^2, scaled, in the precision of `like`
    and padded to an even number of centres; and the scale, which is chosen here if it is 0."""
    (k, d), scale = centers.shape, scale or scale_for(centers, origin)
    packed = zeros(padded_shape(k, d), like)
    norms = empty(len(packed), like)
    for c in range(len(packed)):
        squares, center = 0.0, centers[min(c, k - 1)]
        for j in range(d):
            cell = (center[j] - origin[j]) * scale
            packed[c, j] = -2 * cell
            squares += cell * cell
        norms[c] = squares * (1 - relative_error(packed, d))
    return origin, packed, norms, scale


@inner
def padded_shape(count: int, d: int) -> tuple[int, int]:
    """Kernels want an even number of vectors, padded with zeros to whole cache lines."""
    return count + count % 2, -(-d // 16) * 16


@kernel
def workspace(packed: Array) -> tuple[Array, Array, Array]:
    """Room for a tile, its scores, and exact distances."""
    width = lanes(packed)
    return (
        empty(DEPTH * width, packed),
        empty((len(packed) + 1) * width, packed),
        empty(2 * width, np.float64),
    )


@inner
def next_rows(X: Array, first: int, count: int, rows: Array, distant: bool) -> None:
    """Fill a tile's `rows` from `first` on, and ask memory for those that follow."""
    d = X.shape[1]
    for r in range(len(rows)):
        rows[r] = first + min(r, count - 1)
    if d <= DEPTH and distant:
        for cell in range(0, len(rows) * d, per_line(X)):
            prefetch(X, (first + len(rows)) * d + cell)


@inner(forceinline=True)
def _add_score(scores: Array, c: int, products: Any, norms: Array, start: int) -> None:
    at = c * lanes(scores)
    store(scores, at, products + (load(scores, at) if start else fill(scores, norms[c])))


@inner(forceinline=True)
def screen(X: Array, rows: Array, frame: Any, tile: Array, scores: Array) -> Any:
    """Score up to one tile of rows against every centre, and return a value `own` for each row.

    With `scores` read as one line of lanes a centre, `own + scores[c]` is at most the scaled
    squared distance to centre c, and short of it by at most twice the error. Up to the end of a
    tile, `rows` must be followed by rows that exist.
    """
    if X.shape[1] >= DEPTH and len(frame[1]) <= FEW:
        _along_rows(X, rows, frame, tile, scores)
    else:
        _across_rows(X, rows, frame, tile, scores)
    return (
        load(scores, len(frame[1]) * lanes(tile)) * (1 - relative_error(tile, X.shape[1])) - FLOOR
    )


@inner
def _along_rows(X: Array, rows: Array, frame: Any, tile: Array, scores: Array) -> None:
    """The scores, and then a line of |x|^2. A vector holds a few columns of each of four rows."""
    origin, packed, norms, scale = frame
    (k, padded), d, width = packed.shape, X.shape[1], lanes(tile)
    step, zero = width // 4, fill(tile, 0)
    for c in range(k + 1):
        store(scores, c * width, fill(tile, norms[c] if c < k else 0))
    for r in range(0, len(rows), 4):
        four = rows[r], rows[r + 1], rows[r + 2], rows[r + 3]
        ahead = (rows[r + 4] - rows[r] if r + 4 < len(rows) else 4) * d
        if X.size <= CACHED or d > 100 * per_line(X):  # The next four would crowd the cache.
            ahead = (4 if X.size <= CACHED else 24) * per_line(X)
        for start in range(0, d, 64 * step):
            stop, own, s0, s1 = min(start + 64 * step, d), zero, zero, zero
            for j in range(start, stop, step):  # The first two centres hide the wait for memory.
                for cell in range(ahead + j, ahead + j + step, per_line(X)):
                    prefetch(X, four[0] * d + cell)
                    prefetch(X, four[1] * d + cell)
                    prefetch(X, four[2] * d + cell)
                    prefetch(X, four[3] * d + cell)
                x = load_rows(X, four, j, d - j, origin, scale, tile)
                store(tile, 4 * (j - start), x)
                own, (s0, s1) = multiply_add(x, x, own), meet_two(x, packed, j, s0, s1)
            add_to(scores, k * width + r, quarter_totals(own))
            for c in range(0, k, 2):
                for j in range(start, stop if c else 0, step):
                    s0, s1 = meet_two(load(tile, 4 * (j - start)), packed, c * padded + j, s0, s1)
                add_to(scores, c * width + r, quarter_totals(s0))
                add_to(scores, (c + 1) * width + r, quarter_totals(s1))
                s0 = s1 = zero


@inner(forceinline=True)
def meet_two(x: Any, packed: Array, at: int, s0: Any, s1: Any) -> Any:
    """Add the products of four rows with the padded vector that holds cell `at`, and the next."""
    first, second = load_quarter(packed, at), load_quarter(packed, at + packed.shape[1])
    return multiply_add(x, first, s0), multiply_add(x, second, s1)


@inner
def _across_rows(X: Array, rows: Array, frame: Any, tile: Array, scores: Array) -> None:
    """The same as `_along_rows`. A vector holds one column of all the rows."""
    origin, packed, norms, scale = frame
    d, width = X.shape[1], lanes(tile)
    zero = own = fill(tile, 0)
    for start in range(0, d, DEPTH):
        depth = min(DEPTH, d - start)
        for j in range(0, depth, STRIP):
            if start + DEPTH + j < d and X.size > CACHED and j % per_line(X) == 0:
                for row in rows:  # The processor cannot follow this many rows by itself.
                    prefetch(X, row * d + start + DEPTH + j)
            if j + STRIP <= depth:  # A constant count compiles to plain loads.
                turn_strip(X, rows, start + j, STRIP, origin, scale, tile, j * width, width)
            else:
                turn_strip(X, rows, start + j, depth - j, origin, scale, tile, j * width, width)
        even = odd = zero
        for j in range(0, depth, 2):  # Two sums, so that neither waits for the other.
            x, y = load(tile, j * width), load(tile, (j + 1) * width)
            even, odd = multiply_add(x, x, even), multiply_add(y, y, odd)
        own = own + (even + odd)
        for c in range(0, len(packed), 4):  # Four centres at once: each load feeds four sums.
            s0 = s1 = s2 = s3 = zero
            c0, c1 = packed[c, start:], packed[c + 1, start:]
            if c + 2 == len(packed):
                for j in range(depth):
                    x = load(tile, j * width)
                    s0, s1 = multiply_add(x, c0[j], s0), multiply_add(x, c1[j], s1)
            else:
                c2, c3 = packed[c + 2, start:], packed[c + 3, start:]
                for j in range(depth):
                    x = load(tile, j * width)
                    s0, s1 = multiply_add(x, c0[j], s0), multiply_add(x, c1[j], s1)
                    s2, s3 = multiply_add(x, c2[j], s2), multiply_add(x, c3[j], s3)
                _add_score(scores, c + 2, s2, norms, start)
                _add_score(scores, c + 3, s3, norms, start)
            _add_score(scores, c, s0, norms, start)
            _add_score(scores, c + 1, s1, norms, start)
    store(scores, len(packed) * width, own)


@inner
def write_scores(scores: Array, out: Array) -> None:
    """Copy the scores to one line of `out` a row."""
    for r in range(len(out)):
        line, column = out[r], scores[r:]
        for c in range(len(line)):
            line[c] = column[unsigned(c * lanes(scores))]
