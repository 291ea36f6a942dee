"""What Hamerly's and Yinyang's bounds share: the centres of a pass, and how far each has moved.

A row keeps an upper bound on the distance to its own centre, and lower bounds on those to others.
When the centres move, the triangle inequality loosens them. Until they meet, the row's label cannot
have changed. Bounds are in float32, in the scale of the packed centres, rounded to the safe side.
"""

from typing import Any, NamedTuple

import numpy as np

from kmlib._engine.approximate import TINY, Packed, pack_centers, scale_for
from kmlib._engine.arrays import Array, take
from kmlib._engine.euclidean import exact_distance, write_origin
from kmlib._engine.jit import inner

UP, DOWN = 1 + 2.0**-21, 1 - 2.0**-21  # Factors that cover the rounding of a bound.


class Centers(NamedTuple):
    """The centres of the present pass, in memory that all its threads share."""

    exact: Array
    packed: Packed
    moves: Array  # At least the distance of each from its place in the last pass.
    scale: Array  # That of `packed`, as an array that can be written to.


def centers_size(k: int, d: int) -> int:
    """Bytes enough for `take_centers`."""
    return 8 * (k + 1) * d + 4 * (k + 3) * (d + 66) + 512


@inner
def take_centers(memory: Array, X: Array, k: int, padded: Any) -> tuple[Centers, Array]:
    """The centres in this memory, packed in the `padded` shape, and the memory that follows."""
    exact, memory = take(memory, (k, X.shape[1]), np.float64)
    origin, memory = take(memory, X.shape[1], X)
    vectors, memory = take(memory, padded, np.float32)
    norms, memory = take(memory, padded[0], np.float32)
    moves, memory = take(memory, k, np.float32)
    scale, memory = take(memory, 1, np.float64)
    return Centers(exact, Packed(origin, vectors, norms, scale[0]), moves, scale), memory


@inner
def move_centers(kept: Centers, X: Array, new: Array, error: float) -> bool:
    """Keep the new centres. True if they need a new scale, as the first do: bounds are then void,
    and so every move counts as infinite."""
    origin, vectors, norms, scale = kept.packed
    if scale == 0:
        write_origin(X, origin)
    wanted = scale_for(new, origin)
    void = not 1e-5 < wanted / scale < 1e5
    scale = kept.scale[0] = wanted if void else scale
    for c in range(len(new)):
        square = np.inf if void else exact_distance(kept.exact, c, new, c)
        kept.moves[c] = np.sqrt(square) * scale * UP + TINY
        source, target = new[c], kept.exact[c]
        for j in range(len(source)):
            target[j] = source[j]
    pack_centers(new, Packed(origin, vectors, norms, scale), error)
    return void
