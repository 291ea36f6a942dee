"""Tables like a given one, but without groups: the null distribution of the test for groups.

Each column keeps its values, and so its skew, tails and ties, except that any dip in its density is
levelled. The columns are joined by a Gaussian copula that gives them the table's correlations.
Helgeson, Vock and Bair (2021) use a null of this kind.
"""

import numpy as np

LEVELS = 12  # a column with no more values than this is a rating or a count, and is kept as it is
ROUNDS = 4  # of correcting the copula's correlations


class Null:
    """A Gaussian copula with unimodal margins, fitted to a table without constant columns."""

    def __init__(self, X: np.ndarray, rng: np.random.Generator) -> None:
        n, d = X.shape
        self.margins = np.array([unimodal(column) for column in np.sort(X.T, axis=1)])
        self.margins *= (X.std(axis=0) / self.margins.std(axis=1))[:, None]
        self.factor = _standard(X) / np.sqrt(n)  # factor' factor is the copula's correlation matrix
        if d < n:
            # Skew and ties weaken a correlation, so the copula's must be stronger than the table's.
            latent = wanted = self.factor.T @ self.factor
            for _ in range(ROUNDS):
                self.factor = _root(latent)
                drawn = _standard(self.draw(rng))
                latent = self.factor.T @ self.factor + wanted - drawn.T @ drawn / n
            self.factor = _root(latent)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A table of the same shape."""
        noise = rng.standard_normal((self.margins.shape[1], len(self.factor)))
        # Orthonormal noise gives the very correlations of the table, with no sampling error added.
        normal = self.factor.T @ np.linalg.qr(noise - noise.mean(axis=0))[0].T
        table = np.empty_like(self.margins)
        np.put_along_axis(table, normal.argsort(axis=1), self.margins, axis=1)
        return np.ascontiguousarray(table.T)


def unimodal(values: np.ndarray) -> np.ndarray:
    """Sorted values, moved so that their density only falls away from its peak (Grenander 1956).

    Ties at either end stay: they are the floor or ceiling of a scale.
    """
    from scipy.optimize import isotonic_regression

    gaps = np.diff(values)
    steps = np.flatnonzero(gaps)
    if len(steps) < LEVELS:
        return values
    inner = gaps[steps[0] : steps[-1] + 1]
    width = max(len(inner) // 5, 1)
    peak = np.convolve(inner, np.ones(width), "valid").argmin() + width // 2
    inner[:peak] = isotonic_regression(inner[:peak], increasing=False).x
    inner[peak:] = isotonic_regression(inner[peak:]).x
    return values[0] + np.r_[0, gaps.cumsum()]


def _standard(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / X.std(axis=0)


def _root(correlations: np.ndarray) -> np.ndarray:
    """F such that F'F is a valid correlation matrix close to this one."""
    values, vectors = np.linalg.eigh(correlations)
    factor = (vectors * np.sqrt(values.clip(0))).T
    return factor / np.linalg.norm(factor, axis=0)
