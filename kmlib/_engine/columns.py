"""Single passes over the columns of a block of rows.

A row of a few columns cannot fill a vector register, so the loops see a block as one flat run of
values, cut into lines of several whole rows.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kmlib._engine.arrays import Array, aligned_zeros
from kmlib._engine.jit import inner, kernel
from kmlib._engine.simd import load_strip, maximum, minimum, prefetch, store
from kmlib._engine.threads import map_parts, share_out
from kmlib._engine.tuning import BLOCK, LINE, summary_parts
from kmlib._engine.vectors import STRIP


def block_rows(rows: Array) -> int:
    """Rows to take at a time, so that temporary arrays stay small."""
    return max(BLOCK // rows.shape[1], 64)


def map_blocks(function: Callable[[Array], Any], rows: Array) -> list[Any]:
    """`function(block)` for the blocks of a table, on the pool."""
    return map_parts(lambda a, b: function(rows[a:b]), len(rows), summary_parts(*rows.shape))


def column_sums(block: Array) -> tuple[Array, ...]:
    """Each column's minimum and maximum, and the sum and sum of squares of `block - block[0]`."""
    origin = _line(block[0], block)
    totals = aligned_zeros(4, -(-len(origin) // STRIP) * STRIP)
    _accumulate(_flat(block), origin, totals)
    if len(origin) == block.shape[1]:
        return tuple(totals[:, : len(origin)])
    low, high, sums, squares = totals[:, : len(origin)].reshape(4, -1, block.shape[1])
    return low.min(axis=0), high.max(axis=0), sums.sum(axis=0), squares.sum(axis=0)


def rescale(rows: Array, offset: Array, scale: Array) -> tuple[Array, bool]:
    """`(rows - offset) / scale`, worked out in float64, and whether all of it is finite."""
    out, lines = np.empty(rows.shape, rows.dtype), (_line(offset, rows), _line(scale, rows))

    def part(start: int, stop: int) -> bool:
        return _rescale(_flat(rows[start:stop]), *lines, out[start:stop].reshape(-1))

    return out, all(share_out(part, len(rows), rows.size))


def centred_tiles(
    block: Array, origin: Array, height: int, precision: Any = np.float64
) -> Iterator[tuple[slice, Array]]:
    """Each run of `height` rows, and those rows less `origin`, in one reused buffer."""
    n, d = block.shape
    buffer, flat = np.empty((min(n, height), d), precision), _flat(block)
    offset = _line(origin, block)
    for start in range(0, n, height):
        _rescale(flat[start * d : (start + height) * d], offset, None, buffer.reshape(-1))
        yield slice(start, start + height), buffer[: n - start]


def _line(row: Array, block: Array) -> Array:
    n, d = block.shape
    line = np.empty((8 * (LINE // (8 * d)) if 8 * d <= LINE <= n else 1, d))
    line[:] = row
    return line.reshape(-1)


def _flat(block: Array) -> Array:
    flat = block.ravel()
    flat.flags.writeable = False  # one compiled version serves read-only input too
    return flat


@kernel(allocates=False)
def _accumulate(flat: Array, origin: Array, totals: Array) -> None:
    length, padded = len(origin), totals.shape[1]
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


@inner
def _last(flat: Array, at: int, origin: Array, j: int) -> Any:
    """A strip near the end. Past the end it holds the origin, which changes no total."""
    count = max(0, min(len(origin) - j, len(flat) - at))
    beyond = load_strip(origin, j, len(origin) - j) - load_strip(origin, j, count)
    return load_strip(flat, at, count) + beyond


@kernel(allocates=False)
def _rescale(flat: Array, offset: Array, scale: Any, out: Array) -> bool:
    finite = True
    for start in range(0, len(flat), len(offset)):
        line, result = flat[start : start + len(offset)], out[start : start + len(offset)]
        for j in range(len(line)):
            if scale is None:
                result[j] = line[j] - offset[j]
            else:
                result[j] = (line[j] - offset[j]) / scale[j]
                finite &= abs(result[j]) < np.inf
    return finite
