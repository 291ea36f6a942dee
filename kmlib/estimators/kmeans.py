"""KMeans and MiniBatchKMeans."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import exceptions
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)

from kmlib import clustering, minibatch
from kmlib._common.validation import as_centers, as_generator, as_problem
from kmlib._engine import result
from kmlib._engine.backend import InMemory
from kmlib._engine.distances import distances, find_nearest
from kmlib._engine.threads import threads
from kmlib._engine.tuning_search import LLOYD_TOL, MINIBATCH_TOL
from kmlib.estimators.base import KeepsPrecision, all_or_nothing, by_rows, checked
from kmlib.seeding import DEFAULT


class _ConvergenceWarning(result.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter for either library's warning."""


class _Centers(
    ClassNamePrefixFeaturesOutMixin, KeepsPrecision, TransformerMixin, ClusterMixin, BaseEstimator
):
    """What can be done with fitted centres."""

    n_threads: int | None

    def predict(self, X: Any) -> np.ndarray:
        """The nearest centre of each row."""
        X = checked(self, X, reset=False, finite=False)
        centers = np.ascontiguousarray(self.cluster_centers_, np.float64)
        with threads(self.n_threads):
            return by_rows(lambda rows: find_nearest(rows, centers, measure=False)[0], X)

    def transform(self, X: Any) -> np.ndarray:
        """The distance from each row to each centre."""
        X = checked(self, X, reset=False, finite=False)
        with threads(self.n_threads):
            return by_rows(partial(distances, centers=self.cluster_centers_), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the SSE of these rows."""
        X = checked(self, X, reset=False, finite=False)
        with threads(self.n_threads):
            table = clustering.as_table(X, 1, sample_weight)[0]
            return -table.assign(as_centers(self.cluster_centers_, table)).sse

    def _keep(self, found: result.Clustering) -> Self:
        self.cluster_centers_, self.labels_ = found.centers, found.labels
        self.inertia_, self.cluster_sizes_ = found.sse, found.sizes
        self.n_iter_, self.converged_ = found.n_iter, found.converged
        self._n_features_out = len(found.centers)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")


class KMeans(_Centers):
    """k-means that searches for the global minimum. `kmlib.kmeans` describes the parameters.

    `n_threads` limits the threads, and never changes the result. After `fit`, there are
    `cluster_centers_`, `labels_`, `inertia_` (the SSE), `cluster_sizes_`, `n_iter_`, `converged_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = DEFAULT,
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = LLOYD_TOL,
        refine: bool | str = "auto",
        effort: float = 1.0,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.refine = refine
        self.effort = effort
        self.random_state = random_state
        self.n_threads = n_threads

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X."""
        options = self.init, self.n_init, self.max_iter, self.tol, self.refine, self.effort
        settings = clustering.Settings(*options, self.random_state)
        X = checked(self, X, reset=True, finite=False)
        with threads(self.n_threads):
            found = clustering.fit(X, self.n_clusters, sample_weight, settings)
        result.warn_if_stopped(found, _ConvergenceWarning)
        return self._keep(found)


class MiniBatchKMeans(_Centers):
    """Online k-means. `kmlib.minibatch_kmeans` describes the parameters.

    It has the attributes of `KMeans`, and also `losses_` (one a step) and `n_steps_`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = DEFAULT,
        n_init: int = 1,
        batch_size: int = 500,
        step_rule: str = "counts",
        max_iter: int = 100,
        max_steps: int | None = None,
        tol: float | None = MINIBATCH_TOL,
        random_state: Any = 0,
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.batch_size = batch_size
        self.step_rule = step_rule
        self.max_iter = max_iter
        self.max_steps = max_steps
        self.tol = tol
        self.random_state = random_state
        self.n_threads = n_threads

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, from random batches."""
        X = checked(self, X, reset=True, finite=False)
        with threads(self.n_threads):
            found, self._learner = minibatch.fit(
                X, self.n_clusters, sample_weight, self._settings()
            )
        result.warn_if_stopped(found, _ConvergenceWarning)
        return self._keep(found)

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step with these rows as the batch. Clusters keep their numbers between calls.

        `labels_`, `inertia_` and `cluster_sizes_` then describe this batch.
        """
        first = not hasattr(self, "_learner")
        X = checked(self, X, reset=first)
        X, k, weights = as_problem(X, self.n_clusters if first else 1, sample_weight)
        with threads(self.n_threads):
            batch = InMemory(X, weights)
            if first:
                rng = as_generator(self.random_state)
                self._learner = minibatch.begin(batch, batch, k, self._settings(), rng)
            return self._keep(minibatch.partial_fit(self._learner, batch))

    def _settings(self) -> minibatch.Settings:
        steps = self.batch_size, self.step_rule, self.max_iter, self.max_steps, self.tol
        return minibatch.Settings(self.init, self.n_init, *steps, self.random_state)

    @property
    def losses_(self) -> np.ndarray:
        """Each step's mean squared distance on its batch, before the centres moved."""
        return np.array(self._learner.losses)

    @property
    def n_steps_(self) -> int:
        return len(self._learner.losses)
