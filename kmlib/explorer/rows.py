"""What can be shown of each clustered row, whatever the number of clusters."""

from functools import cache, cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

import kmlib
from kmlib._common.wording import shorten
from kmlib.analysis.pipeline import Space
from kmlib.analysis.profiles import MAX_LEVELS, strongest
from kmlib.scaling import Scaling, fit_standard
from kmlib.selection.choice import Choice

Variable = tuple[str, object]  # its kind, and its name or number
CLUSTER, CONFIDENCE, POSITION = ("cluster", ""), ("confidence", ""), ("position", "")
COMPONENTS = 10
SAMPLE = 2_000


class Rows:
    """The ids, components, features and annotations of a space's rows."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.positions = np.flatnonzero(space.clustered)  # in the data set
        self.ids = space.dataset.ids[self.positions]
        self.features, self.annotations = space.features, space.annotations
        # A fixed random number a row, so that each picture draws the same sample.
        self.draws = np.random.default_rng(0).random(len(self.ids), np.float32)
        self.choice: Choice | None = None  # the verdict, once it is in
        self.sample_labels = cache(self._sample_labels)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def axes(self) -> dict[Variable, str]:
        """What an axis can be, with its name in a menu."""
        count = min(COMPONENTS, *self.space.scaled.shape)
        axes: dict[Variable, str] = {("component", j): f"PC{j + 1}" for j in range(count)}
        axes |= {POSITION: "Row"} if count == 1 else {}
        return axes | {("feature", name): shorten(name) for name in self.features.columns}

    @cached_property
    def colours(self) -> dict[Variable, str]:
        """What the rows can be coloured by."""
        others = {("annotation", name): shorten(name) for name in self.annotations.columns}
        features = {key: name for key, name in self.axes.items() if key[0] == "feature"}
        return {CLUSTER: "Cluster", CONFIDENCE: "Confidence"} | others | features

    @cached_property
    def likeliest_label(self) -> str | None:
        """The first annotation with few enough values to be a label; or else the first."""
        head = self.annotations.head(10_000)
        few = (name for name, values in head.items() if 1 < values.nunique() <= MAX_LEVELS)
        return next(chain(few, head.columns), None)

    def values(self, variable: Variable) -> pd.Series:
        """An axis or an annotation, named as on the picture."""
        match variable:
            case ("component", int(j)) if j < self.space.plane.shape[1]:
                return pd.Series(self.space.plane[:, j], name=self.space.plane_names[j])
            case ("component", int(j)):
                return pd.Series(self._scores[:, j], name=f"PC{j + 1}")
            case ("feature", name):
                return self.features[name]
            case ("annotation", name):
                return self.annotations[name]
        return pd.Series(self.positions + 1, name="Row")

    @cached_property
    def sample(self) -> np.ndarray:
        """The positions of all the rows or, of a large table, some."""
        return np.flatnonzero(self.draws < SAMPLE / len(self))

    def _sample_labels(self, k: int, **options: Any) -> np.ndarray:
        if len(self.sample) == len(self):
            return self.space.cluster(k, **options).clustering.labels
        X, weights = self.space.matrix[self.sample], self.space.weights
        weights = None if weights is None else weights[self.sample]
        return kmlib.kmeans(X, k, sample_weight=weights, effort=0.3, **options).labels

    def differences(self, selected: np.ndarray) -> pd.DataFrame:
        """The five features on which these rows differ most from the others.

        As in `markers`, the means are in original units, and the difference is in standard
        deviations of the prepared feature.
        """
        if selected.all():
            return pd.DataFrame()
        mean = self.space.scaled[selected].mean(axis=0, keepdims=True, dtype=float)
        apart = self._standard.transform(mean) / (1 - selected.mean())
        top = strongest(abs(apart), 5)[0]
        values = self.features.iloc[:, top]
        means = {"mean": values[selected].mean(), "others": values[~selected].mean()}
        return pd.DataFrame(means).assign(difference=apart[0, top])

    @cached_property
    def _standard(self) -> Scaling:
        return fit_standard(self.space.scaled)

    @cached_property
    def _scores(self) -> np.ndarray:
        return kmlib.pca(self.space.scaled, min(COMPONENTS, *self.space.scaled.shape))
