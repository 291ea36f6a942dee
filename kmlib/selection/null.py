"""Tables like a given one, but without groups: the null distribution of the test for groups.

Each column keeps its distribution, and so its skew, tails and ties, except that any dip in its
density is levelled. The columns are joined by a Gaussian copula with the table's correlations.
"""

import numpy as np

LEVELS = 12  # a column with no more values than this is a rating or a count, and is kept as it is
ROUNDS = 4  # of correcting the copula's correlations


class Null:
    """A Gaussian copula with unimodal margins, fitted to a table without constant columns."""

    def __init__(self, X: np.ndarray, rng: np.random.Generator) -> None:
        n, d = X.shape
        self.margins = np.array([unimodal(column) for column in np.sort(X.T, axis=1)])
        self.spreads = X.std(axis=0)
        self.factor = _standard(X) / np.sqrt(n)  # F'F is the copula's correlation matrix
        if d < n:
            # Skew and ties weaken a correlation, so the copula's must be stronger than the table's.
            latent = wanted = self.factor.T @ self.factor
            for _ in range(ROUNDS):
                self.factor = _root(latent)
                drawn = _standard(self._draw(max(n, 20_000 // d), rng))
                latent = self.factor.T @ self.factor + wanted - drawn.T @ drawn / len(drawn)
            self.factor = _root(latent)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """A table of the same shape, whose columns have the same standard deviations."""
        return _standard(self._draw(self.margins.shape[1], rng)) * self.spreads

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        from scipy.special import ndtr

        # The table's correlations hold sampling error already. Orthonormal noise adds no more.
        noise = rng.standard_normal((n, len(self.factor)))
        axes, triangle = np.linalg.qr(noise - noise.mean(axis=0))
        normal = np.copysign(np.sqrt(n), triangle.diagonal()) * axes @ self.factor
        d, size = self.margins.shape
        return self.margins[np.arange(d), np.minimum(ndtr(normal) * size, size - 1).astype(int)]


def unimodal(values: np.ndarray) -> np.ndarray:
    """Sorted values, moved so that their density only falls away from its peak.

    This is Grenander's estimate on each side. Ties at either end stay: they are the floor or the
    ceiling of a scale.
    """
    gaps = np.diff(values)
    steps = np.flatnonzero(gaps)
    if len(steps) < LEVELS:
        return values
    inner = gaps[steps[0] : steps[-1] + 1]
    width = max(len(inner) // 5, 1)
    peak = np.convolve(inner, np.ones(width), "valid").argmin() + width // 2
    inner[:peak] = -_rising(-inner[:peak])
    inner[peak:] = _rising(inner[peak:])
    return values[0] + np.r_[0, gaps.cumsum()]


def _rising(values: np.ndarray) -> np.ndarray:
    """Isotonic regression, by pooling adjacent violators. Importing scipy's takes longer than the
    whole test of a small table."""
    sums, sizes = values, np.ones(len(values), int)
    while (falls := np.diff(sums / sizes) < 0).any():
        starts = np.flatnonzero(np.append(True, ~falls))
        sums, sizes = np.add.reduceat(sums, starts), np.add.reduceat(sizes, starts)
    return np.repeat(sums / sizes, sizes)


def _standard(X: np.ndarray) -> np.ndarray:
    return (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)


def _root(correlations: np.ndarray) -> np.ndarray:
    """F such that F'F is a valid correlation matrix close to this one."""
    values, vectors = np.linalg.eigh(correlations)
    factor = (vectors * np.sqrt(values.clip(0))).T
    return factor / np.linalg.norm(factor, axis=0)
