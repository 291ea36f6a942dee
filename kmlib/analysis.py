"""From a table to clusters: prepare, project, choose k, fit, and describe what was found."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

import kmlib
from kmlib import profiling
from kmlib.data import Dataset, as_dataset
from kmlib.decomposition import fit_pca
from kmlib.validation import as_count
from kmlib.wording import count

if TYPE_CHECKING:
    from kmlib.decomposition import Components
    from kmlib.preparation import Preparation
    from kmlib.result import Clustering
    from kmlib.selection import Choice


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
class Analysis(Space):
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

    def profiles(self, statistic: Literal["mean", "median"] = "mean") -> pd.DataFrame:
        """Each cluster's (row) mean or median of each feature, in original units."""
        features = self.dataset.features[list(self.preparation.columns)]
        return features.groupby(self.clustering.labels).agg(statistic).rename_axis("cluster")

    @cached_property
    def standard_profiles(self) -> pd.DataFrame:
        """How far each cluster's mean is from the overall one, in SDs of the prepared features."""
        scores = profiling.standard_profiles(self.preparation.matrix, self.clustering.labels)
        return pd.DataFrame(scores, columns=self.preparation.columns).rename_axis("cluster")

    def markers(self, n: int = 5, *, only_higher: bool = False) -> pd.DataFrame:
        """The `n` features that set each cluster furthest apart from all other rows.

        `mean` and `others` are in original units; `difference` is in standard deviations of the
        prepared feature. There is no p-value: the clusters were built to differ on these features,
        so a test would call the differences significant even in noise.
        """
        n, labels = as_count(n, "n"), self.clustering.labels
        others_share = 1 - np.bincount(labels) / len(labels)
        scores = self.standard_profiles.to_numpy()
        rows = []
        for cluster, top in enumerate(
            profiling.strongest(scores if only_higher else abs(scores), n)
        ):
            inside = labels == cluster
            if inside.all():
                break
            for position in top:
                name = self.standard_profiles.columns[position]
                values = self.dataset.features[name]
                difference = scores[cluster, position] / others_share[cluster]
                if difference > 0 or not only_higher:
                    means = values[inside].mean(), values[~inside].mean()
                    rows.append((cluster, name, *means, difference))
        return pd.DataFrame(rows, columns=["cluster", "feature", "mean", "others", "difference"])

    def against(self, annotation: str | pd.Series) -> pd.DataFrame:
        """Count an annotation's levels (rows) in each cluster (columns).

        Give an annotation's name, or a Series by id. Numbers and dates with many values are cut at
        their quartiles.
        """
        return profiling.cross_table(self._annotation(annotation), self.clustering.labels)

    def agreement(self, annotation: str | pd.Series) -> float:
        """The adjusted Rand index with an annotation, where known: 1 is the same, 0 is chance."""
        from sklearn.metrics import adjusted_rand_score

        codes, _ = profiling.levels(self._annotation(annotation))
        known = codes >= 0
        if not known.any():
            return float("nan")
        return float(adjusted_rand_score(codes[known], self.clustering.labels[known]))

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

    def summary(self) -> pd.DataFrame:
        """Each cluster's size and the features that mark it most."""
        sizes = np.asarray(self.clustering.sizes)
        scores = self.standard_profiles
        marks = [
            ", ".join(
                f"{'high' if score > 0 else 'low'} {name}"
                for name, score in scores.iloc[cluster, top].items()
                if abs(score) > 1e-9
            )
            for cluster, top in enumerate(profiling.strongest(abs(scores.to_numpy()), 3))
        ]
        columns = {"rows": sizes, "share": (sizes / sizes.sum()).round(3), "marked by": marks}
        return pd.DataFrame(columns).rename_axis("cluster")

    def __repr__(self) -> str:
        return f"{self.headline}\n{self.summary().to_string()}"

    def _repr_html_(self) -> str:
        from html import escape

        # Both classes stop Jupyter from typesetting a user's `$...$` as mathematics.
        table = f"<p>{escape(self.headline)}</p>{self.summary().to_html()}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'

    @property
    def headline(self) -> str:
        """The result in one line."""
        kind = "segment" if self.choice and self.choice.k == 1 else "cluster"
        rows, sse = count(len(self.matrix), "row"), format_sse(self.clustering.sse)
        return f"{self.dataset.name}: {rows} in {count(self.k, kind)}, SSE {sse}"

    def _annotation(self, annotation: str | pd.Series) -> pd.Series:
        known = self.dataset.annotations
        if not isinstance(annotation, pd.Series):
            if annotation not in known.columns:
                names = ", ".join(map(str, known.columns)) or "none"
                raise ValueError(f"there is no annotation {annotation!r}; the data has: {names}")
            return known[annotation]
        ids = self.dataset.features.index
        if annotation.index.equals(ids):
            return annotation
        if not ids.isin(annotation.index).any():
            ids = self.dataset.ids
        if not ids.isin(annotation.index).any():
            raise ValueError("the annotation's index holds none of the data's ids")
        return annotation.reindex(ids)


def format_sse(sse: float) -> str:
    """Five significant digits or the whole part, whichever says more."""
    return f"{sse:,.0f}" if 1e4 <= sse < 1e12 else f"{sse:,.5g}"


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
