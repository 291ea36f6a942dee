"""A pass of Lloyd's algorithm with two bounds a row (Hamerly 2010).

A row goes only as far as it must: its bounds, then its int16 copy, then approximate distances in
float32, and then exact ones. It is open until one of these has settled its label. The plan of a
pass decides how fast it is, and never what it finds.
"""

from typing import Any, NamedTuple

import numpy as np

from kmlib._engine.approximate import next_rows, padded_shape, relative_error, scan_additions
from kmlib._engine.arrays import Array, take
from kmlib._engine.bounds import DOWN, UP, Centers, centers_size, move_centers, take_centers
from kmlib._engine.euclidean import exact_distance
from kmlib._engine.jit import inner, unsigned
from kmlib._engine.nearest import nearest_in_tile
from kmlib._engine.quantisation import Quantised, bound_tile, quantise_centers, quantise_tile
from kmlib._engine.shuffles import look_up, table_length
from kmlib._engine.simd import (
    count_bits,
    first_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply_add,
    not_above,
    per_line,
    prefetch,
    store,
)
from kmlib._engine.sums import WEIGHT, chunk_of, move_rows
from kmlib._engine.tuning import (
    CACHED,
    COLUMN_BLOCK,
    ROW_BLOCK,
    gather_cycles,
    gathering_pays,
    half_distances_pay,
    int16_cycles,
    quantise_cycles,
    quantising_pays,
    scan_cycles,
)
from kmlib._engine.vectors import LANES, STRIP

# For each centre: its move, the largest move of another, and the distance to the nearest other.
OWN, OTHER, NEIGHBOUR = range(3)
# The passes made. The cycles to spend without the int16 copy, before it is made or tried again.
# Whether it exists, and is to be made now. The open rows for which a whole tile is checked against
# it (0: none is). Whether the open rows of other tiles are gathered, and checked together.
PASSES, WAIT, QUANTISED, QUANTISING, WHOLE_TILE, GATHERING = range(6)


class Plan(NamedTuple):
    centers: Centers
    moves: Array
    quantised: Quantised
    settings: Array
    large: bool  # The rows are not in the cache.


class Rows(NamedTuple):
    """A chunk's rows and what is kept about them, which is padded to whole tiles."""

    X: Array
    labels: Array
    upper: Array
    lower: Array
    lengths: Array  # The int16 copy: its lengths and directions.
    words: Array


class Scratch(NamedTuple):
    queue: Array  # Open rows.
    rows: Array  # One for each lane.
    targets: Array
    opens: Array  # For each tile of a block, one bit an open row.
    whole: Array  # The first row of each tile that is checked whole.
    tile: Array
    scores: Array
    exact: Array


