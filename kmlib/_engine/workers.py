"""Threads that spin from one short pass to the next.

Waking a thread takes longer than many passes of Lloyd's algorithm. So workers stay in compiled code
for a moment after a pass, and watch some atomic counters for the next. Each chunk of a pass goes to
the first thread to claim it: nobody waits for an absent worker.
"""

import os
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmlib._engine.arrays import Array
from kmlib._engine.jit import inner
from kmlib._engine.numba_internals import array_fields, declare
from kmlib._engine.threads import submit, thread_count
from kmlib._engine.tuning import PARALLEL_CYCLES, SHARED_PASS_CYCLES, SPINS

# The counters: the number of the pass, the chunks ever finished, and the last pass that claimed
# each chunk. They are a cache line apart.
PASS, FINISHED, CLAIMS = 0, 8, 16


class Workers:
    """The threads of one run of passes. The caller is worker 0."""

    spins = SPINS

    def __init__(self, chunks: int) -> None:
        self._chunks, self._count, self._cycles = chunks, 0, 0.0
        self._running: dict[int, Any] = {}

    def start(self, cycles: float, function: Callable[..., Any], *args: Any) -> int:
        """Before a pass of this cost, have each other worker in `function(*args, worker, workers)`,
        if that pays. Returns the number of workers."""
        self._cycles += cycles
        if cycles > SHARED_PASS_CYCLES and self._cycles > PARALLEL_CYCLES:
            self._count = self._count or min(self._chunks, thread_count())
            for worker in range(1, self._count):
                if future := self._running.get(worker):
                    if not future.done():
                        continue
                    future.result()
                self._running[worker] = submit(function, *args, worker, self._count)
        return self._count or 1


def _address(context: Any, builder: Any, counters: Any, args: Any) -> Any:
    return builder.gep(array_fields(context, builder, counters, args[0]).data, [args[1]])


@intrinsic
def read(_: Any, counters: Any, which: Any) -> Any:
    """A counter. All that a thread wrote before it changed the counter is then visible."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(_address(context, builder, counters, args), "acquire", 8)

    return types.int64(counters, types.intp), build


def _update(operation: str) -> Any:
    def typed(_: Any, counters: Any, which: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            address = _address(context, builder, counters, args)
            return builder.atomic_rmw(operation, address, args[2], "acq_rel")

        return types.int64(counters, types.intp, types.int64), build

    return intrinsic(typed)


add, raise_to = _update("add"), _update("max")  # Each returns the counter's old value.


@intrinsic
def _yield_core(_: Any) -> Any:
    """Let another thread have this core, if one is waiting for it."""

    def build(_: Any, builder: Any, *__: Any) -> None:
        if os.name == "posix":
            kind = ir.FunctionType(ir.IntType(32), [])
            builder.call(declare(builder.module, kind, "sched_yield"), [])

    return types.none(), build


@inner
def await_count(counters: Array, which: int, count: int, spins: int) -> bool:
    """Whether a counter reaches this count within so many reads."""
    for spin in range(1, spins):
        if read(counters, which) >= count:
            return True
        if spin % 8192 == 0:
            _yield_core()
    return False


@inner
def claim(counters: Array, number: int, worker: int, workers: int) -> int:
    """A chunk of this pass that is now the worker's own, or -1 if none is left.

    Neighbours work towards each other, so that each mostly gets the rows that are in its cache.
    """
    chunks = len(counters) - CLAIMS
    first = (worker + worker % 2) * chunks // workers
    for turn in range(chunks):
        chunk = first - 1 - turn if worker % 2 else first + turn
        chunk += chunks * ((chunk < 0) - (chunk >= chunks))
        which = CLAIMS + chunk
        if read(counters, which) < number and raise_to(counters, which, number) < number:
            return chunk
    return -1
