"""One colour a cluster. Colour-blind readers can tell the first six apart."""

from matplotlib import color_sequences
from matplotlib.colors import to_hex

from kmlib._common.validation import as_count

INK, GREY, FAINT = "#222222", "#777777", "#e6e6e6"

# Okabe and Ito's (2008) colours, but for black and a yellow that is lost on white paper.
_FIRST = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
BLUE, ORANGE, RED = _FIRST[0], _FIRST[1], _FIRST[5]

# tab20b has five hues in four shades: steps of six change both.
_SHADES = [color_sequences["tab20b"][(6 * j + j // 10) % 20] for j in range(20)]
_COLOURS = [*_FIRST, *map(to_hex, [*_SHADES, *color_sequences["tab20"][4:]])]


def palette(k: int) -> list[str]:
    """`k` colours, which repeat after 42. Cluster j has the same colour whatever `k` is."""
    return [_COLOURS[j % len(_COLOURS)] for j in range(as_count(k, "k"))]
