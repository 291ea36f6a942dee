"""Exact principal components.

With C the centred table, the axes are the eigenvectors of the d x d scatter matrix C'C. When there
are more columns than rows, the n x n Gram matrix CC' is smaller, and has the same eigenvalues.
If both are large and few components are wanted, Lanczos iteration finds them from C alone.
"""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import as_count, as_matrix, require_finite
from kmlib._engine.blas import serial_blas
from kmlib._engine.centred import centred, centred_scores
from kmlib._engine.covariance import Scatter
from kmlib._engine.eigen import Pairs, leading, orthonormalise
from kmlib.scaling import as_rows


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
        """The scores `(X - mean) @ axes.T`: float32 for float32 input, and float64 otherwise."""
        return self.apply(as_rows(X, len(self.mean), sparse=True))

    def apply(self, rows: Any) -> np.ndarray:
        """`transform` for a checked matrix."""
        return centred_scores(rows, self.mean, self.axes)

    @serial_blas()
    def inverse(self, Z: ArrayLike) -> np.ndarray:
        """The rows that have these scores and lie in the span of the axes."""
        scores = as_rows(Z, len(self.axes))
        require_finite(scores)
        return (scores @ self.axes + self.mean).astype(scores.dtype, copy=False)


def pca(X: ArrayLike, n_components: float | None = 2) -> np.ndarray:
    """The scores of the rows of `X` on its first principal components."""
    rows = as_matrix(X, finite=False, sparse=True)
    return principal_components(rows, n_components).apply(rows)


def fit_pca(X: ArrayLike, n_components: float | None = None) -> Components:
    """The principal components of `X`, which may be a sparse matrix.

    `n_components` is a count, None for all, or a share between 0 and 1 of the variance to keep.
    """
    return principal_components(as_matrix(X, finite=False, sparse=True), n_components)


@serial_blas()
def principal_components(rows: Any, n_components: float | None) -> Components:
    """`fit_pca` for a checked matrix."""
    n, d = rows.shape
    C = centred(rows, _count(n, d, n_components))

    def decompose() -> Pairs:
        if n >= d:
            return _keep(C.scatter(), n, n_components, C.residual)
        values, U = _keep(C.gram(), n, n_components, C.residual)
        return values, orthonormalise(U @ C, values)

    if not (found := C.iterate()):  # Lanczos, unless a matrix would be quicker.
        found = decompose()
        if C.raise_precision(found[0]):  # Small components need more than float32.
            found = decompose()
    return _components(n, C.mean, C.squares, *found)


@serial_blas()
def components_of(scatter: Scatter, n_components: float | None) -> Components:
    """The principal components of the rows that have this scatter."""
    n, squares = scatter.count, float(scatter.matrix.trace())
    _count(n, len(scatter.mean), n_components)
    if not squares < np.inf:
        raise ValueError("the data's range is too wide for float64 sums; change its units")
    return _components(n, scatter.mean, squares, *_keep(scatter.matrix, n, n_components))


def _keep(matrix: np.ndarray, n: int, n_components: float | None, *residual: float) -> Pairs:
    """The largest eigenvalues that were asked for, falling, and their eigenvectors as rows."""
    most = min(len(matrix), n)
    if n_components is None or not _is_share(n_components):
        return leading(matrix, int(n_components or most), *residual)
    values, vectors = leading(matrix, most)
    count = np.count_nonzero(values.cumsum() < n_components * values.sum()) + 1
    return values[:count], vectors[:count]


def _components(
    n: int, mean: np.ndarray, squares: float, values: np.ndarray, axes: np.ndarray
) -> Components:
    axes = np.ascontiguousarray(axes)
    for axis in axes:  # Its sign is arbitrary. Rounding must not choose among equal entries.
        size = np.abs(axis)
        if axis[(size >= size.max() * (1 - 1e-6)).argmax()] < 0:
            axis *= -1
    return Components(mean, axes, values / (n - 1), squares / (n - 1), n)


def _count(n: int, d: int, n_components: float | None) -> int:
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
