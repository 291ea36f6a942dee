"""Watch a fit at work in the plane: its centres' Voronoi cells, and an animation of its steps."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from PIL import Image

import kmlib
from kmlib._common.validation import as_count
from kmlib._common.wording import format_sse
from kmlib.io.output import PathLike, whole_file
from kmlib.plots import canvas
from kmlib.plots.colours import INK, palette


def cells(
    X: ArrayLike, centers: ArrayLike, *, ax: Axes | None = None, title: str | None = None
) -> Axes:
    """Rows of two columns, coloured by their nearest centre, with the Voronoi borders."""
    points, centres = canvas.planar(X), canvas.planar(centers)
    labels, squared = kmlib.nearest(points, centres)
    ax = canvas.plane_axes(canvas.axes(ax, 4.4, 3.6), np.vstack([points, centres]))
    _draw(ax, points, labels, centres, centres)
    title = f"SSE = {format_sse(squared.sum())}" if title is None else title
    return canvas.label(ax, "", "", title, f"k={len(centres)}, SSE {squared.sum():.4g}")


@dataclass(frozen=True, repr=False)
class Animation:
    """Frames that can be played, paused and stepped in JupyterLab, and saved as a GIF."""

    frames: list[Image.Image]
    captions: list[str]
    seconds: float  # for each frame; the last stays longer

    def save(self, path: PathLike) -> None:
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(
                f"an animation is saved as a GIF, so the name must end in .gif: {path}"
            )
        with whole_file(path) as draft:
            draft.write_bytes(self._encode("GIF"))

    def __repr__(self) -> str:
        return f"<Animation of {len(self.frames)} frames, ending on {self.captions[-1]!r}>"

    def player(self) -> Any:
        """A widget with the picture, and controls to play, pause and step."""
        import ipywidgets as widgets

        pictures = [_png(frame) for frame in self.frames]
        picture = widgets.Image(value=pictures[0], width=self.frames[0].width)
        play = widgets.Play(max=len(pictures) - 1, interval=round(1000 * self.seconds))
        slider = widgets.IntSlider(max=play.max, layout={"width": "260px"})
        widgets.jslink((play, "value"), (slider, "value"))
        slider.observe(lambda change: setattr(picture, "value", pictures[change.new]), "value")

        def stepper(by: int, icon: str, tooltip: str) -> widgets.Button:
            def step(_: widgets.Button) -> None:
                play.playing = False
                slider.value += by

            button = widgets.Button(icon=icon, tooltip=tooltip, layout={"width": "40px"})
            button.on_click(step)
            return button

        back = stepper(-1, "step-backward", "Previous frame")
        forward = stepper(1, "step-forward", "Next frame")
        controls = widgets.HBox([play, back, forward, slider], layout={"flex_flow": "row wrap"})
        return widgets.VBox([picture, controls])

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        player = self.player()._repr_mimebundle_() if find_spec("ipywidgets") else {}
        return player | {"text/plain": repr(self)}

    def _repr_png_(self) -> bytes:
        """What a viewer without a kernel shows. Unlike a GIF, nbval does not compare its bytes."""
        return self._encode("PNG")

    def _encode(self, kind: str) -> bytes:
        first, *rest = self.frames
        durations = [round(1000 * self.seconds)] * len(rest) + [round(4000 * self.seconds)]
        stream = io.BytesIO()
        timing = {"duration": durations if rest else durations[0], "loop": 0}
        first.save(stream, kind, save_all=True, append_images=rest, **timing)
        return stream.getvalue()


def _png(frame: Image.Image) -> bytes:
    stream = io.BytesIO()
    frame.save(stream, "PNG")
    return stream.getvalue()


def animate(
    X: ArrayLike, steps: Iterable[Any], *, max_steps: int = 100, seconds: float = 0.6
) -> Animation:
    """Animate `lloyd_steps(X, ...)` or `minibatch_steps(X, ...)`, for at most `max_steps` steps.

    A step may also be a bare array of centres. The first is shown as the start, and each later one
    takes two frames: the centres move, then each row joins its nearest centre.
    """
    points = canvas.planar(X)
    taken = islice(steps, as_count(max_steps, "max_steps") + 1)
    path = np.array([canvas.planar(getattr(step, "centers", step)).copy() for step in taken])
    if not len(path):
        raise ValueError("there are no steps to animate; an iterator can be used only once")
    scenes = [("Start", 0, 0)]
    for before, now in pairwise(range(len(path))):
        scenes += [(f"Step {now}: move", now, before), (f"Step {now}: assign", now, now)]

    figure = Figure((4.8, 4.0), dpi=100)
    surface, ax = FigureCanvasAgg(figure), figure.add_axes((0.02, 0.02, 0.96, 0.88))
    canvas.plane_axes(ax, np.vstack([points, *path]))
    frames, captions = [], []
    for action, now, assigned in scenes:
        labels, _ = kmlib.nearest(points, path[assigned])
        sse = np.square(points - path[now][labels], dtype=np.float64).sum()
        captions.append(f"{action}, SSE = {format_sse(sse)}")
        for artist in [*ax.collections, *ax.lines, *ax.texts]:
            artist.remove()
        ax.plot(path[: now + 1, :, 0], path[: now + 1, :, 1], color=INK, linewidth=1.2)
        _draw(ax, points, labels, path[now], path[assigned])
        ax.set_title(captions[-1], loc="left")
        surface.draw()
        frames.append(Image.fromarray(np.asarray(surface.buffer_rgba())).convert("RGB"))
    return Animation(_indexed(frames, 48 + 4 * min(len(path[0]), 50)), captions, seconds)


def _indexed(frames: list[Image.Image], colours: int) -> list[Image.Image]:
    """The frames in one palette, so that none flickers."""
    shades = frames[-1].quantize(colours)
    frames = [frame.quantize(palette=shades, dither=Image.Dither.NONE) for frame in frames]
    entries = np.array(shades.getpalette(), np.uint8).reshape(-1, 3)
    entries[np.asarray(frames[0])[0, 0]] = 255  # Pillow matches coarsely, and greys the paper
    for frame in frames:
        frame.putpalette(entries.tobytes())
    return frames


def borders(centres: np.ndarray, reach: float) -> np.ndarray:
    """The borders between the centres' cells, as segments of at most 2 `reach`: (m, 2, 2)."""
    segments = []
    for i, centre in enumerate(centres[:-1]):
        offsets = centres.astype(np.float64) - centre
        others = offsets[i + 1 :][offsets[i + 1 :].any(axis=1)]
        along = others[:, ::-1] * [-1, 1] / np.linalg.norm(others, axis=1, keepdims=True)
        # The bisector's point other / 2 + t along is no nearer a third centre if t slope <= room.
        slope = along @ offsets.T
        room = (np.square(offsets).sum(axis=1) - others @ offsets.T) / 2
        tiny = 1e-9 * np.linalg.norm(offsets, axis=1)
        bound = np.divide(room, slope, out=np.zeros_like(room), where=abs(slope) > tiny)
        low = bound.max(axis=1, where=slope < -tiny, initial=-reach)
        high = bound.min(axis=1, where=slope > tiny, initial=reach)
        hidden = ((abs(slope) <= tiny) & (room < -1e9 * tiny * tiny)).any(axis=1)
        ends = np.stack([low, high], axis=1)[:, :, None] * along[:, None]
        segments.append((centre + others[:, None] / 2 + ends)[(low < high) & ~hidden])
    return np.concatenate(segments or [np.empty((0, 2, 2))])


def _draw(
    ax: Axes, points: np.ndarray, labels: np.ndarray, centres: np.ndarray, owners: np.ndarray
) -> None:
    """The rows and the centres, with the cells of `owners`."""
    colours = palette(len(centres))
    canvas.mark_rows(ax, points, labels, colours)
    lines = borders(owners, 10 * max(np.ptp(ax.get_xlim()), np.ptp(ax.get_ylim())))
    ax.add_collection(LineCollection(list(lines), colors="#555555", linewidths=0.8), autolim=False)
    canvas.mark_centres(ax, centres, colours)
