"""The largest eigenvalues of a scatter or Gram matrix, falling, with eigenvectors as rows."""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg

from kmlib._engine.arrays import Array
from kmlib._engine.jit import inner, kernel
from kmlib._engine.tuning import RESIDUAL, lanczos_steps, subset_pays

Pairs = tuple[Array, Array]


def leading(matrix: Array, count: int, residual: float = RESIDUAL[8]) -> Pairs:
    """The first `count` eigenpairs of a symmetric matrix."""
    size = len(matrix)
    steps = lanczos_steps(size, count, size)
    if steps and (found := lanczos(lambda block: block @ matrix, size, count, steps, residual)):
        return found
    # With the largest entries first, small eigenvalues keep their digits beside huge ones.
    order = np.argsort(-matrix.diagonal(), kind="stable")
    values, vectors = _direct(matrix.take(order, 0).take(order, 1), count)
    return values, vectors.take(order.argsort(), 1)


def orthonormalise(axes: Array, values: Array) -> Array:
    """Turn the rows of UC into unit axes, where U holds eigenvectors of the Gram matrix CC'.

    The rows of tiny eigenvalues are spoilt by rounding, and are set at right angles to the others.
    Where no variance is left, any such direction is right.
    """
    n_sound = np.count_nonzero(values > 1e-6 * values[0])
    sound, rest = axes[:n_sound], axes[n_sound:]
    sound /= np.sqrt(np.einsum("ij,ij->i", sound, sound))[:, None]
    if len(rest):
        spent = values[n_sound:] <= 1e-14 * values[0]
        rest[spent] = np.random.default_rng(0).normal(size=(spent.sum(), axes.shape[1]))
        for _ in range(2):
            rest -= (rest @ sound.T) @ sound
            rest[:] = np.linalg.qr(rest.T)[0].T
    return axes


def lanczos(
    multiply: Callable[[Array], Array], size: int, count: int, steps: int, residual: float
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
        _extend_basis(basis, known, block, projected)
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


def _direct(matrix: Array, count: int) -> Pairs:
    """From the lower triangle alone."""
    size = len(matrix)
    values = np.empty(0)
    if subset_pays(size, count):
        wanted = size - count, size - 1
        values, vectors = scipy.linalg.eigh(
            matrix.T, lower=False, subset_by_index=wanted, check_finite=False
        )
    if len(values) < count:  # LAPACK's search for a few can also come back short among ties.
        values, vectors = np.linalg.eigh(matrix)
    return np.maximum(values[::-1][:count], 0), np.ascontiguousarray(vectors.T[::-1][:count])


@kernel(allocates=False, fastmath={"reassoc", "contract"})
def _extend_basis(basis: Array, known: int, block: Array, coordinates: Array) -> None:
    """Add a block of vectors to the `known` rows of an orthonormal basis (Gram-Schmidt).

    If the block is the image of the last rows known, their lines of `coordinates` get its own.
    """
    for new in range(known, known + len(block)):
        vector, line, kept = basis[new], coordinates[max(new - len(block), 0)], known > 0
        for j in range(len(vector)):
            vector[j] = block[new - known, j]
        for attempt in range(1, 100):
            before = _dot(vector, vector)
            for old in range(new - 1, -1, -1):
                along = _dot(vector, basis[old])
                for j in range(len(vector)):
                    vector[j] -= along * basis[old, j]
                line[old] += along * kept
            squares = _dot(vector, vector)
            if squares > before / 2:  # Little was taken away, so little rounding is left.
                break
            if attempt % 3 == 0:  # The vector lay in the basis: any new direction will do.
                for j in range(len(vector)):
                    vector[j], kept = np.sin((new + attempt) * (j + 1.0) ** 2), False
        length = np.sqrt(squares)
        line[new] += length * kept
        for j in range(len(vector)):
            vector[j] *= 1 / length


@inner(fastmath={"reassoc", "contract"})
def _dot(a: Array, b: Array) -> float:
    result = 0.0
    for j in range(len(a)):
        result += a[j] * b[j]
    return result
