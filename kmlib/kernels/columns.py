"""Single passes over the columns of a block of rows.

A row of a few columns cannot fill a vector register, so the loops see a block as one flat run of
values, cut into lines of several whole rows.
"""

from collections.abc import Iterator

import numpy as np

from kmlib.kernels.jit import kernel
from kmlib.kernels.simd import fill, load_strip, multiply_add, prefetch, total
from kmlib.kernels.vectors import STRIP

LINE = 256  # values in a line, unless one row is longer
AHEAD = 512  # values between the one being read and the one asked for


def column_sums(block: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each column's minimum and maximum, and the sum and sum of squares of `block - block[0]`."""
    origin = _line(block[0], block)
    totals = np.zeros((4, len(origin)))
    totals[:2] = origin
    _accumulate(_flat(block), origin, totals[0], totals[1], totals[2], totals[3])
    low, high, sums, squares = totals.reshape(4, -1, block.shape[1])
    return low.min(axis=0), high.max(axis=0), sums.sum(axis=0), squares.sum(axis=0)


def rescale(block: np.ndarray, offset: np.ndarray, scale: np.ndarray, out: np.ndarray) -> bool:
    """Write `(block - offset) / scale`, worked out in float64, to `out`. True if all is finite."""
    return _rescale(_flat(block), _line(offset, block), _line(scale, block), out.reshape(-1))


def project(block: np.ndarray, mean: np.ndarray, axes: np.ndarray, out: np.ndarray) -> bool:
    """Write `(block - mean) @ axes.T` to `out`, for a few axes. True if all is finite."""
    return _project(_flat(block), _flat(mean), _flat(axes), out)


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
def _accumulate(
    flat: np.ndarray,
    origin: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    for start in range(0, len(flat), len(origin)):
        line = flat[start : start + len(origin)]
        for j in range(len(line)):
            value = np.float64(line[j])
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
            step = value - origin[j]
            sums[j] += step
            squares[j] += step * step


@kernel
def _rescale(flat: np.ndarray, offset: np.ndarray, scale: np.ndarray, out: np.ndarray) -> bool:
    finite = True
    for start in range(0, len(flat), len(offset)):
        line, result = flat[start : start + len(offset)], out[start : start + len(offset)]
        for j in range(len(line)):
            result[j] = (line[j] - offset[j]) / scale[j]
            finite &= abs(result[j]) < np.inf
    return finite


@kernel
def _project(flat: np.ndarray, mean: np.ndarray, axes: np.ndarray, out: np.ndarray) -> bool:
    d, count, finite = len(mean), out.shape[1], True
    for i in range(len(out)):
        for a in range(0, count, 2):  # Two axes share each load of the row.
            b = min(a + 1, count - 1)
            first = second = fill(load_strip(mean, 0, 0), 0.0)
            for j in range(0, d, STRIP):
                prefetch(flat, i * d + j + AHEAD)
                step = load_strip(flat, i * d + j, d - j) - load_strip(mean, j, d - j)
                first = multiply_add(step, load_strip(axes, a * d + j, d - j), first)
                second = multiply_add(step, load_strip(axes, b * d + j, d - j), second)
            out[i, a], out[i, b] = total(first), total(second)
            finite &= abs(out[i, a]) + abs(out[i, b]) < np.inf
    return finite
