"""The scalers and PCA, with scikit-learn's methods and attribute names."""

from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    OneToOneFeatureMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from kmlib._common.validation import as_matrix, is_dask
from kmlib._engine.covariance import Scatter, scatter_of
from kmlib.decomposition import Components, components_of, fit_pca
from kmlib.estimators.base import KeepsPrecision, all_or_nothing, by_blocks, by_rows, checked
from kmlib.scaling import Scaling, Summary, summary_of

MAX_DASK_COLUMNS = 2000  # Each block sends back a square of this side.


class _Transformer(KeepsPrecision, TransformerMixin, BaseEstimator):
    """Applies the fitted map, `_map`, forwards and backwards."""

    _map: Scaling | Components

    def transform(self, X: Any) -> np.ndarray:
        """The transformed rows."""
        rows = checked(self, X, reset=False, finite=False)
        if not hasattr(self, "_map"):
            check_is_fitted(self)
        return by_rows(self._forward, rows)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Transformed rows, back in the original columns and units."""
        check_is_fitted(self)
        return by_rows(self._backward, X)

    def _forward(self, rows: np.ndarray) -> np.ndarray:
        return self._map.transform(rows)

    def _backward(self, Z: Any) -> np.ndarray:
        return self._map.inverse(Z)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_map")


class _Scaler(OneToOneFeatureMixin, _Transformer):
    """A transformer that is fitted from a summary of the columns."""

    _summary: Summary

    @all_or_nothing
    def _learn(self, X: Any, sample_weight: Any, *, afresh: bool) -> Self:
        afresh = afresh or not hasattr(self, "_map")
        rows = checked(self, X, reset=afresh, finite=False)
        parts = by_blocks(summary_of, rows, sample_weight)
        summary = reduce(Summary.merge, parts)
        return self._finish(summary if afresh else self._summary.merge(summary))

    def _finish(self, summary: Summary) -> Self:
        self._summary, self.n_samples_seen_ = summary, summary.count
        return self


class MinMaxScaler(_Scaler):
    """Scale each column to `feature_range`. A constant column becomes its lower end.

    With `clip`, new values beyond the fitted range are held at its ends.
    Fitted: `data_min_`, `data_max_`, `data_range_`, `scale_`, `min_`, `n_samples_seen_`.
    """

    def __init__(self, feature_range: tuple[float, float] = (0, 1), *, clip: bool = False) -> None:
        self.feature_range = feature_range
        self.clip = clip

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn each column's range."""
        return self._learn(X, None, afresh=True)

    def partial_fit(self, X: Any, y: None = None) -> Self:
        """Widen the ranges to take in more rows."""
        return self._learn(X, None, afresh=False)

    def _finish(self, summary: Summary) -> Self:
        low, high = self.feature_range
        if not -np.inf < low < high < np.inf:
            raise ValueError(f"feature_range must be finite and rise, not {self.feature_range}.")
        self._map = summary.min_max()
        self.data_min_, self.data_max_, self.data_range_ = summary.low, summary.high, summary.span
        self.scale_ = (high - low) / self._map.scale
        self.min_ = low - summary.low * self.scale_
        return super()._finish(summary)

    def _forward(self, rows: np.ndarray) -> np.ndarray:
        low, high = self.feature_range
        scaled = self._map.transform(rows)
        if (low, high) != (0, 1):  # Folding this into the offset would cost digits.
            scaled *= high - low
            scaled += low
        return scaled.clip(low, high, out=scaled) if self.clip else scaled

    def _backward(self, Z: Any) -> np.ndarray:
        low, high = self.feature_range
        return self._map.inverse(
            Z if (low, high) == (0, 1) else (as_matrix(Z) - low) / (high - low)
        )


