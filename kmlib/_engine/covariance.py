"""The scatter matrix C'C and the Gram matrix CC' of a centred table C, which is itself never held.

A tile at a time is centred, and BLAS multiplies it by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpstrf

from kmlib._common.validation import as_matrix
from kmlib._engine.arrays import Array, frozen
from kmlib._engine.blas import serial_blas
from kmlib._engine.columns import centred_tiles
from kmlib._engine.euclidean import find_origin
from kmlib._engine.threads import map_tasks
from kmlib._engine.tuning import TILE, square_parts
from kmlib.scaling import Summary, summarise


@dataclass(frozen=True, eq=False)
class Scatter:
    """What PCA needs to know of some rows: their count and mean, and C'C about that mean."""

    count: int
    mean: Array
    matrix: Array

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: "Scatter") -> "Scatter":
        """The scatter of both sets of rows."""
        count, step = self.count + other.count, other.mean - self.mean
        matrix = np.outer(step, step * (self.count * other.count / count))
        matrix += self.matrix
        matrix += other.matrix
        return Scatter(count, self.mean + step * (other.count / count), matrix)


@serial_blas()
def scatter_of(X: ArrayLike) -> Scatter:
    """The scatter of a table."""
    return find_scatter(frozen(as_matrix(X, finite=False)), np.float64)


@np.errstate(over="ignore", invalid="ignore")
def find_scatter(rows: Array, precision: type) -> Scatter:
    """That of a checked matrix. Products are taken in `precision`, if that can hold them."""
    (n, d), origin = rows.shape, find_origin(rows)

    def add(start: int, stop: int, totals: Array) -> None:
        _, tile = next(centred_tiles(rows[start:stop], origin, stop - start, precision))
        totals[:d] += tile.T @ tile
        totals[d] += np.ones(len(tile), precision) @ tile

    totals = _sum_over_tiles(add, n, d)
    matrix, sums, shift = totals[:d], totals[d], totals[d] / n
    matrix -= sums[:, None] * shift
    largest = matrix.diagonal().max()
    sound = _suits_float32(largest / n) and (sums * shift).max() < 10 * largest
    if precision != np.float64 and not sound:
        return find_scatter(rows, np.float64)
    if not 1e-200 < largest < 1e200:
        summarise(rows).require_squares()
    return Scatter(n, origin + shift, matrix)


def find_gram(rows: Array, summary: Summary, precision: type) -> Array:
    """The Gram matrix of a checked matrix, with products as in `find_scatter`."""
    (n, d), mean = rows.shape, summary.mean
    precision = precision if _suits_float32(summary.squares.max() / n) else np.float64

    def add(start: int, stop: int, totals: Array) -> None:
        tile: Array = np.empty((n, stop - start), precision)
        np.subtract(rows[:, start:stop], mean[start:stop], out=tile)
        totals[:n] += tile @ tile.T

    return _sum_over_tiles(add, d, n)[:n]


@serial_blas()
def reduce_columns(rows: Array) -> Array:
    """Rows as far apart as those of a checked matrix, in no more columns than there are rows.

    They are a Cholesky factor of the Gram matrix.
    """
    gram = find_gram(rows, summarise(rows), np.float64)
    factor, order, rank, _ = dpstrf(gram.T, overwrite_a=True)
    for row, line in enumerate(factor.T):
        line[row + 1 :] = 0  # What is left of the Gram matrix.
    return factor.T[order.argsort(), : max(rank, 1)]


def _suits_float32(variance: float) -> bool:
    return 1e-20 < variance < 1e20


def _sum_over_tiles(add: Callable[[int, int, Array], None], length: int, side: int) -> Array:
    """What `add(start, stop, totals)` sums along a table's long side: a square and a line."""
    parts = [np.zeros((side + 1, side)) for _ in range(square_parts(length, side))]
    size, height = -(-length // len(parts)), max(TILE // side, min(side, 1024))

    @np.errstate(over="ignore", invalid="ignore")
    def add_tiles(done: int, part: int) -> None:
        stop = min(part * size + min(done + 8 * height, size), length)
        for start in range(part * size + done, stop, height):
            add(start, min(start + height, stop), parts[part])

    for done in range(0, size, 8 * height):  # A few tiles at a time, to let Ctrl-C through.
        map_tasks(partial(add_tiles, done), range(len(parts)))
    while len(parts) > 1:
        parts[0] += parts.pop()
    return parts[0]
