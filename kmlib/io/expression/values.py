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
    if negative > 0.4 or (np.median(X.max(axis=1)) < _HIGHEST_LOG and not whole):
        return "logged"
    if np.median(abs(X.sum(axis=1) / 1e6 - 1)) < 1e-3:
        return "tpm"
    # Scanners read a background where sequencing finds nothing. It is subtracted, or floored.
    no_zeros = found.size > 0.999 * X.size
    floored = no_zeros and found.min() > 1 and np.mean(found == found.min()) > 0.01
    if negative > 0.001 or floored or (no_zeros and not whole and np.quantile(found, 0.01) > 1):
        return "intensities"
    return "counts" if whole else "estimated"
