"""The largest eigenvalues of a scatter or Gram matrix, falling, with eigenvectors as rows."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import scipy.linalg

from kmlib._engine.approximate import frozen
from kmlib._engine.projection import combine, extend_basis
from kmlib._engine.threads import map_parts

Pairs = tuple[np.ndarray, np.ndarray]

RESIDUAL = 1e-12  # Of each eigenvalue: about what rounding leaves in a direct method.


def leading(matrix: np.ndarray, count: int, residual: float = RESIDUAL) -> Pairs:
    """The first `count` eigenpairs of a symmetric matrix."""
    size = len(matrix)
    if steps := worth_trying(size if size >= 128 else 0, size, count):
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


def worth_trying(steps: float, size: int, count: int) -> int:
    """The steps to allow `lanczos`, or 0: these, but no more than a direct method would cost."""
    allowed = int(min(steps, size / 4))
    return allowed if allowed >= 11.5 + 3 * count + count**2 / 20 else 0


def lanczos(
    multiply: Callable[[np.ndarray], np.ndarray], size: int, count: int, steps: int, residual: float
) -> Pairs | None:
    """The first `count` eigenpairs of a matrix A known only by `multiply(V)`, which is V A.

    The answer is sought in the span of V, V A, V A^2, ..., where V has two rows. Returns None as
    soon as it seems that about `steps` products will not bring each pair's residual below this
    share of its eigenvalue.
    """
    last = 3 * steps // 2  # It would be a waste to give up just before the end.
    basis, projected = np.empty((2 * last + 2, size)), np.zeros((2 * last + 2, 2 * last + 2))
    block, check, unit = np.random.default_rng(0).random((2, size)) - 0.5, count + 3, 0.0
    for step in range(last + 1):
        known = 2 * step
        extend_basis(basis, known, block, projected)
        if step == check:
            values, weights = _direct(projected[:known, :known], count + 2)
            wanted, weights = values[:count], weights[:count]
            if not wanted[-1] * residual > wanted[0] * 1e-16:
                return None  # Rounding beside the first would swamp the last.
            errors = weights[:, -2:] @ projected[known - 2 : known, known : known + 2]
            excess = math.sqrt(((errors / wanted[:, None]) ** 2).sum()) / residual
            if excess <= 1:  # Two rows find a repeated eigenvalue twice, and could miss a third.
                repeated = (wanted[1:-1] > wanted[:-2] * (1 - 1e4 * residual)).any()
                return None if repeated else (wanted * unit, weights @ basis[:known])
            # A residual shrinks as fast as a Chebyshev polynomial grows over the gap, and in
            # practice about half as fast again.
            gap = wanted[-1] / max(values[-1], wanted[0] * 1e-16) - 1
            needed = math.log(excess) / math.acosh(1 + 2 * gap + 1e-6) / 1.5
            if step / 2 + needed > steps:
                return None
            check = min(step + 1 + int(min(needed, step)), last)
        block = multiply(basis[known : known + 2])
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
