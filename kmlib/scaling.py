"""Min-max and standard scaling.

A fit has three steps: `summarise` each block of rows, `merge` the summaries, and finish with
`Summary.min_max` or `Summary.standard`. Threads, `partial_fit` and Dask all go this way.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import LARGEST, SMALLEST, as_matrix, require_finite
from kmlib._engine.columns import column_sums, rescale
from kmlib._engine.threads import map_parts, share_out

BLOCK = 2**20  # values in a block


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map `(x - offset) / scale`, with one offset and one scale a column."""

    offset: np.ndarray
    scale: np.ndarray

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The scaled rows: float32 for float32 input, and float64 otherwise."""
        rows = as_rows(X, len(self.offset))
        out = np.empty_like(rows)

        def scale_block(start: int, stop: int) -> bool:
            return rescale(rows[start:stop], self.offset, self.scale, out[start:stop])

        if not all(share_out(scale_block, len(rows), rows.size)):
            require_finite(rows)
            raise ValueError(f"the scaled values are beyond the range of {out.dtype}")
        return out

    def inverse(self, Z: ArrayLike) -> np.ndarray:
        """Scaled rows, back in their original units."""
        rows = as_rows(Z, len(self.offset))
        require_finite(rows)
        out = rows * self.scale
        out += self.offset
        return out.astype(rows.dtype, copy=False)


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


@np.errstate(over="ignore", invalid="ignore")
def summarise(block: np.ndarray) -> Summary:
    """The summary of a checked matrix, in one pass on one thread. NaN or infinity spoils the mean.

    Sums are taken about the first row, so an offset such as a Unix time costs no digits.
    """
    low, high, sums, squares = column_sums(block)
    shift = sums / len(block)
    return Summary(len(block), low, high, block[0] + shift, np.maximum(squares - sums * shift, 0))


def summary_of(X: ArrayLike, weights: np.ndarray | None = None) -> Summary:
    """The summary of a whole table. A row of weight w counts as w rows."""
    rows = as_matrix(X, finite=False)
    if weights is not None:
        return _weighted_summary(rows, weights)
    count = min(2 * rows.size // BLOCK, max(len(rows) // 200, 2))
    parts = map_parts(lambda start, stop: summarise(rows[start:stop]), len(rows), count)
    summary = reduce(Summary.merge, parts)
    if not np.isfinite(summary.mean).all():
        require_finite(rows)
    return summary


@np.errstate(over="ignore", invalid="ignore")
def _weighted_summary(rows: np.ndarray, weights: np.ndarray) -> Summary:
    require_finite(rows)
    rows, weights = rows[weights > 0], weights[weights > 0]
    plain = summary_of(rows)
    steps = rows - plain.mean
    shift = np.einsum("i,ij->j", weights, steps) / weights.sum()
    steps -= shift
    squares = np.einsum("i,ij,ij->j", weights, steps, steps)
    return Summary(weights.sum(), plain.low, plain.high, plain.mean + shift, squares)


def block_rows(rows: np.ndarray) -> int:
    """Rows to take at a time, so that temporary arrays stay small."""
    return max(BLOCK // rows.shape[1], 64)


def as_rows(X: ArrayLike, columns: int) -> np.ndarray:
    """`X` as a matrix with the expected number of columns, not yet checked for NaN."""
    rows = as_matrix(X, finite=False)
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
    return fit_min_max(rows).transform(rows)


def standard_scale(X: ArrayLike) -> np.ndarray:
    """Each column scaled to mean 0 and variance 1. A constant column becomes 0."""
    rows = as_matrix(X, finite=False)
    return fit_standard(rows).transform(rows)
