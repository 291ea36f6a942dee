"""The exact squared distance, which defines every label."""

from kmlib._engine.arrays import Array, empty
from kmlib._engine.jit import inner, kernel
from kmlib._engine.simd import load_strip, total
from kmlib._engine.vectors import STRIP


@inner(forceinline=True)
def exact_distance(X: Array, row: int, centers: Array, center: int) -> float:
    """The squared distance from differences in float64. Every processor gives the same bits."""
    d = X.shape[1]
    x, c, whole = row * d, center * d, d - d % STRIP
    gap = load_strip(X, x + whole, d - whole) - load_strip(centers, c + whole, d - whole)
    squares = gap * gap
    for j in range(0, whole, STRIP):
        gap = load_strip(X, x + j, STRIP) - load_strip(centers, c + j, STRIP)
        squares = squares + gap * gap
    return total(squares)


@inner
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@kernel
def find_origin(X: Array) -> Array:
    """A point amid the rows that outliers do not move: the median of medians of nine rows."""
    origin = empty(X.shape[1], X)
    s = (len(X) - 1) // 8
    for j in range(X.shape[1]):
        origin[j] = _middle(
            _middle(X[0, j], X[3 * s, j], X[6 * s, j]),
            _middle(X[s, j], X[4 * s, j], X[7 * s, j]),
            _middle(X[2 * s, j], X[5 * s, j], X[8 * s, j]),
        )
    return origin
