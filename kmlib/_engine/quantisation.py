"""A copy of the rows in 16 bits, which proves that most labels still hold.

A row is kept as its length from a middle point, and its direction in integers. The integers are
paired, and transposed into tiles once and for all. Beside `screen`, that is at most half as much to
read, no transposing, and half the multiplications. It is coarse, so it only tightens bounds.
"""

from typing import Any

import numpy as np

from kmlib._engine.approximate import FLOOR, Array
from kmlib._engine.arrays import recast, zeros
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.shuffles import look_up, turn_strip
from kmlib._engine.simd import (
    as_floats,
    as_pairs,
    fill,
    if_less,
    if_same,
    lanes,
    load,
    maximum,
    minimum,
    multiply_add,
    multiply_add_pairs,
    root,
    store,
)
from kmlib._engine.vectors import STRIP

UNIT = 32_700  # The length of a direction. Two of them have a dot product that fits in 32 bits.
LENGTH, FACTOR, NORM = 0, 1, 2  # The lines of numbers about the centres.


def worth_drawing(n: int, d: int) -> bool:
    """Few rows do not fill the tiles. In very many columns, rounding leaves too much in doubt."""
    return n > 256 and d <= 1536


@inner
def _errors(d: int) -> tuple[float, float]:
    """The most that a cosine is off by, and a squared length as a share of itself."""
    return 1.01 * np.sqrt(d) / UNIT + 1e-6, (d / 2 + 16) * 2.0**-24


@inner
def sketch_tile(
    X: Array, rows: Array, middle: Array, scale: float, tile: Array, words: Array
) -> Any:
    """Write the directions of a tile of rows to `words`. Returns the lengths (NaN: too long)."""
    d, width = X.shape[1], lanes(tile)
    for j in range(0, d, STRIP):
        turn_strip(X, rows, j, min(STRIP, d - j), middle, scale, tile, j * width, width)
    even = odd = fill(tile, FLOOR)
    for j in range(0, d, 2):
        x, y = load(tile, j * width), load(tile, (j + 1) * width)
        even, odd = multiply_add(x, x, even), multiply_add(y, y, odd)
    lengths = root(if_less(even + odd, 1e36, even + odd, np.nan))
    stretch = fill(tile, UNIT) / lengths
    for j in range(0, d, 2):
        x, y = load(tile, j * width), load(tile, (j + 1) * width)
        store(words, j // 2 * width, as_pairs(x * stretch, y * stretch))
    return lengths


@kernel(fastmath={"reassoc"})
def sketch_centers(centers: Array, middle: Array, scale: float) -> tuple[Array, Array]:
    """The directions of the centres, padded to an even number, and the three lines about them."""
    k, d = centers.shape
    directions = zeros((k + k % 2, (d + 1) // 2), np.int32)
    about = zeros((3, -(-k // 32) * 32), np.float32)
    about[NORM, len(directions) - 1] = np.inf  # Unless it is a real centre.
    for c in range(k):
        squares = FLOOR
        for j in range(d):
            squares += ((centers[c, j] - middle[j]) * scale) ** 2
        length = np.sqrt(squares)
        stretch, cells = scale * UNIT / length, recast(directions, np.int16)[c * (d + d % 2) :]
        for j in range(d):
            cells[j] = np.int32(np.rint((centers[c, j] - middle[j]) * stretch))
        about[LENGTH, c], about[FACTOR, c] = length, -2 * length / UNIT**2
        about[NORM, c] = squares * (1 - _errors(d)[1])
    return directions, about


@inner(forceinline=True)
def _enter(c: int, dots: Any, lengths: Any, labels: Any, about: Array, scores: Any) -> Any:
    """Note the score of centre c: as a row's own, or among its others."""
    own, others = scores
    score = multiply_add(
        as_floats(dots) * lengths, about[FACTOR, unsigned(c)], about[NORM, unsigned(c)]
    )
    return if_same(labels, c, score, own), if_same(labels, c, others, minimum(score, others))


@inner(forceinline=True)
def bound_tile(words: Array, lengths: Any, labels: Any, centers: Any) -> Any:
    """For a tile of sketched rows, at least the distance to their own centres, and at most that to
    any other. Both are NaN for a row that is too long."""
    directions, about = centers
    pairs, width = directions.shape[1], lanes(words)
    cosine_error, square_error = _errors(2 * pairs)
    start = fill(words, np.int32(cosine_error * UNIT**2 + 1))  # So that no score is too high.
    scores = fill(lengths, 1e36), fill(lengths, 1e36)
    for c in range(0, len(directions), 2):
        s0 = s1 = start
        for j in range(unsigned(pairs)):
            x = load(words, j * unsigned(width))
            s0 = multiply_add_pairs(x, directions[unsigned(c), j], s0)
            s1 = multiply_add_pairs(x, directions[unsigned(c + 1), j], s1)
        scores = _enter(c, s0, lengths, labels, about, scores)
        scores = _enter(c + 1, s1, lengths, labels, about, scores)
    squares, reach = lengths * lengths, look_up(about[LENGTH], labels)
    least = squares * (1 - square_error) - 4 * FLOOR
    doubt = lengths * reach * (4.01 * cosine_error) + (squares + reach * reach) * (2 * square_error)
    upper = root(least + scores[0] + doubt + 8 * FLOOR)
    return upper, root(maximum(fill(lengths, 0), least + scores[1]))
