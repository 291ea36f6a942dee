"""The scatter matrix C'C and the Gram matrix CC' of a centred table C, which is itself never held.

Threads and Dask both take the `scatter` of each block of rows, and `merge` them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpstrf

from kmlib._common.validation import as_matrix
from kmlib._engine.approximate import find_origin, frozen
from kmlib._engine.blas import serial_blas
from kmlib._engine.gram import add_column_products, add_row_products, as_square, blank_products
from kmlib._engine.threads import map_tasks
from kmlib.scaling import Summary, summary_of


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

    square = _products(lambda a, b, out: add_column_products(rows[a:b], origin, out), n, d + 1)
    with np.errstate(over="ignore", invalid="ignore"):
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
    suited = _suits_float32(summary.squares.max() / len(rows))
    like: np.ndarray = np.empty(0, precision if suited else float)
    (n, d), rows = rows.shape, frozen(rows)
    return _products(
        lambda a, b, out: add_row_products(rows, (a, b), summary.mean, like, out), d, n
    )


@serial_blas()
def narrowed(rows: np.ndarray) -> np.ndarray:
    """Rows as far apart as those of a checked matrix, in no more columns than there are rows.

    They are a Cholesky factor of the Gram matrix.
    """
    factor, order, rank, _ = dpstrf(gram_of(rows, summary_of(rows)).T, overwrite_a=True)
    for row, line in enumerate(factor.T):
        line[row + 1 :] = 0  # What is left of the Gram matrix.
    return factor.T[order.argsort(), : max(rank, 1)]


def _suits_float32(variance: float) -> bool:
    return 1e-20 < variance < 1e20


def _products(add: Callable[[int, int, np.ndarray], None], length: int, side: int) -> np.ndarray:
    """The square of products that `add(start, stop, products)` sums along the long side."""
    # Parts are few, as each keeps a triangle. They go in spells, to let Ctrl-C through.
    most = 64 if side < 200 else 8 if side < 1000 else 2
    count = min(length * side * (side + 50) // 12_000_000, max(length // side, 2), most)
    parts = [blank_products(side) for _ in range(max(count - count % 2, 1))]
    size, spell = -(-length // len(parts)), 512 * (1 + 20_000_000 // side**2)

    def add_spell(done: int, part: int) -> None:
        start = part * size + done
        add(start, min(start + spell, (part + 1) * size, length), parts[part])

    for done in range(0, size, spell):
        map_tasks(partial(add_spell, done), range(len(parts)))
    with np.errstate(over="ignore", invalid="ignore"):
        while len(parts) > 1:
            parts[0] += parts.pop()
    return as_square(parts[0], side)


reduce_columns = narrowed
