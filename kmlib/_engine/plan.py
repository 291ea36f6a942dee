"""The plan of one pass: the centres in each form that is needed, and what the sketch is used for.

A plan decides how fast a pass is, and never what it finds.
"""

from typing import Any, NamedTuple

import numpy as np

from kmlib._engine.approximate import CACHED, Array, pack_centers, scale_for, scan_cycles
from kmlib._engine.arrays import empty
from kmlib._engine.hamerly import OTHER, OWN, measure_moves
from kmlib._engine.jit import kernel
from kmlib._engine.quantisation import LENGTH, sketch_centers
from kmlib._engine.simd import lanes
from kmlib._engine.sums import mean_of

_NEVER = 1000  # More rows than a tile has.


class Usage(NamedTuple):
    """How a pass uses the sketch."""

    crowd: int  # A tile with this many open rows is checked whole.
    picking: bool  # The open rows of other tiles are picked out, and checked together.
    drawing: bool  # It is drawn first.
    drawn: bool
    debt: float  # The cycles to spend without it, before it is drawn or tried again.


class Plan(NamedTuple):
    centers: Array
    fresh: bool  # The rows have no labels yet.
    distant: bool  # They are not in the cache.
    frame: Any  # The centres, for the screen.
    moves: Array
    middle: Array  # The point that the sketch is drawn about.
    sketched: Any  # The centres, for the sketch.
    usage: Usage


@kernel
def first_plan(X: Array, origin: Array, centers: Array) -> Plan:
    (n, d), none = X.shape, empty((0, 0), np.float32)
    frame = pack_centers(centers, origin, empty(0, np.float32), 0.0)
    debt = 3 * n * (20 + 1.5 * d)  # The cost of drawing the sketch three times.
    usage = Usage(_NEVER, False, False, False, debt)
    sketched = empty((0, 0), np.int32), none
    return Plan(centers, True, X.size > CACHED, frame, none, origin, sketched, usage)


@kernel
def next_plan(last: Plan, centers: Array, sums: Array, counts: Any, room: bool) -> Plan:
    """The plan after a pass. `counts` are of all rows, those that its bounds left open, and those
    that it screened. `room` says whether a sketch can be kept."""
    n, opened, screened = counts
    old, _, distant, (origin, _, _, scale), _, middle, sketched, usage = last
    (k, d), drawn, wanted = centers.shape, usage.drawn, scale_for(centers, origin)
    moves = measure_moves(old, centers, scale, n > 4 * k * k and d < 200)
    if not 1e-5 < wanted / scale < 1e5:  # Bounds and sketch are void in a new scale.
        scale, drawn = wanted, False
        for c in range(k):
            moves[OWN, c] = moves[OTHER, c] = np.inf

    # Cycles a row: to screen it, to check it against the sketch, and to pick it out of that.
    screen, check = scan_cycles(k, d), 2 + d / (4 if distant else 8) + k * (d + 6) / 60
    pick = 6 + d / 3
    debt = usage.debt - screened * screen
    if usage.crowd < _NEVER and screened * screen > opened * (0.9 * screen - check):
        debt = 16 * opened * check  # It was too coarse to help.
    using = room and debt <= 0 and (drawn or opened * screen > n * check)
    drawing = using and not drawn
    if drawing:
        middle = mean_of(sums, centers, origin)
    if using:
        sketched = sketch_centers(centers, middle, scale)
        for c in range(k):  # The scale leaves longer ones only at the ends of float's range.
            using &= sketched[1][LENGTH, c] < 1e15
    picking = using and k >= 24
    crowd = 1 + int(0.8 * lanes(moves) * check / (check + pick if picking else screen))
    usage = Usage(crowd if using else _NEVER, picking, drawing, drawn or drawing, debt)
    frame = pack_centers(centers, origin, moves[OWN], scale)
    return Plan(centers, False, distant, frame, moves, middle, sketched, usage)
