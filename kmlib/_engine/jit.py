"""How kernels are compiled and cached.

A kernel returns only numbers, and its caller allocates the arrays that it fills. To return an
array numba runs Python code, and a Ctrl-C that lands there becomes a SystemError.
"""

import gc
import hashlib
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

from kmlib._engine import numba_internals as internals

_FOLDER = Path(__file__).parent
unsigned = numba.uintp  # An index that cannot count from the end needs no check for that.


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if function is None:
        return partial(kernel, **options)
    compiled = _jit(function, True, **{"allocates": True, "nogil": True} | options)
    folder = Path(numba.config.CACHE_DIR or _FOLDER / "__pycache__")
    folder /= _fingerprint(Path(function.__code__.co_filename))
    internals.enable_cache(compiled, str(folder), _explain_wait)
    return compiled


def inner(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that only kernels call. Unless it `allocates`, it counts no references,
    and so must not return an array to a function that does."""
    return partial(inner, **options) if function is None else _jit(function, False, **options)


def _jit(function: Any, called_from_python: bool, allocates: bool = False, **options: Any) -> Any:
    options |= internals.compiler_options(
        called_from_python=called_from_python, allocates=allocates
    )
    compiled = numba.njit(error_model="numpy", **options)(function)
    if not numba.config.DISABLE_JIT:
        internals.wrap_compilation(compiled, _compiling())
    return compiled


@cache
def _fingerprint(file: Path) -> str:
    """The name of a file's cache. numba alone would notice neither a change to the files that it
    imports, nor that bounds are now checked."""
    files = [file]
    for each in files:
        files += [other for other in _read(each)[1] if other not in files]
    text = "".join(_read(each)[0] for each in files) + str(bool(numba.config.BOUNDSCHECK))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def _read(file: Path) -> tuple[str, list[Path]]:
    """A file's source, and the files of the engine that it imports."""
    source = file.read_text(encoding="utf-8") if file.is_file() else ""
    names = re.findall(r"^from kmlib\._engine(?:\.| import )(\w+)", source, re.MULTILINE)
    return source, [_FOLDER / f"{name}.py" for name in dict.fromkeys(names)]


@cache  # Once.
def _explain_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("kmlib: compiling for this processor (first use only) ...", file=sys.stderr)


@contextmanager
def _compiling() -> Iterator[None]:
    """Compile with the garbage collector paused, which is quicker."""
    with internals.compiler_lock, _interrupts_held():
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class _HeldInterrupts(list[Any]):
    """A signal handler that keeps the signals for another."""

    def __init__(self, handler: Any) -> None:
        self.handler = handler

    def __call__(self, *arguments: Any) -> None:
        self.append(arguments)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Keep Ctrl-C until the function in hand is compiled: LLVM's callbacks would swallow it."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held = handler if isinstance(handler, _HeldInterrupts) else _HeldInterrupts(handler)
    signal.signal(signal.SIGINT, held)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            held.handler(*held.pop())


if hasattr(os, "register_at_fork"):  # A child must not inherit a compilation that is half done.
    _lock = internals.compiler_lock
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
