"""Sums of the distances between pairs of rows."""

import numpy as np

from kmlib._engine.jit import kernel

NOISE = 4e-15  # a squared distance below this share of the squared norms is rounding error


@kernel
def add_distances(
    products: np.ndarray,
    row_norms: np.ndarray,
    column_norms: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add |x_i - y_j| to `sums[labels[i], j]`, given each x_i . y_j and the squared norms."""
    for i in range(len(products)):
        line, total, norm = products[i], sums[labels[i]], row_norms[i]
        for j in range(len(line)):
            both = norm + column_norms[j]
            square = both - 2.0 * line[j]
            total[j] += np.sqrt(square if square > NOISE * both else 0.0)
