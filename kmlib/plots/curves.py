"""Curves that help to choose the number of components and of clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import PercentFormatter

from kmlib.plots import canvas
from kmlib.plots.colours import BLUE, GREY, INK, RED, palette

if TYPE_CHECKING:
    from kmlib.decomposition import Components
    from kmlib.selection.choice import Choice
    from kmlib.selection.consensus import Consensus

_CRITERIA = {
    "sse": "SSE\n(look for a bend)",
    "silhouette": "Silhouette\n(higher is better)",
    "calinski_harabasz": "Calinski–Harabasz\n(higher is better)",
    "davies_bouldin": "Davies–Bouldin\n(lower is better)",
    "gap": "Gap statistic\n(look for where it levels off)",
}


def elbow(
    table: pd.DataFrame, k: int | None = None, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """The SSE against the number of clusters, from `kmlib.elbow`'s table. `k` is ringed."""
    ax, sse = canvas.counted_axes(ax), table["sse"]
    _curve(ax, sse, k)
    ax.set_ylim(bottom=0)
    summary = f"SSE {sse.iloc[0]:.4g} at k={sse.index[0]}, {sse.iloc[-1]:.4g} at k={sse.index[-1]}"
    return canvas.label(ax, "Number of clusters, k", "Sum of squared errors (SSE)", title, summary)


def scree(
    components: Components, n: int = 20, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """The share of the variance in each of the first `n` components, and its running total."""
    ax, shares = canvas.counted_axes(ax), np.asarray(components.variance_ratio)[:n]
    numbers = np.arange(1, len(shares) + 1)
    bars = ax.bar(numbers, shares, color=BLUE, label="Each component")
    (line,) = ax.plot(
        numbers, shares.cumsum(), "o-", color=RED, markersize=4, label="Running total"
    )
    ax.set_xlim(0.4, len(shares) + 0.6)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(handles=[line, bars], frameon=False)
    summary = "Shares of variance " + ", ".join(f"{share:.1%}" for share in shares[:3])
    return canvas.label(ax, "Principal component", "Share of the variance", title, summary)


def choice(result: Choice, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """Each criterion of `choose_k` against k, in panels within `ax`, and the recommendation."""
    ax, table = canvas.axes(ax, 7.6, 5.0), result.table
    ax.set_axis_off()
    for number, (column, heading) in enumerate(_CRITERIA.items()):
        row, place = divmod(number, 3)
        panel = ax.inset_axes((0.365 * place, 0.56 * (1 - row), 0.27, 0.35))
        canvas.counted_axes(panel, ticks=6)
        _curve(panel, table[column], result.segments)
        if column == "gap":
            panel.errorbar(table.index, table["gap"], table["gap_error"], fmt="none", color=BLUE)
        panel.set_xlim(0.5, table.index[-1] + 0.5)
        panel.set_title(heading, size=9)
        panel.set_xlabel("Number of clusters, k", size=8)
        panel.tick_params(labelsize=8)
        panel.locator_params(axis="y", nbins=5)
    verdict, ring = (
        canvas.wrapped(result.verdict.capitalize(), 22),
        f"The ring marks\nk = {result.segments}.",
    )
    if result.k == 1:
        ring = f"The ring marks a cut\ninto {result.segments} segments."
    ax.text(0.85, 0.21, verdict, ha="center", va="bottom", weight="bold", transform=ax.transAxes)
    ax.text(0.85, 0.19, ring, ha="center", va="top", size=9, color=GREY, transform=ax.transAxes)
    return canvas.label(ax, "", "", title, verdict)


def evidence(result: Choice, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """By k, how much better the clusters separate than those of like tables without groups."""
    ax, table = canvas.counted_axes(ax), result.comparison
    gain, reach = table["separation"] - table["null_mean"], 2 * table["null_error"]
    _curve(ax, gain, result.segments)
    band = ax.fill_between(table.index, -reach, reach, color=GREY, alpha=0.3, lw=0)
    (bar,) = ax.plot(table.index, table["needed"] - table["null_mean"], ":", color=INK)
    names = ["This table", "Needed", "No groups (±2 SD)"]
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.2 * (high - low))  # room for the legend
    style: dict[str, Any] = {"loc": "upper left", "fontsize": "small", "frameon": False}
    style |= {"ncols": 3, "borderaxespad": 0, "columnspacing": 1, "handlelength": 1.5}
    ax.legend([ax.lines[0], bar, band], names, **style)
    if table.empty:
        ax.set(xticks=[], yticks=[])
        ax.text(0.5, 0.5, "Too few distinct rows to compare", ha="center", transform=ax.transAxes)
    return canvas.label(
        ax, "Number of clusters, k", "Separation, less the null's", title, result.verdict
    )


def consensus(result: Consensus, *, ax: Axes | None = None, title: str | None = None) -> Axes:
    """The matrix of `kmlib.consensus`, cluster by cluster. Sure clusters are solid squares."""
    ax, labels = canvas.axes(ax, 5.2, 4.2), result.labels[result.rows]
    image = ax.imshow(result.matrix, cmap="Blues", vmin=0, vmax=1)
    scale = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.04, 1)))
    scale.set_label("Share of resamples in one cluster")
    scale.ax.yaxis.set_major_formatter(PercentFormatter(1))
    sizes = np.bincount(labels)
    ends = sizes.cumsum() - 0.5
    for end, size, colour in zip(ends, sizes, palette(len(sizes)), strict=True):
        corner = end - size, end - size
        ax.add_patch(Rectangle(corner, size, size, fill=False, color=colour, clip_on=False, lw=1.5))
    named = np.flatnonzero(sizes >= len(labels) / 15)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_ticks((ends - sizes / 2)[named], named)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    summary = f"k={result.k}: {result.table['ambiguous'][result.k]:.0%} of pairs are ambiguous"
    return canvas.label(ax, "Rows, by cluster", "Rows, by cluster", title, summary)


def _curve(ax: Axes, values: pd.Series, k: int | None) -> None:
    ax.plot(values.index, values, "o-", color=BLUE, markersize=4 if len(values) <= 40 else 0)
    if k in values.index:
        ring = {"markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.6}
        ax.plot([k], [values[k]], "o", color=RED, clip_on=False, **ring)  # type: ignore[arg-type]
