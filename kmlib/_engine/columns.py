"""Single passes over the columns of a block of rows.

A row of a few columns cannot fill a vector register, so the loops see a block as one flat run of
values, cut into lines of several whole rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kmlib._engine.arrays import zeros
from kmlib._engine.jit import inner, kernel
from kmlib._engine.simd import load_strip, maximum, minimum, prefetch, store
from kmlib._engine.vectors import STRIP

LINE = 256  # values in a line, unless one row is longer


def column_sums(block: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's minimum and maximum, and the sum and sum of squares of `block - block[0]`."""
    totals = _accumulate(_flat(block), _line(block[0], block))
    low, high, sums, squares = totals.reshape(4, -1, block.shape[1])
    return low.min(axis=0), high.max(axis=0), sums.sum(axis=0), squares.sum(axis=0)


def rescale(block: np.ndarray, offset: np.ndarray, scale: np.ndarray, out: np.ndarray) -> bool:
    """Write `(block - offset) / scale`, worked out in float64, to `out`. True if all is finite."""
    return _rescale(_flat(block), _line(offset, block), _line(scale, block), out.reshape(-1))


def centred_tiles(
    block: np.ndarray, origin: np.ndarray, height: int
) -> Iterator[tuple[slice, np.ndarray]]:
    """Each run of `height` rows, and those rows less `origin`, in one reused float64 buffer."""
    n, d = block.shape
    buffer, flat = np.empty((min(n, height), d)), _flat(block)
    offset = _line(origin, block)
    ones = np.ones_like(offset)
    for start in range(0, n, height):
        _rescale(flat[start * d : (start + height) * d], offset, ones, buffer.reshape(-1))
        yield slice(start, start + height), buffer[: n - start]


def _line(row: np.ndarray, block: np.ndarray) -> np.ndarray:
    n, d = block.shape
    line = np.empty((8 * (LINE // (8 * d)) if 8 * d <= LINE <= n else 1, d))
    line[:] = row
    return line.reshape(-1)


def _flat(block: np.ndarray) -> np.ndarray:
    flat = block.reshape(-1)
    flat.flags.writeable = False  # one compiled version serves read-only input too
    return flat


@kernel
def _accumulate(flat: np.ndarray, origin: np.ndarray) -> np.ndarray:
    length = len(origin)
    padded = -(-length // STRIP) * STRIP
    totals = zeros((4, padded), np.float64)
    for j in range(length):
        totals[0, j] = totals[1, j] = origin[j]
    for start in range(0, len(flat), 4 * length):  # Four lines for each visit to the totals.
        whole, ahead = start + 4 * length <= len(flat), 4 * length if length <= 1024 else 256
        for j in range(0, length, STRIP):
            middle = load_strip(origin, j, length - j)
            low, high = load_strip(totals, j, STRIP), load_strip(totals, padded + j, STRIP)
            sums = load_strip(totals, 2 * padded + j, STRIP)
            squares = load_strip(totals, 3 * padded + j, STRIP)
            for line in range(4):
                at = start + line * length + j
                prefetch(flat, at + ahead)
                value = load_strip(flat, at, length - j) if whole else _last(flat, at, origin, j)
                low, high, step = minimum(value, low), maximum(value, high), value - middle
                sums, squares = sums + step, squares + step * step
            store(totals, j, low)
            store(totals, padded + j, high)
            store(totals, 2 * padded + j, sums)
            store(totals, 3 * padded + j, squares)
    return totals[:, :length]


@inner
def _last(flat: np.ndarray, at: int, origin: np.ndarray, j: int) -> Any:
    """A strip near the end. Past the end it holds the origin, which changes no total."""
    count = max(0, min(len(origin) - j, len(flat) - at))
    beyond = load_strip(origin, j, len(origin) - j) - load_strip(origin, j, count)
    return load_strip(flat, at, count) + beyond


@kernel
def _rescale(flat: np.ndarray, offset: np.ndarray, scale: np.ndarray, out: np.ndarray) -> bool:
    finite = True
    for start in range(0, len(flat), len(offset)):
        line, result = flat[start : start + len(offset)], out[start : start + len(offset)]
        for j in range(len(line)):
            result[j] = (line[j] - offset[j]) / scale[j]
            finite &= abs(result[j]) < np.inf
    return finite
