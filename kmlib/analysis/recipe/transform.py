"""From features in their own units to the matrix that is clustered.

The steps, in order: take logarithms, move wild values in, place angles on the circle or sphere,
scale, fill blanks, apply the learned metric, and weigh the columns.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kmlib._engine.blas import serial_blas
from kmlib._engine.threads import map_chunks
from kmlib.analysis.recipe.geometry import by_shape, embed
from kmlib.analysis.recipe.imputation import fill_blanks

SHAPES = ("cosine", "correlation")
BLOCK = 2**16  # Values at a time: they stay in the cache.


@dataclass(frozen=True, eq=False)
class Transform:
    """The fitted numbers of those steps. It holds no rows."""

    # One number for each feature:
    units: np.ndarray  # The u of sign(x) log(1 + |x| / u); 0 for no logarithm.
    low: np.ndarray  # The limits, after the logarithm, beyond which a value is wild.
    high: np.ndarray
    circles: list[list[int]]  # The features of each hour or place. Their coordinates come last.
    shape: str  # One of `SHAPES`, or empty.
    # One number for each column of the matrix:
    offset: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    prototypes: np.ndarray
    mixed: list[int]  # The columns that `metric` multiplies.
    metric: np.ndarray

    @property
    def straight(self) -> np.ndarray:
        """The features that are one column of the matrix each."""
        return np.delete(np.arange(len(self.units)), [j for group in self.circles for j in group])

    def part(self, features: Any) -> "Transform":
        """For `logged` on some of the features only."""
        return replace(self, units=self.units[features])

    def logged(self, X: np.ndarray) -> np.ndarray:
        """A float64 copy of the features, with the logarithms taken."""
        X = X.astype(np.float64, order="C")
        if (heavy := self.units > 0).any():
            part = X[:, heavy]
            X[:, heavy] = np.copysign(np.log1p(abs(part) / self.units[heavy]), part)
        return X

    def placed(self, X: np.ndarray) -> np.ndarray:
        """The steps before scaling."""
        X = self.logged(X)
        np.clip(X, self.low, self.high, out=X)
        if self.circles:
            X = np.hstack([X[:, self.straight], *(embed(X[:, group]) for group in self.circles)])
        return by_shape(X, self.shape == "correlation") if self.shape else X

    def scaled(self, X: np.ndarray) -> np.ndarray:
        """The steps before the metric."""
        X = self.placed(X)
        X -= self.offset
        X /= self.scale
        if np.isnan(X.sum()):
            fill_blanks(X, self.prototypes)
        return X

    @serial_blas()
    def apply(self, X: np.ndarray, *, weighted: bool = True) -> np.ndarray:
        """The matrix for these features, in their precision; or, not `weighted`, as `scaled`."""
        if self._changes_nothing() and X.flags.c_contiguous and not np.isnan(X.sum()):
            return X
        matrix = np.empty((len(X), len(self.offset)), X.dtype)
        mixed = slice(None) if len(self.mixed) == len(self.offset) else self.mixed

        def fill(start: int, stop: int) -> None:
            block = self.scaled(X[start:stop])
            if weighted and self.mixed:
                block[:, mixed] = block[:, mixed] @ self.metric
            np.multiply(block, self.weights if weighted else 1, out=matrix[start:stop])

        map_chunks(fill, len(X), max(BLOCK // X.shape[1], 16))
        return matrix

    def _changes_nothing(self) -> bool:
        steps = self.circles or self.shape or self.mixed or self.units.any() or self.offset.any()
        ones = (self.scale == 1).all() and (self.weights == 1).all()
        return bool(not steps and ones and np.isinf([self.low, self.high]).all())