class StandardScaler(_Scaler):
    """Scale each column to mean 0 and variance 1. A constant column becomes 0.

    Fitted: `mean_`, `var_`, `scale_` (the last two None without `with_std`), `n_samples_seen_`.
    """

    def __init__(self, *, with_mean: bool = True, with_std: bool = True) -> None:
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn each column's mean and variance."""
        return self._learn(X, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Update the means and variances with more rows."""
        return self._learn(X, sample_weight, afresh=False)

    def _finish(self, summary: Summary) -> Self:
        full = summary.standard()
        self._map = Scaling(
            full.offset if self.with_mean else np.zeros_like(full.offset),
            full.scale if self.with_std else np.ones_like(full.scale),
        )
        self.mean_ = summary.mean
        self.var_ = summary.squares / summary.count if self.with_std else None
        self.scale_ = full.scale if self.with_std else None
        return super()._finish(summary)


class PCA(ClassNamePrefixFeaturesOutMixin, _Transformer):
    """Exact principal components. The method follows from the table's shape: there is no solver.

    `n_components` is a count, None for all, or a share between 0 and 1 of the variance to keep.
    With `whiten`, the scores have variance 1.
    Fitted: `components_`, `explained_variance_`, `explained_variance_ratio_`, `singular_values_`,
    `loadings_`, `mean_`, `noise_variance_`, `n_components_`, `n_samples_`.
    """

    def __init__(self, n_components: float | None = None, *, whiten: bool = False) -> None:
        self.n_components = n_components
        self.whiten = whiten

    @all_or_nothing
    def fit(self, X: Any, y: None = None) -> Self:
        """Find the components."""
        rows = checked(self, X, reset=True, finite=False)
        if not is_dask(rows):
            return self._finish(fit_pca(rows, self.n_components))
        if rows.shape[1] > MAX_DASK_COLUMNS:
            raise ValueError(f"PCA on Dask is for tall tables of up to {MAX_DASK_COLUMNS} columns.")
        parts = by_blocks(lambda block, _: scatter_of(block), rows, None)
        return self._finish(components_of(reduce(Scatter.merge, parts), self.n_components))

    def _finish(self, fitted: Components) -> Self:
        self._map = fitted
        self.mean_, self.components_, self.n_samples_ = fitted.mean, fitted.axes, fitted.n_rows
        self.n_components_ = self._n_features_out = len(fitted.axes)
        self.explained_variance_ = fitted.variance
        self.explained_variance_ratio_ = fitted.variance_ratio
        self.singular_values_ = np.sqrt(fitted.variance * (fitted.n_rows - 1))
        dropped = min(fitted.n_rows, len(fitted.mean)) - len(fitted.axes)
        rest = max(fitted.total_variance - fitted.variance.sum(), 0.0)
        self.noise_variance_ = rest / dropped if dropped else 0.0
        return self

    @property
    def loadings_(self) -> np.ndarray:
        """The covariance of each column (rows) with each standardised component (columns)."""
        check_is_fitted(self)
        assert isinstance(self._map, Components)
        return self._map.loadings

    def get_covariance(self) -> np.ndarray:
        """The covariance of probabilistic PCA: the components, and equal noise elsewhere."""
        check_is_fitted(self)
        signal = np.maximum(self.explained_variance_ - self.noise_variance_, 0)
        noise = self.noise_variance_ * np.eye(len(self.mean_))
        return (self.components_.T * signal) @ self.components_ + noise

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance()`."""
        return np.linalg.inv(self.get_covariance())

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log-likelihood under probabilistic PCA (Tipping and Bishop 1999)."""
        centred = checked(self, X, reset=False) - self.mean_
        precision = self.get_precision()
        squares = np.einsum("ij,ij->i", centred @ precision, centred)
        return (np.linalg.slogdet(precision / (2 * np.pi))[1] - squares) / 2

    def score(self, X: Any, y: None = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def _forward(self, rows: np.ndarray) -> np.ndarray:
        scores = self._map.transform(rows)
        if self.whiten:
            scores /= self._deviations()
        return scores

    def _backward(self, Z: Any) -> np.ndarray:
        return self._map.inverse(as_matrix(Z) * self._deviations() if self.whiten else Z)

    def _deviations(self) -> np.ndarray:
        """The components' standard deviations; 1 for those whose scores are rounding alone."""
        variance = self.explained_variance_
        return np.sqrt(np.where(variance > 1e-15 * variance[0], variance, 1.0))
