"""Every use of numba's private API. A new version of numba can break this module, and no other."""

from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

from numba import config
from numba.core import caching, cgutils, codegen
from numba.core.compiler_lock import global_compiler_lock

compiler_lock = global_compiler_lock

# Helpers that write LLVM code.
declare = cgutils.get_or_insert_function
for_range = cgutils.for_range_slice
memset = cgutils.memset
unpack_tuple = cgutils.unpack_tuple
variable = cgutils.alloca_once
INDEX, POINTER = cgutils.intp_t, cgutils.voidptr_t


def compiler_options(*, called_from_python: bool, allocates: bool) -> dict[str, bool]:
    """Options that leave out the wrappers, and the reference counts, that a function can spare."""
    return {
        "no_cpython_wrapper": not called_from_python,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }


def processor_features() -> str:
    """The features that numba compiles for, as in "+avx2,-avx512f"."""
    return codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES


def array_fields(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """An array's `data`, `shape` and `nitems`, as LLVM values."""
    return context.make_array(kind)(context, builder, array)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: Any, owner: Any) -> Any:
    """A C-ordered array at this address. Its `owner` frees the memory, and may be None."""
    array, size = context.make_array(kind)(context, builder), INDEX(kind.dtype.bitwidth // 8)
    strides = [reduce(builder.mul, shape[axis + 1 :], size) for axis in range(len(shape))]
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=owner
    )
    return array._getvalue()


def allocate(context: Any, builder: Any, size: Any, alignment: int) -> tuple[Any, Any]:
    """The address and the owner of `size` new bytes."""
    owner = context.nrt.meminfo_alloc_aligned(builder, size, alignment)
    return context.nrt.meminfo_data(builder, owner), owner


def cast(context: Any, builder: Any, value: Any, old: Any, new: Any) -> Any:
    return context.cast(builder, value, old, new)


def make_tuple(context: Any, builder: Any, kind: Any, values: Any) -> Any:
    return context.make_tuple(builder, kind, values)


def llvm_type(context: Any, kind: Any) -> Any:
    return context.get_data_type(kind)


def wrap_compilation(dispatcher: Any, wrapper: Callable[[Any], Any]) -> None:
    """Decorate the method that compiles a function for new types, or loads it from the cache."""
    dispatcher.compile = wrapper(dispatcher.compile)


class _Cache(caching.FunctionCache):
    """A cache that is only ever an aid: what cannot be read is compiled again, and what cannot be
    written is not kept."""

    on_miss: Callable[[], None]

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            found = None
            with suppress(OSError):
                self.flush()
        # Two processes that write at once can leave the index pointing at the wrong file.
        if found is not None and found.signature.args == tuple(signature):
            return found
        return self.on_miss()

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def enable_cache(dispatcher: Any, folder: str, on_miss: Callable[[], None]) -> None:
    """Cache a function in this folder or, if it is not writable, wherever numba can."""
    chosen, config.CACHE_DIR = config.CACHE_DIR, folder
    try:
        dispatcher._cache = _Cache(dispatcher.py_func)
        dispatcher._cache.on_miss = on_miss
    except RuntimeError:  # No folder is writable: compile in each process.
        pass
    finally:
        config.CACHE_DIR = chosen


def is_cached(dispatcher: Any) -> bool:
    """Whether the cache holds the function, for any types."""
    try:
        return bool(dispatcher._cache._cache_file._load_index())
    except Exception:
        return False
