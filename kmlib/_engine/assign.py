"""Passes of Lloyd's algorithm over a table: what is kept between them, and who does which chunk."""

from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from kmlib._engine.approximate import Array, scan_cycles
from kmlib._engine.arrays import empty, recast, zeros
from kmlib._engine.chunk import Chunk, room_size, update_chunk
from kmlib._engine.euclidean import find_origin
from kmlib._engine.jit import inner, kernel
from kmlib._engine.plan import Plan, first_plan, next_plan
from kmlib._engine.quantisation import worth_drawing
from kmlib._engine.sums import Books, chunk_rows, open_books
from kmlib._engine.threads import Crew
from kmlib._engine.workers import CLAIMS, FINISHED, PASS, add, await_count, claim, read
from kmlib._engine.yinyang import GroupBounds

OPENED, SCREENED, TIES, BROKEN = range(FINISHED + 1, FINISHED + 5)  # Tallies on the board.
UNFINISHED = -2
_SPELL = 2e10  # Multiplications after which the caller returns to Python, to let Ctrl-C through.


@structref.register
class _JobType(types.StructRef):
    pass


class Job(structref.StructRefProxy):
    """All that a run keeps, as one object that compiled code can change and threads can share."""


# The table's arrays, room for the sketch, the crew's board, and the plan of the present pass.
structref.define_proxy(Job, _JobType, ["table", "words", "board", "plan"])


class Assignment:
    """The labels of a table's rows and its clusters' sums, from one set of centres to the next."""

    def __init__(self, X: Array, weights: Array, anchors: Array) -> None:
        self._books = open_books(X, weights, find_origin(X), anchors)
        self.sums, self.labels = self._books.sums, self._books.labels[: len(X)]
        self._bounds: Any = None

    def update(self, centers: Array) -> tuple[int, int]:
        if self._bounds is None:
            self._bounds = RowBounds(self._books, centers)
        elif GroupBounds.pay(*centers.shape) and isinstance(self._bounds, RowBounds):
            self._bounds = GroupBounds(self._books)
        return self._bounds.update(centers)


class RowBounds:
    """Passes with two bounds a row, and a sketch once that pays."""

    def __init__(self, books: Books, centers: Array) -> None:
        (n, d), chunks = books.X.shape, len(books.sums)
        padded = chunks * -(-n // (64 * chunks)) * 64  # Each chunk has whole tiles.
        # What is large comes from numpy, which asks for huge pages.
        self._job = _new_job(*books, np.empty(3 * padded + 16, np.float32), centers)
        self._crew, self._passes = Crew(chunks), 0
        self._words = padded * ((d + 1) // 2) if worth_drawing(n, d) else 0
        self._rows, self._opened, self._cycles = n, n, scan_cycles(len(centers), d)

    def update(self, centers: Array) -> tuple[int, int]:
        """Bring labels and sums up to date. Returns the distances taken, and the ties (-1: a
        distance is not finite)."""
        job, cycles = self._job, self._opened * self._cycles + 2 * self._rows
        opening, ties, self._passes = True, UNFINISHED, self._passes + 1
        if self._passes == 3 and self._words:  # Shorter runs never need a sketch.
            _give_room(job, np.empty(self._words + 16, np.int32))
        try:
            while ties == UNFINISHED:
                seats = self._crew.muster(cycles, _take_part, job, centers, False)
                self._opened, ties = _take_part(job, centers, opening, 0, seats)
                opening = False
        except BaseException:
            _abandon(job)
            raise
        return self._opened * len(centers), ties


@kernel
def _new_job(
    X: Array,
    weights: Array,
    origin: Array,
    anchors: Array,
    labels: Array,
    sums: Array,
    cells: Array,
    centers: Array,
) -> Any:
    table, board = (X, weights, anchors, sums, labels, cells), zeros(CLAIMS + len(sums), np.int64)
    return Job(table, empty(0, np.int32), board, first_plan(X, origin, centers))


@kernel
def _give_room(job: Any, words: Array) -> None:
    """Make a sketch possible."""
    job.words = words


@kernel
def _take_part(job: Any, centers: Array, opening: bool, seat: int, seats: int) -> tuple[int, int]:
    """Work on a pass. Returns the rows that the bounds left open, and the ties (-1: not finite).

    Seat 0 is the caller's. It opens the pass, and calls again while the ties are UNFINISHED.
    Helpers, in the other seats, stay for as long as one pass soon follows another.
    """
    board, table = job.board, job.table
    if opening:
        if board[PASS]:
            counts = len(table[0]), board[OPENED], board[SCREENED]
            job.plan = next_plan(job.plan, centers, table[3], counts, len(job.words) > 0)
        board[OPENED] = board[SCREENED] = board[TIES] = 0
        add(board, PASS, 1)
    while True:
        number = read(board, PASS)
        place = claim(board, number, seat, seats)
        if place >= 0:  # Until this chunk is done, the plan cannot change.
            plan = job.plan
            cells = empty(room_size(plan), np.float32)
            _work(table, job.words, plan, cells, board, place, (number, seat, seats))
        if seat == 0 or not await_count(board, PASS, number + 1):
            break
    done = seat == 0 and await_count(board, FINISHED, number * (len(board) - CLAIMS))
    return board[OPENED], -1 if read(board, BROKEN) else board[TIES] if done else UNFINISHED


@inner
def _work(
    table: Any, words: Array, plan: Plan, room: Array, board: Array, place: int, who: Any
) -> None:
    """Update this chunk, and then as many more as can be claimed."""
    (X, weights, anchors, sums, labels, cells), (number, seat, seats), work = table, who, 0
    size = -(-len(X) // (64 * len(sums))) * 64
    cells, words, pairs = recast(cells, cells), recast(words, words), (X.shape[1] + 1) // 2
    while place >= 0 and not read(board, BROKEN):
        rows, own = chunk_rows(len(X), len(sums), place), cells[3 * place * size :]
        kept = own, own[size:], own[2 * size :], words[place * size * pairs :]
        chunk = Chunk(X[rows], weights[rows], anchors, sums[place], labels[rows], *kept)
        opened, screened, ties = update_chunk(chunk, plan, room)
        add(board, OPENED, opened)
        add(board, SCREENED, screened)
        add(board, TIES if ties >= 0 else BROKEN, abs(ties))
        add(board, FINISHED, 1)
        work += opened * anchors.size
        place = claim(board, number, seat, seats) if seat or work < _SPELL else -1


@kernel
def _abandon(job: Any) -> None:
    """Let the helpers take no more chunks."""
    add(job.board, BROKEN, 1)
