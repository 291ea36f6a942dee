"""Threads that stay awake from one short pass to the next.

Waking a thread takes about 50 microseconds, which is longer than many passes of Lloyd's algorithm.
So helpers stay in compiled code for a moment after a pass, and watch a board of counters for the
next. Each chunk of a pass goes to the first thread to claim it: nobody waits for an absent helper.
"""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kmlib._engine.approximate import Array
from kmlib._engine.jit import inner

# The board: the number of the pass, the chunks ever finished, and the last pass that claimed each
# chunk. They are a cache line apart.
PASS, FINISHED, CLAIMS = 0, 8, 16
PATIENCE = 500_000  # Looks at the board before a thread gives up: about 0.1 ms.


def _cell(context: Any, builder: Any, board: Any, args: Any) -> Any:
    return builder.gep(context.make_array(board)(context, builder, args[0]).data, [args[1]])


@intrinsic
def read(_: Any, board: Any, place: Any) -> Any:
    """A counter. All that a thread wrote before it changed the counter is then visible."""
    return types.int64(board, types.intp), lambda context, builder, _, args: builder.load_atomic(
        _cell(context, builder, board, args), "acquire", 8
    )


def _update(operation: str) -> Any:
    def typed(_: Any, board: Any, place: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            cell = _cell(context, builder, board, args)
            return builder.atomic_rmw(operation, cell, args[2], "acq_rel")

        return types.int64(board, types.intp, types.int64), build

    return intrinsic(typed)


add, raise_to = _update("add"), _update("max")  # Each returns the counter's old value.


@intrinsic
def _give_way(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def build(_: Any, builder: Any, *__: Any) -> None:
        if os.name == "posix":
            kind = ir.FunctionType(ir.IntType(32), [])
            builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])

    return types.none(), build


@inner
def await_count(board: Array, place: int, count: int) -> bool:
    """Whether a counter reaches this count soon."""
    for looks in range(1, PATIENCE):
        if read(board, place) >= count:
            return True
        if looks % 8192 == 0:
            _give_way()
    return False


@inner
def claim(board: Array, number: int, seat: int, seats: int) -> int:
    """A chunk of this pass that is now the thread's own, or -1 if none is left.

    Neighbours work towards each other, so that each mostly gets the rows that are in its cache.
    """
    chunks = len(board) - CLAIMS
    first = (seat + seat % 2) * chunks // seats
    for turn in range(chunks):
        chunk = first - 1 - turn if seat % 2 else first + turn
        chunk += chunks * ((chunk < 0) - (chunk >= chunks))
        place = CLAIMS + chunk
        if read(board, place) < number and raise_to(board, place, number) < number:
            return chunk
    return -1