def hamerly_state(n: int, d: int, k: int, chunks: int) -> tuple[Any, int]:
    """The state of a run, and the bytes of a thread's scratch space.

    The state is memory for the plan; memory for the bounds and the int16 copy, which is not touched
    until it is needed; the words of a row in that copy; and two switches.
    """
    rows = chunks * -(-n // (LANES * chunks)) * LANES
    pairs = (d + 1) // 2 if quantising_pays(n, d) else 0
    plan = np.zeros(centers_size(k, d) + 2 * (k + 5) * (d + 1) + 24 * (k + 32) + 512, np.uint8)
    scratch = 24 * ROW_BLOCK + 4 * LANES * (COLUMN_BLOCK + 2 * pairs + k + 32) + 1024
    memory = np.empty(4 * rows * (3 + pairs) + 256, np.uint8)
    return (plan, memory, pairs, half_distances_pay(n, k, d), gathering_pays(k)), scratch


@inner
def _take_plan(memory: Array, X: Array, k: int) -> Plan:
    d = X.shape[1]
    centers, memory = take_centers(memory, X, k, padded_shape(k, d))
    moves, memory = take(memory, (3, table_length(k)), np.float32)
    mean, memory = take(memory, d, X)
    directions, memory = take(memory, (k + k % 2, (d + 1) // 2), np.int32)
    terms, memory = take(memory, moves.shape, np.float32)
    settings, memory = take(memory, 6, np.float64)
    assert memory.size >= 0
    return Plan(centers, moves, Quantised(mean, directions, terms), settings, X.size > CACHED)


@inner(inline="always")
def _take_rows(memory: Array, chunk: Any, shape: Any, number: int, pairs: int) -> Rows:
    """`shape` is the number of chunks, and their padded length."""
    bounds, memory = take(memory, (shape[0], 3, shape[1]), np.float32)
    words, memory = take(memory, (shape[0], shape[1] * pairs), np.int32)
    assert memory.size >= 0
    own = bounds[number]
    return Rows(chunk[0], chunk[4], own[0], own[1], own[2], words[number])


@inner(inline="always")
def _take_scratch(memory: Array, k: int, pairs: int) -> Scratch:
    queue, memory = take(memory, 2 * ROW_BLOCK, np.intp)
    rows, memory = take(memory, LANES, np.intp)
    targets, memory = take(memory, LANES, np.int32)
    tiles, memory = take(memory, (2, ROW_BLOCK // LANES + 1), np.intp)
    tile, memory = take(memory, max(COLUMN_BLOCK, 2 * pairs + STRIP) * LANES, np.float32)
    scores, memory = take(memory, (k + 2) * LANES, np.float32)
    exact, memory = take(memory, 2 * LANES, np.float64)
    assert memory.size >= 0
    return Scratch(queue, rows, targets, tiles[0], tiles[1], tile, scores, exact)


@inner
def plan_hamerly(table: Any, state: Any, centers: Array, opened: int, scanned: int) -> None:
    """Plan a pass, given the rows that the last one's bounds left open, and those it scanned."""
    X, (k, d), (memory, _, pairs, half_distances, gathering) = table[0], centers.shape, state
    plan, n = _take_plan(memory, X, k), len(X)
    settings, error = plan.settings, relative_error(plan.moves, scan_additions(d))
    if move_centers(plan.centers, X, centers, error):
        settings[QUANTISED] = 0
    settings[PASSES] += 1
    if settings[PASSES] == 1:
        settings[WAIT] = 3 * n * quantise_cycles(d)
        return
    _measure_moves(plan, half_distances)

    scan, check = scan_cycles(k, d), int16_cycles(k, d, plan.large)
    settings[WAIT] -= scanned * scan
    if settings[WHOLE_TILE] and scanned * scan > opened * (0.9 * scan - check):
        settings[WAIT] = 16 * opened * check  # The copy was too coarse to help.
    using = pairs > 0 and settings[WAIT] <= 0
    using &= settings[QUANTISED] > 0 or opened * scan > n * check
    settings[QUANTISING] = using and not settings[QUANTISED]
    if settings[QUANTISING]:
        settings[QUANTISED] = 1
        _find_mean(table[3], centers, plan.quantised.origin)
    using = using and quantise_centers(centers, plan.centers.scale[0], plan.quantised)
    settings[GATHERING] = using and gathering
    otherwise = check + gather_cycles(d) if settings[GATHERING] else scan
    settings[WHOLE_TILE] = using * (1 + int(0.8 * LANES * check / otherwise))


@inner(inline="always")
def _measure_moves(plan: Plan, neighbours: bool) -> None:
    moves, own, centers = plan.moves, plan.centers.moves, plan.centers.exact
    largest = second = np.float32(0)
    for move in own:
        largest, second = max(largest, move), max(second, min(largest, move))
    for c in range(len(own)):
        moves[OWN, c], moves[OTHER, c] = own[c], second if own[c] == largest else largest
    scale, squares = plan.centers.scale[0], moves[NEIGHBOUR]
    for c in range(len(own) * neighbours):
        least = np.float32(1e36)
        for other in range(unsigned(c)):
            square = np.float32(exact_distance(centers, c, centers, other) * scale * scale)
            least, squares[other] = min(least, square), min(squares[other], square)
        squares[c] = least
    for c in range(len(own) * neighbours):
        squares[c] = np.sqrt(squares[c]) * DOWN if squares[c] > 1e-30 else 0.0


@inner(inline="always")
def _find_mean(sums: Array, centers: Array, mean: Array) -> None:
    """About the mean of all rows."""
    whole = 0.0
    for c in range(len(centers)):
        weight = 0.0
        for part in range(len(sums)):
            weight += sums[part, c, WEIGHT]
        for j in range(len(mean) * (weight > 0)):
            mean[j] = (mean[j] * whole + centers[c, j] * weight) / (whole + weight)
        whole += weight


@inner(inline="always")
def hamerly_chunk(table: Any, number: int, state: Any, memory: Array) -> tuple[int, int, int]:
    """Bring a chunk's labels, bounds and sums up to date, with this memory for scratch space.

    Returns the distances that the bounds did not prune, the rows that were scanned, and the ties
    (-1: a distance is not finite).
    """
    chunk, k = chunk_of(table, number), len(table[2])
    plan, scratch = _take_plan(state[0], table[0], k), _take_scratch(memory, k, state[2])
    shape = len(table[3]), -(-len(table[0]) // (LANES * len(table[3]))) * LANES
    rows, n = _take_rows(state[1], chunk, shape, number, state[2]), len(chunk[0])
    waiting = opened = scanned = ties = 0
    if plan.settings[QUANTISING]:
        _quantise(rows, plan, scratch)
    for start in range(0, n, ROW_BLOCK):
        stop, queue = min(start + ROW_BLOCK, n), scratch.queue[waiting:]
        if plan.settings[PASSES] == 1:
            more = open_rows = stop - start
            for place in range(more):
                queue[place] = start + place
        else:
            more, open_rows = _queue_open(rows, start, stop, plan, queue, scratch)
        waiting, opened = waiting + more, opened + open_rows
        if waiting >= ROW_BLOCK // 4 or stop == n:
            found = _label(chunk, rows, waiting, plan, scratch)
            scanned, ties, waiting = scanned + waiting, ties + found, 0
            if found < 0:
                ties = -1
                break
    return opened * k, scanned, ties


@inner
def _quantise(rows: Rows, plan: Plan, scratch: Scratch) -> None:
    X, origin, scale = rows.X, plan.quantised.origin, plan.centers.packed.scale
    for first in range(0, len(X), LANES):
        next_rows(X, first, min(LANES, len(X) - first), scratch.rows, plan.large)
        words = rows.words[first * ((X.shape[1] + 1) // 2) :]
        lengths = quantise_tile(X, scratch.rows, origin, scale, scratch.tile, words)
        store(rows.lengths, first, lengths)


@inner(inline="always")
def _queue_open(
    rows: Rows, start: int, stop: int, plan: Plan, queue: Array, scratch: Scratch
) -> tuple[int, int]:
    """Queue the rows of a block that must be scanned. Returns their number, and that of the rows
    that the bounds alone left open."""
    (opened, whole), waiting = _loosen(rows, start, stop, plan, scratch), 0
    _check_tiles(rows, start, scratch.whole[:whole], plan, scratch.opens)
    for tile, first in enumerate(range(start, stop, LANES)):
        bits = scratch.opens[unsigned(tile)]
        while bits:
            queue[unsigned(waiting)] = first + lowest_bit(bits)
            waiting, bits = waiting + 1, bits & bits - 1
    if plan.settings[GATHERING]:
        waiting = _check_rows(rows, queue[:waiting], plan, scratch)
    return waiting, opened


@inner(forceinline=True)
def _loosen(rows: Rows, start: int, stop: int, plan: Plan, scratch: Scratch) -> tuple[int, int]:
    """Update the bounds of a block. Returns the numbers of open rows and of tiles to check."""
    moves, enough, opened, whole = plan.moves, int(plan.settings[WHOLE_TILE]) or LANES + 1, 0, 0
    for tile, first in enumerate(range(start, stop, LANES)):
        labels = load(rows.labels, first)
        upper = multiply_add(load(rows.upper, first), UP, look_up(moves[OWN], labels))
        lower = load(rows.lower, first) * DOWN - look_up(moves[OTHER], labels)
        lower = maximum(look_up(moves[NEIGHBOUR], labels) - upper, lower)
        store(rows.upper, first, upper)
        store(rows.lower, first, lower)
        bits = not_above(lower, upper) & first_bits(min(LANES, stop - first))
        scratch.opens[unsigned(tile)], scratch.whole[unsigned(whole)] = bits, first
        opened += count_bits(bits)
        whole += count_bits(bits) >= enough
    return opened, whole


@inner(forceinline=True)
def _check_tiles(rows: Rows, start: int, firsts: Array, plan: Plan, opens: Array) -> None:
    """Tighten the bounds of whole tiles from the int16 copy."""
    pairs = (rows.X.shape[1] + 1) // 2
    for place, first in enumerate(firsts):
        if plan.large and place + 2 < len(firsts):
            for word in range(0, min(pairs, 64) * LANES, 16):
                prefetch(rows.words, firsts[place + 2] * pairs + word)
        words, lengths = rows.words[first * pairs :], load(rows.lengths, first)
        upper, lower = bound_tile(words, lengths, load(rows.labels, first), plan.quantised)
        upper = minimum(upper, load(rows.upper, first))
        lower = maximum(lower, load(rows.lower, first))
        store(rows.upper, first, upper)
        store(rows.lower, first, lower)
        opens[unsigned(first - start) // unsigned(LANES)] &= not_above(lower, upper)


@inner
def _check_rows(rows: Rows, queue: Array, plan: Plan, scratch: Scratch) -> int:
    """Gather the queued rows from the int16 copy, and check them. Returns how many stay open."""
    pairs, kept = (rows.X.shape[1] + 1) // 2, 0
    words = take(scratch.tile, pairs * LANES, np.int32)[0]
    places, labels, values = scratch.rows, scratch.targets, scratch.scores
    for first in range(0, len(queue), LANES):
        some = queue[first : first + LANES]
        for r in range(LANES):
            row = unsigned(some[min(r, len(some) - 1)])
            lane = row % unsigned(LANES)
            places[r] = (row - lane) * unsigned(pairs) + lane
            labels[r], values[r] = rows.labels[row], rows.lengths[row]
        for j in range(pairs):
            source, target = rows.words[j * LANES :], words[j * LANES :]
            for r in range(LANES):
                target[r] = source[unsigned(places[r])]
        upper, lower = bound_tile(words, load(values, 0), load(labels, 0), plan.quantised)
        store(values, 0, upper)
        store(values, LANES, lower)
        for r in range(len(some)):
            row = queue[unsigned(kept)] = unsigned(some[r])
            rows.upper[row], rows.lower[row] = values[r], values[LANES + r]
            kept += not values[r] < values[LANES + r]
    return kept


@inner(inline="always")
def _label(chunk: Any, rows: Rows, waiting: int, plan: Plan, scratch: Scratch) -> int:
    """Find the nearest centres of the queued rows. Returns the ties (-1: not finite)."""
    X, queue, tile, centers, ties = rows.X, scratch.queue, scratch.tile, plan.centers, 0
    d, space = X.shape[1], (tile, scratch.scores, scratch.exact)
    for first in range(0, waiting, LANES):
        count = min(LANES, waiting - first)
        for r in range(first + LANES, min(first + 2 * LANES, waiting * plan.large)):
            for j in range(0, min(d, 64), per_line(X)):
                prefetch(X, queue[r] * d + j)
        found = nearest_in_tile(X, queue[first:], count, centers.exact, centers.packed, space)
        if found < 0:
            return -1
        ties, moving = ties + found, 0
        for r in range(count):
            row, new = unsigned(queue[unsigned(first + r)]), np.int32(tile[r])
            rows.upper[row], rows.lower[row] = tile[LANES + r], tile[2 * LANES + r]
            scratch.rows[unsigned(moving)], scratch.targets[unsigned(moving)] = row, new
            moving += rows.labels[row] != new
        move_rows(chunk, scratch.rows[:moving], scratch.targets)
    return ties
