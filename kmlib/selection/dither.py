"""Undo the rounding of answers and counts, so that the steps of a scale are not taken for gaps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kmlib.selection.common import count_distinct

COLUMNS = 200  # only the widest: the steps of the others are lost in their sum


def dither(X: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """`X` with each repeated value spread evenly over the interval that would round to it.

    The true value of an answer at the floor or ceiling of a scale may lie any distance beyond. So
    the second result says how far those are from their interval's inner end; it is 0 elsewhere.
    """
    smooth, outward = X.astype(np.float64), np.zeros(X.shape, np.float32)
    widest = np.argsort(-smooth.var(axis=0), kind="stable")[:COLUMNS]
    if _only_rows_repeat(X, widest):
        return smooth, outward
    for j in widest:
        column = smooth[:, j].copy()
        values, counts = np.unique(column, return_counts=True)
        if not 1 < len(values) < 0.9 * len(X):
            continue
        which = np.searchsorted(values, column)
        below, above = _reach(values, counts) * (counts > 1)
        column += (below + above)[which] * rng.random(len(X)) - below[which]
        smooth[:, j] = column
        floor, ceiling = which == 0, which == len(values) - 1
        outward[floor, j] = column[floor] - (values[0] + above[0])
        outward[ceiling, j] = column[ceiling] - (values[-1] - below[-1])
    return smooth, outward


def _only_rows_repeat(X: np.ndarray, columns: np.ndarray) -> bool:
    """Whether the table is a few points, repeated, that share no values: then it is no scale."""
    points = count_distinct(X, 50)
    return points < 50 and sum(len(np.unique(X[:, j])) == points for j in columns) > 1


def _reach(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How far each value's interval reaches down and up: as a rule, half way to the next level."""
    # Rare values between common ones, such as imputed answers, are no levels of the scale.
    flanks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    levels = values[2 * counts + 4 > flanks]
    gaps = np.diff(levels)
    # A gap much wider than those around it is real, and stays open.
    around = sliding_window_view(np.pad(gaps, 1, mode="reflect"), 3)
    halves = np.minimum(gaps, 2 * np.median(around, axis=1)) / 2
    sides = np.r_[halves[0], halves], np.r_[halves, halves[-1]]
    return np.array([np.interp(values, levels, side) for side in sides])
