"""Exact principal components.

With C the centred table, the axes are the eigenvectors of the d x d scatter matrix C'C. When there
are more columns than rows, the n x n Gram matrix CC' is smaller, and has the same eigenvalues.
If both are large and few components are wanted, Lanczos iteration finds them from C alone.
"""

from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import as_count, as_matrix, require_finite
from kmlib._engine.approximate import frozen
from kmlib._engine.blas import serial_blas
from kmlib._engine.covariance import Scatter, gram_of, scatter_of
from kmlib._engine.eigen import RESIDUAL, Pairs, lanczos, leading, times, worth_trying
from kmlib._engine.projection import frame_of, project, project_tiles
from kmlib._engine.threads import map_chunks, share_out
from kmlib.scaling import as_rows, summary_of

TILE = 2**16  # values worked on at a time: they stay in the cache
TIE = 1e-6  # entries of an axis this close in size count as equally large


@dataclass(frozen=True, eq=False)
class Components:
    """Principal components: `axes` has one unit row for each, by falling `variance`.

    The largest entry of each axis is positive; of equally large entries, the first.
    """

    mean: np.ndarray
    axes: np.ndarray
    variance: np.ndarray
    total_variance: float
    n_rows: int

    @property
    def variance_ratio(self) -> np.ndarray:
        """Each component's share of the table's variance."""
        return self.variance / (self.total_variance or 1.0)

    @property
    def loadings(self) -> np.ndarray:
        """The covariance of each column (rows) with each standardised component (columns)."""
        return self.axes.T * np.sqrt(self.variance)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The scores of the rows: float32 for float32 input, and float64 otherwise."""
        return _scores(as_rows(X, len(self.mean)), self.mean, self.axes)

    @serial_blas()
    def inverse(self, Z: ArrayLike) -> np.ndarray:
        """The rows that have these scores and lie in the span of the axes."""
        scores = as_rows(Z, len(self.axes))
        require_finite(scores)
        rows = scores @ self.axes
        rows += self.mean
        return rows.astype(scores.dtype, copy=False)


@serial_blas()
def fit_pca(X: ArrayLike, n_components: float | None = None) -> Components:
    """The principal components of `X`.

    `n_components` is a count, None for all, or a share between 0 and 1 of the variance to keep.
    """
    rows = frozen(as_matrix(X, finite=False))
    n, d = rows.shape
    count = _check(n, d, n_components)
    few, single = count > 0 and min(n, d) >= max(4 * count, 128), rows.itemsize == 4
    steps = _lanczos_steps(rows, count) if few else 0
    residual = 1e-8 if single else RESIDUAL
    if n < d or steps:
        summary = summary_of(rows)
        summary.require_squares()
    if steps:
        multiply = partial(times, rows, summary.mean, scored=True)
        if pairs := lanczos(multiply, d, count, steps, residual):
            return _finish(n, summary.mean, summary.squares, *pairs)

    def from_square(precision: type) -> Components:
        if n >= d:
            return components_of(scatter_of(rows, precision), n_components, residual)
        values, vectors = _leading(gram_of(rows, summary, precision), n, n_components, residual)
        axes = _axes_of(rows, summary.mean, values, vectors)
        return _finish(n, summary.mean, summary.squares, values, axes)

    if few and single and rows.size > 500_000:
        found = from_square(np.float32)
        if found.variance[-1] > 1e-3 * found.variance[0]:  # Else those products are too coarse.
            return found
    return from_square(np.float64)


def pca(X: ArrayLike, n_components: float | None = 2) -> np.ndarray:
    """The scores of the rows of `X` on its first principal components."""
    rows = as_matrix(X, finite=False)
    return fit_pca(rows, n_components).transform(rows)


@serial_blas()
def components_of(
    scatter: Scatter, n_components: float | None, residual: float = RESIDUAL
) -> Components:
    """The principal components of the rows that have this scatter."""
    n, squares = scatter.count, scatter.matrix.diagonal()
    _check(n, len(squares), n_components)
    if not squares.max() < np.inf:
        raise ValueError("the data's range is too wide for float64 sums; change its units")
    return _finish(n, scatter.mean, squares, *_leading(scatter.matrix, n, n_components, residual))


@serial_blas()
def rough_scores(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Scores on `count` axes that about span the leading ones, by power iteration."""
    mean, axes = summary_of(rows).mean, rng.random((count, rows.shape[1])) - 0.5
    for _ in range(6):
        axes = np.linalg.qr(times(frozen(rows), mean, axes, scored=True).T)[0].T.copy()
    return _scores(rows, mean, axes)


