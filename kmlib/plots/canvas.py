"""What the figures share: their axes, users' text and the marks for rows and centres."""

import textwrap
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from kmlib._common.validation import as_matrix
from kmlib._common.wording import one_line
from kmlib.plots.colours import FAINT, INK

MAX_DOTS = 25_000
MAX_NUMBERED = 40


def axes(ax: Axes | None, width: float = 6.0, height: float = 3.8) -> Axes:
    """`ax` in the house style, on a new figure of the given size if there is none."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def counted_axes(ax: Axes | None, ticks: int = 12) -> Axes:
    """Axes for a quantity (y) against a count (x)."""
    ax = axes(ax)
    ax.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.9g}"))
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    return ax


def label(ax: Axes, x: str, y: str, title: str | None, summary: str) -> Axes:
    """Set the axis labels, the title and the figure's text form."""
    ax.set_xlabel(wrapped(x, 64), **verbatim(x))
    ax.set_ylabel(wrapped(y, 44), **verbatim(y))
    if title:
        ax.set_title(wrapped(title, 52), **verbatim(title))
    ax.set_label(summary)
    return ax


def footnote(ax: Axes, text: str) -> None:
    """Write a line below the horizontal axis's label."""
    below: dict[str, Any] = {
        "xycoords": ax.xaxis.label,
        "xytext": (0, -5),
        "textcoords": "offset points",
    }
    ax.annotate(text, (0.5, 0), ha="center", va="top", size="small", **below)


def wrapped(text: str, width: int) -> str:
    """`text` on at most three lines."""
    lines = [
        line for part in str(text).splitlines() for line in textwrap.wrap(one_line(part), width)
    ]
    return "\n".join(lines[:3]) + "…" * (len(lines) > 3)


def shortened(name: object, width: int = 32) -> str:
    """A name on one line. The middle goes, since long names tend to differ at an end."""
    text = one_line(name)
    return text if len(text) <= width else f"{text[: width // 2]}…{text[1 - width // 2 :]}"


def compact(value: float, _: object = None) -> str:
    """A tick's label: `0.5`, `250`, `20k`, `1.5M`."""
    units = {1e9: "bn", 1e6: "M", 1e3: "k"}
    unit = next((unit for unit in units if abs(value) >= unit), 1)
    return f"{value / unit:zg}{units.get(unit, '')}".replace("-", "−")


def verbatim(text: str) -> dict[str, Any]:
    """Text properties that show `text` as typed: no mathematics, and fonts with its letters."""
    extra = {_font_with(letter) for letter in set(str(text)) if not letter.isascii()} - {""}
    families = [*rcParams["font.family"], *sorted(extra)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@cache
def _font_with(letter: str) -> str:
    """An installed font that has `letter`, or "" if the usual one has it or none does."""
    if font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_char_index(ord(letter)):
        return ""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        if font.style != "normal" or font.weight != 400 or font.name.startswith("Last Resort"):
            continue
        if font_manager.get_font(font.fname).get_char_index(ord(letter)):
            return font.name
    return ""


def planar(X: ArrayLike) -> np.ndarray:
    """`X` as a matrix, which must have two columns."""
    points = as_matrix(X)
    if points.shape[1] != 2:
        raise ValueError(
            f"this picture needs two columns, not {points.shape[1]}; kmlib.pca(X, 2) gives two"
        )
    return points


def plane_axes(ax: Axes, points: np.ndarray) -> Axes:
    """A bare frame round `points`, to one scale both ways, so that distances look as they are."""
    low, high = points.min(axis=0), points.max(axis=0)
    widest = (high - low).max() or 1.0
    middle, reach = (low + high) / 2, np.maximum(high - low, 0.6 * widest) / 2 + 0.06 * widest
    (left, bottom), (right, top) = middle - reach, middle + reach
    ax.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set(visible=True, color="#bbbbbb")
    return ax


def mark_rows(ax: Axes, points: np.ndarray, labels: np.ndarray, colours: list[str]) -> int:
    """Draw the rows, or a sample that keeps the small clusters. Returns how many were drawn."""
    sizes = np.bincount(labels, minlength=len(colours))
    share = min(1.0, MAX_DOTS / len(points))
    fewest = np.clip(MAX_DOTS // len(sizes), 1, 50)
    counts = np.maximum(np.round(sizes * share).astype(int), np.minimum(sizes, fewest))
    n, rng = int(counts.sum()), np.random.default_rng(0)
    width = ax.bbox.width / ax.figure.dpi
    style: dict[str, Any] = {"alpha": 0.85 if n < 2000 else 0.6, "rasterized": n > 2000}
    size = np.clip(85 * width / np.sqrt(n), 4, 6 * width)
    shuffled = rng.permutation(len(labels))
    rows = shuffled[np.argsort(labels[shuffled], kind="stable")]
    rows = rows[np.arange(len(rows)) < np.repeat(sizes.cumsum() - sizes + counts, sizes)]
    # Marks of one colour are drawn fastest, and each call has its price: so one call a colour.
    by_cluster = np.array(colours)
    for colour in dict.fromkeys(colours):
        x, y = points[rows[(by_cluster == colour)[labels[rows]]]].T
        ax.scatter(x, y, s=size, color=colour, linewidths=0, **style)
    return n


def mark_centres(ax: Axes, centres: np.ndarray, colours: list[str]) -> None:
    """Mark each centre, with its number while that is legible: colour is not the only cue."""
    k, (xs, ys) = len(centres), centres.T
    if k > MAX_NUMBERED:
        ax.scatter(xs, ys, s=min(14, 4000 / k + 1), marker="X", c=INK, linewidths=0, zorder=3)
        return
    size, font = (130, 7.5) if k <= 15 else (95, 6)
    ax.scatter(xs, ys, s=size, c="#ffffffcc", edgecolors=colours, linewidths=1.6, zorder=3)
    style: dict[str, Any] = {"ha": "center", "va": "center_baseline", "weight": "bold"}
    for number, (x, y) in enumerate(centres):
        ax.text(x, y, str(number), color=INK, size=font, zorder=4, clip_on=True, **style)
