"""Steps that the criteria share: checked input, samples that keep rare clusters, quick fits."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmlib._common.validation import LARGEST, SMALLEST, as_matrix, refuse_range
from kmlib._engine.result import Clustering
from kmlib.clustering import Settings, elbow_fits, fit
from kmlib.decomposition import fit_pca
from kmlib.scaling import summary_of
from kmlib.seeding import seed_centers

ROWS = 100_000  # a larger table is sampled


class Sample:
    """The rows of a checked table on which k is chosen: all of them, or a random 100,000.

    `table` holds them as given, and `rows` with no more columns than rows. The tests for groups
    take no weights, so they get the `tested` rows, which are drawn in proportion to theirs.
    """

    def __init__(self, X: np.ndarray, weights: np.ndarray | None, rng: np.random.Generator) -> None:
        self.all_rows, self.all_weights = narrowed(X), weights
        drawn = slice(None) if len(X) <= ROWS else rng.choice(len(X), ROWS, replace=False)
        self.table, self.rows = X[drawn], self.all_rows[drawn]
        self.weights = None if weights is None else weights[drawn]
        self.tested: slice | np.ndarray = slice(None)
        if self.weights is not None:
            shares = self.weights / self.weights.sum()  # Kish's effective size is 1 / sum(shares²).
            self.tested = np.flatnonzero(rng.random(len(shares)) * (shares @ shares) < shares)

    def fits(self, k_max: int, rng: np.random.Generator) -> list[Clustering]:
        """A fit for k = 1, 2, ... `k_max`, or as far as the distinct rows go."""
        k_max = count_distinct(self.rows, min(k_max, max(len(self.rows) - 1, 1)))
        effort = min(1, (10 / k_max) ** 2)
        return elbow_fits(
            self.rows, k_max, sample_weight=self.weights, effort=effort, random_state=rng
        )


def as_points(X: ArrayLike) -> np.ndarray:
    """`X` as a finite matrix whose distances can be squared."""
    rows = as_matrix(X)
    span = summary_of(rows).span.max()
    if span and not SMALLEST <= span <= LARGEST:
        refuse_range(rows)
    return rows


def as_codes(labels: ArrayLike, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cluster as a number from 0, and the sorted labels that the numbers stand for."""
    import pandas as pd

    if np.shape(labels) != (n,):
        raise ValueError(f"labels has shape {np.shape(labels)}, but the data has {n} rows.")
    codes, names = pd.factorize(pd.Series(labels).to_numpy(), sort=True)
    if codes.min() < 0:
        raise ValueError(f"The label of row {codes.argmin()} is missing.")
    return codes, names


def narrowed(X: np.ndarray) -> np.ndarray:
    """Rows with the same distances, and no more columns than rows. Repeats stay repeats."""
    if not 1 < len(X) < X.shape[1]:
        return X
    first: dict[int, int] = {}
    twins = [first.setdefault(hash(row.tobytes()), i) for i, row in enumerate(X)]
    return fit_pca(X).transform(X)[twins]


def count_distinct(X: np.ndarray, most: int) -> int:
    """The number of distinct rows, counted no further than `most`."""
    count = len(np.unique(X[: 4 * most], axis=0))
    return min(most, count if count >= most else len(np.unique(X, axis=0)))


def is_group(sizes: np.ndarray) -> np.ndarray:
    """Which sets of these sizes count. Under five rows are outliers, unless most sets are small."""
    return sizes >= np.clip(sizes.mean() / 2, 3, 5)


def members(codes: np.ndarray) -> list[np.ndarray]:
    """The rows of cluster 0, of cluster 1, and so on."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])


def stratified(
    codes: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, drawn cluster by cluster, and how many rows each stands for.

    Clusters get shares in proportion to their sizes, but at least a quarter of an even share, so
    a rare one is kept whole.
    """
    if size >= len(codes):
        return np.arange(len(codes)), np.ones(len(codes))
    sizes = np.bincount(codes)
    floor = max(size // (4 * len(sizes)), 2)
    quotas = np.minimum(sizes, np.maximum(sizes * size // len(codes), floor))
    drawn = [rng.choice(rows, quotas[c], replace=False) for c, rows in enumerate(members(codes))]
    rows = np.sort(np.concatenate(drawn))
    return rows, sizes[codes[rows]] / quotas[codes[rows]]


def quick_fit(
    X: np.ndarray, k: int, rng: np.random.Generator, weights: Any = None, steps: int = 10
) -> Clustering:
    """One seeding and a few of Lloyd's steps. The clusters keep the order of their seeds."""
    seeds = seed_centers(X, k, sample_weight=weights, random_state=rng)
    return fit(X, k, weights, Settings(seeds, max_iter=steps, tol=1e-3))
