"""A figure's text form, which follows its data: nbval compares text, and skips pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def describe_figures() -> None:
    """In a notebook, show pyplot's figures inline, each with its text form."""
    from IPython.core.getipython import get_ipython

    shell: Any = get_ipython()
    if shell:
        shell.run_line_magic("matplotlib", "inline")  # first, as it resets the formatters
        plain = shell.display_formatter.formatters["text/plain"]
        plain.for_type(Figure, lambda figure, printer, _: printer.text(describe(figure)))


def describe(figure: Figure) -> str:
    """The figure's own summary or its axes' names, and its checksum."""
    words = [
        str(ax.get_label()) or " against ".join(filter(None, [ax.get_ylabel(), ax.get_xlabel()]))
        for ax in figure.axes
        if ax.get_label() != "<colorbar>"
    ]
    summary = " ".join("; ".join(dict.fromkeys(filter(None, words))).split())
    return "{} (checksum {:z.2f} {:z.2f})".format(summary or "A figure", *checksum(figure))


def checksum(figure: Figure) -> np.ndarray:
    """Two sums of all that is drawn, each number as a share of its axis and with a random weight.

    A point that moves by a hundredth of an axis changes the second decimal. Unlike a hash, a sum
    hardly moves with the last digits, in which processors differ. Changes seldom cancel in both.
    """
    parts = [np.ma.filled(part, 0).ravel() for ax in figure.axes for part in _drawn(ax)]
    numbers = np.nan_to_num(np.concatenate([[0.0], *parts]), posinf=0, neginf=0)
    draws = np.random.default_rng(0).uniform(-1, 1, (len(numbers), 2))
    return numbers @ (draws + np.sign(draws))


@np.errstate(all="ignore")
def _shares(ax: Axes, points: np.ndarray) -> np.ndarray:
    """Points in the data's units as shares of the data's extent, followed by that extent."""
    ends = np.nan_to_num(ax.dataLim.get_points(), posinf=0, neginf=0)
    low, high = ax.transScale.transform(ends)
    span = np.maximum(high - low, 1e-3 * np.maximum(abs(low), abs(high)))
    span = np.where(span > 1e-12, span, 1)
    scaled = ax.transScale.transform(np.ma.filled(np.ma.asarray(points, float), np.nan))
    return np.vstack([(scaled - low) / span, low / span, np.log(span)])


def _drawn(ax: Any) -> Iterator[np.ndarray]:
    points = [np.empty((0, 2)), *(line.get_xydata() for line in ax.lines)]
    points += [p.get_patch_transform().transform(p.get_path().vertices) for p in ax.patches]
    for collection in ax.collections:
        if collection.get_offset_transform() is ax.transData:  # marks, and not lines or areas
            points.append(collection.get_offsets())
        else:
            points += [path.vertices for path in collection.get_paths()]
        if collection.get_array() is None:
            yield np.asarray(collection.get_facecolor(), float)
    yield _shares(ax, np.ma.vstack(points))
    for mapped in [*ax.images, *ax.collections]:
        if (values := mapped.get_array()) is not None:
            largest = float(abs(np.ma.masked_invalid(values).filled(0)).max(initial=0)) or 1.0
            yield np.ma.append(values.astype(float) / largest, np.log(largest))
    for inset in ax.child_axes:
        yield from _drawn(inset)
