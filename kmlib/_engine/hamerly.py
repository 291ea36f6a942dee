"""Bounds that spare a row the search for its nearest centre (Hamerly 2010).

Each row keeps an upper bound on the distance to its own centre, and a lower bound on that to any
other. When the centres move, the triangle inequality loosens both. Until they meet, the row's label
cannot have changed. The bounds are in float32, in the screen's scale, and rounded to the safe side.
"""

from typing import Any

import numpy as np

from kmlib._engine.approximate import FLOOR, Array, exact_distance
from kmlib._engine.arrays import empty, zeros
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.shuffles import look_up
from kmlib._engine.simd import maximum, multiply_add

OWN, OTHER, NEXT = 0, 1, 2  # A centre's move, the largest move of another, the way to the next.
_UP, _DOWN = 1 + 2.0**-21, 1 - 2.0**-21


@kernel
def measure_moves(old: Array, new: Array, scale: float, spacing: bool) -> Array:
    """The three lines about the centres. The way to the next is 0, unless `spacing` is wanted."""
    k = len(new)
    moves = zeros((3, -(-k // 32) * 32), np.float32)
    largest = second = np.float32(0)
    for c in range(k):
        moves[OWN, c] = np.sqrt(exact_distance(old, c, new, c)) * scale * _UP + FLOOR
        largest, second = max(largest, moves[OWN, c]), max(second, min(largest, moves[OWN, c]))
    for c in range(k):
        moves[OTHER, c] = second if moves[OWN, c] == largest else largest
    if spacing:
        squares = empty(k, np.float64)
        for c in range(k):
            squares[c] = np.inf
            for other in range(unsigned(c)):
                square = exact_distance(new, c, new, other)
                squares[c], squares[other] = min(squares[c], square), min(squares[other], square)
        for c in range(k):
            moves[NEXT, c] = min(np.sqrt(squares[c]) * scale * _DOWN, 1e18)
    return moves


@inner(forceinline=True)
def loosen(upper: Any, lower: Any, labels: Any, moves: Array) -> Any:
    """The bounds of a tile of rows after the centres' moves."""
    upper = multiply_add(upper, _UP, look_up(moves[OWN], labels))
    lower = lower * _DOWN - look_up(moves[OTHER], labels)
    return upper, maximum(look_up(moves[NEXT], labels) - upper, lower)
