"""The usual criteria for the number of clusters, in one table."""

from typing import TYPE_CHECKING

import numpy as np

from kmlib._common.progress import progress
from kmlib._engine.distances import distances, nearest
from kmlib._engine.threads import map_tasks
from kmlib.decomposition import pca
from kmlib.selection.common import Sample, quick_fit
from kmlib.selection.silhouette import silhouette

if TYPE_CHECKING:
    import pandas as pd

PAIRS = 20_000_000  # distances spent on each k's silhouette: exact up to 4,472 rows
SILHOUETTES = 20  # More ks than this share the work of so many.
REFERENCES = 10  # structureless tables behind the gap statistic
REFERENCE_ROWS = 2_000


def criteria(sample: Sample, centers: list[np.ndarray], rng: np.random.Generator) -> "pd.DataFrame":
    """A row for each set of centres, k = 1, 2, ... The silhouette and the gap's box use the tested
    rows, and the rest all rows."""
    import pandas as pd

    X, tested, seed = sample.all_rows, sample.rows[sample.tested], int(rng.integers(2**31))
    weights = np.ones(len(X)) if sample.all_weights is None else sample.all_weights
    size = max(int(PAIRS * min(1, SILHOUETTES / len(centers))) // len(tested), 1000)
    lines = []
    for points in progress(centers, "Scoring each k"):
        labels, squares = nearest(X, points)
        line = [weights @ squares, np.nan, np.nan]
        if len(points) > 1:
            line[2] = davies_bouldin(points, labels, squares, weights)
            labels = labels if len(tested) == len(X) else nearest(tested, points)[0]
            if 1 < len(np.unique(labels)) < len(tested):
                line[1] = silhouette(tested, labels, sample_size=size, random_state=seed)
        lines.append(line)
    index = pd.RangeIndex(1, len(centers) + 1, name="k")
    table = pd.DataFrame(lines, index, ["sse", "silhouette", "davies_bouldin"])
    sse, ks, n = table["sse"].where(table["sse"] > 0), index.to_numpy(), max(weights.sum(), len(X))
    table.insert(2, "calinski_harabasz", (sse[1] - sse) / (ks - 1) / (sse / (n - ks)))
    table["gap"] = table["gap_error"] = np.nan
    if np.ptp(tested, axis=0).any():
        logs = _reference_logs(tested, len(centers), rng)
        table["gap"] = logs.mean(axis=0) - np.log(sse / weights.sum())
        table["gap_error"] = logs.std(axis=0) * np.sqrt(1 + 1 / REFERENCES)
    return table


def davies_bouldin(
    centers: np.ndarray, labels: np.ndarray, squares: np.ndarray, weights: np.ndarray
) -> float:
    """The mean over clusters of the worst ratio of two clusters' radii to their distance."""
    radii = np.bincount(labels, weights * np.sqrt(squares)) / np.bincount(labels, weights)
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
    n = max(min(len(X), REFERENCE_ROWS), k_max + 1)
    # The curve is smooth in log k, so far out it is fitted at steps of a fifth and interpolated.
    ks = np.unique(np.minimum(np.r_[1:10, 10 * 1.2 ** np.arange(18)].round().astype(int), k_max))

    def reference(rng: np.random.Generator) -> np.ndarray:
        rows = rng.random((n, len(sides))) * sides
        logs = np.log([quick_fit(rows, int(k), rng).sse / n for k in ks])
        return np.interp(np.log(np.arange(1, k_max + 1)), np.log(ks), logs)

    return np.array(map_tasks(reference, rng.spawn(REFERENCES)))
