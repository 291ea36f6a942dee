"""The vector type, and the pieces of LLVM code that its operations are made of."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from kmlib._engine.numba_internals import (
    array_fields,
    cast,
    declare,
    llvm_type,
    processor_features,
)

AVX2, AVX512 = (feature in processor_features().split(",") for feature in ("+avx2", "+avx512f"))
# A tile has this many bytes of lanes, so that four tiles fill half the vector registers.
TILE_BYTES = 256 if AVX512 else 64
LANES = TILE_BYTES // 4  # Of a tile of float32 or int32.
STRIP = 8  # The values of a row that are read at a time.
INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def tile_of(array: Any) -> Vector:
    return Vector(array.dtype, TILE_BYTES * 8 // array.dtype.bitwidth)


def four_rows_of(array: Any) -> Vector:
    """A vector whose quarters each hold some columns of one row, and fill a register."""
    return Vector(array.dtype, (256 if AVX512 else 128 if AVX2 else 64) * 8 // array.dtype.bitwidth)


def indices(values: Any) -> Any:
    return ir.Constant(ir.VectorType(INT, len(values)), list(values))


def repeat(builder: Any, value: Any, count: int) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(blank, value, INT(0))
    return builder.shuffle_vector(first, blank, indices([0] * count))


def pick(builder: Any, a: Any, b: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(a, b, indices(lanes))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    lane = "f32" if isinstance(result.element, ir.FloatType) else "f64"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    name = "llvm." + name.format(f"v{result.count}{lane}")
    return builder.call(declare(builder.module, kind, name), args)


def address_of(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    value = builder.gep(array_fields(context, builder, kind, array).data, [offset])
    vector = ir.VectorType(llvm_type(context, kind.dtype), count)
    return builder.bitcast(value, vector.as_pointer())


def load_first(builder: Any, address: Any, count: Any) -> Any:
    kind = address.type.pointee
    limit = repeat(builder, builder.trunc(count, INT), kind.count)
    mask = builder.icmp_signed("<", indices(range(kind.count)), limit)
    return call(builder, "masked.load.{}.p0", kind, address, INT(4), mask, kind(None))


def convert(builder: Any, vector: Any, lane: Any) -> Any:
    if vector.type.element == lane:
        return vector
    change = builder.fpext if isinstance(lane, ir.DoubleType) else builder.fptrunc
    return change(vector, ir.VectorType(lane, vector.type.count))


def add_halves(builder: Any, vector: Any, parts: int) -> Any:
    """Add the second half of each of `parts` runs of lanes to the first, until one lane is left."""
    while half := vector.type.count // parts // 2:
        low = [lane for lane in range(vector.type.count) if lane // half % 2 == 0]
        high = [lane + half for lane in low]
        vector = builder.fadd(*(pick(builder, vector, vector, lanes) for lanes in (low, high)))
    return vector


def join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [pick(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def as_vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with each number spread over the lanes of a vector like the first."""
    first = signature.args[0]
    return [
        arg
        if isinstance(kind, Vector)
        else repeat(builder, cast(context, builder, arg, kind, first.dtype), first.count)
        for arg, kind in zip(args, signature.args, strict=True)
    ]


def lanewise(arity: int, build: Callable[..., Any], like: int = 0) -> Any:
    """An operation on `arity` vectors. Any but the first may be a number, which fills the lanes.

    The result has the type of argument `like`.
    """

    def typed(first: Any, *others: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return build(builder, *as_vectors(context, builder, signature, args))

        return (first, *others)[like](first, *others), generate

    return intrinsic(
        [
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
            lambda _, a, b, c, d: typed(a, b, c, d),
        ][arity - 1]
    )
