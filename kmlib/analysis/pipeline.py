"""From a table to clusters: prepare, project, choose k, fit, and describe what was found."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import kmlib
from kmlib._common.validation import as_count
from kmlib._common.wording import count
from kmlib.analysis.description import Description
from kmlib.data import Dataset, as_dataset
from kmlib.decomposition import fit_pca

if TYPE_CHECKING:
    from kmlib._engine.result import Clustering
    from kmlib.analysis.preparation import Preparation
    from kmlib.decomposition import Components
    from kmlib.selection.choice import Choice


@dataclass(frozen=True, eq=False, repr=False)
class Space:
    """A data set made ready for clustering, which any number of fits can share."""

    dataset: Dataset
    preparation: Preparation
    components: Components  # those clustered on, and at least the two that are drawn
    n_components: int | None  # None: the prepared features themselves are clustered
    matrix: np.ndarray  # what is clustered
    plane: np.ndarray  # the first two components (one, if the table has no second)

    @property
    def notes(self) -> list[str]:
        """Each choice that was made on the way, as a sentence."""
        return [*self.dataset.notes, *self.preparation.notes, self._projection_note()]

    @property
    def clustered(self) -> np.ndarray:
        """Which of the data set's rows are in `matrix`."""
        return np.ones(len(self.matrix), bool)

    @property
    def features(self) -> pd.DataFrame:
        """What the clustered rows were compared on, as numbers in original units."""
        return self.dataset.features[list(self.preparation.columns)]

    @property
    def scaled(self) -> np.ndarray:
        """`features` after their transforms, column for column, without blanks."""
        return self.preparation.matrix

    @property
    def annotations(self) -> pd.DataFrame:
        """The clustered rows' other columns."""
        return self.dataset.annotations

    @property
    def weights(self) -> np.ndarray | None:
        """The clustered rows' weights, if they have any."""
        return None

    @property
    def plane_names(self) -> list[str]:
        shares = self.components.variance_ratio[:2]
        return [f"PC{j + 1} ({share:.1%} of the variance)" for j, share in enumerate(shares)]

    def _projection_note(self) -> str:
        features = count(len(self.preparation.columns), "feature")
        if self.n_components is None:
            return f"Clustered on {features}; principal components only draw the picture."
        share = self.components.variance_ratio[: self.n_components].sum()
        first = count(self.n_components, "principal component")
        return f"Clustered on {first} of {features} ({share:.1%} of the variance)."

    def cluster(
        self,
        k: int | None = None,
        *,
        init: Any = "greedy-k-means++",
        batch_size: int | None = None,
        max_iter: int = 100,
        refine: bool | str = "auto",
        effort: float = 1.0,
        random_state: int = 0,
    ) -> Analysis:
        """Find `k` clusters; `analyse` explains the options."""
        choice = None
        if k is None:
            choice = kmlib.choose_k(self.matrix, random_state=random_state)
            k = choice.segments
        options = {"init": init, "max_iter": max_iter, "random_state": random_state}
        if batch_size is None:
            clustering = kmlib.kmeans(self.matrix, k, refine=refine, effort=effort, **options)
        else:
            clustering = kmlib.minibatch_kmeans(self.matrix, k, batch_size=batch_size, **options)
        space = {name: getattr(self, name) for name in Space.__dataclass_fields__}
        return Analysis(**space, clustering=clustering, choice=choice)


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Description, Space):
    """The clusters of a data set, with every step that led to them."""

    clustering: Clustering
    choice: Choice | None  # None when k was given

    @property
    def k(self) -> int:
        return len(self.clustering.centers)

    @property
    def notes(self) -> list[str]:
        """Each choice that was made on the way, as a sentence."""
        return super().notes + ([self.choice.reason] if self.choice else [])

    @property
    def labels(self) -> pd.Series:
        """Each row's cluster, by id, in the input's order."""
        return pd.Series(self.clustering.labels, self.dataset.features.index, name="cluster")

    def predict(self, rows: Any) -> pd.Series:
        """Label new rows: a DataFrame, an array, a file or a loaded data set.

        They are prepared and projected as the fitted ones were. Load a file yourself if it needs
        options, such as codes for missing values.
        """
        if isinstance(rows, str | os.PathLike):
            rows = kmlib.load(rows, columns=list(self.preparation.inputs))
        if isinstance(rows, Dataset):
            rows = rows.features
        matrix = self.preparation.transform(rows)
        if self.n_components is not None:
            matrix = self.components.transform(matrix)[:, : self.n_components]
        labels, _ = kmlib.nearest(matrix, self.clustering.centers)
        return pd.Series(
            labels, rows.index if isinstance(rows, pd.DataFrame) else None, name="cluster"
        )


def project(
    data: Any, *, scale: str | None = None, n_components: int | str | None = "default"
) -> Space:
    """Take the steps of `analyse` that come before clustering."""
    dataset = as_dataset(data)
    if n_components == "default":
        n_components = dataset.components
    kept = None if n_components in (None, "all") else as_count(n_components, "n_components")
    preparation = kmlib.prepare(dataset.features, scale or dataset.scale)
    prepared = preparation.matrix
    components = fit_pca(prepared, max(kept or 1, min(2, *prepared.shape)))
    scores = components.transform(prepared)
    matrix = prepared if kept is None else np.ascontiguousarray(scores[:, :kept])
    return Space(dataset, preparation, components, kept, matrix, scores[:, :2])


def analyse(
    data: Any,
    k: int | None = None,
    *,
    scale: str | None = None,
    n_components: int | str | None = "default",
    **options: Any,
) -> Analysis:
    """Prepare a table, cluster it, and return the result with the means to understand it.

    data: a data set's name, a path, a DataFrame, an array or a loaded data set.
    k: the number of clusters. By default `choose_k` decides, and if it finds no distinct groups
        the result is a segmentation.
    scale: one of `preparation.SCALES`; by default the data set's own, "auto" for a user's table.
    n_components: how many principal components to cluster on; None or "all" for the features
        themselves. By default the data set's own, which is all features for a user's table.
    options: `init`, `max_iter`, `refine`, `effort` and `random_state`, as for `kmeans`; or
        `batch_size`, which fits by `minibatch_kmeans` instead.
    """
    return project(data, scale=scale, n_components=n_components).cluster(k, **options)
