"""Silhouette widths (Rousseeuw 1987).

A row's width is (b - a) / max(a, b), where a is its mean distance to the rest of its own cluster
and b its mean distance to the nearest other cluster. A row alone in its cluster has width 0.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import as_count, as_generator
from kmlib._engine.blas import serial_blas
from kmlib._engine.columns import centred_tiles
from kmlib._engine.pairwise import add_distances
from kmlib._engine.threads import map_tasks
from kmlib.selection.common import as_codes, as_points, members, stratified

EXACT_ROWS = 50_000  # larger tables are sampled by default
SAMPLE_ROWS = 2_000
BATCH = 256  # rows whose widths are found together
MANY = 20  # A batch is of one cluster, for precision, unless a sample has more clusters than this.


@dataclass(frozen=True, eq=False)
class Silhouettes:
    """The exact widths, `values`, of the `rows` that were scored, and those rows' `labels`.

    `weights` says how many rows each stands for. `mean` is for the whole table, and `error` is its
    standard error: 0 if every row was scored.
    """

    rows: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    mean: float
    error: float

    def __repr__(self) -> str:
        error = f" ± {self.error:.3f}" if self.error else ""
        return f"Silhouettes(mean {self.mean:.3f}{error}, from {len(self.rows):,} rows)"


def silhouettes(
    X: ArrayLike, labels: ArrayLike, *, sample_size: int | None = None, random_state: int = 0
) -> Silhouettes:
    """The rows' silhouette widths, and their mean.

    Up to 50,000 rows, all are scored. Of a larger table about 2,000 (or `sample_size`) are, drawn
    from every cluster, and each is still measured against the whole table.
    """
    points = as_points(X)
    n = len(points)
    codes, names = as_codes(labels, n)
    if not 1 < len(names) < n:
        raise ValueError(
            "A silhouette needs at least 2 clusters, and fewer clusters than rows: "
            f"there are {len(names):,} and {n:,}."
        )
    if sample_size is None:
        sample_size = n if n <= EXACT_ROWS else SAMPLE_ROWS
    size = as_count(sample_size, "sample_size", 2)
    rows, weights = stratified(codes, size, as_generator(random_state))
    strata = codes[rows]
    values = _widths(points, codes, rows)

    sizes, drawn = np.bincount(codes), np.bincount(strata)
    means = np.bincount(strata, values) / drawn
    variances = np.bincount(strata, (values - means[strata]) ** 2) / np.maximum(drawn - 1, 1)
    error = np.sqrt(np.sum(sizes * (sizes - drawn) * variances / drawn)) / n
    mean = np.sum(sizes * means) / n
    return Silhouettes(rows, values, names[strata], weights, float(mean), float(error))


def silhouette(
    X: ArrayLike, labels: ArrayLike, *, sample_size: int | None = None, random_state: int = 0
) -> float:
    """The mean silhouette width, from -1 to 1. See `silhouettes` for when it is sampled."""
    return silhouettes(X, labels, sample_size=sample_size, random_state=random_state).mean


@serial_blas()
def _widths(X: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    sizes = np.bincount(codes)
    values = np.zeros(len(rows))

    def score(batch: np.ndarray) -> None:
        own = codes[rows[batch]], np.arange(len(batch))
        sums = _distance_sums(X, codes, len(sizes), X[rows[batch]])
        inside = sums[own] / (sizes[own[0]] - 1)
        sums[own] = np.inf
        outside = (sums / sizes[:, None]).min(axis=0)
        larger = np.maximum(inside, outside)
        values[batch] = (outside - inside) / np.where(larger > 0, larger, 1)

    scored = [drawn for c, drawn in enumerate(members(codes[rows])) if sizes[c] > 1]
    if len(rows) < len(X) and len(scored) > MANY:
        scored = [np.concatenate(scored)]
    map_tasks(score, [b for c in scored for b in np.array_split(c, -(-len(c) // BATCH))])
    return values


def _distance_sums(X: np.ndarray, codes: np.ndarray, k: int, batch: np.ndarray) -> np.ndarray:
    """The summed distance from each row of a batch (columns) to each cluster (rows).

    Distances come from dot products, which lose digits far from the origin: so the origin is moved
    into the batch.
    """
    origin = np.median(batch, axis=0).astype(np.float64)
    near = np.ascontiguousarray((batch - origin).T)
    norms = np.einsum("ij,ij->j", near, near)
    sums = np.zeros((k, len(batch)))
    for where, tile in centred_tiles(X, origin, 2**17 // max(len(batch), X.shape[1] // 8, 32) + 1):
        add_distances(tile @ near, np.einsum("ij,ij->i", tile, tile), norms, codes[where], sums)
    return sums