def _scores(rows: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    rows, (count, d) = frozen(rows), axes.shape
    scores = np.empty((len(rows), count), rows.dtype)
    if count <= 4:
        kernel, about = project, [mean, axes]
    else:
        kernel, about = project_tiles, [frame_of(mean, axes, scores)]
    cycles = len(rows) * (5 + d / 3 + count * d / 16)
    finite = share_out(lambda a, b: kernel(rows[a:b], *about, scores[a:b]), len(rows), cycles)
    if not all(finite):
        require_finite(rows)
        raise ValueError(f"the scores are beyond the range of {scores.dtype}")
    return scores


def _lanczos_steps(rows: np.ndarray, count: int) -> int:
    """The steps on the table itself that beat a way through its scatter or Gram matrix, or 0.

    That matrix costs some passes over the table, and then makes each step cheaper, the more so the
    less square the table is.
    """
    side, squareness = min(rows.shape), min(rows.shape) / max(rows.shape)
    passes = side / (40 if rows.itemsize == 4 else 26) + 10 * squareness
    return worth_trying(passes / (1.01 - squareness), side, count)


def _axes_of(
    rows: np.ndarray, mean: np.ndarray, values: np.ndarray, vectors: np.ndarray
) -> np.ndarray:
    """The axes that belong to these eigenvectors U of the Gram matrix: the rows of U'C."""
    axes = np.empty((len(values), len(mean)))

    def combine(start: int, stop: int) -> None:
        axes[:, start:stop] = vectors @ (rows[:, start:stop] - mean[start:stop])

    if len(axes) <= 32:
        axes[:] = times(rows, mean, vectors, scored=False)
    else:
        map_chunks(combine, len(mean), max(TILE // len(rows), 256))
    _orthonormalise(axes, values)
    return axes


def _orthonormalise(axes: np.ndarray, values: np.ndarray) -> None:
    """Turn the rows of U'C into unit axes, in place.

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


def _check(n: int, d: int, n_components: float | None) -> int:
    """The count of components that is asked for, or 0 if it is not a count."""
    if n < 2:
        raise ValueError("principal components need at least 2 rows, but there is only 1 sample")
    if n_components is None or _is_share(n_components):
        return 0
    count = as_count(n_components, "n_components")
    if count > min(n, d):
        raise ValueError(
            f"n_components={count} is too many: a table of {n} rows and {d} columns "
            f"has at most {min(n, d)}"
        )
    return count


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) < 1


def _leading(matrix: np.ndarray, n: int, n_components: float | None, residual: float) -> Pairs:
    """The largest eigenvalues that were asked for, falling, and their eigenvectors as rows."""
    most = min(len(matrix), n)
    if n_components is None or not _is_share(n_components):
        return leading(matrix, int(n_components or most), residual)
    values, vectors = leading(matrix, most)
    count = np.count_nonzero(values.cumsum() < n_components * values.sum()) + 1
    return values[:count], vectors[:count]


def _finish(
    n: int, mean: np.ndarray, squares: np.ndarray, values: np.ndarray, axes: np.ndarray
) -> Components:
    step = max(TILE // axes.shape[1], 1)
    for start in range(0, len(axes), step):
        some = axes[start : start + step]
        size = np.abs(some)
        first = (size >= size.max(axis=1, keepdims=True) * (1 - TIE)).argmax(axis=1)
        some *= np.sign(some[np.arange(len(some)), first])[:, None]
    total = float(squares.sum()) / (n - 1)
    return Components(mean, np.ascontiguousarray(axes), values / (n - 1), total, n)
