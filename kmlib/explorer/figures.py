"""The explorer's pictures, as the plain dicts that plotly.js takes."""

from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.path import Path

from kmlib._common.wording import count
from kmlib.analysis.profiles import cluster_means, levels
from kmlib.explorer.rows import CLUSTER, CONFIDENCE, Rows, Variable
from kmlib.explorer.session import Fit
from kmlib.plots.canvas import MAX_NUMBERED, shortened, wrapped
from kmlib.plots.colours import BLUE, INK, RED, palette

Figure = dict[str, Any]
View = list[list[float]] | None  # the range of each axis, after a zoom

# The dots are SVG, which needs no graphics card, but takes a browser about 0.1 ms for each.
DOTS = 1_500  # a random sample of this many rows is drawn, beside the isolated ones
GRID = 40  # a row is isolated if no other is drawn in its square of a grid this fine
LEAST = 20  # dots of a group, however small its share
MOST_GROUPS = 30
BLANK = "#b0b0b0"
LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 11, "color": INK},
    "margin": {"l": 8, "r": 8, "t": 26, "b": 8},
    "hoverlabel": {"bgcolor": "white", "font": {"color": INK, "size": 11}, "align": "left"},
}
LEGEND = {"itemsizing": "constant", "tracegroupgap": 0, "font": {"size": 10}}
BELOW = {"orientation": "h", "maxheight": 0.27, "xref": "container", "yref": "container", "y": 0}
AXIS = {"automargin": True, "gridcolor": "#f0f0f0", "zeroline": False, "exponentformat": "power"}


def text(value: object, width: int = 32) -> str:
    """Someone's text on short lines, as plotly shows it unchanged: no tags, and no `%{...}`."""
    words = str(value)
    if len(words) > width:
        words = wrapped(shortened(words, 5 * width // 2), width)
    return escape(words, quote=False).replace("%", "&#37;").replace("\n", "<br>")


@dataclass(frozen=True)
class Colouring:
    """Each row's group, with the groups' names and colours; and its number, if a scale is used."""

    title: str
    groups: np.ndarray
    names: list[str]
    colours: list[str]
    numbers: np.ndarray | None = None


def colouring(fit: Fit, by: Variable) -> Colouring:
    """Categories get a colour each, and numbers a scale. Blanks are grey."""
    if by == CLUSTER:
        return Colouring("Cluster", fit.labels, fit.titles, fit.colours)
    values = fit.confidence if by == CONFIDENCE else fit.rows.values(by)
    title, few = str(values.name), by[0] == "annotation" and values.nunique() <= 10
    if values.dtype.kind in "iuf" and not few:
        numbers = values.to_numpy(float, na_value=np.nan)
        blank = ~np.isfinite(numbers)
        return Colouring(title, blank.astype(int), [title, "(blank)"], [BLUE, BLANK], numbers)
    codes, names = levels(values)
    sizes = np.bincount(codes + 1, minlength=len(names) + 1)[1:]
    common = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUPS])
    place = np.append(np.full(len(names), len(common)), len(common) + 1)  # the last is for -1
    place[common] = np.arange(len(common))
    names = [*(names[j] for j in common), f"({len(names) - len(common):,} others)", "(blank)"]
    return Colouring(title, place[codes], names, [*palette(len(common) + 1), BLANK])


def coordinates(rows: Rows, x: Variable, y: Variable) -> np.ndarray:
    """The rows' places in the picture: (2, n), NaN where blank."""
    return np.array([rows.values(axis).to_numpy(float, na_value=np.nan) for axis in (x, y)])


def inside(points: np.ndarray, polygon: list[list[float]]) -> np.ndarray:
    """Which of the points, drawn or not, lie in the polygon."""
    corners = np.array(polygon, float)
    found = _within(points, np.column_stack([corners.min(axis=1), corners.max(axis=1)]))
    found[found] = Path(corners.T).contains_points(points[:, found].T)
    return found


