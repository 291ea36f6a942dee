"""Centres to start from, such that a refit keeps the numbers of an earlier fit's clusters."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kmlib._common.validation import as_matrix
from kmlib._common.wording import listing
from kmlib._engine.distances import nearest
from kmlib.analysis.model import Model

if TYPE_CHECKING:
    from kmlib.analysis.pipeline import Space


def starting_centers(space: "Space", earlier: Any) -> np.ndarray:
    """From an analysis or a model; from profiles in original units; or from an array of either
    profiles or centres, whichever reading lies nearer to the rows."""
    earlier, names = getattr(earlier, "model", earlier), space.preparation.rows.features.columns
    if isinstance(earlier, Model):
        return _means_by(earlier, space)
    if isinstance(earlier, pd.DataFrame):
        profiles = earlier.rename(columns=lambda name: str(name).strip())
        if lacking := [name for name in names if name not in profiles]:
            raise ValueError(f"The profiles in `init=` lack these features: {listing(lacking)}.")
        return space.embed(profiles[names].astype(float))
    centers = as_matrix(earlier)
    readings = [centers] * (centers.shape[1] == space.matrix.shape[1])
    if centers.shape[1] == len(names):
        readings.append(space.embed(pd.DataFrame(centers, columns=names)))
    some = space.matrix[:: 1 + len(space.matrix) // 2000]

    def misfit(centers: np.ndarray) -> float:  # Wild values are moved in, so count both ways.
        return nearest(some, centers)[1].mean() + nearest(centers, some)[1].mean()

    return min(readings, key=misfit, default=centers)


def _means_by(model: Model, space: "Space") -> np.ndarray:
    """The means, in the new space, of the rows that the model gives to each of its clusters."""
    labels = model.predict(space.dataset, check=False)[space.clustered].to_numpy(
        float, na_value=np.nan
    )
    means = (
        pd.DataFrame(space.matrix).groupby(labels).mean().reindex(np.arange(model.k, dtype=float))
    )
    # A cluster that has no rows now starts on a row that the others serve worst.
    if (empty := means.isna().any(axis=1)).any():
        far = np.argsort(-nearest(space.matrix, means.dropna().to_numpy())[1])[: empty.sum()]
        means.loc[empty] = space.matrix[far]
    return means.to_numpy()
