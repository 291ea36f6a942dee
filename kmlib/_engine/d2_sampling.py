"""The loops behind the seedings: weighted draws, trial centres and Markov chains."""

from typing import Any

import numpy as np

from kmlib._common.validation import refuse_range
from kmlib._engine.approximate import (
    CACHED,
    SINGLE,
    UNWEIGHTED,
    Array,
    exact_distance,
    find_origin,
    frozen,
    next_rows,
    pack_centers,
    scan_cycles,
    screen,
    workspace,
)
from kmlib._engine.arrays import empty, zeros
from kmlib._engine.distances import find_nearest
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import (
    first_bits,
    lanes,
    load,
    load_strip,
    lowest_bit,
    not_above,
    per_line,
    prefetch,
    total,
)
from kmlib._engine.threads import share_out
from kmlib._engine.vectors import STRIP

BLOCK = 512  # Rows that share one subtotal.


@kernel
def search(cumulative: Array, uniforms: Array) -> Array:
    """The rows that numbers in [0, 1) fall on, given the running total of the rows' masses."""
    targets = uniforms * (cumulative[-1] * (1 - 2.0**-52))
    rows, span = zeros(len(uniforms), np.intp), len(cumulative)
    while span > 1:  # All the binary searches advance together, so their reads overlap.
        half = span // 2
        for i in range(len(rows)):
            rows[i] += half * (cumulative[unsigned(rows[i] + half - 1)] <= targets[i])
        span -= half
    return rows


@kernel
def draw_by_cost(costs: Array, weights: Array, subtotals: Array, uniforms: Array) -> Array:
    """Rows drawn in proportion to weight times cost, found through the blocks' subtotals."""
    rows, whole = empty(len(uniforms), np.intp), 0.0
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
    return rows


@kernel
def try_centers(
    X: Array, weights: Array, first: int, last: int, trials: Array, view: Any, state: Any
) -> None:
    """In each block, sum what each trial centre would save, and mark the rows it would take."""
    (costs, marks, savings), (sketch, unit, frame) = state, view  # The screen reads the sketch.
    tile, scores, _ = workspace(frame[1])
    width, scale = lanes(tile), (unit * frame[3]) ** 2 * (1 + 1e-6)
    rows, pairs, d = (
        empty(width, np.intp),
        empty((BLOCK * len(trials), 2), np.intp),
        X.shape[1],
    )
    for block in range(first, last):
        listed = 0
        for start in range(block * BLOCK, min((block + 1) * BLOCK, len(X)), width):
            count = min(width, len(X) - start)
            next_rows(sketch, start, count, rows, sketch.size > CACHED)
            own = screen(sketch, rows, frame, tile, scores)
            for r in range(count):
                tile[r], marks[unsigned(start + r)] = costs[unsigned(start + r)] * scale, 0
            for c in range(len(trials)):
                nearer = not_above(own + load(scores, c * width), load(tile, 0)) & first_bits(count)
                while nearer:
                    row = start + lowest_bit(nearer)
                    nearer &= nearer - 1
                    pairs[unsigned(listed), 0], pairs[unsigned(listed), 1] = row, c
                    listed += 1
                    for j in range(0, min(d, 32), per_line(X)):
                        prefetch(X, row * d + j)
        for pair in range(listed):
            row, c = pairs[pair, 0], pairs[pair, 1]
            saving = max(costs[unsigned(row)] - exact_distance(X, row, trials, c), 0.0)
            savings[block, c] += saving * weights[row] if len(weights) else saving
            marks[unsigned(row)] |= 1 << (c & 15)


@kernel
def take_center(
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


class Costs:
    """Each row's D, kept up to date as centres are added."""

    def __init__(self, X: Array, weights: Array | None, centers: Array) -> None:
        self._X, self._weights = frozen(X), UNWEIGHTED if weights is None else weights
        self._origin, self._marks = find_origin(self._X), np.empty(len(X), np.uint16)
        self._costs = find_nearest(X, centers.astype(np.float64))[1]
        mass = self._costs if weights is None else self._costs * weights
        self._subtotals = np.add.reduceat(mass, np.arange(0, len(X), BLOCK))
        if not self.total < np.inf:
            refuse_range(X)

    def sketch(self) -> None:
        pass

    @property
    def total(self) -> float:
        return self._subtotals.sum()

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        """Rows drawn in proportion to weight times D."""
        return draw_by_cost(self._costs, self._weights, self._subtotals, rng.random(count))

    def add_best(self, rows: Array) -> int:
        """Make a centre of whichever of these rows lowers the total most, and return it."""
        X, weights, blocks = self._X, self._weights, len(self._subtotals)
        trials = X.take(rows, axis=0).astype(np.float64, copy=False)
        frame = pack_centers(trials, self._origin, SINGLE, 0.0)
        view, savings = (X, 1.0, frame), np.zeros((blocks, len(rows)))
        trying = self._costs, self._marks, savings
        cycles = len(X) * scan_cycles(*trials.shape) / 2
        share_out(lambda a, b: try_centers(X, weights, a, b, trials, view, trying), blocks, cycles)
        best, taking = savings.sum(axis=0).argmax(), (self._costs, self._marks, self._subtotals)
        share_out(
            lambda a, b: take_center(X, weights, a, b, trials, best, taking), blocks, 4 * len(X)
        )
        return rows[best]


@inner(forceinline=True)
def bisect(cumulative: Array, uniform: float) -> int:
    """The row that a number in [0, 1) falls on, given the running total of the rows' masses."""
    row, span, target = 0, len(cumulative), uniform * (cumulative[-1] * (1 - 2.0**-52))
    while span > 1:
        row += span // 2 * (cumulative[unsigned(row + span // 2 - 1)] <= target)
        span -= span // 2
    return row