def _within(points: np.ndarray, ranges: Any) -> np.ndarray:
    low, high = np.sort(ranges).T[:, :, None]
    return ((low <= points) & (points <= high)).all(axis=0)


def thinned(points: np.ndarray, groups: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Which points to draw: a random sample, some of every group, and every isolated one."""
    if len(groups) <= 2 * DOTS:
        return np.ones(len(groups), bool)
    drawn = draws < np.maximum(DOTS / len(groups), LEAST / np.bincount(groups).clip(1))[groups]
    low, span = points.min(axis=1, keepdims=True), np.ptp(points, axis=1, keepdims=True)
    across, up = ((points - low) * (GRID / np.where(span, span, 1))).astype(np.int32)
    square = across * (GRID + 1) + up
    one_of = np.full((GRID + 1) ** 2, -1)
    one_of[square] = np.arange(len(square))
    one_of[square[drawn]] = -1
    drawn[one_of[one_of >= 0]] = True
    return drawn


def scatter(
    fit: Fit, x: Variable, y: Variable, by: Variable, view: View, selected: np.ndarray | None
) -> Figure:
    """The rows on two axes. Of a large table some are drawn, and a zoom draws more."""
    rows, colour, points = fit.rows, colouring(fit, by), coordinates(fit.rows, x, y)
    seen = np.flatnonzero(_within(points, view) if view else np.isfinite(points).all(axis=0))
    drawn = seen[thinned(points.take(seen, axis=1), colour.groups[seen], rows.draws[seen])]
    clusters = [text(f"Cluster {title}") for title in fit.titles]
    place = _line(rows.axes[x], "%{x:,.6~r}") + _line(rows.axes[y], "%{y:,.6~r}")

    traces, listed = [], []
    for group in np.unique(colour.groups[drawn]):
        members, name = drawn[colour.groups[drawn] == group], colour.names[group]
        marker = {"color": colour.colours[group], "size": 7 if len(drawn) < 1000 else 4.5}
        about = "" if by == CLUSTER else _line(colour.title, text(name), len(name))
        if colour.numbers is not None and group == 0:
            marker |= _scale(colour.numbers[members], colour.title)
            about = _line(colour.title, "%{marker.color:,.6~r}")
        else:
            listed.append(name)
        named = zip(rows.ids[members].tolist(), fit.labels[members].tolist(), strict=True)
        trace = {
            "mode": "markers",
            "x": points[0, members],
            "y": points[1, members],
            "customdata": members,
            "text": [f"<b>{text(row)}</b><br>{clusters[j]}" for row, j in named],
            "hovertemplate": "%{text}" + about + place + "<extra></extra>",
            "name": text(name, 48),
            "meta": group,
            "showlegend": "colorbar" not in marker,
            "marker": marker,
            "opacity": 0.85,
            "selectedpoints": None if selected is None else np.flatnonzero(selected[members]),
        }
        traces.append(trace)

    note = f"{len(drawn):,} of {count(len(rows), 'row')} drawn" * (len(drawn) < len(rows))
    beside = len(listed) <= 15 and all(len(name) <= 16 for name in listed)
    layout = LAYOUT | {
        "title": {"text": note, "x": 0.02, "y": 0.98, "font": {"size": 11}},
        "dragmode": "lasso",
        "selections": [],
        "showlegend": bool(listed),
        "legend": LEGEND | ({} if beside else BELOW),
        "annotations": _numbers(points[:, drawn], fit.labels[drawn]) if by == CLUSTER else [],
    }
    for j, (side, axis) in enumerate({"xaxis": x, "yaxis": y}.items()):
        title = {"text": text(rows.values(axis).name, 36), "standoff": 6, "font": {"size": 11}}
        layout[side] = AXIS | {"title": title, "range": view and view[j], "autorange": not view}
    return {"data": traces, "layout": layout, "config": {"displayModeBar": True}}


def _line(name: str, value: str, length: int = 12) -> str:
    """A line of the label that appears on hovering."""
    return f"<br>{text(name)}:{' ' if len(name) + length < 32 else '<br>'}{value}"


def _scale(numbers: np.ndarray, title: str) -> dict[str, Any]:
    low, high = np.percentile(numbers, [1, 99])  # one wild value must not take up the scale
    bar = {"thickness": 10, "len": 0.85, "y": 0, "yanchor": "bottom", "outlinewidth": 0}
    bar |= {
        "title": {"text": text(title, 40), "font": {"size": 11}, "side": "right"},
        "exponentformat": "power",
    }
    limits = {"cmin": low, "cmax": high} if low < high else {}
    return {"color": numbers, "colorscale": "Viridis", "colorbar": bar, **limits}


def _numbers(points: np.ndarray, labels: np.ndarray) -> list[dict[str, Any]]:
    """Each cluster's number in the midst of its dots, so that colour is not the only cue."""
    if not len(labels) or labels.max() >= MAX_NUMBERED:
        return []
    style = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.75)", "borderpad": 0}
    middles = enumerate(cluster_means(points.T, labels))
    return [{"x": x, "y": y, "text": f"<b>{j}</b>", **style} for j, (x, y) in middles if x == x]


