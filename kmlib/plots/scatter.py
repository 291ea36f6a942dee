"""Where the clusters lie: on the features' own axes if they are few, or on two components."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, SymmetricalLogLocator
from numpy.typing import ArrayLike

import kmlib
from kmlib._common.validation import as_matrix
from kmlib._common.wording import count, format_sse
from kmlib.analysis.disclosure import HANDFUL
from kmlib.analysis.pipeline import Analysis
from kmlib.analysis.profiles import cluster_means, strongest
from kmlib.plots import canvas
from kmlib.plots.colours import palette
from kmlib.plots.results import correlations

if TYPE_CHECKING:
    from kmlib._engine.result import Clustering

OWN_AXES = 3  # the most features that are drawn as they are
LEGEND_ROWS, LEGEND_ENTRIES = 25, 50
FAR = 3  # A handful of rows may lie this many times the others' range beyond them, and be drawn.


@dataclass
class _View:
    """The points to draw, with their clusters, and each axis's name and loadings."""

    points: np.ndarray
    labels: np.ndarray
    sse: float
    names: list[str]
    weights: np.ndarray | None = None
    loadings: list[str] = field(default_factory=list)
    logged: list[int] = field(default_factory=list)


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
    """The rows by cluster, with the centroids, the sizes and the SSE.

    Give an analysis, or a table and each row's cluster. Up to three features are drawn on their own
    axes, and more on the first two components, each with the features that load on it most.
    Of a large table a sample is drawn, which keeps the small clusters. If the rows are a sample
    already, `whole` is the clustering of them all, and gives the sizes and the SSE.
    """
    view = _of_analysis(data) if isinstance(data, Analysis) else _of_table(data, labels)
    sizes, sse = (whole.sizes, whole.sse) if whole else (np.bincount(view.labels), view.sse)
    k, colours = len(sizes), palette(len(sizes))
    if len(view.names) == 1:
        view.points = np.column_stack([view.points, np.arange(len(view.points)) + 1])
        view.names = [*view.names, "Row"]
    for j, given in enumerate([xlabel, ylabel]):
        if given is not None:
            view.names[j] = given
    columns = -(-k // LEGEND_ROWS) if k <= LEGEND_ENTRIES else 0
    ax = canvas.axes(
        ax, 5.9 + 1.2 * columns, 4.8 if k <= 15 and not (view.loadings or view.names[2:]) else 5.6
    )

    hidden = _far_rows(view)
    panels = {(0, 1): ax} if len(view.names) == 2 else _corner(ax)
    for pair, panel in panels.items():
        drawn = _draw(panel, view, list(pair), ~hidden, colours)
    listed = ", ".join(map(str, sizes[:10])) + ", ..." * (k > 10)
    x, y = view.names if len(panels) == 1 else ("", "")
    canvas.label(ax, x, y, title, f"Sizes {listed}; SSE {sse:.4g}")

    remarks = [f"{'rings' if k <= canvas.MAX_NUMBERED else 'crosses'}: centroids"]
    if drawn + hidden.sum() < int(sizes.sum()):
        remarks.append(f"{drawn:,} of {sizes.sum():,} rows drawn")
    if hidden.any():
        remarks.append(f"{count(int(hidden.sum()), 'row')} far outside the frame")
    lines = [f"SSE = {format_sse(sse)} ({'; '.join(remarks)})"]
    if columns:
        _size_legend(ax, sizes, colours, columns, inside=len(panels) > 1 and k <= 8)
    else:
        lines.append(f"{k:,} clusters, of {sizes.min():,.0f} to {sizes.max():,.0f} rows")
    _notes(panels.get((0, 2), ax), lines, view.loadings, centre=1.03 if len(panels) > 1 else 0.5)
    return ax


def _of_analysis(analysis: Analysis) -> _View:
    fit, features = analysis.clustering, analysis.features
    if features.shape[1] > OWN_AXES:
        view = _View(analysis.plane, fit.labels, fit.sse, [*analysis.plane_names], analysis.weights)
        for component, loads in correlations(analysis).items():
            top = loads.iloc[strongest(abs(loads.to_numpy())[None], 3)[0]].items()
            lines = (f"{r:+z.2f}".replace("-", "−") + f" {canvas.shortened(n, 28)}" for n, r in top)
            view.loadings.append("\n".join([f"Loadings on {component}", *lines]))
        return view
    points = features.to_numpy(float)
    view = _View(points, fit.labels, fit.sse, [*map(str, features.columns)], analysis.weights)
    view.logged = [j for j, x in enumerate(points.T) if _was_logged(x, analysis.scaled[:, j])]
    return view


def _of_table(table: ArrayLike, labels: ArrayLike | None) -> _View:
    X, members = as_matrix(table), np.asarray(labels)
    if members.shape != (len(X),) or members.dtype.kind not in "iu" or members.min() < 0:
        raise ValueError(f"labels must give a cluster number, from 0, for each of {len(X):,} rows")
    sse = float(np.square(X - cluster_means(X, members)[members]).sum())
    if X.shape[1] > 2:
        return _View(kmlib.pca(X, 2), members, sse, ["PC1", "PC2"])
    names = getattr(table, "columns", ["x", "y"][: X.shape[1]])
    return _View(X, members, sse, [str(name) for name in names])


def _unit(x: np.ndarray) -> float:
    """Where a logarithmic axis turns linear, so that it can hold zero and negative values."""
    return float(10 ** np.floor(np.log10(np.quantile(abs(x[abs(x) > 0]), 0.02))))


def _was_logged(x: np.ndarray, scaled: np.ndarray) -> bool:
    """Whether the prepared feature follows the logarithm of `x` more closely than `x` itself."""
    low, high = np.nanquantile(x, [0.01, 0.99])
    bulk = (low <= x) & (x <= high)
    x, scaled = x[bulk], scaled[bulk]
    if len(np.unique(x)) < 3 or np.ptp(scaled) == 0:
        return False
    plain, logged = np.corrcoef([scaled, x, np.arcsinh(x / _unit(x))])[0, 1:]
    return bool(logged > plain + 0.01)


def _far_rows(view: _View) -> np.ndarray:
    """The few rows, such as a mistyped one, that would squeeze all the others into a corner."""
    far = np.zeros(len(view.points), bool)
    for j, x in enumerate(view.points.T):
        present = x[~np.isnan(x)]
        if j not in view.logged and len(present) > 10 * HANDFUL:
            low, high = np.partition(present, [HANDFUL, -1 - HANDFUL])[[HANDFUL, -1 - HANDFUL]]
            if high > low:
                far |= (x < low - FAR * (high - low)) | (x > high + FAR * (high - low))
    return far


def _corner(ax: Axes) -> dict[tuple[int, int], Axes]:
    """A panel for each pair of three features, within `ax`. Neighbours share an axis."""
    ax.set_axis_off()
    corners = {(0, 1): (0, 0.515), (0, 2): (0, 0), (1, 2): (0.515, 0)}
    panels = {pair: canvas.axes(ax.inset_axes((*at, 0.485, 0.485))) for pair, at in corners.items()}
    panels[0, 1].sharex(panels[0, 2])
    panels[1, 2].sharey(panels[0, 2])
    panels[0, 1].tick_params(labelbottom=False)
    panels[1, 2].tick_params(labelleft=False)
    panels[0, 1].xaxis.label.set_visible(False)
    panels[1, 2].yaxis.label.set_visible(False)
    return panels


def _draw(ax: Axes, view: _View, pair: list[int], kept: np.ndarray, colours: list[str]) -> int:
    """Draw two of the view's columns, and return the number of rows drawn."""
    points = view.points[:, pair]
    for j, axis, set_scale in (
        (pair[0], ax.xaxis, ax.set_xscale),
        (pair[1], ax.yaxis, ax.set_yscale),
    ):
        if j in view.logged:
            set_scale("symlog", linthresh=(unit := _unit(view.points[:, j])), linscale=0.5)
            axis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=unit))
            axis.get_major_locator().set_params(numticks=6)  # type: ignore[call-arg]
            axis.set_major_formatter(FuncFormatter(canvas.compact))
        elif 1e4 <= np.nanmax(abs(view.points[kept, j])) < 100 * np.nanstd(view.points[kept, j]):
            axis.set_major_formatter(FuncFormatter(canvas.compact))
        axis.set_label_text(canvas.wrapped(view.names[j], 24), **canvas.verbatim(view.names[j]))
    drawn = canvas.mark_rows(ax, points[kept], view.labels[kept], colours)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # a far row's centroid must not widen them
    # Each centroid lies where it was fitted: on a logarithmic axis, at the mean of the logarithms.
    means = cluster_means(ax.transScale.transform(points), view.labels, view.weights)
    canvas.mark_centres(ax, ax.transScale.inverted().transform(means), colours)
    return drawn


