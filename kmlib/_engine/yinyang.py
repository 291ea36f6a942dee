"""One pass of Lloyd's algorithm in many columns, with bounds for groups of centres.

In many columns, a row is almost equally far from its two nearest centres, and one bound a row
prunes little. So each row keeps a ceiling on the distance to its own centre, and a floor under the
distance to the other centres of each group (Yinyang k-means: Ding et al. 2015). Only a group whose
floor has sunk to the ceiling is screened. A row has at most a third as many floors as columns.

Rows need different groups, so the lanes run along the columns here: a tile holds a few columns of
four centres, a quad. As in `screen`, scores are in float32, and `exact_distance` settles doubts.
"""

from typing import Any

import numpy as np

from kmlib._engine.approximate import FLOOR, Array, ceiling_of, exact_distance, scale_for
from kmlib._engine.arrays import empty, zeros
from kmlib._engine.jit import inner, kernel, unsigned
from kmlib._engine.simd import (
    fill,
    if_less,
    lanes,
    load,
    load_like,
    load_quarter,
    lowest_bit,
    minimum,
    multiply_add,
    not_above,
    per_line,
    prefetch,
    sixteen_totals,
    store,
    total,
)
from kmlib._engine.sums import Books, chunk_rows, move_rows
from kmlib._engine.threads import map_tasks

_FAR = np.float32(1e18)  # The highest floor: float32 can still scale it.
_SAFE = 1 - 1e-6  # Covers the rounding of a floor.
OWN, LEAST, MOST = 0, 1, 2  # A row's line: |x|^2, and the squared distance to its best centre.
BATCH = 40_000  # Cells of the rows that are screened together: they stay in the cache.


@inner(forceinline=True)
def _convert(source: Array, origin: Array, scale: float, target: Array) -> None:
    factor = origin.dtype.type(scale)
    for j in range(len(source)):
        target[j] = (source[j] - origin[j]) * factor


@inner(forceinline=True)
def _dot(a: Array, b: Array) -> float:
    sums = fill(a, 0)
    for j in range(0, len(a), lanes(a)):
        sums = multiply_add(load(a, j), load(b, j), sums)
    return total(sums)


