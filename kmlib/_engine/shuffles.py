"""Operations that bring cells from several places into one vector. See `simd`."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kmlib._engine.vectors import (
    AVX512,
    INT,
    STRIP,
    Vector,
    address_of,
    call,
    convert,
    join,
    load_first,
    pick,
    repeat,
    tile_of,
)


@intrinsic
def look_up(_: Any, table: Any, places: Any) -> Any:
    """`table[places]`, from a float32 table whose length is a multiple of 32."""
    kind = ir.VectorType(ir.FloatType(), places.count)

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        array = context.make_array(table)(context, builder, args[0])
        found, whole = cgutils.alloca_once(builder, kind), array.nitems.type

        def permute(first: Any) -> Any:  # AVX-512 picks from 32 cells in one instruction.
            cells = builder.load(address_of(context, builder, table, args[0], first, 32), align=4)
            a, b = _sixteens(builder, cells)
            name, parts = "x86.avx512.vpermi2var.ps.512", _sixteens(builder, args[1])
            return join(builder, [call(builder, name, a.type, a, part, b) for part in parts])

        short = builder.icmp_signed("<=", array.nitems, whole(256 * AVX512))
        with builder.if_else(short) as (from_registers, from_memory):
            with from_registers:
                if AVX512:
                    builder.store(permute(whole(0)), found)
                    with cgutils.for_range_slice(builder, whole(32), array.nitems, whole(32)) as (
                        at,
                        _,
                    ):
                        first = repeat(builder, builder.trunc(at, INT), kind.count)
                        here = builder.icmp_signed(">=", args[1], first)
                        builder.store(builder.select(here, permute(at), builder.load(found)), found)
            with from_memory:
                cells = kind(None)
                for lane in map(INT, range(kind.count)):
                    cell = builder.gep(array.data, [builder.extract_element(args[1], lane)])
                    cells = builder.insert_element(cells, builder.load(cell), lane)
                builder.store(cells, found)
        return builder.load(found)

    return Vector(types.float32, places.count)(table, places), build


def _sixteens(builder: Any, vector: Any) -> list[Any]:
    starts = range(0, vector.type.count, 16)
    return [pick(builder, vector, vector, range(start, start + 16)) for start in starts]


@intrinsic
def load_four(_: Any, array: Any, offset: Any, stride: Any) -> Any:
    """A tile whose four quarters lie `stride` cells apart."""
    count = tile_of(array).count // 4

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        starts = (builder.add(args[1], builder.mul(args[2], args[2].type(q))) for q in range(4))
        places = (address_of(context, builder, array, args[0], start, count) for start in starts)
        return join(builder, [builder.load(place, align=4) for place in places])

    return tile_of(array)(array, types.intp, types.intp), build


def _moved(
    context: Any, builder: Any, kinds: Any, args: Any, rows: Any, cells: int, per: int
) -> Any:
    """`(X[row, column:] - origin[column:]) * scale` for these rows, `per` of them in a vector.

    Each gives `cells` lanes, which are 0 from `count` on.
    """
    X, _, column, count, origin, scale = args[:6]
    d = builder.extract_value(context.make_array(kinds[0])(context, builder, X).shape, 1)
    shift = load_first(
        builder, address_of(context, builder, kinds[4], origin, column, cells), count
    )
    shift, parts = join(builder, [shift] * per), []
    for row in rows:
        offset = builder.add(builder.mul(row, d), column)
        parts.append(
            load_first(builder, address_of(context, builder, kinds[0], X, offset, cells), count)
        )
    parts = [join(builder, parts[first : first + per]) for first in range(0, len(parts), per)]
    parts = [builder.fsub(convert(builder, part, scale.type), shift) for part in parts]
    lane, scale = context.get_data_type(kinds[6].dtype), repeat(builder, scale, cells * per)
    return [convert(builder, builder.fmul(part, scale), lane) for part in parts]


@intrinsic
def load_rows(
    _: Any, X: Any, rows: Any, column: Any, count: Any, origin: Any, scale: Any, like: Any
) -> Any:
    """A tile of four rows' `(X[row, column:] - origin[column:]) * scale`, 0 from `count` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        four, cells = cgutils.unpack_tuple(builder, args[1]), tile_of(like).count // 4
        return join(builder, _moved(context, builder, signature.args, args, four, cells, 1))

    intp = types.intp
    return tile_of(like)(X, types.UniTuple(intp, 4), intp, intp, origin, origin.dtype, like), build


@intrinsic
def turn_strip(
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
    """Transpose a strip: `(X[rows[r], column + j] - origin[column + j]) * scale` goes to cell
    `at + j * stride + r` of the tile.

    It writes all STRIP lines, with zeros from line `count` on. It reads and writes rows by the
    64-byte line, and so may go past the end of `rows`.
    """
    group = 512 // tile.dtype.bitwidth

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        picks, (target, start, step) = context.make_array(rows)(context, builder, args[1]), args[6:]
        whole = start.type
        with cgutils.for_range_slice(builder, whole(0), picks.nitems, whole(group)) as (first, _):
            places = (builder.add(first, whole(r)) for r in range(group))
            some = [builder.load(builder.gep(picks.data, [place])) for place in places]
            parts = _moved(context, builder, signature.args, args, some, STRIP, group // STRIP)
            for _ in range(3):  # Dealing the cells into evens and odds three times gives columns.
                deals = zip(parts[::2] * 2, parts[1::2] * 2, [0] * 4 + [1] * 4, strict=True)
                parts = [pick(builder, a, b, range(odd, 2 * group, 2)) for a, b, odd in deals]
            for j, part in enumerate(parts):
                offset = builder.add(builder.add(start, builder.mul(step, whole(j))), first)
                builder.store(part, address_of(context, builder, tile, target, offset, group), 4)

    intp = types.intp
    return types.none(X, rows, intp, intp, origin, origin.dtype, tile, intp, intp), build
