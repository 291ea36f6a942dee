"""Pictures of a clustering: what marks the clusters and the components, and how firm they are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import kmlib
from kmlib._common.validation import as_count
from kmlib.analysis.pipeline import Analysis
from kmlib.analysis.profiles import most_telling
from kmlib.plots import canvas
from kmlib.plots.colours import GREY, INK, palette

if TYPE_CHECKING:
    from kmlib.selection.silhouette import Silhouettes


def correlations(analysis: Analysis) -> pd.DataFrame:
    """The loadings: each feature's (row) correlation with each of the components that are drawn."""
    every = slice(None, None, -(-len(analysis.plane) // canvas.MAX_DOTS))
    X, Z = (table[every] - table[every].mean(axis=0) for table in (analysis.scaled, analysis.plane))
    lengths = np.outer(np.linalg.norm(X, axis=0), np.linalg.norm(Z, axis=0))
    names = [f"PC{j + 1}" for j in range(Z.shape[1])]
    features = pd.Index(analysis.features.columns.map(str))
    return pd.DataFrame(X.T @ Z / np.where(lengths > 0, lengths, 1), features, names)


def loadings(
    analysis: Analysis, n: int = 12, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """The correlation of the first two components with the `n` features that load on them most."""
    table = correlations(analysis)
    table = table.iloc[most_telling(table.to_numpy().T, as_count(n, "n"))]
    table = table.iloc[np.argsort(table.abs().to_numpy().round(9).argmax(axis=1), kind="stable")]
    names = [canvas.shortened(name) for name in table.index]
    ax = canvas.axes(ax, 3.6 + 0.07 * max(map(len, names)), 1.3 + 0.25 * len(names))
    for j, (component, values) in enumerate(table.items()):
        places = np.arange(len(names)) + 0.38 * j - 0.19
        ax.barh(places, values, 0.38, color=[INK, "#aaaaaa"][j], label=component)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_yticks(range(len(names)), names, size="small", **canvas.verbatim("".join(names)))
    ax.set(xlim=(-1, 1), ylim=(len(names) - 0.5, -0.5))
    ax.legend(frameon=False, fontsize="small")
    return canvas.label(ax, "Correlation with the component", "", title, f"{len(names)} loadings")


def profiles(
    analysis: Analysis,
    n: int = 30,
    *,
    clusters: Iterable[int] | None = None,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """A heatmap of how far each cluster lies from the overall mean on each feature.

    Of more than `n` features, those that mark each cluster most are shown, cluster by cluster.
    `clusters` are those to show, by default all.
    """
    table = analysis.standard_profiles
    table = table if clusters is None else table.loc[list(clusters)]
    k, width = table.shape
    if width > as_count(n, "n"):
        scores = table.to_numpy()
        shown = most_telling(scores, n)
        table = table.iloc[
            :, shown[np.argsort(abs(scores[:, shown]).argmax(axis=0), kind="stable")]
        ]
    values, names = table.to_numpy().T, [canvas.shortened(name) for name in table.columns]
    margin = 1.9 + 0.07 * max(map(len, names))
    ax = canvas.axes(ax, margin + np.clip(0.5 * k, 2.8, 6), max(2.8, 1.1 + 0.18 * len(names)))

    # One far cluster must not bleach the rest.
    limit = float(np.clip(np.nanmax(abs(values)), 1, 3))
    image = ax.imshow(
        values, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    bar = ax.figure.colorbar(
        image, ax=ax, extend="both" if abs(values).max() > limit else "neither", aspect=30
    )
    bar.set_label("SDs from the mean")
    every = slice(None, None, -(-k // 20))
    ax.set_xticks(range(k)[every], map(str, table.index[every]))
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
