"""Arrays for kernels. Unlike numba's own, these start on a cache line and compile in no time."""

import math
from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from kmlib._engine.numba_internals import (
    INDEX,
    POINTER,
    allocate,
    array_at,
    array_fields,
    make_tuple,
    memset,
    unpack_tuple,
)

Array = np.ndarray
UNWEIGHTED = np.empty(0)  # What kernels get when every weight is 1.
CACHE_LINE = 64


def frozen(array: Array) -> Array:
    """A C-ordered, read-only view. With these, one compiled kernel serves all input."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def aligned_zeros(*shape: int) -> Array:
    """`np.zeros(shape)`, from the start of a cache line."""
    memory = np.zeros(math.prod(shape) + CACHE_LINE // 8)
    return np.ndarray(shape, buffer=memory, offset=-memory.ctypes.data % CACHE_LINE)


def _types(shape: Any, kind: Any) -> tuple[Any, Any]:
    """The types of a shape, which is a number or a tuple, and of an array of that shape."""
    if isinstance(shape, types.BaseTuple):
        return types.UniTuple(types.intp, len(shape)), types.Array(kind.dtype, len(shape), "C")
    return types.intp, types.Array(kind.dtype, 1, "C")


def _measure(builder: Any, shape: Any, result: Any) -> tuple[list[Any], Any]:
    """An array's sides and its bytes."""
    sides = [shape] if shape.type == INDEX else unpack_tuple(builder, shape)
    return sides, reduce(builder.mul, sides, INDEX(result.dtype.bitwidth // 8))


def _allocator(clear: bool) -> Any:
    def typed(_: Any, shape: Any, kind: Any) -> Any:
        shape, result = _types(shape, kind)

        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            sides, size = _measure(builder, args[0], result)
            data, owner = allocate(context, builder, size, CACHE_LINE)
            if clear:
                memset(builder, data, size, 0)
            return array_at(context, builder, result, data, sides, owner)

        return result(shape, kind), build

    return intrinsic(typed)


# empty(shape, kind), where kind is a class such as np.float32, or an array of that type.
empty, zeros = _allocator(clear=False), _allocator(clear=True)


@intrinsic
def take(_: Any, memory: Any, shape: Any, kind: Any) -> Any:
    """An array in the first whole cache lines of `memory`, and the bytes that follow it.

    Their length is negative if the array did not fit. Neither keeps the memory alive.
    """
    (shape, first), rest = _types(shape, kind), types.Array(types.uint8, 1, "C")

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        old = array_fields(context, builder, memory, args[0])
        sides, size = _measure(builder, args[1], first)
        skip = builder.and_(builder.neg(builder.ptrtoint(old.data, INDEX)), INDEX(CACHE_LINE - 1))
        start = builder.gep(builder.bitcast(old.data, POINTER), [skip])
        whole = builder.mul(old.nitems, INDEX(memory.dtype.bitwidth // 8))
        left = builder.sub(whole, builder.add(skip, size))
        parts = [
            array_at(context, builder, first, start, sides, None),
            array_at(context, builder, rest, builder.gep(start, [size]), [left], None),
        ]
        return make_tuple(context, builder, result, parts)

    result = types.Tuple([first, rest])
    return result(memory, shape, kind), build
