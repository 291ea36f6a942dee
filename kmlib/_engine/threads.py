"""One pool of threads for all kernels.

Kernels are serial and release the GIL. Callers split their work by the shape of the data, never
by the number of threads, and combine the parts in order: results have the same bits on any machine
size. numba's own `parallel=True` gives no such promise, and is unsafe after a fork.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from kmlib._common.validation import as_count
from kmlib._engine.tuning import PARALLEL_CYCLES, TASK_CYCLES

Item = TypeVar("Item")
Result = TypeVar("Result")

_VERSION_1 = "cpu.cfs_quota_us", "cpu.cfs_period_us"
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
    """The limit set by `threads`, or else by OMP_NUM_THREADS, within the CPU affinity and quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    wanted = _limit.get() or (int(setting) if setting.isdigit() else 0)
    return math.ceil(min(wanted or math.inf, cores or 1, cpu_quota()))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The CPUs that Linux's control groups allow this process, as in a container."""
    groups, quota = {Path()}, math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers == "" or "cpu" in controllers.split(","):
                groups |= {Path(name.lstrip("/")), *Path(name.lstrip("/")).parents}
    for group in groups:
        for files in [group / "cpu.max"], [Path("cpu", group, name) for name in _VERSION_1]:
            with suppress(OSError, ValueError):  # No such file, or "max".
                texts = ((root / "sys/fs/cgroup" / file).read_text() for file in files)
                time, period = map(int, " ".join(texts).split())
                quota = min(quota, time / period) if time > 0 else quota
    return quota


def map_tasks(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]`, on the pool. Calls from inside a task run serially."""
    tasks = list(items)
    others = min(len(tasks), thread_count()) - 1 if len(tasks) > 1 else 0
    if others == 0:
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

    futures = [submit(work) for _ in range(others)]
    work()  # The caller works too, and so sees Ctrl-C between tasks.
    for future in futures:
        if future and not future.cancel():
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
    if cycles < PARALLEL_CYCLES:
        return [function(0, n)]
    count, (shortest, longest) = thread_count(), TASK_CYCLES
    parts = min(count * (1 + int(cycles / count / longest)), int(cycles / shortest))
    return map_chunks(function, n, -(-n // parts))


def submit(function: Callable[..., Any], *args: Any) -> Future[Any] | None:
    """Start a call on the pool. None if there is no thread to be had, as when the main one has
    ended: the caller then does all the work."""
    try:
        return _pool().submit(function, *args)
    except RuntimeError:
        return None


@cache
def _pool() -> Executor:
    from concurrent.futures import ThreadPoolExecutor  # This too fails once the main thread ends.

    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="kmlib")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.