def splits(fit: Fit) -> Figure:
    """How rows move between clusters from one k to the next, above the SSE for each k."""
    fits, k, choice = fit.neighbours(), fit.k, fit.rows.choice
    sse = choice.table["sse"] if choice else pd.Series(dtype=float)
    first = dict(zip(fits, np.cumsum([0, *fits]), strict=False))  # each k's first node
    links: dict[str, list[Any]] = {"source": [], "target": [], "value": [], "color": []}
    for left, right in pairwise(fits):
        pairs, sizes = np.unique([fits[left][0], fits[right][0]], axis=1, return_counts=True)
        links["source"] += list(first[left] + pairs[0])
        links["target"] += list(first[right] + pairs[1])
        links["value"] += list(100 * sizes / sizes.sum())
        links["color"] += [fits[right][1][j] + "66" for j in pairs[1]]
    nodes = {
        "color": [colour for _, colours in fits.values() for colour in colours],
        "label": [str(j) * (level == k <= 15) for level in fits for j in range(level)],
        "pad": min(8, 60 / max(fits)),
        "thickness": 10,
        "line": {"width": 0},
        "hovertemplate": "%{value:.1f}% of the rows<extra></extra>",
    }
    flows = {"type": "sankey", "node": nodes, "arrangement": "fixed", "domain": {"y": [0.36, 1]}}
    flows["link"] = links | {"hovertemplate": nodes["hovertemplate"]}
    on_show = sse.index == k
    curve = {"x": sse.index, "y": sse, "mode": "lines+markers", "line": {"color": BLUE}}
    curve["marker"] = {"color": np.where(on_show, RED, BLUE), "size": np.where(on_show, 10, 5)}
    curve["hovertemplate"] = "k = %{x}: SSE %{y:,.5~r}<extra></extra>"
    above = {"xref": "paper", "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
    headings = [
        {"x": x, "xanchor": "center", "text": f"<b>k = {j}</b>" if j == k else str(j), **above}
        for x, j in zip(np.linspace(0.02, 0.98, len(fits)), fits, strict=True)
    ]
    layout = LAYOUT | {
        "margin": {"l": 8, "r": 20, "t": 20, "b": 8},
        "annotations": headings,
        "dragmode": False,
        "xaxis": AXIS | {"title": {"text": "k", "standoff": 2}, "dtick": 1 + len(sse) // 16},
        "yaxis": AXIS | {"title": {"text": "SSE"}, "domain": [0, 0.3], "rangemode": "tozero"},
    }
    return {"data": [flows, curve], "layout": layout, "config": {"displayModeBar": False}}
