"""Fill a row's blanks from the prototype that is nearest on the values that it has.

Prototypes are the centres of many small clusters, fitted around the blanks as in k-POD (Chi, Chi
and Baraniuk 2016). They lie inside the groups, where a column's mean may lie between them and
make a false one. Each is a mean of several rows, so a saved model can hold them.
"""

import numpy as np

from kmlib._engine.blas import serial_blas
from kmlib.analysis.disclosure import HANDFUL
from kmlib.analysis.recipe.metric import canonical
from kmlib.seeding import seed_centers

ROWS = 2_000  # That the prototypes are fitted on.
MOST = 32
ROUNDS = 6


@serial_blas()
def fit_prototypes(sample: np.ndarray) -> np.ndarray:
    """Prototypes of these scaled rows, in which blanks are NaN."""
    known = ~np.isnan(sample)
    values = np.where(known, sample, 0)
    overall = values.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    # A value that the column really has is a better start than its mean.
    drawn = np.random.default_rng(0).random((len(sample), 1)) * known.sum(axis=0)
    start = np.take_along_axis(np.sort(sample, axis=0), drawn.astype(int), axis=0)
    start = np.where(known, sample, np.nan_to_num(start))
    order, signs = canonical(start - overall)
    distinct = len({row.tobytes() for row in start.round(9) + 0.0})
    count = max(min(MOST, len(sample) // (3 * HANDFUL), distinct), 1)
    prototypes = np.empty((count, sample.shape[1]))
    prototypes[:, order] = seed_centers((start * signs)[:, order], count) * signs[order]
    for _ in range(ROUNDS):
        members = np.eye(len(prototypes))[_nearest(sample, prototypes)].T
        members = members[members.sum(axis=1) > HANDFUL]
        if not len(members):
            return overall[None]
        counts = members @ known
        prototypes = np.where(counts > 1, members @ values / np.maximum(counts, 1), np.nan)
        whole = prototypes[~np.isnan(prototypes).any(axis=1)]
        fill_blanks(prototypes, whole if len(whole) else overall[None])
    return prototypes


def fill_blanks(X: np.ndarray, prototypes: np.ndarray) -> None:
    """Replace each NaN, in place."""
    rows = np.flatnonzero(np.isnan(X).any(axis=1))
    nearest = prototypes[_nearest(X[rows], prototypes)]
    X[rows] = np.where(np.isnan(X[rows]), nearest, X[rows])


@serial_blas()
def relative_squares(
    X: np.ndarray, centers: np.ndarray, known: np.ndarray | None = None
) -> np.ndarray:
    """Squared distances to the centres over each row's `known` columns (by default all), less a
    term that is the same for every centre."""
    origin = centers.mean(axis=0, dtype=float)
    moved = centers - origin
    if known is None:
        return (moved * moved).sum(axis=1) - 2 * (X - origin) @ moved.T
    return known @ (moved * moved).T - 2 * np.where(known, X - origin, 0) @ moved.T


def _nearest(X: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    squares = relative_squares(X, prototypes, ~np.isnan(X)) / (prototypes.var(axis=0).mean() or 1)
    return squares.round(9).argmin(axis=1)  # Rounding must not break ties.