def _notes(ax: Axes, lines: list[str], loadings: list[str], centre: float) -> None:
    """Write the lines below the horizontal axis's label, and under them the loadings."""
    style: dict[str, Any] = {"textcoords": "offset points", "size": "small", "va": "top"}
    below = ax.transAxes, ax.xaxis.label
    last = ax.annotate("\n".join(lines), (centre, 0), (0, -5), below, ha="center", **style)
    style |= canvas.verbatim("".join(loadings)) | {"color": "#555555", "linespacing": 1.3}
    across: tuple[int, Any, int] = (0, ax.transAxes, 0)
    for block in loadings:
        x, left_of, gap = across
        across = 1, ax.annotate(block, (x, 0), (gap, -6), (left_of, last), **style), 18


def _size_legend(
    ax: Axes, sizes: np.ndarray, colours: list[str], columns: int, inside: bool
) -> None:
    ax.legend(
        [Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours],
        [f"{cluster} ({size:,.0f})" for cluster, size in enumerate(sizes)],
        title="Cluster (size)",
        loc="upper left",
        bbox_to_anchor=(0.62 if inside else 1.02, 1),
        ncols=columns,
        fontsize="small",
        title_fontsize="small",
        labelspacing=0.5 if len(sizes) <= 15 else 0.3,
        alignment="left",
        frameon=False,
        borderaxespad=0,
        handletextpad=0.2,
        columnspacing=0.6,
    )
