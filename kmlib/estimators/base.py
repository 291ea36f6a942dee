"""What every estimator does with its input."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kmlib._common.validation import as_matrix, as_weights, is_dask

Fit = TypeVar("Fit", bound=Callable[..., Any])


class KeepsPrecision:
    """Tells scikit-learn that `transform` gives float32 for float32."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def all_or_nothing(fit: Fit) -> Fit:
    """Make a fit that fails, or is interrupted, leave its estimator as it was."""

    @wraps(fit)
    def guarded(estimator: BaseEstimator, *args: Any, **options: Any) -> Any:
        before = vars(estimator).copy()
        try:
            return fit(estimator, *args, **options)
        except BaseException:
            estimator.__dict__ = before
            raise

    return cast(Fit, guarded)


def checked(estimator: BaseEstimator, X: Any, *, reset: bool, finite: bool = True) -> Any:
    """X as a matrix, or on Dask as it is. `reset` records its columns; else they must match."""
    if is_dask(X):
        from kmlib._engine.dask_backend import stand_in

        checked(estimator, stand_in(X), reset=reset)
        return X
    known = vars(estimator)
    if not reset and "n_features_in_" not in known:
        check_is_fitted(estimator)
    if type(X) is np.ndarray and "feature_names_in_" not in known:  # No names to keep or compare.
        matrix = as_matrix(X, finite=finite)
        if reset:
            estimator.n_features_in_ = matrix.shape[1]
        if matrix.shape[1] == estimator.n_features_in_:
            return matrix
    named = hasattr(X, "columns")
    matrix = X if named else as_matrix(X, finite=finite)
    validate_data(estimator, matrix, reset=reset, skip_check_array=True)
    if not named:
        return matrix
    # scikit-learn compares column names only if they are text.
    if reset:
        estimator._columns = [c for c in X.columns if isinstance(c, int | float)]
    elif known.get("_columns") and known["_columns"] != list(X.columns):
        raise ValueError("The columns must have the same names, in the same order, as in fit.")
    return as_matrix(X)


def by_rows(function: Callable[[np.ndarray], np.ndarray], X: Any) -> Any:
    """`function(X)`, for a function that treats each row by itself. On Dask, the result is lazy."""
    if not is_dask(X):
        return function(X)
    from kmlib._engine.dask_backend import lazily

    return lazily(function, X)


def by_blocks(function: Callable[..., Any], X: Any, sample_weight: Any) -> list[Any]:
    """`function(rows, weights)` for each block of a Dask table, or for a whole matrix."""
    if not is_dask(X):
        return [function(X, as_weights(sample_weight, len(X)))]
    from kmlib._engine.dask_backend import OnDask

    return OnDask(X, sample_weight).map(lambda rows, weights, _: function(rows, weights))
