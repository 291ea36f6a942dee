"""The test for groups that may overlap: are the clusters tighter than those of a null table?

Both measures are log(total / within-cluster sum of squares), in a few directions only. Over all the
columns, those that hold only noise would dilute the difference.
"""

from typing import TYPE_CHECKING

import numpy as np

from kmlib._engine.blas import serial_blas
from kmlib._engine.result import Clustering
from kmlib._engine.threads import map_tasks
from kmlib.clustering import elbow_fits
from kmlib.decomposition import pca
from kmlib.selection.common import count_distinct
from kmlib.selection.null import Null

if TYPE_CHECKING:
    import pandas as pd

ROWS, VALUES = 1_000, 300_000  # tested, as a rule
COLUMNS = 1_000  # of a wider table, those that vary most
COMPONENTS = 20  # on which the clusters are fitted
TABLES = 10  # drawn from the null
SIZE = 5  # the fewest distinct rows in an average cluster
MARGIN = 0.1  # No real population is quite a Gaussian copula, so a smaller excess is no evidence.
TRIM = 0.01  # the share of the rows, farthest from the rest, that is left out as possible outliers


@serial_blas()
def compare_with_null(X: np.ndarray, k_max: int, rng: np.random.Generator) -> "pd.DataFrame":
    """Cluster a checked matrix and its null tables alike, for k up to `k_max` if the rows allow."""
    sample = _sample(X, k_max, rng)
    tables = [sample]
    if count_distinct(sample, 2 * SIZE) == 2 * SIZE:
        null = Null(sample, rng)
        tables += map_tasks(null.draw, rng.spawn(int(np.clip(20 * TABLES // k_max, 4, TABLES))))
    k_max = min(count_distinct(table, SIZE * k_max) for table in tables) // SIZE
    if k_max < 2:
        return _summary(np.empty((3, 0, 2)), len(sample))

    def measure(task: tuple[np.ndarray, np.random.Generator]) -> list[tuple[float, float]]:
        table, rng = task
        Z = pca(table, min(*table.shape, max(COMPONENTS, k_max)))
        fits = elbow_fits(Z, k_max, effort=0, tol=1e-3, random_state=rng)
        return [_tightness(Z, fit) for fit in fits[1:]]

    measures = map_tasks(measure, zip(tables, rng.spawn(len(tables)), strict=True))
    return _summary(np.array(measures), len(sample))


def _summary(measures: np.ndarray, n: int) -> "pd.DataFrame":
    """From both measures at each k, for the sample and then for each null table."""
    import pandas as pd

    found, nulls = measures[0].T, measures[1:].T
    mean, error = nulls.mean(axis=2), nulls.std(axis=2, ddof=1) * np.sqrt(1 + 1 / nulls.shape[2])
    ks, gap = np.arange(found.shape[1]) + 2, found[1] - mean[1]
    columns = {
        "separation": found[0],
        "null_mean": mean[0],
        "null_error": error[0],
        "needed": mean[0] + 2 * error[0] + MARGIN,
        "gap": gap,
        "gap_error": error[1],
        # Past the last group the gap creeps on, as k-means follows any odd shape. So each cluster
        # is charged for, in the manner of the BIC.
        "score": gap - 2 * ks * np.log(n) / n,
    }
    return pd.DataFrame(columns, pd.Index(ks, name="k"))


def _sample(X: np.ndarray, k_max: int, rng: np.random.Generator) -> np.ndarray:
    """The rows to test, in the columns that vary."""
    size = max(int(np.clip(VALUES // X.shape[1], ROWS // 3, ROWS)), 20 * k_max)
    rows = rng.choice(len(X), min(size, len(X)), replace=False)
    sample = X[rows].astype(np.float64)
    sample -= np.median(sample, axis=0)
    kept = np.linalg.norm(sample, axis=1).argsort(kind="stable")[: int((1 - TRIM) * len(rows)) or 1]
    sample = sample[kept]
    widest = np.argsort(-sample.var(axis=0), kind="stable")[:COLUMNS]
    varied = widest[np.ptp(sample, axis=0)[widest] > 0]
    return sample[:, varied if len(varied) else widest]


def _tightness(Z: np.ndarray, fit: Clustering) -> tuple[float, float]:
    """In the span of the k centres, and in the first k of the principal components `Z`."""
    k, residuals = len(fit.centers), Z - fit.centers[fit.labels]
    span = np.linalg.svd(fit.centers, full_matrices=False)[2][: k - 1].T

    def log_ratio(total: np.ndarray, within: np.ndarray) -> float:
        return -np.log(np.square(within).sum() / np.square(total).sum() + 1e-12)

    return log_ratio(Z @ span, residuals @ span), log_ratio(Z[:, :k], residuals[:, :k])
