"""One pool of threads for all kernels.

Kernels are serial and release the GIL. Callers split their work by the shape of the data, never
by the number of threads, and combine the parts in order: results have the same bits on any machine
size. numba's own `parallel=True` gives no such promise, and is unsafe after a fork.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from kmlib._common.validation import as_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("kmlib_threads", default=None)


def threads(count: int | None) -> AbstractContextManager[None]:
    """Use at most `count` threads inside the `with` block. None changes nothing."""
    return nullcontext() if count is None else _limited(as_count(count, "The number of threads"))


@contextmanager
def _limited(count: int) -> Iterator[None]:
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def thread_count() -> int:
    """The limit set by `threads`, or else by OMP_NUM_THREADS, within the CPU affinity."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    wanted = _limit.get() or (int(setting) if setting.isdigit() else 0)
    return min(wanted, cores or 1) if wanted else cores or 1


def map_tasks(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on the pool. Calls from inside a task run serially."""
    tasks = list(items)
    helpers = min(len(tasks), thread_count()) - 1 if len(tasks) > 1 else 0
    if helpers == 0:
        return [function(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    waiting = list(reversed(range(len(tasks))))

    def work() -> None:
        token = _limit.set(1)
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                results[index] = function(tasks[index])
        finally:
            waiting.clear()  # After an error or Ctrl-C, the other threads take no more.
            _limit.reset(token)

    futures = [_pool().submit(work) for _ in range(helpers)]
    work()  # The caller works too, and so sees Ctrl-C between tasks.
    for future in futures:
        if not future.cancel():
            future.result()
    return results


def map_chunks(function: Callable[[int, int], Result], n: int, size: int) -> list[Result]:
    """`function(start, stop)` for each run of `size` in `range(n)`, on the pool, in order."""
    if 0 < n <= size:
        return [function(0, n)]
    return map_tasks(lambda start: function(start, min(start + size, n)), range(0, n, size))


def map_parts(function: Callable[[int, int], Result], n: int, most: int) -> list[Result]:
    """`map_chunks` with equal runs: one, or an even number of up to `most`."""
    if most < 2:
        return [function(0, n)]
    return map_chunks(function, n, -(-n // (most - most % 2)))


def share_out(function: Callable[[int, int], Result], n: int, cycles: float) -> list[Result]:
    """`map_chunks` for work whose result does not depend on how `range(n)` is cut.

    `cycles` estimates the whole cost. Parts are long enough to repay waking a thread, and short
    enough to balance the load and let Ctrl-C through.
    """
    if cycles < 5e5:
        return [function(0, n)]
    count = thread_count()
    parts = min(count * (1 + int(cycles / count / 1e7)), int(cycles / 1.5e5))
    return map_chunks(function, n, -(-n // parts))


class Crew:
    """Helpers for a run of passes, who stay in a kernel between them: see `kernels.crew`."""

    def __init__(self, chunks: int) -> None:
        self._chunks, self._seats, self._cycles = chunks, 0, 0.0
        self._helpers: dict[int, Future[Any]] = {}

    def muster(self, cycles: float, function: Callable[..., Any], *args: Any) -> int:
        """Before a pass of this cost, have a helper in `function(*args, seat, seats)` for each seat
        but 0, if that pays. Returns the number of seats."""
        self._cycles += cycles
        if cycles > 4e4 and self._cycles > 5e5:
            self._seats = self._seats or min(self._chunks, thread_count())
            for seat in range(1, self._seats):
                if helper := self._helpers.get(seat):
                    if not helper.done():
                        continue
                    helper.result()
                self._helpers[seat] = _pool().submit(function, *args, seat, self._seats)
        return self._seats or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="kmlib")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.
