"""The methods of an analysis that describe its clusters."""

from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from kmlib._common.validation import as_count
from kmlib._common.wording import count, format_sse
from kmlib.analysis import profiles

if TYPE_CHECKING:
    from kmlib._engine.result import Clustering
    from kmlib.io.dataset import Dataset
    from kmlib.selection.choice import Choice


class Description:
    """Tables and sentences about clusters. `Analysis` supplies the attributes."""

    if TYPE_CHECKING:
        dataset: Dataset
        clustering: Clustering
        choice: Choice | None
        matrix: np.ndarray

        @property
        def k(self) -> int: ...
        @property
        def features(self) -> pd.DataFrame: ...
        @property
        def scaled(self) -> np.ndarray: ...

    def profiles(self, statistic: Literal["mean", "median"] = "mean") -> pd.DataFrame:
        """Each cluster's (row) mean or median of each feature, in original units."""
        features = self.features
        return features.groupby(self.clustering.labels).agg(statistic).rename_axis("cluster")

    @cached_property
    def standard_profiles(self) -> pd.DataFrame:
        """How far each cluster's mean is from the overall one, in SDs of the prepared features."""
        scores = profiles.standard_profiles(self.scaled, self.clustering.labels)
        return pd.DataFrame(scores, columns=self.features.columns).rename_axis("cluster")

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
            profiles.strongest(scores if only_higher else abs(scores), n)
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
        return profiles.cross_table(self._annotation(annotation), self.clustering.labels)

    def agreement(self, annotation: str | pd.Series) -> float:
        """The adjusted Rand index with an annotation, where known: 1 is the same, 0 is chance."""
        from sklearn.metrics import adjusted_rand_score

        codes, _ = profiles.levels(self._annotation(annotation))
        known = codes >= 0
        if not known.any():
            return float("nan")
        return float(adjusted_rand_score(codes[known], self.clustering.labels[known]))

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
            for cluster, top in enumerate(profiles.strongest(abs(scores.to_numpy()), 3))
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
