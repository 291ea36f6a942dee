"""Fill each blank from the most similar rows (Troyanskaya et al. 2001).

A column's mean would put a row between the groups, where k-means then finds a false one.
"""

import numpy as np

DONORS = 1_000
NEIGHBOURS = 5
_BLOCK = 2**20  # Values held at a time.


def choose_donors(X: np.ndarray) -> np.ndarray:
    """The rows that lend their values: all of a small table, and a fixed sample of a large one."""
    if len(X) <= DONORS:
        return X.copy() if np.isnan(X.min()) else X
    rows = np.random.default_rng(0).choice(len(X), DONORS, replace=False)
    lacking = np.isnan(X[rows]).all(axis=0)  # Every column needs at least one value to lend.
    return X[np.union1d(rows, np.isnan(X[:, lacking]).argmin(axis=0))]


def fill_blanks(X: np.ndarray, donors: np.ndarray) -> None:
    """Replace each NaN, in place, by its mean over the donors nearest in the other columns."""
    if not np.isnan(X.min()):
        return
    mean = np.nanmean(donors, axis=0, dtype=float)
    lends = ~np.isnan(donors)
    centred = np.where(lends, donors - mean, 0)
    terms, loans = np.hstack([centred**2, -2 * centred]).T, np.hstack([centred, lends])
    # Rating scales give many ties. All tied donors count, so rounding cannot pick among them.
    tolerance = 1e-9 * np.median(np.square(centred).sum(axis=1))
    last = min(NEIGHBOURS, len(donors) - 1)  # One more, as a fitted row may find itself first.
    incomplete = np.flatnonzero(np.isnan(X).any(axis=1))
    step = max(1, _BLOCK // max(donors.shape))
    for start in range(0, len(incomplete), step):
        rows = incomplete[start : start + step]
        known = ~np.isnan(X[rows])
        # The squared distance over a row's known columns, less a term that is the same for all.
        distance = np.hstack([known, np.where(known, X[rows] - mean, 0)]) @ terms
        near = distance <= np.partition(distance, last, axis=1)[:, [last]] + tolerance
        sums, counts = np.hsplit(near @ loans, 2)
        X[rows] = np.where(known, X[rows], mean + sums / np.maximum(counts, 1))
