"""One chunk's part in a pass of Lloyd's algorithm.

A row goes only as far as it must: its bounds, then the sketch, then the screen, and then exact
distances. It is open until one of these has settled its label.
"""

from typing import Any, NamedTuple

import numpy as np

from kmlib._engine.approximate import DEPTH, Array, next_rows
from kmlib._engine.arrays import recast
from kmlib._engine.hamerly import loosen
from kmlib._engine.jit import inner, unsigned
from kmlib._engine.nearest import nearest_in_tile
from kmlib._engine.plan import Plan
from kmlib._engine.quantisation import bound_tile, sketch_tile
from kmlib._engine.simd import (
    count_bits,
    first_bits,
    lanes,
    load,
    lowest_bit,
    maximum,
    minimum,
    not_above,
    per_line,
    prefetch,
    store,
)
from kmlib._engine.sums import move_rows
from kmlib._engine.vectors import STRIP

_BLOCK = 4096  # Rows that go through each stage together.


class Chunk(NamedTuple):
    """Some rows, and what is kept about them. From the labels on, it is padded to whole tiles."""

    X: Array
    weights: Array
    anchors: Array
    sums: Array
    labels: Array
    upper: Array
    lower: Array
    lengths: Array  # The sketch: its lengths and directions.
    words: Array


class Room(NamedTuple):
    """A thread's scratch space."""

    queue: Array  # Open rows.
    rows: Array  # One for each lane.
    opens: Array  # For each tile of a block, one bit an open row.
    crowded: Array  # The first row of each tile that has many.
    tile: Array
    scores: Array
    exact: Array


@inner
def room_size(plan: Plan) -> int:
    """The float32 cells of a room."""
    k, d = plan.centers.shape
    lines = max(DEPTH, d + STRIP if plan.usage.drawn else 0) + k + 2
    return 5 * _BLOCK + lines * lanes(plan.moves)


