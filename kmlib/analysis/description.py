"""The methods of an analysis that describe its clusters."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from kmlib._common.validation import as_count
from kmlib._common.wording import count, format_sse, listing
from kmlib.analysis import disclosure, profiles
from kmlib.io.exports import PARADATA
from kmlib.io.names import select

if TYPE_CHECKING:
    from kmlib._engine.result import Clustering
    from kmlib.analysis.rules import Rules
    from kmlib.io.dataset import Dataset
    from kmlib.selection.choice import Choice


class Description:
    """Tables and sentences about clusters, all weighted. `Analysis` supplies the attributes."""

    if TYPE_CHECKING:
        dataset: Dataset
        clustering: Clustering
        choice: Choice | None
        matrix: np.ndarray
        names: list[str] | None

        @property
        def step(self) -> Any: ...
        @property
        def k(self) -> int: ...
        @property
        def clustered(self) -> np.ndarray: ...
        @property
        def features(self) -> pd.DataFrame: ...
        @property
        def scaled(self) -> np.ndarray: ...
        @property
        def annotations(self) -> pd.DataFrame: ...
        @property
        def weights(self) -> np.ndarray | None: ...

    def profiles(self, statistic: Literal["mean", "median"] = "mean") -> pd.DataFrame:
        """Each cluster's (row) mean or median of each feature, in original units."""
        if statistic not in ("mean", "median"):
            raise ValueError(f"statistic must be 'mean' or 'median', not {statistic!r}")
        average = profiles.cluster_means if statistic == "mean" else profiles.cluster_medians
        features = self.features
        values = average(features, self.clustering.labels, self.weights)
        return pd.DataFrame(values, columns=features.columns).rename_axis("cluster")

    @cached_property
    def standard_profiles(self) -> pd.DataFrame:
        """How far each cluster's mean is from the overall one, in SDs of the prepared features."""
        scores = profiles.standard_profiles(self.scaled, self.clustering.labels, self.weights)
        return pd.DataFrame(scores, columns=self.features.columns).rename_axis("cluster")

    def markers(self, n: int = 5, *, only_higher: bool = False) -> pd.DataFrame:
        """Up to `n` features that mark each cluster, strongest first.

        A feature marks a cluster whose mean is at least half a standard deviation from the overall
        one, so an ordinary cluster has none. `mean` and `others` (all other rows) are in original
        units, and `difference` is in standard deviations of the prepared feature. There is no
        p-value: the clusters were built to differ on these features, so a test would call the
        differences significant even in noise.
        """
        n = as_count(n, "n")
        if hasattr(self.step, "markers"):  # genes are compared by fold change
            return self.step.markers(self.features, self.clustering.labels, n, only_higher)
        marks = self._marks[self._marks["difference"] > 0] if only_higher else self._marks
        return marks.groupby("cluster").head(n).reset_index(drop=True)

    def rules(self) -> Rules:
        """A few plain rules that reproduce the clusters (`.table`), and their `.accuracy`."""
        from kmlib.analysis.rules import FEATURES, find_rules

        tried = np.sort(profiles.most_telling(self.standard_profiles.to_numpy(), FEATURES))
        return find_rules(self.features.iloc[:, tried], self.clustering.labels, self.weights)

    def outcomes(self, columns: Any = None) -> pd.DataFrame:
        """The clusters against columns that were not clustered, as a table for a paper.

        columns: names, or a Series or DataFrame by id. By default, each annotation that names
            nobody, with the levels of five people or fewer pooled.

        A measurement has the lines `mean` and `SD`, and a category the percentage at each level,
        with a column for each cluster. Then come the rows with a value (`n`); `effect_size`, which
        is eta squared or Cramér's V; the `test`, its `statistic` and `p`; and `p_adjusted`, by
        Holm's method over the table. With weights, the tests use Kish's effective sample size.
        A cluster of five people or fewer counts in the tests, but its own figures are blank.
        """
        from kmlib.analysis.outcomes import outcomes

        if columns is None:
            chosen = self._shareable()
        elif isinstance(columns, pd.Series | pd.DataFrame):
            chosen = [self._annotation(column) for _, column in pd.DataFrame(columns).items()]
        else:
            chosen = self._named(columns)
        return outcomes(chosen, self.clustering.labels, self.weights, self.people)

    def against(self, annotation: str | pd.Series) -> pd.DataFrame:
        """Count an annotation's levels (rows) in each cluster (columns), without weights.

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
        """Each cluster's rows, its share of the weight, and what marks it most, or "average"."""
        marks, features = self.markers(3), self.features
        from_mean = marks["difference"].abs() * (1 - self.shares[marks["cluster"]])
        marks = marks[from_mean.round(9) >= profiles.MARGIN]  # A step's own markers may be weaker.
        flags = {name for name in marks["feature"].unique() if _is_flag(features, name)}
        words: list[list[str]] = [[] for _ in range(self.k)]
        for cluster, name, difference in marks[["cluster", "feature", "difference"]].to_numpy():
            sides = ("less often", "more often") if name in flags else ("low", "high")
            words[int(cluster)].append(f"{sides[int(difference > 0)]} {name}")
        columns = {
            **({"name": self.names} if self.names else {}),
            "rows": np.bincount(self.clustering.labels, minlength=self.k),
            "share": self.shares.round(3),
            "marked by": [", ".join(own) or "average" for own in words],
        }
        return pd.DataFrame(columns).rename_axis("cluster")

    @property
    def shares(self) -> np.ndarray:
        """Each cluster's share of the clustered rows' weight."""
        totals = np.bincount(self.clustering.labels, self.weights, self.k)
        return totals / totals.sum()

    @cached_property
    def people(self) -> np.ndarray:
        """A number for each clustered row's person, as far as the table tells."""
        return disclosure.people(self.dataset.annotations, self.dataset.ids)[self.clustered]

    @property
    def noun(self) -> str:
        """What to call one of the clusters: a segment, if there was no evidence of groups."""
        return "segment" if self.choice and self.choice.k == 1 else "cluster"

    @property
    def headline(self) -> str:
        """The result in one line."""
        rows, sse = count(len(self.matrix), "row"), format_sse(self.clustering.sse)
        return f"{self.dataset.name}: {rows} in {count(self.k, self.noun)}, SSE {sse}"

    def __repr__(self) -> str:
        return f"{self.headline}\n{self.summary().to_string()}"

    def _repr_html_(self) -> str:
        # Both classes stop Jupyter from typesetting a user's `$...$` as mathematics.
        with pd.option_context("display.max_colwidth", None):
            table = f"<p>{escape(self.headline)}</p>{self.summary().to_html()}"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}</div>'

    @cached_property
    def _marks(self) -> pd.DataFrame:
        """All the markers, by cluster and falling strength."""
        scores, features = self.standard_profiles.to_numpy(), self.features
        labels, means = self.clustering.labels, self.profiles().to_numpy()
        blank, present = features.isna().any().to_numpy(), np.ones(means.shape)
        present[:, blank] = profiles.cluster_means(
            features.loc[:, blank].notna(), labels, self.weights
        )
        others = profiles.other_means(means, present * self.shares[:, None])
        # A long tail can pull a raw mean against its logarithm's, and then neither word is true.
        marked = (abs(scores).round(9) >= profiles.MARGIN) & (scores * (means - others) > 0)
        order = profiles.strongest(abs(scores), scores.shape[1])
        clusters, ranks = np.nonzero(np.take_along_axis(marked, order, axis=1))
        at = clusters, order[clusters, ranks]
        return pd.DataFrame(
            {
                "cluster": clusters,
                "feature": features.columns[at[1]],
                "mean": means[at],
                "others": others[at],
                "difference": scores[at] / (1 - self.shares[clusters]),
            }
        )

    def _shareable(self) -> list[pd.Series]:
        """The annotations that may be shown unasked, if they vary and are not a survey tool's."""
        known, people = self.annotations, self.people
        tools = {name for name, about in self.dataset.columns.items() if about.reason in PARADATA}
        names = (name for name in disclosure.shareable_columns(known, people) if name not in tools)
        columns = (known[name] for name in names if known[name].nunique() > 1)
        return [
            c if disclosure.is_measurement(c) else disclosure.pool_rare(c, people) for c in columns
        ]

    def _named(self, wanted: str | Iterable[object]) -> list[pd.Series]:
        known = {str(name): column for name, column in self.annotations.items()}
        names = select(wanted, [*known, *map(str, self.features.columns)], "outcomes")
        if clustered := [name for name in names if name not in known]:
            raise ValueError(
                f"The clusters were built to differ on {listing(clustered)}, so a test "
                "would mislead. To leave a column out of the clustering, choose with `columns=`."
            )
        return [known[name] for name in names]

    def _annotation(self, annotation: str | pd.Series) -> pd.Series:
        """An annotation's values for the clustered rows."""
        known = self.annotations
        if not isinstance(annotation, pd.Series):
            if annotation not in known.columns:
                names = listing(known.columns, 20) or "none"
                raise ValueError(f"there is no annotation {annotation!r}; the data has: {names}")
            return known[annotation]
        ids = self.dataset.annotations.index
        if not annotation.index.equals(ids):
            if not ids.isin(annotation.index).any():
                ids = self.dataset.ids
            if not ids.isin(annotation.index).any():
                raise ValueError("the annotation's index holds none of the data's ids")
            annotation = annotation.reindex(ids)
        return annotation[self.clustered]


def _is_flag(features: pd.DataFrame, name: object) -> bool:
    """Whether a feature only says yes (1) or no (0)."""
    if name not in features:
        return False
    values = features[name].to_numpy()
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())
