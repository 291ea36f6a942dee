"""The usual criteria for the number of clusters, in one table."""

from typing import TYPE_CHECKING

import numpy as np

from kmlib._engine.distances import distances, nearest
from kmlib._engine.threads import map_tasks
from kmlib.decomposition import pca
from kmlib.selection.common import quick_fit
from kmlib.selection.silhouette import silhouette

if TYPE_CHECKING:
    import pandas as pd

PAIRS = 20_000_000  # distances spent on each k's silhouette: exact up to 4,472 rows
REFERENCES = 10  # structureless tables behind the gap statistic
REFERENCE_ROWS = 2_000


def criteria(
    X: np.ndarray, sample: np.ndarray, centers: list[np.ndarray], rng: np.random.Generator
) -> "pd.DataFrame":
    """A row for each set of centres, k = 1, 2, ...; the silhouette and gap's box use `sample`."""
    import pandas as pd

    n, seed = len(X), int(rng.integers(2**31))
    index = pd.RangeIndex(1, len(centers) + 1, name="k")
    columns = ["sse", "silhouette", "calinski_harabasz", "davies_bouldin", "gap", "gap_error"]
    table = pd.DataFrame(np.nan, index, columns)
    for k, points in enumerate(centers, 1):
        labels, squares = nearest(X, points)
        table.loc[k, "sse"] = squares.sum(dtype=np.float64)
        if k > 1:
            table.loc[k, "davies_bouldin"] = davies_bouldin(points, labels, squares)
            labels = labels if sample is X else nearest(sample, points)[0]
            size = max(PAIRS // len(sample), 1000)
            table.loc[k, "silhouette"] = silhouette(
                sample, labels, sample_size=size, random_state=seed
            )
    sse, ks = table["sse"].where(table["sse"] > 0), index.to_numpy()
    table["calinski_harabasz"] = (sse[1] - sse) / (ks - 1) / (sse / (n - ks))
    if sse[1] > 0:
        logs = _reference_logs(sample, len(centers), rng)
        table["gap"] = logs.mean(axis=0) - np.log(sse / n)
        table["gap_error"] = logs.std(axis=0) * np.sqrt(1 + 1 / REFERENCES)
    return table


def davies_bouldin(centers: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> float:
    """The mean over clusters of the worst ratio of two clusters' radii to their distance."""
    radii = np.bincount(labels, np.sqrt(squares)) / np.bincount(labels)
    apart = distances(centers, centers)
    np.fill_diagonal(apart, np.inf)
    return float(((radii[:, None] + radii) / apart).max(axis=1).mean())


def elbow_point(sse: np.ndarray) -> int:
    """The k from 2 up whose SSE lies furthest below the straight line from first to last."""
    below = np.linspace(sse[0], sse[-1], len(sse)) - sse
    return 2 + int(below[1:].argmax()) if len(sse) > 1 else 1


def favourites(table: "pd.DataFrame") -> dict[str, int]:
    """The k that each criterion would choose by itself."""
    picks = {"elbow": elbow_point(table["sse"].to_numpy())}
    for name, sign in {"silhouette": 1, "calinski_harabasz": 1, "davies_bouldin": -1}.items():
        if table[name].notna().any():
            picks[name] = int((sign * table[name]).idxmax())
    # The first k whose gap is within one standard error of the next (Tibshirani et al. 2001).
    picks["gap"] = int((~(table["gap"] < (table["gap"] - table["gap_error"]).shift(-1))).idxmax())
    return picks


def _reference_logs(X: np.ndarray, k_max: int, rng: np.random.Generator) -> np.ndarray:
    """log(SSE / rows), by reference and k, of uniform rows in the box of the principal axes."""
    sides = np.ptp(pca(X, None), axis=0).astype(np.float64)
    n = min(len(X), REFERENCE_ROWS)

    def reference(rng: np.random.Generator) -> np.ndarray:
        rows = rng.random((n, len(sides))) * sides
        return np.log([quick_fit(rows, k, rng).sse / n for k in range(1, k_max + 1)])

    return np.array(map_tasks(reference, rng.spawn(REFERENCES)))