@inner
def _lay_out(cells: Array, plan: Plan) -> Room:
    whole, rest = recast(cells, np.intp), cells[5 * _BLOCK :]
    small, scores = whole[6 * _BLOCK // 4 :], (len(plan.centers) + 2) * lanes(cells)
    exact = recast(small[1024:], np.float64)
    return Room(whole, small[: lanes(cells)], small[256:], small[512:], rest[scores:], rest, exact)


@inner
def _draw(chunk: Chunk, plan: Plan, room: Room) -> None:
    X, rows, scale = chunk.X, room.rows, plan.frame[3]
    for first in range(0, len(X), len(rows)):
        next_rows(X, first, min(len(rows), len(X) - first), rows, plan.distant)
        words = chunk.words[first * ((X.shape[1] + 1) // 2) :]
        store(chunk.lengths, first, sketch_tile(X, rows, plan.middle, scale, room.tile, words))


@inner(forceinline=True)
def _loosen(chunk: Chunk, start: int, stop: int, plan: Plan, room: Room) -> tuple[int, int]:
    """Update the bounds of a block. Returns the numbers of open rows and of crowded tiles."""
    width, opened, crowded = lanes(chunk.upper), 0, 0
    for tile, first in enumerate(range(start, stop, width)):
        upper, lower = load(chunk.upper, first), load(chunk.lower, first)
        upper, lower = loosen(upper, lower, load(chunk.labels, first), plan.moves)
        store(chunk.upper, first, upper)
        store(chunk.lower, first, lower)
        bits = not_above(lower, upper) & first_bits(min(width, stop - first))
        room.opens[unsigned(tile)], room.crowded[unsigned(crowded)] = bits, first
        opened += count_bits(bits)
        crowded += count_bits(bits) >= plan.usage.crowd
    return opened, crowded


@inner(forceinline=True)
def _sweep(chunk: Chunk, start: int, crowded: Array, plan: Plan, opens: Array) -> None:
    """Tighten the bounds of whole tiles from the sketch."""
    width, pairs = lanes(chunk.upper), (chunk.X.shape[1] + 1) // 2
    for place, first in enumerate(crowded):
        if plan.distant and place + 2 < len(crowded):
            for cell in range(0, min(pairs, 64) * width, 16):
                prefetch(chunk.words, crowded[place + 2] * pairs + cell)
        words, lengths = chunk.words[first * pairs :], load(chunk.lengths, first)
        upper, lower = bound_tile(words, lengths, load(chunk.labels, first), plan.sketched)
        upper = minimum(upper, load(chunk.upper, first))
        lower = maximum(lower, load(chunk.lower, first))
        store(chunk.upper, first, upper)
        store(chunk.lower, first, lower)
        opens[unsigned((first - start) // width)] &= not_above(lower, upper)


@inner
def _pick(chunk: Chunk, queue: Array, plan: Plan, room: Room) -> int:
    """Check the queued rows against the sketch. Returns how many stay in the queue."""
    places, words, cells = room.rows, recast(room.tile, np.int32), room.scores
    width, pairs, kept = lanes(words), (chunk.X.shape[1] + 1) // 2, 0
    labels = words[pairs * width :]
    for first in range(0, len(queue), width):
        rows = queue[first : first + width]
        for r in range(width):
            row = unsigned(rows[min(r, len(rows) - 1)])
            lane = row % unsigned(width)
            places[r] = (row - lane) * unsigned(pairs) + lane
            labels[r], cells[r] = chunk.labels[row], chunk.lengths[row]
        for j in range(pairs):
            source, target = chunk.words[j * width :], words[j * width :]
            for r in range(width):
                target[r] = source[unsigned(places[r])]
        upper, lower = bound_tile(words, load(cells, 0), load(labels, 0), plan.sketched)
        store(cells, 0, upper)
        store(cells, width, lower)
        for r in range(len(rows)):
            row = queue[unsigned(kept)] = unsigned(rows[r])
            chunk.upper[row], chunk.lower[row] = cells[r], cells[width + r]
            kept += not cells[r] < cells[width + r]
    return kept


@inner(inline="always")
def _queue_open(chunk: Chunk, start: int, stop: int, plan: Plan, queue: Array, room: Room) -> Any:
    """Queue the rows of a block that must be screened. Returns their number, and that of the rows
    that the bounds alone left open."""
    (opened, crowded), waiting = _loosen(chunk, start, stop, plan, room), 0
    _sweep(chunk, start, room.crowded[:crowded], plan, room.opens)
    for tile, first in enumerate(range(start, stop, lanes(chunk.upper))):
        bits = room.opens[unsigned(tile)]
        while bits:
            queue[unsigned(waiting)] = first + lowest_bit(bits)
            waiting, bits = waiting + 1, bits & bits - 1
    return _pick(chunk, queue[:waiting], plan, room) if plan.usage.picking else waiting, opened


@inner(inline="always")
def _label(chunk: Chunk, waiting: int, plan: Plan, room: Room) -> int:
    """Find the nearest centres of the queued rows. Returns the ties (-1: not finite)."""
    X, queue, tile, ties, moving = chunk.X, room.queue, room.tile, 0, 0
    width, d, targets = lanes(tile), X.shape[1], recast(room.opens, np.int32)
    books = chunk.labels, chunk.anchors, chunk.sums, plan.fresh
    for first in range(0, waiting, width):
        count, space = min(width, waiting - first), (tile, room.scores, room.exact)
        for r in range(first + width, min(first + 2 * width, waiting * plan.distant)):
            for j in range(0, min(d, 64), per_line(X)):
                prefetch(X, queue[r] * d + j)
        found = nearest_in_tile(X, queue[first:], count, plan.centers, plan.frame, space)
        if found < 0:
            return -1
        ties, moving = ties + found, 0
        for r in range(count):
            row, new = unsigned(queue[unsigned(first + r)]), np.int32(tile[r])
            chunk.upper[row], chunk.lower[row] = tile[width + r], tile[2 * width + r]
            room.rows[unsigned(moving)], targets[unsigned(moving)] = row, new
            moving += plan.fresh | (chunk.labels[row] != new)
        move_rows(X, chunk.weights, room.rows[:moving], targets, books)
    return ties


@inner(inline="always")
def update_chunk(chunk: Chunk, plan: Plan, cells: Array) -> tuple[int, int, int]:
    """Bring labels, bounds and sums up to date, with `cells` for room.

    Returns the rows that the bounds left open, those that were screened, and the ties (-1: a
    distance is not finite).
    """
    n, room = len(chunk.X), _lay_out(cells, plan)
    waiting = opened = screened = ties = 0
    if plan.usage.drawing:
        _draw(chunk, plan, room)
    for start in range(0, n, _BLOCK):
        stop = min(start + _BLOCK, n)
        if plan.fresh:
            more = open_rows = stop - start
            for place in range(more):
                room.queue[waiting + place] = start + place
        else:
            more, open_rows = _queue_open(chunk, start, stop, plan, room.queue[waiting:], room)
        waiting, opened = waiting + more, opened + open_rows
        if waiting >= _BLOCK // 4 or stop == n:
            found = _label(chunk, waiting, plan, room)
            if found < 0:
                return opened, screened, -1
            screened, ties, waiting = screened + waiting, ties + found, 0
    return opened, screened, ties
