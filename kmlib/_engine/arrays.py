"""New arrays for kernels. Unlike numba's own, they start on a cache line and compile in no time."""

from functools import reduce
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Array = np.ndarray
UNWEIGHTED = np.empty(0)  # What kernels get when every weight is 1.


def frozen(array: Array) -> Array:
    """A C-ordered, read-only view. With these, one compiled kernel serves all input."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], owner: Any) -> Any:
    array, size = (
        context.make_array(kind)(context, builder),
        cgutils.intp_t(kind.dtype.bitwidth // 8),
    )
    strides = [reduce(builder.mul, shape[axis + 1 :], size) for axis in range(len(shape))]
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=owner
    )
    return array._getvalue()


def _allocator(clear: bool) -> Any:
    def typed(_: Any, shape: Any, kind: Any) -> Any:
        many = isinstance(shape, types.BaseTuple)
        result = types.Array(kind.dtype, len(shape) if many else 1, "C")

        def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
            sides = cgutils.unpack_tuple(builder, args[0]) if many else [args[0]]
            size = reduce(builder.mul, sides, cgutils.intp_t(kind.dtype.bitwidth // 8))
            owner = context.nrt.meminfo_alloc_aligned(builder, size, 64)
            data = context.nrt.meminfo_data(builder, owner)
            if clear:
                cgutils.memset(builder, data, size, 0)
            return _array(context, builder, result, data, sides, owner)

        return result(types.UniTuple(types.intp, len(shape)) if many else types.intp, kind), build

    return intrinsic(typed)


# empty(shape, kind), where kind is a class such as np.float32, or an array of that type.
empty, zeros = _allocator(clear=False), _allocator(clear=True)


@intrinsic
def recast(_: Any, cells: Any, kind: Any) -> Any:
    """An array's memory, from its first whole cache line on, as cells of another type.

    The result does not keep that memory alive.
    """
    result = types.Array(kind.dtype, 1, "C")

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        old, whole = context.make_array(cells)(context, builder, args[0]), cgutils.intp_t
        skip = builder.and_(builder.neg(builder.ptrtoint(old.data, whole)), whole(63))
        size = builder.sub(builder.mul(old.nitems, old.itemsize), skip)
        count = builder.sdiv(size, whole(kind.dtype.bitwidth // 8))
        data = builder.gep(builder.bitcast(old.data, cgutils.voidptr_t), [skip])
        return _array(context, builder, result, data, [count], None)

    return result(cells, kind), build
