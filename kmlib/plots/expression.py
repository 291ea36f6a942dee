"""Pictures of an expression study: marker genes by sample, annotations, and sample quality."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from kmlib._common.validation import as_count
from kmlib.analysis.disclosure import is_measurement
from kmlib.analysis.profiles import levels
from kmlib.io.names import find
from kmlib.plots import canvas
from kmlib.plots.colours import FAINT, INK, palette

if TYPE_CHECKING:
    from kmlib.analysis.pipeline import Analysis

MOST_SAMPLES, MOST_LEVELS = 1_000, 15
_LIMIT = 2.5  # Standard deviations at which the colours of the heatmap end.
_SHAPES = "os^vDPX"


def heatmap(
    analysis: Analysis,
    annotations: str | pd.Series | Iterable[str | pd.Series] = (),
    n: int = 40,
    *,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """About `n` marker genes (rows) in each sample (columns), cluster by cluster.

    Each gene is scaled to mean 0 and variance 1. A bar above shows the cluster, and one more each
    of the `annotations`. Of over 1,000 samples some are drawn, which keeps the small clusters.
    """
    given = [annotations] if isinstance(annotations, str | pd.Series) else list(annotations)
    columns = [_column(analysis, each) for each in given]
    labels, k = analysis.clustering.labels, analysis.k
    markers = analysis.markers(max(as_count(n, "n") // k, 1), only_higher=True)
    genes = list(dict.fromkeys(markers.feature))[:n] or list(analysis.features.columns[:n])
    values = analysis.features[genes]
    rows = _in_order(labels, [levels(column)[0] for column in columns])
    scores = ((values - values.mean()) / values.std()).to_numpy()[rows].T

    ax = canvas.axes(ax, 7.5, 1.6 + 0.13 * len(genes) + 0.15 * len(columns))
    style: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}
    image = ax.imshow(scores, cmap="RdBu_r", vmin=-_LIMIT, vmax=_LIMIT, **style)
    bars, legend, used = [to_rgba_array(palette(k))[labels[rows]]], [], k
    for column in columns:
        codes, names, colours = _levels(column, used)
        bars.append(to_rgba_array(colours)[codes[rows]])
        legend.append(Patch(color="none", label=canvas.shortened(column.name, 22)))
        legend += [Patch(color=c, label=name) for name, c in zip(names, colours, strict=True)]
        used += len(names)
    top = -1 - len(bars)
    ax.imshow(np.array(bars[::-1]), extent=(-0.5, len(rows) - 0.5, -1, top), **style)
    sizes = np.bincount(labels[rows], minlength=k)
    ax.vlines(sizes.cumsum()[:-1] - 0.5, top, len(genes), color="white", linewidth=1.2)
    ax.hlines(np.arange(top, -1), -0.5, len(rows) - 0.5, color="white", linewidth=0.8)

    names = [canvas.shortened(name, 22) for name in ["Cluster", *(c.name for c in columns), *genes]]
    places = [*(-1.5 - np.arange(len(bars))), *range(len(genes))]
    ax.set_yticks(places, names, size="x-small", **canvas.verbatim("".join(names)))
    ax.set_xticks(sizes.cumsum() - sizes / 2 - 0.5, map(str, range(k)), size="small")
    ax.set(xlim=(-0.5, len(rows) - 0.5), ylim=(len(genes) - 0.5, top))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    scale = ax.figure.colorbar(image, ax=ax, location="bottom", shrink=0.4, aspect=25, pad=0.02)
    scale.set_label("Standard deviations from the gene's mean", size="small")
    if legend:
        for handle, text in zip(legend, _legend(ax, legend, None).get_texts(), strict=True):
            text.set_fontweight("normal" if handle.get_facecolor()[-1] else "bold")
    some = f" ({len(rows):,} of {len(labels):,} drawn)" * (len(rows) < len(labels))
    summary = f"{len(genes)} genes by {len(rows)} samples, from {genes[0]} to {genes[-1]}"
    return canvas.label(ax, f"Samples by cluster{some}", "", title, summary)


def components(
    analysis: Analysis,
    colour: str | pd.Series,
    *,
    ax: Axes | None = None,
    title: str | None = None,
) -> Axes:
    """The samples on the first two components, coloured by an annotation, a gene or a Series."""
    column, ax = _column(analysis, colour), canvas.axes(ax)
    rows = _some(analysis.clustering.labels, canvas.MAX_DOTS)
    x, y = analysis.plane[rows, 0], analysis.plane[rows, -1]
    style: dict[str, Any] = {"s": _dot_size(len(rows)), "linewidths": 0, "alpha": 0.85}
    name = canvas.shortened(column.name, 22)
    if is_measurement(column):
        dots = ax.scatter(x, y, c=column.to_numpy(float, na_value=np.nan)[rows], **style)
        ax.figure.colorbar(dots, ax=ax, aspect=30).set_label(name, **canvas.verbatim(name))
    else:
        codes, names, colours = _levels(column, analysis.k)
        for j, (level, shade) in enumerate(zip(names, colours, strict=True)):
            here = codes[rows] == j
            ax.scatter(x[here], y[here], color=shade, marker=_SHAPES[j % 7], label=level, **style)
        _legend(ax, list(ax.collections), name)
    across, up = analysis.plane_names[0], analysis.plane_names[-1]
    return canvas.label(ax, across, up, title, f"{len(rows)} samples by {name}")


def quality(analysis: Analysis, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """Each sample's correlation with its cluster against its depth. Outliers are ringed."""
    from kmlib.analysis.expression_quality import sample_quality

    labels, ax = analysis.clustering.labels, canvas.axes(ax)
    rows = _some(labels, canvas.MAX_DOTS)
    table = sample_quality(analysis).iloc[rows]
    depth, fit, odd = table.iloc[:, 0], table["correlation"], table["outlier"]
    colours = np.array(palette(analysis.k))[labels[rows]]
    ax.scatter(depth, fit, _dot_size(len(rows)), colours, linewidths=0, alpha=0.85)
    ax.scatter(depth[odd], fit[odd], 3 * _dot_size(len(rows)), "none", edgecolors=INK, lw=0.6)
    if depth.name == "library_size" and depth.max() > 20 * depth.min():
        ax.set_xscale("log")
    ax.xaxis.set_major_formatter(canvas.compact)
    x = str(depth.name).replace("_", " ").capitalize()
    return canvas.label(ax, x, "Correlation with its cluster", title, f"{odd.sum()} outliers")


