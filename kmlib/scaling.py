"""Min-max and standard scaling.

Both take each column x to (x - offset) / scale. The offset and the scale come from a `Summary` of
the rows, and summaries can be merged: that is how threads, `partial_fit` and Dask share the work.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import LARGEST, SMALLEST, as_matrix, require_finite
from kmlib._engine.columns import block_rows as block_rows
from kmlib._engine.columns import column_sums, map_blocks, rescale


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map `(x - offset) / scale`, with one offset and one scale a column."""

    offset: np.ndarray
    scale: np.ndarray

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The scaled rows: float32 for float32 input, and float64 otherwise."""
        return self.apply(as_rows(X, len(self.offset)))

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """`transform` for a checked matrix."""
        scaled, finite = rescale(rows, self.offset, self.scale)
        if not finite:
            require_finite(rows)
            raise ValueError(f"the scaled values are beyond the range of {scaled.dtype}")
        return scaled

    def inverse(self, Z: ArrayLike) -> np.ndarray:
        """Scaled rows, back in their original units."""
        rows = as_rows(Z, len(self.offset))
        require_finite(rows)
        return (rows * self.scale + self.offset).astype(rows.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Summary:
    """What scaling needs to know of some rows. `squares` sums the squared deviations."""

    count: float
    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    squares: np.ndarray

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows (Chan, Golub and LeVeque 1979)."""
        count = self.count + other.count
        step, share = other.mean - self.mean, other.count / count
        return Summary(
            count,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.mean + step * share,
            self.squares + other.squares + step * step * (self.count * share),
        )

    @property
    @np.errstate(over="ignore")
    def span(self) -> np.ndarray:
        return self.high - self.low

    def min_max(self) -> Scaling:
        """The scaling of each column to [0, 1]. A constant column becomes 0."""
        span = self.span
        self.refuse_range(np.isinf(span))
        return Scaling(self.low, np.where(span > 0, span, 1.0))

    def standard(self) -> Scaling:
        """The scaling of each column to mean 0 and variance 1. A constant column becomes 0."""
        span = self.span
        self.refuse_range((span > 0) & (span < SMALLEST) | (span > LARGEST))
        return Scaling(self.mean, np.where(span > 0, np.sqrt(self.squares / self.count), 1.0))

    def require_squares(self) -> None:
        """Raise an error if the table's squared distances would leave the range of float64."""
        span = self.span
        if span.any() and not SMALLEST <= span.max() <= LARGEST:
            self.refuse_range(span == span.max())

    def refuse_range(self, columns: np.ndarray) -> None:
        """Raise an error that gives the range of the first of the flagged columns, if any."""
        if columns.any():
            j = columns.argmax()
            raise ValueError(
                f"column {j} runs from {self.low[j]:.3g} to {self.high[j]:.3g}, a range too "
                f"{'wide' if self.span[j] > 1 else 'narrow'} for float64 sums; change its units"
            )


def summary_of(X: ArrayLike, weights: np.ndarray | None = None) -> Summary:
    """The summary of a table. A row of weight w counts as w rows."""
    return summarise(as_matrix(X, finite=False), weights)


@np.errstate(over="ignore", invalid="ignore")
def summarise(rows: np.ndarray, weights: np.ndarray | None = None) -> Summary:
    """`summary_of` for a checked matrix."""
    if weights is not None:
        require_finite(rows)
        return _weighted(rows[weights > 0], weights[weights > 0])
    summary = reduce(Summary.merge, map_blocks(_in_one_pass, rows))
    if not np.isfinite(summary.mean).all():
        require_finite(rows)
    return summary


@np.errstate(over="ignore", invalid="ignore")
def _in_one_pass(block: np.ndarray) -> Summary:
    """Sums are taken about the first row, so an offset such as a Unix time costs no digits."""
    low, high, sums, squares = column_sums(block)
    shift = sums / len(block)
    return Summary(len(block), low, high, block[0] + shift, np.maximum(squares - sums * shift, 0))


def _weighted(rows: np.ndarray, weights: np.ndarray) -> Summary:
    plain = summarise(rows)
    steps = rows - plain.mean
    shift = np.einsum("i,ij->j", weights, steps) / weights.sum()
    steps -= shift
    squares = np.einsum("i,ij,ij->j", weights, steps, steps)
    return Summary(weights.sum(), plain.low, plain.high, plain.mean + shift, squares)


def as_rows(X: ArrayLike, columns: int, *, sparse: bool = False) -> np.ndarray:
    """`X` as a matrix with the expected number of columns, not yet checked for NaN."""
    rows = as_matrix(X, finite=False, sparse=sparse)
    if rows.shape[1] != columns:
        raise ValueError(f"expected {columns} columns, as in the fit, but got {rows.shape[1]}")
    return rows


def fit_min_max(X: ArrayLike) -> Scaling:
    """The scaling that takes each column of `X` to [0, 1]."""
    return summary_of(X).min_max()


def fit_standard(X: ArrayLike) -> Scaling:
    """The scaling that takes each column of `X` to mean 0 and variance 1."""
    return summary_of(X).standard()


def min_max_scale(X: ArrayLike) -> np.ndarray:
    """Each column scaled to [0, 1]. A constant column becomes 0."""
    rows = as_matrix(X, finite=False)
    return summarise(rows).min_max().apply(rows)


def standard_scale(X: ArrayLike) -> np.ndarray:
    """Each column scaled to mean 0 and variance 1. A constant column becomes 0."""
    rows = as_matrix(X, finite=False)
    return summarise(rows).standard().apply(rows)
