"""Figures of a questionnaire: the clusters' answers, and the number of dimensions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kmlib.plots.canvas import axes, counted_axes, label, shortened, verbatim
from kmlib.plots.colours import FAINT, INK, palette

_MARKERS = "osD^vP<>X*"


def answer_profiles(
    means: pd.DataFrame, ranges: Mapping[str, tuple[float, float]], ax: Axes | None = None
) -> Axes:
    """The table of `mean_intervals` on the whole answer scale, with a row for each feature.

    Where the features' `ranges` differ, each row runs across its own, which its label gives.
    """
    features, clusters = (list(means.index.unique(level)) for level in ("feature", "cluster"))
    ends = np.array([ranges[feature] for feature in features], float)
    is_shared = bool((ends == ends[0]).all())
    start, width = (0, 1) if is_shared else (ends[:, 0], ends[:, 1] - ends[:, 0])
    ax = axes(ax, height=1.2 + 0.3 * len(features))
    colours, rows = palette(max(clusters) + 1), np.arange(len(features))
    shifts = np.linspace(-0.2, 0.2, len(clusters)) * (len(clusters) > 1)
    for cluster, shift in zip(clusters, shifts, strict=True):
        own = means.loc[cluster].reindex(features)
        mean, low, high = (
            (own[part].to_numpy() - start) / width for part in ("mean", "low", "high")
        )
        if np.isnan(mean).all():
            continue
        style = {"color": colours[cluster], "clip_on": False}
        marker = _MARKERS[cluster % len(_MARKERS)]
        ax.plot(mean, rows + shift, color=colours[cluster], linewidth=0.8, alpha=0.4)
        ax.hlines(rows + shift, low, high, color=colours[cluster], linewidth=1.4)
        ax.plot(mean, rows + shift, marker, markersize=3.5, label=str(cluster), **style)

    names = [shortened(feature, 44) for feature in features]
    if is_shared:
        ax.set_xlim(*ends[0])
        ax.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
    else:
        names = [
            f"{name} ({low:g} to {high:g})" for name, (low, high) in zip(names, ends, strict=True)
        ]
        ax.set_xlim(0, 1)
        ax.set_xticks([0, 0.5, 1], ["lowest", "middle", "highest"])
    ax.set_yticks(rows, names, **verbatim("".join(names)))
    ax.set_ylim(len(features) - 0.5, -0.5)
    ax.grid(axis="x", color=FAINT)
    ax.set_axisbelow(True)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(title="Cluster", loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    summary = f"Mean answers of {len(clusters)} clusters on {len(features)} features"
    return label(ax, "Mean answer, with its 95% interval", "", None, summary)


def dimensions(parallel: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The table of `parallel_analysis`: the leading eigenvalues, and those of shuffled items."""
    kept = int(parallel["kept"].sum())
    leading = parallel.head(max(12, kept + 3))
    ax = counted_axes(ax)
    ax.plot(leading["eigenvalue"], "o-", color=INK, markersize=4, label="The answers")
    ax.plot(leading["shuffled"], "--", color="0.5", label="Shuffled items")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return label(ax, "Component", "Eigenvalue", None, f"{kept} components above shuffled items")
