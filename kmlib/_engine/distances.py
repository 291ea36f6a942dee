"""Rows against centres: the nearest one, or the distances to all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from kmlib._common.validation import as_centers, as_matrix, is_sparse, refuse_range
from kmlib._engine import sparse
from kmlib._engine.arrays import Array, frozen
from kmlib._engine.euclidean import label_by_brute_force
from kmlib._engine.nearest import label_rows, measure_rows
from kmlib._engine.numba_internals import is_cached
from kmlib._engine.threads import share_out
from kmlib._engine.tuning import BRUTE_FORCE_OPERATIONS, scan_cycles

_allowance = 0.0  # The operations left to brute force.


@contextmanager
def compile_sparingly() -> Iterator[None]:
    """For a program that fits once and ends: unless the fast kernels are compiled already, find
    nearest centres by brute force until that has taken too long. The bits are the same."""
    global _allowance
    _allowance = 0 if label_rows.signatures or is_cached(label_rows) else BRUTE_FORCE_OPERATIONS
    try:
        yield
    finally:
        _allowance = 0


def brute_force_is_sooner(X: Array, k: int) -> bool:
    """Whether to spend some of that allowance on these rows and k centres."""
    global _allowance
    if _allowance > 0:
        _allowance -= len(X) * k * (X.shape[1] + 8)
    return _allowance > 0


def nearest(X: Any, centers: Any) -> tuple[Array, Array]:
    """Each row's nearest centre (the first, in a tie) and its squared distance from it."""
    X = as_matrix(X, finite=False, sparse=True)
    return find_nearest(X, as_centers(centers, X))


def distances(X: Any, centers: Any) -> Array:
    """The Euclidean distance from each row to each centre, in the precision of X."""
    X = as_matrix(X, finite=False, sparse=True)
    return find_distances(X, as_centers(centers, X))


def find_nearest(X: Array, centers: Array, *, measure: bool = True) -> tuple[Array, Array]:
    """`nearest` for a checked matrix. Without `measure`, the labels only."""
    centers = _fitting(centers, X)
    if is_sparse(X):
        return sparse.find_nearest(X, centers)[:2]
    X = frozen(X)
    brute_force = brute_force_is_sooner(X, len(centers))
    labels, squares = np.empty(len(X), np.int32), np.empty(len(X) if measure or brute_force else 0)

    def label(start: int, stop: int) -> bool:
        rows = slice(start, stop)
        if brute_force:
            return label_by_brute_force(X[rows], centers, labels[rows], squares[rows]) >= 0
        return label_rows(X, start, stop, centers, labels, squares)

    if not all(share_out(label, len(X), len(X) * scan_cycles(*centers.shape))):
        refuse_range(X)
    return labels, squares


def find_distances(X: Array, centers: Array) -> Array:
    """`distances` for a checked matrix."""
    centers = _fitting(centers, X)
    if is_sparse(X):
        return sparse.distances(X, centers)
    X = frozen(X)
    out = np.empty((len(X), len(centers)), X.dtype)
    cycles = len(X) * scan_cycles(*centers.shape) + 4 * out.size
    if not all(share_out(lambda a, b: measure_rows(X, a, b, centers, out), len(X), cycles)):
        refuse_range(X)
    return out


def _fitting(centers: Array, X: Array) -> Array:
    """The centres as kernels take them, or an error if their shape does not fit the rows."""
    usual = centers.dtype == np.float64 and centers.flags.carray
    fits = centers.shape[1:] == X.shape[1:] and len(centers)
    return centers if usual and fits else as_centers(centers, X)
