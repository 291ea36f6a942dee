"""The checks for lesson 2."""

import numpy as np
from numpy.random import Generator

from kmlib.exercises.checking import Answer, exercise, expect


def _table(rng: Generator) -> np.ndarray:
    """Correlated, skewed columns, away from the origin."""
    n, d = rng.integers([30, 4], [60, 7])
    return rng.lognormal(size=(n, d)) @ rng.normal(size=(d, d)) + rng.normal(0, 5, d)


@exercise
def robust(answer: Answer, rng: Generator) -> None:
    X = _table(rng)
    low, middle, high = np.percentile(X, [25, 50, 75], axis=0)
    all_low, all_middle, all_high = np.percentile(X, [25, 50, 75])
    tiny = np.ptp(np.percentile(X, [0.25, 0.75], axis=0), axis=0)
    centred, spread = X - middle, high - low
    mistakes = {
        "Treat each column on its own: `axis=0`.": (X - all_middle) / (all_high - all_low),
        "Subtract the median. One wild value moves the mean.": (X - X.mean(axis=0)) / spread,
        "Subtract the median, not the lower quartile.": (X - low) / spread,
        "Subtract each column's median first.": X / spread,
        "Now divide by the interquartile range.": centred,
        "One wild value inflates the SD. Use the quartiles.": centred / X.std(axis=0),
        "`np.percentile` counts from 0 to 100.": centred / tiny,
    }
    expect(answer(X), centred / spread, mistakes)


@exercise
def rebuild(answer: Answer, rng: Generator) -> None:
    X = _table(rng)
    m, mean = int(rng.integers(1, X.shape[1])), X.mean(axis=0)
    axes = np.linalg.svd(X - mean, full_matrices=False)[2]

    def onto(kept: np.ndarray) -> np.ndarray:
        return (X - mean) @ kept.T @ kept + mean

    right, uncentred = onto(axes[:m]), X @ axes[:m].T @ axes[:m]
    mistakes = {
        "Add the mean back at the end.": right - mean,
        "Take the mean off before you find the scores.": uncentred + mean,
        "Take the mean off first, and add it back at the end.": uncentred,
        "You kept the axes of least variance. `eigh` sorts them upwards.": onto(axes[-m:]),
        "You kept one axis too many.": onto(axes[: m + 1]),
    }
    expect(answer(X, m), right, mistakes)


@exercise
def floor(answer: Answer, rng: Generator) -> None:
    X = _table(rng)
    n, k = len(X), int(rng.integers(1, X.shape[1]))
    squares = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    right = squares[k - 1 :].sum()
    mistakes = {
        "That is a lower bound, but a weak one: k centres span k - 1 dimensions.": squares[
            k:
        ].sum(),
        "Eigenvalues are variances. Turn them into sums of squares.": right / (n - 1),
        "The covariance matrix divides by n - 1, not n.": right * n / (n - 1),
        "Add up the eigenvalues that are dropped, not those kept.": squares[: k - 1].sum(),
    }
    expect(answer(X, k), right, mistakes)
