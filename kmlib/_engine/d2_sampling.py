"""D² sampling: weighted draws, trial centres and Markov chains. D is a row's squared distance
from its nearest centre."""

from typing import Any

import numpy as np

from kmlib._common.validation import refuse_range
from kmlib._engine.approximate import next_rows, prepare_scan, scan
from kmlib._engine.arrays import UNWEIGHTED, Array, empty, frozen
from kmlib._engine.distances import brute_force_is_sooner, find_nearest
from kmlib._engine.euclidean import exact_distance
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import (
    first_bits,
    load,
    load_strip,
    lowest_bit,
    not_above,
    per_line,
    prefetch,
    total,
)
from kmlib._engine.threads import share_out
from kmlib._engine.tuning import CACHED, scan_cycles
from kmlib._engine.tuning import SUBTOTAL_ROWS as BLOCK
from kmlib._engine.vectors import LANES, STRIP


class Costs:
    """Each row's D, kept up to date as centres are added."""

    def __init__(self, X: Array, weights: Array | None, centers: Array) -> None:
        if weights is not None and weights.shape != (len(X),):
            raise ValueError("The weights do not fit the rows.")
        self._X, self._weights = frozen(X), UNWEIGHTED if weights is None else weights
        self._marks = np.empty(len(X), np.uint16)
        self._costs = find_nearest(X, centers.astype(np.float64))[1]
        mass = self._costs if weights is None else self._costs * weights
        self._subtotals = np.add.reduceat(mass, np.arange(0, len(X), BLOCK))
        if not self.total < np.inf:
            refuse_range(X)

    @property
    def total(self) -> float:
        return self._subtotals.sum()

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Rows drawn in proportion to weight times D."""
        rows = np.empty(count, np.intp)
        _draw_by_cost(self._costs, self._weights, self._subtotals, rng.random(count), rows)
        return rows

    def add_best(self, rows: Array) -> int:
        """Make a centre of whichever of these rows lowers the total most, and return it."""
        X, weights, blocks = self._X, self._weights, len(self._subtotals)
        trials = X.take(rows, axis=0).astype(np.float64, copy=False)
        savings, scanned = (
            np.zeros((blocks, len(rows))),
            None if brute_force_is_sooner(X, len(rows)) else X,
        )
        trying = self._costs, self._marks, savings
        cycles = len(X) * scan_cycles(*trials.shape) / 2
        share_out(
            lambda a, b: _try_centers(X, scanned, weights, a, b, trials, trying), blocks, cycles
        )
        best, taking = savings.sum(axis=0).argmax(), (self._costs, self._marks, self._subtotals)
        share_out(
            lambda a, b: _take_center(X, weights, a, b, trials, best, taking), blocks, 4 * len(X)
        )
        return rows[best]


def search(cumulative: Array, uniforms: Array) -> Array:
    """`bisect` for each of the numbers."""
    rows = np.empty(len(uniforms), np.intp)
    _search(cumulative, uniforms, rows)
    return rows


@kernel(allocates=False)
def _search(cumulative: Array, uniforms: Array, rows: Array) -> None:
    for i in range(len(rows)):
        rows[i] = bisect(cumulative, uniforms[i])


@inner(forceinline=True)
def bisect(cumulative: Array, uniform: float) -> int:
    """The row that a number in [0, 1) falls on, given the running total of the rows' masses."""
    row, span, target = 0, len(cumulative), uniform * (cumulative[-1] * (1 - 2.0**-52))
    while span > 1:
        row += span // 2 * (cumulative[unsigned(row + span // 2 - 1)] <= target)
        span -= span // 2
    return row


@kernel(allocates=False)
def _draw_by_cost(
    costs: Array, weights: Array, subtotals: Array, uniforms: Array, rows: Array
) -> None:
    """Rows drawn in proportion to weight times cost, found through the blocks' subtotals."""
    whole = 0.0
    for subtotal in subtotals:
        whole += subtotal
    for draw in range(len(uniforms)):
        rest, block = uniforms[draw] * whole, 0
        for b in range(len(subtotals)):
            if subtotals[b] > 0:  # Whatever the rounding, only a row with some mass is drawn.
                block = b
                if rest < subtotals[b]:
                    break
                rest -= subtotals[b]
        for i in range(block * BLOCK, min((block + 1) * BLOCK, len(costs))):
            mass = costs[i] * weights[i] if len(weights) else costs[i]
            if mass > 0:
                rows[draw] = i
                rest -= mass
                if rest < 0:
                    break


