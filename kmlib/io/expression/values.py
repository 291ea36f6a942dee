"""What kind of measurement a matrix of samples by genes holds."""

from typing import Any

import numpy as np

KINDS = {
    "counts": "read counts",
    "estimated": "estimated or normalised counts",
    "tpm": "TPM or counts per million",
    "intensities": "array intensities",
    "logged": "logarithms already",
}
MANY_GENES = 200  # Fewer columns are not taken for genes on their values alone.
_HIGHEST_LOG = 32  # No instrument spans more doublings.


def some_rows(values: Any, most: int = 100) -> np.ndarray:
    """Evenly spaced rows of an array or a CSR array, as a dense array."""
    rows = values[:: -(-values.shape[0] // most)]
    return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), float)


def kind_of(values: Any) -> str:
    """One of `KINDS`. It rests on shares and medians, so that no single value decides it."""
    X = np.nan_to_num(some_rows(values, 50), posinf=0, neginf=0)
    X = X[X.any(axis=1)]
    if not len(X):
        return "counts"
    found = X[X != 0]
    whole, negative = np.mean(found % 1 == 0) > 0.95, np.mean(found < 0)
    small = np.median(X.max(axis=1)) < _HIGHEST_LOG and not whole
    if negative > 0.4 or small:
        return "logged"
    if np.median(abs(X.sum(axis=1) / 1e6 - 1)) < 1e-3:
        return "tpm"
    # Scanners read a background where sequencing finds nothing. It is subtracted, or floored.
    no_zeros = found.size > 0.9999 * X.size
    floored = no_zeros and found.min() > 1 and np.mean(found == found.min()) > 0.01
    if negative > 0.001 or floored or (no_zeros and not whole):
        return "intensities"
    return "counts" if whole else "estimated"


def are_alike(X: np.ndarray) -> bool:
    """Whether the columns could be samples: most are of one size, or rise and fall together."""
    X = np.nan_to_num(X, posinf=0, neginf=0)
    sizes = abs(X).mean(axis=0)
    usual = np.median(sizes)
    if np.mean((sizes <= 10 * usual) & (10 * sizes >= usual)) > 0.75:
        return True
    logs = np.arcsinh(X) - np.arcsinh(X).mean(axis=0)
    logs /= np.maximum(np.linalg.norm(logs, axis=0), 1e-12)
    n = X.shape[1]
    return bool((np.square(logs.sum(axis=1)).sum() - n) / (n * (n - 1)) > 0.4)  # Mean correlation.


def rows_may_be_genes(X: np.ndarray) -> bool:
    """Whether these are counts, some zero, whose level varies widely and mostly by row."""
    X = np.nan_to_num(X)
    if X.min() < 0 or np.mean(X == 0) < 0.005 or kind_of(X.T) == "logged":
        return False
    return bool(_spread(X.mean(axis=1)) > max(1.8, 1.5 * _spread(X.mean(axis=0))))


def look_like_genes(X: np.ndarray, n: int, d: int) -> bool:
    """Whether the columns of an n x d table are genes, on the evidence of the values in `X`.

    Genes are many, and their levels differ widely and in no order. In an image or a spectrum each
    column is like the next, and in an embedding or a questionnaire all are of one size.
    """
    X = np.nan_to_num(X, posinf=0, neginf=0)
    if d < MANY_GENES or X.shape[1] < MANY_GENES / 2 or n < 2:
        return False
    kind = kind_of(X)
    levels = X.std(axis=0) if kind == "logged" else abs(X).mean(axis=0)
    logs = np.log2(levels[levels > 0])
    if len(logs) < MANY_GENES / 4:
        return False
    if np.diff(logs).var() <= 0.7 * logs.var():  # In no order it would be twice as large.
        return False
    if kind == "counts":
        return bool(X.max() > 255 and logs.std() > 1)
    if kind == "logged":
        # Most genes hardly change and a few change manyfold, which gives far longer tails than
        # the normal distribution's 3.8, on a scale of about one doubling.
        usual, far = np.quantile(abs(X - X.mean(axis=0)), [0.5, 0.99])
        spread = np.subtract(*np.quantile(logs, [0.75, 0.25]))
        is_rectified = X.min() == 0 and np.mean(X == 0) > 0.25  # As a neural network's units are.
        return bool(
            d > 2 * n
            and far > 5.3 * usual
            and 1 < far < 12
            and 0.5 < spread < 3
            and not is_rectified
        )
    # Measurements in many units differ more in size than one scanner's readings can.
    return bool(d > 2 * n and 0.75 < logs.std() < (3 if kind == "intensities" else np.inf))


def _spread(levels: np.ndarray) -> float:
    """The standard deviation of the logarithms, in doublings."""
    positive = levels[levels > 0]
    return float(np.log2(positive).std()) if len(positive) else 0.0
