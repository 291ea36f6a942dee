"""The largest eigenvalues of a scatter or Gram matrix, falling, with eigenvectors as rows."""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg

from kmlib.kernels.projection import combine
from kmlib.kernels.screen import frozen
from kmlib.kernels.threads import map_chunks

Pairs = tuple[np.ndarray, np.ndarray]

RESIDUAL = 1e-12  # Of each eigenvalue: about what rounding leaves in a direct method.


def leading(matrix: np.ndarray, count: int, residual: float = RESIDUAL) -> Pairs:
    """The first `count` eigenpairs of a symmetric matrix."""
    size = len(matrix)
    steps = size // (3 * block_size(count))
    if steps >= 24:
        rows, zeros = frozen(matrix), np.zeros(size)
        multiply = lambda block: times(rows, zeros, block, scored=False)  # noqa: E731
        if found := lanczos(multiply, size, count, steps, residual):
            return found
    return _direct(matrix, count)


def times(rows: np.ndarray, mean: np.ndarray, block: np.ndarray, *, scored: bool) -> np.ndarray:
    """With C the rows less the mean: `block @ C`, or if `scored`, `block @ C.T @ C`."""

    def part(start: int, stop: int) -> np.ndarray:
        vectors = block if scored else np.ascontiguousarray(block[:, start:stop])
        return combine(rows[start:stop], mean, vectors, scored)

    parts = max(1, min(rows.size // 1_000_000, len(rows) // 128, 64))
    return sum(map_chunks(part, len(rows), -(-len(rows) // max(parts - parts % 2, 1))))


def block_size(count: int) -> int:
    """The vectors that `lanczos` multiplies at a time. With fewer than `count`, it could miss
    repeated eigenvalues."""
    return count + count % 2


def lanczos(
    multiply: Callable[[np.ndarray], np.ndarray], size: int, count: int, steps: int, residual: float
) -> Pairs | None:
    """The first `count` eigenpairs of a matrix A known only by `multiply(V)`, which is V A.

    The answer is sought in the span of V, V A, V A^2, ... Returns None as soon as it seems that
    `steps` products will not bring each pair's residual below this share of its eigenvalue.
    """
    width, rng = block_size(count), np.random.default_rng(0)
    steps = min(steps, size // width - 1)
    basis, projected = np.empty((0, size)), np.zeros(((steps + 1) * width,) * 2)
    block, check = rng.random((width, size)) - 0.5, 4
    for step in range(steps + 1):
        known = step * width
        if known + width > len(basis):
            basis = np.concatenate([basis, np.empty((known + 12 * width, size))])
        for j, vector in enumerate(block, known):
            projected[j - width, : j + 1] = _extend(basis, j, vector, rng)
        if step == check:
            values, weights = _direct(projected[:known, :known], count + 2)
            errors = weights[:count, -width:] @ projected[known - width : known, known:][:, :width]
            excess = np.linalg.norm(errors, axis=1) - residual * values[:count]
            if not values[count - 1] * residual > values[0] * 1e-16:
                return None  # Rounding beside the first would swamp the last.
            if excess.max() <= 0:
                return values[:count], weights[:count] @ basis[:known]
            # A residual shrinks at least as fast as a Chebyshev polynomial grows over the gap.
            gap = values[count - 1] / max(values[-1], values[0] * 1e-16) - 1
            digits = math.log1p((excess / (residual * values[:count])).max())
            needed = digits / math.acosh(1 + 2 * gap + 1e-6)
            if step + needed > steps:
                return None
            check = step + 1 + int(min(needed / 2, step / 3))
        block = multiply(basis[known : known + width])
    return None


def _extend(basis: np.ndarray, j: int, vector: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make row j of an orthonormal basis from a vector. Returns the vector's coordinates."""
    known, coordinates, length = basis[:j], np.zeros(j + 1), 0.0
    for _ in range(2):  # Once leaves rounding errors along the basis.
        along = known.dot(vector)
        vector = vector - along.dot(known)
        coordinates[:j] += along
        before, length = length, math.sqrt(vector.dot(vector))
    if length > before / 2:
        basis[j], coordinates[j] = vector / length, length
    else:  # Only rounding was left, so any new direction will do.
        _extend(basis, j, rng.random(len(vector)) - 0.5, rng)
    return coordinates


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
