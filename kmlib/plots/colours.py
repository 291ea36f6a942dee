"""One colour a cluster, told apart by colour-blind readers too."""

from functools import lru_cache

import numpy as np
from matplotlib.colors import to_hex, to_rgba_array

from kmlib._common.validation import as_count

INK, GREY, FAINT = "#222222", "#777777", "#e6e6e6"

# Okabe and Ito's (2008) colours, but for black and a yellow that is lost on white paper.
_FIRST = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
BLUE, ORANGE, RED = _FIRST[0], _FIRST[1], _FIRST[5]

# Linear RGB as seen with usual vision, deuteranopia and protanopia (Machado et al. 2009).
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    ]
)
# Linear RGB to cone responses, and their cube roots to Oklab (Ottosson 2020).
_CONES = np.array([[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]])
_OKLAB = np.array([[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]])


def palette(k: int) -> list[str]:
    """`k` colours. Cluster j has the same colour whatever `k` is."""
    k = as_count(k, "k")
    colours = _FIRST if k <= len(_FIRST) else _spread(min(k, 2000))
    return [colours[j % len(colours)] for j in range(k)]


def _appearance(rgb: np.ndarray) -> np.ndarray:
    """Perceptual coordinates of each colour for each kind of vision: (visions, colours, 3)."""
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = (linear @ _VISIONS.transpose(0, 2, 1)).clip(0, 1)
    return np.cbrt(seen @ _CONES.T) @ _OKLAB.T


@lru_cache(maxsize=16)
def _spread(k: int) -> list[str]:
    """Keep adding the colour that is furthest from all before it, for the reader who sees least."""
    grid = np.indices((18, 18, 18)).reshape(3, -1).T / 17
    lightness, a, b = _appearance(grid)[0].T
    printable = (lightness > 0.36) & (lightness < 0.86) & (np.hypot(a, b) < 0.19)
    rgb = np.vstack([to_rgba_array(_FIRST)[:, :3], grid[printable]])
    looks = _appearance(rgb)
    gap, chosen = np.full(len(rgb), np.inf), []
    for j in range(k):
        chosen.append(j if j < len(_FIRST) else int(gap.round(9).argmax()))
        apart = np.linalg.norm(looks - looks[:, chosen[-1], None], axis=2)
        gap = np.minimum(gap, np.minimum(apart[0], 1.5 * apart[1:].min(axis=0)))
    return [to_hex(tuple(rgb[j])) for j in chosen]
