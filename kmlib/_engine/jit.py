"""How kernels are compiled and cached."""

import gc
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_FOLDER = Path(__file__).parent
unsigned = numba.uintp  # An index that cannot count from the end needs no check for that.


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if function is None:
        return partial(kernel, **options)
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
        function
    )
    # numba notices a change to a kernel's own file only, so the folder is named after the
    # files that the kernel's file imports as well.
    chosen = numba.config.CACHE_DIR
    stamp = _fingerprint(Path(function.__code__.co_filename))
    numba.config.CACHE_DIR = str(Path(chosen or _FOLDER / "__pycache__") / stamp)
    try:
        compiled.enable_caching()
    except RuntimeError:  # No folder is writable: compile in each process.
        pass
    finally:
        numba.config.CACHE_DIR = chosen
    return compiled


def inner(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that only kernels call. It cannot allocate, and counts no references."""
    if function is None:
        return partial(inner, **options)
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **bare, **options)(function)


@cache
def _fingerprint(file: Path) -> str:
    source = file.read_text(encoding="utf-8") if file.is_file() else ""
    imported = re.findall(r"^from kmlib\._engine\.(\w+) import", source, re.MULTILINE)
    text = source + "".join(_fingerprint(_FOLDER / f"{name}.py") for name in imported)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class _Watcher(event.Listener):
    """While a kernel compiles, explain the wait (once, to someone at a terminal), and shorten it by
    pausing the garbage collector. numba compiles on one thread at a time."""

    told = False
    pausing: Any = None  # The kernel whose compilation paused the collector.

    def on_start(self, started: event.Event) -> None:
        if not (started.data["dispatcher"].py_func.__module__ or "").startswith("kmlib"):
            return
        if not self.told and sys.stderr and sys.stderr.isatty():
            self.told = True
            print("kmlib: compiling for this processor (first use only) ...", file=sys.stderr)
        if gc.isenabled():
            self.pausing = started.data["dispatcher"]
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.pausing:
            self.pausing = None
            gc.enable()


event.register("numba:compile", _Watcher())
