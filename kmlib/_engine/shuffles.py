"""Operations that bring values from several places into one vector. See `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from kmlib._engine.numba_internals import (
    INDEX,
    array_fields,
    for_range,
    llvm_type,
    unpack_tuple,
    variable,
)
from kmlib._engine.vectors import (
    AVX2,
    AVX512,
    INT,
    STRIP,
    Vector,
    address_of,
    call,
    convert,
    four_rows_of,
    join,
    load_first,
    pick,
    repeat,
)

# One instruction picks from so many values. It beats reading memory up to so many.
_PERMUTED, _MOST_PERMUTED = (32, 256) if AVX512 else (8, 24 * AVX2)


@register_jitable
def table_length(count: int) -> int:
    """The length of a table of `count` values for `look_up`."""
    return -(-count // _PERMUTED) * _PERMUTED


@intrinsic
def look_up(_: Any, table: Any, places: Any) -> Any:
    """`table[places]`, from a float32 table."""
    kind = ir.VectorType(ir.FloatType(), places.count)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        array, found = array_fields(context, builder, table, args[0]), variable(builder, kind)

        def permute(first: Any) -> Any:
            address = address_of(context, builder, table, args[0], first, _PERMUTED)
            values, parts = (
                _registers(builder, v) for v in (builder.load(address, align=4), args[1])
            )
            name = "x86.avx512.vpermi2var.ps.512" if AVX512 else "x86.avx2.permps"
            a, *b = values
            return join(builder, [call(builder, name, a.type, a, part, *b) for part in parts])

        short, step = (
            builder.icmp_signed("<=", array.nitems, INDEX(_MOST_PERMUTED)),
            INDEX(_PERMUTED),
        )
        with builder.if_else(short) as (from_registers, from_memory):
            with from_registers:
                if _MOST_PERMUTED:
                    builder.store(permute(INDEX(0)), found)
                    with for_range(builder, step, array.nitems, step) as (at, _):
                        first = repeat(builder, builder.trunc(at, INT), kind.count)
                        here = builder.icmp_signed(">=", args[1], first)
                        builder.store(builder.select(here, permute(at), builder.load(found)), found)
            with from_memory:
                values = kind(None)
                for lane in map(INT, range(kind.count)):
                    value = builder.gep(array.data, [builder.extract_element(args[1], lane)])
                    values = builder.insert_element(values, builder.load(value), lane)
                builder.store(values, found)
        return builder.load(found)

    return Vector(types.float32, places.count)(table, places), build


def _registers(builder: Any, vector: Any) -> list[Any]:
    width = 16 if AVX512 else 8
    starts = range(0, vector.type.count, width)
    return [pick(builder, vector, vector, range(start, start + width)) for start in starts]


def _moved(
    context: Any, builder: Any, kinds: Any, args: Any, rows: Any, values: int, per: int
) -> Any:
    """`(X[row, column:] - origin[column:]) * scale` for these rows, `per` of them in a vector.

    Each gives `values` lanes, which are 0 from `count` on.
    """
    X, _, column, count, origin, scale = args[:6]
    d = builder.extract_value(array_fields(context, builder, kinds[0], X).shape, 1)
    shift = load_first(
        builder, address_of(context, builder, kinds[4], origin, column, values), count
    )
    shift, parts = join(builder, [shift] * per), []
    for row in rows:
        offset = builder.add(builder.mul(row, d), column)
        parts.append(
            load_first(builder, address_of(context, builder, kinds[0], X, offset, values), count)
        )
    parts = [join(builder, parts[first : first + per]) for first in range(0, len(parts), per)]
    parts = [builder.fsub(convert(builder, part, scale.type), shift) for part in parts]
    lane, scale = llvm_type(context, kinds[6].dtype), repeat(builder, scale, values * per)
    return [convert(builder, builder.fmul(part, scale), lane) for part in parts]


@intrinsic
def load_rows(
    _: Any, X: Any, rows: Any, column: Any, count: Any, origin: Any, scale: Any, like: Any
) -> Any:
    """Four rows' `(X[row, column:] - origin[column:]) * scale`, 0 from `count` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four, values = unpack_tuple(builder, args[1]), result.count // 4
        return join(builder, _moved(context, builder, signature.args, args, four, values, 1))

    intp, result = types.intp, four_rows_of(like)
    return result(X, types.UniTuple(intp, 4), intp, intp, origin, origin.dtype, like), build


@intrinsic
def transpose_strip(
    _: Any,
    X: Any,
    rows: Any,
    column: Any,
    count: Any,
    origin: Any,
    scale: Any,
    tile: Any,
    at: Any,
    stride: Any,
) -> Any:
    """Transpose a strip: `(X[rows[r], column + j] - origin[column + j]) * scale` goes to place
    `at + j * stride + r` of the tile.

    It writes all STRIP lines, with zeros from line `count` on. It takes up to 16 rows at a time,
    and so may go past the end of `rows`.
    """
    group = 512 // tile.dtype.bitwidth if AVX512 else STRIP

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        picks, (target, start, step) = array_fields(context, builder, rows, args[1]), args[6:]
        with for_range(builder, INDEX(0), picks.nitems, INDEX(group)) as (first, _):
            places = (builder.add(first, INDEX(r)) for r in range(group))
            some = [builder.load(builder.gep(picks.data, [place])) for place in places]
            parts = _moved(context, builder, signature.args, args, some, STRIP, group // STRIP)
            for j, part in enumerate(_transpose(builder, parts)):
                offset = builder.add(builder.add(start, builder.mul(step, INDEX(j))), first)
                builder.store(part, address_of(context, builder, tile, target, offset, group), 4)

    intp = types.intp
    return types.none(X, rows, intp, intp, origin, origin.dtype, tile, intp, intp), build


def _transpose(builder: Any, parts: list[Any]) -> list[Any]:
    """From eight vectors that hold strips of rows, one after another, eight that hold columns."""
    if AVX512:  # Splitting the values into evens and odds three times gives columns.
        count = 2 * parts[0].type.count
        for _ in range(3):
            pairs = zip(parts[::2] * 2, parts[1::2] * 2, [0] * 4 + [1] * 4, strict=True)
            parts = [pick(builder, a, b, range(odd, count, 2)) for a, b, odd in pairs]
        return parts
    # Elsewhere it is slow to cross the halves of a register, so only the last round does.
    for apart, low, high in [
        (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
        (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
        (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
    ]:
        parts = [
            pick(builder, parts[i & ~apart], parts[i | apart], high if i & apart else low)
            for i in range(8)
        ]
    return [parts[i] for i in (0, 2, 1, 3, 4, 6, 5, 7)]
