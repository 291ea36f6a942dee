"""The nearest centre of each row, and the distances to all of them."""

from typing import Any

import numpy as np

from kmlib._engine.approximate import (
    TINY,
    Packed,
    next_rows,
    prepare_scan,
    relative_error,
    scan,
    scan_additions,
    upper_bound,
)
from kmlib._engine.arrays import Array, empty
from kmlib._engine.euclidean import exact_distance
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import (
    fill,
    first_bits,
    if_less,
    lanes,
    load,
    lowest_bit,
    maximum,
    minimum,
    not_above,
    root,
    store,
)
from kmlib._engine.tuning import CACHED
from kmlib._engine.vectors import LANES

FAR = 1e36  # A square that overflows in float32 is at least this.


@inner
def nearest_in_tile(
    X: Array, rows: Array, count: int, centers: Array, packed: Packed, scratch: Any
) -> int:
    """Find the nearest centre of `count` rows. Of equally near ones, the first wins.

    Line 0 of the tile gets the labels. In the packed scale, line 1 gets at least the distance to
    the nearest centre, and line 2 at most that to the second nearest.
    Returns the number of ties, or -1 if a distance is not finite.
    """
    tile, scores, exact = scratch
    width, scale = lanes(tile), packed.scale
    for r in range(count, width):
        rows[r] = rows[0]
    own = scan(X, rows[: count + -count % 4], packed, tile, scores)
    zero = label = fill(tile, 0)
    best = second = fill(tile, np.inf)
    for c in range(len(centers)):
        score = load(scores, c * width)
        second = minimum(maximum(score, best), second)
        label = if_less(score, best, c, label)
        best = minimum(score, best)
    most = upper_bound(own + best, own, relative_error(tile, scan_additions(X.shape[1])))
    upper, lower = root(most), root(minimum(fill(tile, FAR), maximum(zero, own + second)))
    store(tile, 0, label)
    store(tile, width, upper)
    store(tile, 2 * width, lower)
    doubtful = not_above(lower, upper) & first_bits(count)
    if not doubtful:
        return 0

    # Measure exactly to each centre that the scan could not rule out.
    near, far, beyond = exact[:width], exact[width:], fill(tile, np.inf)
    for r in range(2 * width):
        exact[r] = np.inf
    for c in range(len(centers)):
        least = own + load(scores, c * width)
        beyond = if_less(most, least, minimum(least, beyond), beyond)
        rivals = not_above(least, most) & doubtful
        while rivals:
            r = lowest_bit(rivals)
            rivals &= rivals - 1
            distance = exact_distance(X, rows[r], centers, c)
            if distance < near[r]:
                near[r], far[r], tile[r] = distance, near[r], c
            elif distance < far[r]:
                far[r] = distance
    store(tile, 3 * width, root(minimum(beyond, FAR)))
    ties = 0
    while doubtful:
        r = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        if near[r] == np.inf:
            return -1
        ties += near[r] == far[r]
        tile[width + r] = np.sqrt(near[r]) * scale * (1 + 1e-6) + TINY
        tile[2 * width + r] = min(np.sqrt(far[r]) * scale, tile[3 * width + r]) * (1 - 1e-6)
    return ties


@kernel
def label_rows(
    X: Array, start: int, stop: int, centers: Array, labels: Array, squares: Array
) -> bool:
    """Fill `labels`, and `squares` unless it is empty. False if a distance is not finite."""
    packed, tile, scores = prepare_scan(X, centers, np.float32)
    scratch, rows = (tile, scores, empty(2 * LANES, np.float64)), empty(LANES, np.intp)
    for first in range(start, stop, len(rows)):
        count = min(len(rows), stop - first)
        next_rows(X, first, count, rows, X.size > CACHED)
        if nearest_in_tile(X, rows, count, centers, packed, scratch) < 0:
            return False
        found = labels[first:]
        for r in range(count):
            found[r] = tile[r]
        for i in range(first, first + count if len(squares) else 0):
            squares[i] = exact_distance(X, i, centers, labels[i])
    return True


@kernel
def measure_rows(X: Array, start: int, stop: int, centers: Array, out: Array) -> bool:
    """Fill `out` with the distances to all centres. False if one is not finite."""
    packed, tile, scores = prepare_scan(X, centers, X)
    width, k, unit = lanes(tile), len(centers), 1 / packed.scale
    rows = empty(width, np.intp)
    # The dot-product form loses the digits of a distance that is small beside |x|.
    trusted = 0.1 if tile.itemsize == 4 else 1e-3
    error = relative_error(tile, scan_additions(X.shape[1]))
    for first in range(start, stop, width):
        count = min(width, stop - first)
        next_rows(X, first, count, rows, X.size > CACHED)
        own = scan(X, rows, packed, tile, scores) * (1 / (1 - error))
        for c in range(k):
            square = own + load(scores, c * width) + packed.norms[c] * error
            store(scores, c * width, root(square) * unit)
            doubtful = not_above(square, own * trusted + TINY * 1e8)
            while doubtful:
                r = lowest_bit(doubtful)
                doubtful &= doubtful - 1
                exact = exact_distance(X, rows[r], centers, c)
                if not exact < np.inf:
                    return False
                scores[c * width + r] = np.sqrt(exact)
        _write_scores(scores, out[first : first + count])
    return True


@inner
def _write_scores(scores: Array, out: Array) -> None:
    """Copy the scores to one line of `out` a row."""
    for r in range(len(out)):
        line, column = out[r], scores[r:]
        for c in range(len(line)):
            line[c] = column[unsigned(c * lanes(scores))]
