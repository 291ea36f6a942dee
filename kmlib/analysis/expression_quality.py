"""Checks of an expression study: poor samples, and clusters that follow depth or a batch."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kmlib.analysis.expression import FEW_GENES, kind_in, sizes_of
from kmlib.analysis.outcomes import outcomes
from kmlib.analysis.profiles import cluster_means
from kmlib.io.expression.dataset import values_of
from kmlib.io.names import find

if TYPE_CHECKING:
    from kmlib.analysis.pipeline import Analysis

FOLLOWS, PARTLY = 0.5, 0.25  # Shares of a column's variation.
SLIGHT = 0.07  # In doublings: the deviation of two depths that are a tenth apart.
SHALLOW = 0.2  # Of the median library size.
_TECHNICAL = re.compile(
    r"batch|flow.?cell|platform|instrument|protocol|chemistry|library.?(sel|prep|lay|strat|type)"
    r"|(^|[^a-z])(plate|lane|run|chip|slide|pool|kit|lab|cent(er|re)|operator|scanner|sequencer"
    r"|date|rin)(id)?([^a-z]|$)"
)


def sample_quality(analysis: Analysis) -> pd.DataFrame:
    """A row for each clustered sample, with its depth and how well it fits its cluster.

    Counts give `library_size`, `genes_detected` and, where mitochondrial genes are named,
    `mitochondrial_share`; arrays give `mean_level`. `correlation` is with the mean of the rest of
    the sample's cluster, over the genes that were clustered. An `outlier` is at least twice as far
    from a correlation of 1 as the median sample, and more than three robust deviations. A
    `shallow` library has under a fifth of the median size.
    """
    data = analysis.dataset
    (X, genes), kind = values_of(data), kind_in(data)
    table = pd.DataFrame(index=data.annotations.index)
    if kind in ("logged", "intensities"):
        is_dense = isinstance(X, np.ndarray)
        table["mean_level"] = pd.DataFrame(X).mean(axis=1).array if is_dense else X.mean(axis=1)
    else:
        sizes = sizes_of(data, kind)
        if kind != "tpm":
            table["library_size"] = sizes
        table["genes_detected"] = (X > 0).sum(axis=1)
        symbols = getattr(data, "symbols", {})
        is_mt = np.array([symbols.get(gene, gene).upper().startswith("MT-") for gene in genes])
        if is_mt.any():
            table["mitochondrial_share"] = X[:, is_mt].sum(axis=1) / sizes.clip(1e-9)
    table = table[analysis.clustered]

    correlation = _correlation_with_cluster(analysis.scaled, analysis.clustering.labels)
    gaps = np.log2(np.maximum(1 - correlation, 1e-9))
    gaps -= np.median(gaps)
    table = table.assign(
        correlation=correlation, outlier=gaps > max(1, 3 * 1.4826 * np.median(abs(gaps)))
    )
    if "library_size" in table:
        table["shallow"] = table.library_size < SHALLOW * table.library_size.median()
    return table


def technical_effects(analysis: Analysis, batch: str | Iterable[str] | None = None) -> pd.DataFrame:
    """How far the clusters follow each measure of depth, and each `batch` column.

    By default the batch columns are the annotations named like one: batch, plate, lane, run,
    platform, LibrarySelection and so on. `share` is the part of a column's variation that lies
    between the clusters: eta squared, or the square of Cramér's V. `follows` is "yes" from a half,
    "partly" from a quarter, and otherwise "no"; and "no" too where chance could give as much, or
    where the clusters' depths differ by less than a tenth.
    """
    quality, about = sample_quality(analysis), analysis.annotations
    columns = _depths(quality, kind_in(analysis.dataset))
    if analysis.features.shape[1] < FEW_GENES:  # The mean of a few genes is no measure of depth.
        columns = columns.drop(columns="mean_level", errors="ignore")
    if batch is None:
        names = [name for name, column in about.items() if _is_batch(str(name), column)]
    else:
        wanted = [batch] if isinstance(batch, str) else batch
        names = [find(name, list(about), "batch") for name in wanted]
    tested = [column for _, column in columns.items() if column.std() > 1e-9]
    tests = outcomes([*tested, *(about[name] for name in names)], analysis.clustering.labels)
    tests = tests.groupby("column", sort=False)[["effect", "effect_size", "p"]].first()
    share = tests.effect_size.astype(float) ** np.where(tests.effect == "eta squared", 1, 2)
    # Three against three can never be significant by permutation, although they match in full.
    beyond_chance = (tests.p.astype(float) < 0.05) | (share > 0.9)
    spread = (columns.std() * share**0.5).reindex(share.index)  # Between the clusters.
    matters = beyond_chance & ~(spread < SLIGHT)
    grades = [matters & (share >= bound) for bound in (FOLLOWS, PARTLY)]
    follows = np.select(grades, ["yes", "partly"], "no")
    return pd.DataFrame({"share": share, "p": tests.p, "follows": follows}).dropna(subset="share")


def is_technical(name: str) -> bool:
    """Whether a column so named tells how the samples were processed."""
    return bool(_TECHNICAL.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _depths(quality: pd.DataFrame, kind: str) -> pd.DataFrame:
    """The measures of depth, in doublings."""
    depths = quality.filter(["library_size", "genes_detected", "mean_level", "mitochondrial_share"])
    return depths if kind == "logged" else np.log2(depths.clip(lower=0) + 0.01)


def _is_batch(name: str, column: pd.Series) -> bool:
    """A column with a value for each sample, such as a run's accession, names no batch."""
    if not is_technical(name):
        return False
    return column.nunique() > 1 and (
        column.dtype.kind == "f" or 2 * column.nunique() <= len(column)
    )


def _correlation_with_cluster(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row against the mean of the rest of its cluster; if it is alone, of all other rows."""
    sizes = np.bincount(labels)
    sums = cluster_means(X, labels) * sizes[:, None]
    sums[sizes == 1] = sums.sum(axis=0)
    result = np.empty(len(X))
    for start in range(0, len(X), step := max(2**18 // X.shape[1], 1)):
        rows = X[start : start + step].astype(float)
        pair = [rows, sums[labels[start : start + step]] - rows]
        a, b = (each - each.mean(axis=1, keepdims=True) for each in pair)
        norms = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        result[start : start + step] = np.einsum("ij,ij->i", a, b) / np.maximum(norms, 1e-300)
    return result
