"""Whether each cluster comes back when the rows are resampled (Hennig 2007)."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import as_count, as_generator
from kmlib._engine.threads import map_tasks
from kmlib.clustering import Settings, fit
from kmlib.selection.common import as_codes, as_points, count_distinct, narrowed, stratified

if TYPE_CHECKING:
    import pandas as pd

ROWS = 10_000  # in one resample


def stability(
    X: ArrayLike, labels: ArrayLike, *, trials: int = 20, random_state: int = 0
) -> "pd.Series":
    """Each cluster's mean Jaccard overlap with its best match in k-means fits to bootstrap samples.

    Under about 0.6 a cluster is an accident of the sample. A high value does not show that it is a
    distinct group: slices of a continuum are stable too.
    """
    import pandas as pd

    points = narrowed(as_points(X))
    codes, names = as_codes(labels, len(points))
    k = len(names)

    def trial(rng: np.random.Generator) -> np.ndarray:
        rows, weights = stratified(codes, ROWS, rng)
        copies = np.bincount(rng.integers(len(rows), size=len(rows)), minlength=len(rows))
        rows, weights, copies = rows[copies > 0], weights[copies > 0], copies[copies > 0]
        sample = points[rows]
        refit = fit(sample, count_distinct(sample, k), weights * copies, Settings(random_state=rng))
        both = np.bincount(codes[rows] * k + refit.labels, weights, k * k).reshape(k, k)
        either = both.sum(axis=1, keepdims=True) + both.sum(axis=0) - both
        overlap = (both / np.maximum(either, 1)).max(axis=1)
        return np.where(both.any(axis=1), overlap, np.nan)  # A cluster may not have been drawn.

    overlaps = map_tasks(trial, as_generator(random_state).spawn(as_count(trials, "trials")))
    table = pd.DataFrame(overlaps, columns=pd.Index(names, name="cluster"))
    return table.mean().rename("stability")