@kernel
def weave(old: Array, new: Array, origin: Array, groups: int, span: int) -> Any:
    """The scaled centres, by rows and by quads; their norms; their moves, and each group's most."""
    (k, d), scale = new.shape, scale_for(new, origin)
    padded, quads = -(-d // 64) * 64, -(-k // 4)
    norms, moves = empty(16 * quads, np.float32), empty(k, np.float64)
    for place in range(len(norms)):
        norms[place] = np.inf  # No row is near the padding.
    flat, woven = zeros(k * padded, norms), zeros(4 * quads * padded, norms)
    sinks, quarter = zeros(groups, np.float32), lanes(woven) // 4
    error = 2.1 * 2.0**-24 * (padded / quarter + 20)  # A score's, as a share of |x|^2 + |c|^2.
    for c in range(k):
        center = flat[c * padded : (c + 1) * padded]
        _convert(new[c], origin, scale, center)
        for copy in range(c // 4 * 16 + c % 4, c // 4 * 16 + 16, 4):  # One for each of four rows.
            norms[copy] = _dot(center, center) * (1 - error)
        for j in range(0, padded, quarter):
            cells, target = center[j:], woven[c // 4 * 4 * padded + 4 * j + c % 4 * quarter :]
            for lane in range(quarter):
                target[lane] = cells[lane]
        moves[c] = np.sqrt(exact_distance(old, c, new, c)) * (1 + 1e-12)
        sinks[c // 4 // span] = max(sinks[c // 4 // span], moves[c] * scale / _SAFE + FLOOR)
    return origin, scale, flat, woven, norms, moves, sinks, span, error


@inner(forceinline=True)
def _most(least: float, line: Array, error: float) -> float:
    most = ceiling_of(least, line[OWN], error)
    return most if most < np.inf else np.inf


@inner(forceinline=True)
def _lower(row: int, labels: Array, bounds: Any, rows: Array) -> tuple[int, int]:
    """Lower the floors from `row` on, until `rows` is full of rows that are due.

    Returns the next row, and the number of those listed.
    """
    (_, scale, _, _, _, moves, sinks, _, _), ceilings, floors, rescale = bounds
    count = 0
    while row < len(floors) and count < len(rows):
        floor = floors[unsigned(row)]
        ceilings[unsigned(row)] += moves[unsigned(labels[unsigned(row)])]
        limit, due = fill(floor, ceilings[unsigned(row)] * (scale / _SAFE)), 0
        for g in range(0, len(floor), lanes(floor)):
            sunk = minimum(load(floor, g) * rescale, _FAR) - load(sinks, g)
            store(floor, g, sunk)
            due |= not_above(sunk, limit)
        rows[unsigned(count)] = row
        row, count = row + 1, count + (due != 0)
    return row, count


@inner(forceinline=True)
def _fill(X: Array, count: int, labels: Array, bounds: Any, room: Any) -> None:
    """Make a batch of the due rows, and list them by the groups that they must be screened for."""
    (origin, scale, flat, _, norms, _, _, _, error), _, floors, _ = bounds
    batch, rows, best, lines, lists, lengths, _ = room
    padded = len(batch) // len(rows)
    for g in range(len(lengths)):
        lengths[g] = 0
    for r, row in enumerate(rows[:count]):
        own, floor, ahead = labels[row], floors[row], rows[min(r + 2, count - 1)]
        for j in range(0, X.shape[1], per_line(X)):
            prefetch(X, ahead * X.shape[1] + j)
        x, line = batch[r * padded : (r + 1) * padded], lines[r]
        _convert(X[row], origin, scale, x)
        norm = _dot(x, x) * (1 - error) - FLOOR
        line[OWN] = norm if norm < np.inf else np.nan  # NaN leaves all to exact distances.
        least = line[OWN] + norms[own // 4 * 16 + own % 4] - 2 * _dot(x, flat[own * padded :])
        line[LEAST], line[MOST] = least, _most(least, line, error)
        limit = fill(floor, np.sqrt(line[MOST]) / _SAFE)
        for first in range(0, len(floor), lanes(floor)):
            sunk = load(floor, first)
            store(floor, first, if_less(limit, sunk, sunk, _FAR))
            due = not_above(sunk, limit)
            while due:
                group = unsigned(first + lowest_bit(due))
                due &= due - 1
                lists[group, unsigned(lengths[group])] = r
                lengths[group] += 1
        best[r] = own


@inner
def _contest(
    X: Array, centers: Array, r: int, c: int, least: float, bounds: Any, room: Any
) -> bool:
    """Set centre c against the best so far for row r of the batch. True if they tie."""
    span, error, floors = bounds[0][7], bounds[0][8], bounds[2]
    row, holder, line = room[1][r], int(room[2][r]), room[3][r]
    tie, most = False, _most(least, line, error)
    wins = most < line[LEAST]
    if not wins and not least > line[MOST]:
        new, old = exact_distance(X, row, centers, c), exact_distance(X, row, centers, holder)
        tie, wins = new == old, new < old or (new == old and c < holder)
    if wins:
        room[2][r], c, least, line[LEAST], line[MOST] = c, holder, line[LEAST], least, most
    g = c // 4 // span  # The loser's distance belongs to its group's floor.
    floors[row, g] = min(floors[row, g], np.sqrt(least) * _SAFE if least > 0 else 0.0)
    return tie


@inner(forceinline=True)
def _screen_quad(X: Array, centers: Array, quad: int, bounds: Any, room: Any) -> int:
    """Screen the rows listed for a quad's group against its centres. Returns the ties."""
    (_, _, _, woven, norms, _, _, span, _), _, floors, _ = bounds
    batch, rows, best, lines, lists, lengths, scores = room
    g, padded, ties = unsigned(quad // span), len(batch) // len(rows), 0
    listed = lists[g]
    cells, zero = woven[4 * quad * padded :], fill(woven, 0)
    base = load_like(norms, 16 * quad, sixteen_totals(zero, zero, zero, zero))
    for first in range(0, lengths[g], 4):
        four = listed[unsigned(first) :]
        s0 = s1 = s2 = s3 = zero
        x0, x1, x2, x3 = four[0] * padded, four[1] * padded, four[2] * padded, four[3] * padded
        for j in range(0, X.shape[1], lanes(woven) // 4):
            tile = load(cells, 4 * j)
            s0 = multiply_add(tile, load_quarter(batch, x0 + j), s0)
            s1 = multiply_add(tile, load_quarter(batch, x1 + j), s1)
            s2 = multiply_add(tile, load_quarter(batch, x2 + j), s2)
            s3 = multiply_add(tile, load_quarter(batch, x3 + j), s3)
        store(scores, 4 * first, multiply_add(sixteen_totals(s0, s1, s2, s3), -2, base))
    for place in range(lengths[g]):
        r, s = unsigned(listed[unsigned(place)]), scores[unsigned(4 * place) :]
        low = min(min(s[0], s[1]), min(s[2], s[3]))
        if lines[r, OWN] + low > lines[r, MOST]:  # The usual case: none of the four is nearest.
            at, floor = (unsigned(rows[r]), g), np.sqrt(np.float32(lines[r, OWN] + low))
            floors[at] = min(floors[at], floor * np.float32(_SAFE))
            continue
        for c in range(4 * quad, min(4 * quad + 4, len(centers))):
            if c != best[r]:
                least = lines[r, OWN] + s[c % 4]
                ties += _contest(X, centers, np.intp(r), c, least, bounds, room)
    return ties


@kernel
def assign_in_groups(
    X: Array, weights: Array, centers: Array, books: Any, bounds: Any
) -> tuple[int, int]:
    """Update a chunk's labels and sums. Returns the distances taken, and the ties."""
    (_, scale, flat, _, norms, _, sinks, span, _), ceilings, _, _ = bounds
    labels, padded = books[0], len(flat) // len(centers)
    quads, size = len(norms) // 16, max(4, min(256, BATCH // padded))
    batch, scores = zeros(size * padded, flat), zeros(4 * size + 16, flat)
    rows, best, lines = empty(size, np.intp), empty(size, np.int32), empty((size, 3), np.float64)
    lists, lengths = zeros((len(sinks), size + 12), np.int32), empty(len(sinks), np.intp)
    room = batch, rows, best, lines, lists, lengths, scores
    start = taken = ties = 0
    while start < len(X):
        start, count = _lower(start, labels, bounds, rows)
        _fill(X, count, labels, bounds, room)
        for quad in range(quads):
            ties += _screen_quad(X, centers, quad, bounds, room)
            taken += 4 * lengths[quad // span]
        moving = 0
        for r in range(count):
            ceilings[rows[r]] = np.sqrt(lines[r, MOST]) / scale
            if labels[rows[r]] != best[r]:
                rows[moving], best[moving] = rows[r], best[r]
                moving += 1
        move_rows(X, weights, rows[:moving], best, books)
        taken += count
    return taken, ties


class GroupBounds:
    """Passes after the first, with a ceiling for each row and a floor for each row and group."""

    @staticmethod
    def pay(k: int, d: int) -> bool:
        """Whether they save more than their upkeep costs."""
        return d >= 192 and k >= 64

    def __init__(self, books: Books) -> None:
        (n, d), quads = books.X.shape, -(-len(books.anchors) // 4)
        self._books, self._span = books, -(-quads // (d // 192 * 64))  # Quads in a group.
        groups = -(-quads // (64 * self._span)) * 64  # Whole tiles.
        self._floors, self._ceilings = np.zeros((n, groups), np.float32), np.full(n, np.inf)
        self._centers, self._scale = books.anchors, np.inf

    def update(self, centers: Array) -> tuple[int, int]:
        """Bring labels and sums up to date. Returns the distances taken, and the ties."""
        X, weights, origin, anchors, labels, sums = self._books
        frame = weave(self._centers, centers, origin, self._floors.shape[1], self._span)
        rescale = np.float32(min(frame[1] / self._scale, 1e18) * _SAFE)
        self._centers, self._scale = centers, frame[1]

        def update_chunk(place: int) -> tuple[int, int]:
            rows = chunk_rows(len(X), len(sums), place)
            bounds = frame, self._ceilings[rows], self._floors[rows], rescale
            books = labels[rows], anchors, sums[place], False
            return assign_in_groups(X[rows], weights[rows], centers, books, bounds)

        taken, ties = zip(*map_tasks(update_chunk, range(len(sums))), strict=True)
        return sum(taken), sum(ties)
