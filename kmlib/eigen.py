"""The largest eigenvalues of a scatter or Gram matrix, falling, with eigenvectors as rows."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import scipy.linalg

from kmlib.kernels.projection import combine, extend_basis
from kmlib.kernels.screen import frozen
from kmlib.kernels.threads import map_parts

Pairs = tuple[np.ndarray, np.ndarray]

RESIDUAL = 1e-12  # Of each eigenvalue: about what rounding leaves in a direct method.


def leading(matrix: np.ndarray, count: int, residual: float = RESIDUAL) -> Pairs:
    """The first `count` eigenpairs of a symmetric matrix."""
    size = len(matrix)
    steps = most_steps(size, count)
    if steps >= 32:
        multiply = partial(times, frozen(matrix), np.zeros(size), scored=False)
        if found := lanczos(multiply, size, count, steps, residual):
            return found
    # With the largest cells first, small eigenvalues keep their digits beside huge ones.
    order = np.argsort(-matrix.diagonal(), kind="stable")
    values, vectors = _direct(matrix.take(order, 0).take(order, 1), count)
    return values, vectors.take(order.argsort(), 1)


def times(rows: np.ndarray, mean: np.ndarray, block: np.ndarray, *, scored: bool) -> np.ndarray:
    """With C the rows less the mean: `block @ C`, or if `scored`, `block @ C.T @ C`."""

    def part(start: int, stop: int) -> np.ndarray:
        vectors = block if scored else np.ascontiguousarray(block[:, start:stop])
        return np.ascontiguousarray(combine(rows[start:stop], mean, vectors, scored))

    parts = min(rows.size * len(block) // 1_000_000, max(len(rows) // (100 * len(block)), 2), 64)
    return reduce(np.add, map_parts(part, len(rows), parts))


def block_size(count: int) -> int:
    """The vectors that `lanczos` multiplies at a time. With fewer than `count`, it could miss
    repeated eigenvalues."""
    return count + count % 2


def most_steps(size: int, count: int) -> int:
    """With more steps of `lanczos` than this, a direct method is quicker."""
    return size // (2 * block_size(count))


def lanczos(
    multiply: Callable[[np.ndarray], np.ndarray], size: int, count: int, steps: int, residual: float
) -> Pairs | None:
    """The first `count` eigenpairs of a matrix A known only by `multiply(V)`, which is V A.

    The answer is sought in the span of V, V A, V A^2, ... Returns None as soon as it seems that
    `steps` products will not bring each pair's residual below this share of its eigenvalue.
    """
    width = block_size(count)
    steps, check, unit = min(steps, size // width - 1), 5, 0.0
    basis, projected = np.empty(((steps + 1) * width, size)), np.zeros(((steps + 1) * width,) * 2)
    block = np.random.default_rng(0).random((width, size)) - 0.5
    for step in range(steps + 1):
        known = step * width
        extend_basis(basis, known, block, projected)
        if step == check:
            values, weights = _direct(projected[:known, :known], count + 2)
            if not values[count - 1] * residual > values[0] * 1e-16:
                return None  # Rounding beside the first would swamp the last.
            errors = (
                weights[:count, -width:] @ projected[known - width : known, known : known + width]
            )
            excess = math.sqrt(((errors / values[:count, None]) ** 2).sum()) / residual
            if excess <= 1:
                return values[:count] * unit, weights[:count] @ basis[:known]
            # A residual shrinks as fast as a Chebyshev polynomial grows over the gap, and in
            # practice about half as fast again.
            gap = values[count - 1] / max(values[-1], values[0] * 1e-16) - 1
            needed = math.log(excess) / math.acosh(1 + 2 * gap + 1e-6) / 1.5
            if step + needed > steps:
                return None
            check = min(step + 1 + int(min(needed, step)), steps)
        block = multiply(basis[known : known + width])
        unit = unit or float(np.abs(block).max()) or 1.0  # Else squares could leave float's range.
        block /= unit
    return None


def _direct(matrix: np.ndarray, count: int) -> Pairs:
    """From the lower triangle alone."""
    size = len(matrix)
    values = np.empty(0)
    if size > max(16 * count, 50):
        wanted = size - count, size - 1
        values, vectors = scipy.linalg.eigh(
            matrix.T, lower=False, subset_by_index=wanted, check_finite=False
        )
    if len(values) < count:  # LAPACK's search for a few can also come back short among ties.
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), np.ascontiguousarray(vectors.T[::-1][:count])
