"""Rows against centres: the nearest one, or the distances to all."""

from typing import Any

import numpy as np

from kmlib._common.validation import as_centers, as_matrix, is_sparse, refuse_range
from kmlib._engine.approximate import SINGLE, find_origin, frozen, pack_centers, scan_cycles
from kmlib._engine.nearest import label_rows, measure_rows
from kmlib._engine.threads import share_out


def nearest(X: Any, centers: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre (the first, in a tie) and its squared distance from it."""
    X = as_matrix(X, finite=False, sparse=True)
    return find_nearest(X, as_centers(centers, X))


def distances(X: Any, centers: Any) -> np.ndarray:
    """The Euclidean distance from each row to each centre, in the precision of X."""
    X = as_matrix(X, finite=False, sparse=True)
    centers = as_centers(centers, X)
    if is_sparse(X):
        from kmlib._engine import sparse

        return sparse.distances(X, centers)
    X = frozen(X)
    frame = pack_centers(centers, find_origin(X), np.empty(0, X.dtype), 0.0)
    out = np.empty((len(X), len(centers)), X.dtype)
    cycles = len(X) * scan_cycles(*centers.shape) + 4 * out.size
    if not all(share_out(lambda a, b: measure_rows(X, a, b, centers, frame, out), len(X), cycles)):
        refuse_range(X)
    return out


def find_nearest(
    X: np.ndarray, centers: np.ndarray, *, measure: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """`nearest` for a checked matrix and float64 centres. Without `measure`, the labels only."""
    if centers.shape[1:] != X.shape[1:] or not len(centers):
        as_centers(centers, X)
    if is_sparse(X):
        from kmlib._engine import sparse

        return sparse.find_nearest(X, centers)[:2]
    X = frozen(X)
    frame = pack_centers(centers, find_origin(X), SINGLE, 0.0)
    labels, squares = np.empty(len(X), np.int32), np.empty(len(X) if measure else 0)

    def label(start: int, stop: int) -> bool:
        return label_rows(X, start, stop, centers, frame, labels, squares)

    if not all(share_out(label, len(X), len(X) * scan_cycles(*centers.shape))):
        refuse_range(X)
    return labels, squares