@kernel
def _try_centers(
    X: Array, scanned: Any, weights: Array, first: int, last: int, trials: Array, state: Any
) -> None:
    """In each block, sum what each trial centre would save, and mark the rows it would take.

    `scanned` is X again, to rule out most pairs by approximate distances, or None for brute force.
    """
    costs, marks, savings = state
    pairs = empty((BLOCK * len(trials), 2), np.intp)
    if scanned is not None:
        scratch = prepare_scan(scanned, trials, np.float32), empty(LANES, np.intp)
    for block in range(first, last):
        start, stop, listed = block * BLOCK, min((block + 1) * BLOCK, len(X)), 0
        for row in range(start, stop):
            marks[unsigned(row)] = 0
        if scanned is not None:
            listed = _list_near_pairs(scanned, start, stop, costs, len(trials), scratch, pairs)
        else:
            for row in range(start, stop):
                for c in range(len(trials)):
                    pairs[listed, 0], pairs[listed, 1], listed = row, c, listed + 1
        for pair in range(listed):
            row, c = pairs[pair, 0], pairs[pair, 1]
            saving = max(costs[unsigned(row)] - exact_distance(X, row, trials, c), 0.0)
            savings[block, c] += saving * weights[row] if len(weights) else saving
            marks[unsigned(row)] |= 1 << (c & 15)


@inner
def _list_near_pairs(
    X: Array, start: int, stop: int, costs: Array, k: int, scratch: Any, pairs: Array
) -> int:
    """List the rows and trial centres whose squared distance may be below the row's cost."""
    ((packed, tile, scores), rows), d, listed = scratch, X.shape[1], 0
    scale = packed.scale * packed.scale * (1 + 1e-6)
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        next_rows(X, first, count, rows, X.size > CACHED)
        own = scan(X, rows, packed, tile, scores)
        for r in range(count):
            tile[r] = costs[unsigned(first + r)] * scale
        for c in range(k):
            nearer = not_above(own + load(scores, c * LANES), load(tile, 0)) & first_bits(count)
            while nearer:
                row = first + lowest_bit(nearer)
                nearer &= nearer - 1
                pairs[unsigned(listed), 0], pairs[unsigned(listed), 1] = row, c
                listed += 1
                for j in range(0, min(d, 32), per_line(X)):
                    prefetch(X, row * d + j)
    return listed


@kernel
def _take_center(
    X: Array, weights: Array, first: int, last: int, trials: Array, c: int, state: Any
) -> None:
    """Lower the costs of the rows marked for trial centre c, and renew their blocks' subtotals."""
    costs, marks, subtotals = state
    rows = empty(BLOCK, np.intp)
    for block in range(first, last):
        start = block * BLOCK
        current, marked, count = costs[start : start + BLOCK], marks[start:], 0
        for r in range(len(current)):
            rows[unsigned(count)] = r
            count += marked[r] >> (c & 15) & 1
        for r in rows[:count]:
            distance = exact_distance(X, start + r, trials, c)
            current[r] = current[r] if current[r] < distance else distance  # A NaN stays.
        if count:
            sums = load_strip(costs, 0, 0)
            for r in range(start, start + len(current), STRIP):
                mass = load_strip(costs, r, len(costs) - r)
                sums = sums + (
                    mass * load_strip(weights, r, len(costs) - r) if len(weights) else mass
                )
            subtotals[block] = total(sums)


@kernel
def walk(costs: Array, scores: Array, thresholds: Array) -> tuple[int, int]:
    """Run a Metropolis chain over its proposals. Returns the last state and the moves made.

    A move is made if it changes the score by more than its threshold, the log of a uniform number.
    A proposal of cost 0 is a centre already, and is refused.
    """
    state = moves = 0
    for proposal in range(1, len(costs)):
        if costs[proposal] > 0 and scores[proposal] - scores[state] > thresholds[proposal]:
            state, moves = proposal, moves + 1
    return state, moves
