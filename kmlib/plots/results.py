"""Pictures of a clustering: where the clusters lie, what marks them, and how firm they are."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

import kmlib
from kmlib._common.validation import as_count, as_matrix
from kmlib._common.wording import format_sse
from kmlib.analysis.pipeline import Analysis
from kmlib.analysis.profiles import cluster_means, strongest
from kmlib.plots import canvas
from kmlib.plots.colours import INK, palette

if TYPE_CHECKING:
    from kmlib._engine.result import Clustering
    from kmlib.selection.silhouette import Silhouettes

_LEGEND_ROWS, _LEGEND_ENTRIES = 25, 100


def clusters(
    data: Analysis | ArrayLike,
    labels: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
    whole: Clustering | None = None,
) -> Axes:
    """The rows in the plane of the first two components, with centroids, sizes and the SSE.

    Give an analysis, or a table and each row's cluster; a table of two columns is drawn as it is.
    Of a large table a sample is drawn, which keeps the small clusters. If the rows are a sample
    already, `whole` is the clustering of them all, and gives the sizes and the SSE.
    """
    points, members, sse, names = _view(data, labels)
    sizes, sse = (whole.sizes, whole.sse) if whole else (np.bincount(members), sse)
    k, colours = len(sizes), palette(len(sizes))
    if points.shape[1] == 1:
        points, names = np.column_stack([points, np.arange(len(points)) + 1]), [names[0], "Row"]
    ax = canvas.axes(ax, 5.9 + 1.2 * _legend_columns(k), 4.8 if k <= 15 else 5.6)

    drawn = canvas.mark_rows(ax, points, members, colours)
    canvas.mark_centres(ax, cluster_means(points, members), colours)
    _size_legend(ax, sizes, colours)

    x, y = (
        name if given is None else given
        for name, given in zip(names, (xlabel, ylabel), strict=True)
    )
    listed = ", ".join(map(str, sizes[:10])) + ", ..." * (k > 10)
    canvas.label(ax, x, y, title, f"Sizes {listed}; SSE {sse:.4g}")
    sample = f"; {drawn:,} of {sizes.sum():,} rows drawn" * (drawn < int(sizes.sum()))
    marks = "rings" if k <= canvas.MAX_NUMBERED else "crosses"
    canvas.footnote(ax, f"SSE = {format_sse(sse)} ({marks}: centroids{sample})")
    return ax


def profiles(
    analysis: Analysis, n: int = 30, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """A heatmap of how far each cluster lies from the overall mean on each feature.

    Of more than `n` features, those that mark each cluster most are shown, cluster by cluster.
    """
    table, k = analysis.standard_profiles, analysis.k
    width = table.shape[1]
    if width > as_count(n, "n"):
        scores = table.to_numpy()
        shown = pd.unique(strongest(abs(scores), n).T.ravel())[:n]  # each cluster picks in turn
        table = table.iloc[
            :, shown[np.argsort(abs(scores[:, shown]).argmax(axis=0), kind="stable")]
        ]
    values, names = table.to_numpy().T, [canvas.shortened(name) for name in table.columns]
    margin = 1.9 + 0.07 * max(map(len, names))
    ax = canvas.axes(ax, margin + np.clip(0.5 * k, 2.8, 6), max(2.8, 1.1 + 0.18 * len(names)))

    limit = float(
        np.clip(abs(values).max(), 0.5, 3)
    )  # one tiny, far cluster must not bleach the rest
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    bar = ax.figure.colorbar(
        image, ax=ax, extend="both" if abs(values).max() > limit else "neither", aspect=30
    )
    bar.set_label("SDs from the overall mean")
    ax.set_xticks(range(0, k, -(-k // 20)))
    ax.set_yticks(range(len(names)), names, size="small", **canvas.verbatim("".join(names)))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    features = "" if len(names) == width else f"The {len(names)} most telling of {width:,} features"
    summary = f"{len(names)} features by {k} clusters, {values.min():.1f} to {values.max():.1f} SDs"
    return canvas.label(ax, "Cluster", features, title, summary)


def silhouette(
    result: Analysis | Silhouettes, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """Each row's silhouette, sorted within its cluster, and the mean."""
    if isinstance(result, Analysis):
        result = kmlib.silhouettes(result.matrix, result.clustering.labels)
    names, members = np.unique(result.labels, return_inverse=True)
    k, sizes = len(names), np.bincount(members)
    ax = canvas.axes(ax, 6.0, float(np.clip(2.6 + 0.2 * k, 3.6, 7.5)))
    shares = np.bincount(members, result.weights) / result.weights.sum()
    heights = np.maximum(shares, min(0.035, 1 / k))  # leave room for a small cluster's number
    tops = (heights + 0.08 / k).cumsum() - heights
    for cluster, colour in enumerate(palette(k)):
        steps = min(sizes[cluster], 300)
        ranked = np.sort(result.values[members == cluster])[::-1]
        widths = ranked[np.linspace(0, len(ranked) - 1, steps).round().astype(int)]
        edges = tops[cluster] + np.linspace(0, heights[cluster], steps + 1)
        ax.stairs(widths, edges, orientation="horizontal", fill=True, color=colour)
    mean = f"Dashed: the mean, {result.mean:.3f}"
    if result.error:
        mean += f" ± {result.error:.1g} (standard error; {sizes.sum():,} rows sampled)"
    ax.axvline(result.mean, color=INK, linestyle="--", linewidth=1)
    canvas.footnote(ax, mean)
    every = slice(None, None, -(-k // 30))
    ax.set_yticks(
        (tops + heights / 2)[every], map(str, names[every]), size="small", parse_math=False
    )
    ax.set(xlim=(min(-0.1, result.values.min() - 0.02), 1), ylim=(tops[-1] + heights[-1] + 0.01, 0))
    x = "Silhouette (0: on a border; 1: far from the other clusters)"
    return canvas.label(ax, x, "Cluster", title, f"Mean silhouette {result.mean:.2f}")


def _view(data: Any, labels: ArrayLike | None) -> tuple[np.ndarray, np.ndarray, float, list[str]]:
    """The points to draw, their clusters, the SSE and the axes' names."""
    if isinstance(data, Analysis):
        return data.plane, data.clustering.labels, data.clustering.sse, data.plane_names
    X, members = as_matrix(data), np.asarray(labels)
    if members.shape != (len(X),) or members.dtype.kind not in "iu" or members.min() < 0:
        raise ValueError(f"labels must give a cluster number, from 0, for each of {len(X):,} rows")
    sse = float(np.square(X - cluster_means(X, members)[members]).sum())
    if X.shape[1] > 2:
        return kmlib.pca(X, 2), members, sse, ["PC1", "PC2"]
    return X, members, sse, [str(name) for name in getattr(data, "columns", ["x", "y"])]


def _legend_columns(k: int) -> int:
    return -(-min(k, _LEGEND_ENTRIES) // _LEGEND_ROWS)


def _size_legend(ax: Axes, sizes: np.ndarray, colours: list[str]) -> None:
    k, listed = len(sizes), min(len(sizes), _LEGEND_ENTRIES)
    ax.legend(
        [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours[:listed]],
        [f"{cluster} ({size:,})" for cluster, size in enumerate(sizes[:listed])],
        title="Cluster (size)" + f", first {listed} of {k:,}" * (listed < k),
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        ncols=_legend_columns(k),
        fontsize="small",
        title_fontsize="small",
        labelspacing=0.5 if k <= 15 else 0.3,
        alignment="left",
        frameon=False,
        borderaxespad=0,
        handletextpad=0.2,
        columnspacing=0.6,
    )
