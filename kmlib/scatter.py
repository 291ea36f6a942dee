"""The scatter matrix C'C and the Gram matrix CC' of a centred table C, which is itself never held.

Threads and Dask both take the `scatter` of each block of rows, and `merge` them.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from kmlib.kernels.products import add_column_products, add_row_products, as_square, blank_products
from kmlib.kernels.screen import find_origin, frozen
from kmlib.kernels.threads import map_parts
from kmlib.scaling import Summary, summary_of
from kmlib.validation import as_matrix


@dataclass(frozen=True, eq=False)
class Scatter:
    """What PCA needs to know of some rows: their count and mean, and C'C about that mean."""

    count: int
    mean: np.ndarray
    matrix: np.ndarray

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: "Scatter") -> "Scatter":
        """The scatter of both sets of rows."""
        count, step = self.count + other.count, other.mean - self.mean
        matrix = np.outer(step, step * (self.count * other.count / count))
        matrix += self.matrix
        matrix += other.matrix
        return Scatter(count, self.mean + step * (other.count / count), matrix)


def scatter_of(X: ArrayLike, precision: type = np.float64) -> Scatter:
    """The scatter of a table. Products are taken in `precision`, if that can hold them."""
    rows = frozen(as_matrix(X, finite=False))
    (n, d), origin = rows.shape, find_origin(rows).astype(precision)

    def part(start: int, stop: int) -> np.ndarray:
        products = blank_products(d + 1)
        for first in range(start, stop, _spell(d)):
            add_column_products(rows[first : min(first + _spell(d), stop)], origin, products)
        return products

    with np.errstate(over="ignore", invalid="ignore"):
        square = as_square(reduce(np.add, map_parts(part, n, _parts(n, d))), d + 1)
        sums = square[d, :d]
        matrix = np.outer(sums, sums / -n)
        matrix += square[:d, :d]
        squares, shift = matrix.diagonal(), sums / n
        if precision != np.float64 and not (
            _suits_float32(squares.max() / n) and (sums * shift).max() < 10 * squares.max()
        ):
            return scatter_of(rows)
    if not 1e-200 < squares.max() < 1e200:
        summary_of(rows).require_squares()
    return Scatter(n, origin + shift, matrix)


def gram_of(rows: np.ndarray, summary: Summary, precision: type = np.float64) -> np.ndarray:
    """The Gram matrix of a checked matrix, with products as in `scatter_of`."""
    mean, suited = summary.mean, _suits_float32(summary.squares.max() / len(rows))
    (n, d), rows, like = rows.shape, frozen(rows), np.empty(0, precision if suited else float)

    def part(start: int, stop: int) -> np.ndarray:
        products = blank_products(n)
        for first in range(start, stop, _spell(n)):
            add_row_products(rows, (first, min(first + _spell(n), stop)), mean, like, products)
        return products

    return as_square(reduce(np.add, map_parts(part, d, _parts(d, n))), n)


def _suits_float32(variance: float) -> bool:
    return 1e-20 < variance < 1e20


def _parts(length: int, side: int) -> int:
    """The parts to cut the long side into. They are few, as each returns a triangle."""
    work = length * side * (side + 50) // 12_000_000
    return min(work, max(length // side, 2), 64 if side < 200 else 8 if side < 1000 else 2)


def _spell(side: int) -> int:
    """So much of the long side goes to one call of a kernel, to let Ctrl-C through."""
    return 512 * (1 + 20_000_000 // side**2)