def _column(analysis: Analysis, given: str | pd.Series) -> pd.Series:
    """An annotation or a gene by name, or a Series by id, for the clustered samples."""
    if isinstance(given, pd.Series):
        rows = analysis.annotations.index
        return given if given.index.equals(rows) else given.reindex(rows)
    name = find(given, [*map(str, analysis.annotations), *map(str, analysis.features)], "colour")
    return (analysis.annotations if name in analysis.annotations else analysis.features)[name]


def _levels(column: pd.Series, used: int) -> tuple[np.ndarray, list[str], list[str]]:
    """Each row's level, and the levels' names and colours, after the colours that are `used`."""
    codes, names = levels(column)
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_LEVELS]
    common = np.sort(common)
    codes = np.where(np.isin(codes, common), np.searchsorted(common, codes), len(common))
    shown = [canvas.shortened(names[j], 22) for j in common]
    colours = palette(used + len(shown))[used:]
    if (codes == len(common)).any():
        shown.append("other or unknown" if len(names) > len(common) else "unknown")
        colours.append(FAINT)
    return codes, shown, colours


def _legend(ax: Axes, handles: list[Any], title: str | None) -> Any:
    legend = ax.legend(
        handles,
        [" " + handle.get_label() for handle in handles],  # Else `_x` would be left out.
        title=title,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        ncols=-(-len(handles) // 40),
        fontsize="x-small",
        title_fontsize="small",
        alignment="left",
        frameon=False,
        borderaxespad=0,
        labelspacing=0.3,
        handlelength=1,
        handletextpad=0.2,
    )
    for text in [*legend.get_texts(), legend.get_title()]:
        text.set(**canvas.verbatim(text.get_text()))
    return legend


def _some(labels: np.ndarray, most: int) -> np.ndarray:
    """All the rows, or about the `most` of them with at least twenty from each cluster."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    rank = pd.Series(shuffled).groupby(labels[shuffled]).cumcount().to_numpy()
    quota = np.maximum(np.bincount(labels) * most / len(labels), 20)
    return shuffled[rank < quota[labels[shuffled]]]


def _in_order(labels: np.ndarray, keys: list[np.ndarray]) -> np.ndarray:
    """The rows to draw, by cluster and then by each key. Ties are shuffled, and so anonymous."""
    rows = _some(labels, MOST_SAMPLES)
    return rows[np.lexsort([key[rows] for key in [*keys[::-1], labels]])]


def _dot_size(n: int) -> float:
    return float(np.clip(200 / np.sqrt(n), 3, 30))
