"""Products of one row with another, or with a few."""

from collections.abc import Callable

from numba import types

from simcore.kernels import tile
from simcore.kernels.intrinsics import ISA, outlined, primitive
from simcore.kernels.ir import F32, I8, I32, I64, Emitter, Value, suffix, vector
from simcore.kernels.layout import CODE_SUM, CUTOFF

ROWS_AT_ONCE = 8


def _lane_sum(emit: Emitter, a: Value, b: Value, dim: Value, step: Callable[..., Value]) -> Value:
    """Sum over two float rows in the order that `tile.float_order` describes."""
    build, lanes = emit.builder, tile.FLOAT_LANES
    floats = vector(F32, lanes)
    total = emit.variable(F32(0))
    length = tile.emit_float_segment(emit, dim)

    def add(sums: Value, word: Value, load: Callable[[Value, Value], Value]) -> None:
        offset = build.shl(word, I64(2))
        build.store(step(build.load(sums), load(a, offset), load(b, offset)), sums)

    with emit.loop(0, dim, length) as start:
        stop = emit.minimum(build.add(start, length), dim)
        whole = build.and_(stop, I64(-lanes))
        sums = emit.variable(floats(None))
        with emit.loop(start, whole, lanes) as word:
            add(sums, word, lambda address, offset: emit.load(floats, address, offset))
        with build.if_then(build.icmp_signed("<", whole, stop)):
            left = emit.splat(build.trunc(build.sub(stop, whole), I32), lanes)
            inside = build.icmp_signed("<", vector(I32, lanes)(list(range(lanes))), left)
            name = f"llvm.masked.load.{suffix(floats)}.p0"

            def load_inside(address: Value, offset: Value) -> Value:
                pointer = emit.pointer(floats, address, offset)
                return emit.call(name, floats, pointer, I32(4), inside, floats(None))

            add(sums, whole, load_inside)
        in_order = f"llvm.vector.reduce.fadd.{suffix(floats)}"
        build.store(emit.call(in_order, F32, build.load(total), build.load(sums)), total)
    return build.load(total)


@primitive(types.float32)
def float_dot(emit: Emitter, a: Value, b: Value, dim: Value) -> Value:
    return _lane_sum(emit, a, b, dim, lambda sums, x, y: emit.multiply_add(x, y, sums))


@primitive(types.float32)
def unit_distance_squared(
    emit: Emitter, a: Value, a_scale: Value, b: Value, b_scale: Value, dim: Value
) -> Value:
    """|a·scale - b·scale|², given the addresses of the rows and of their scales."""
    build = emit.builder
    scales = [emit.splat(emit.load(F32, scale), tile.FLOAT_LANES) for scale in (a_scale, b_scale)]

    def step(sums: Value, x: Value, y: Value) -> Value:
        gap = build.fsub(build.fmul(x, scales[0]), build.fmul(y, scales[1]))
        return emit.multiply_add(gap, gap, sums)

    return _lane_sum(emit, a, b, dim, step)


@primitive(types.int32)
def shifted_byte_dot(emit: Emitter, query: Value, other: Value, size: Value) -> Value:
    """The dot product of int8 rows, with `ISA.shift` added to the other's codes."""
    build, width = emit.builder, 4 * ISA.lanes
    ints, codes = vector(I32, ISA.lanes), vector(I8, width)
    total = emit.variable(ints(None))
    with emit.loop(0, size, width) as offset:
        shifted = build.add(emit.load(codes, other, offset), codes([ISA.shift] * width))
        own = emit.load(ints, query, offset)
        build.store(ISA.dot_step(emit, build.load(total), build.bitcast(shifted, ints), own), total)
    return emit.call(f"llvm.vector.reduce.add.{suffix(ints)}", I32, build.load(total))


def _emit_byte_values(emit: Emitter, *operands: Value) -> Value:
    query, query_terms, codes, size, terms, stride, rows, count, out = operands
    build, width, group = emit.builder, 4 * ISA.lanes, min(ISA.lanes, ROWS_AT_ONCE)
    ints, last = vector(I32, ISA.lanes), build.sub(count, I64(1))
    with emit.loop(0, count, group) as first:
        places = [emit.minimum(build.add(first, I64(lane)), last) for lane in range(group)]
        ids = [build.zext(emit.load(I32, rows, build.shl(at, I64(2))), I64) for at in places]
        starts = [build.add(codes, build.mul(row, size)) for row in ids]
        totals = [emit.variable(ints(None)) for _ in ids]
        with emit.loop(0, size, width) as offset:
            own = emit.load(vector(I8, width), query, offset)
            own = build.bitcast(build.add(own, own.type([ISA.shift] * width)), ints)
            for start, total in zip(starts, totals, strict=True):
                theirs = emit.load(ints, start, offset)
                build.store(ISA.dot_step(emit, build.load(total), own, theirs), total)
        each = [emit.load(vector(F32, CUTOFF), terms, build.mul(row, stride)) for row in ids]
        joined = _joined(emit, each)
        theirs = [
            emit.shuffle(joined, joined, list(range(term, CUTOFF * group, CUTOFF)))
            for term in range(CUTOFF)
        ]
        ours = [emit.splat(emit.load(F32, query_terms, 4 * term), group) for term in range(CUTOFF)]
        dots = _sums(emit, [build.load(total) for total in totals])
        shifts = build.mul(
            build.fptosi(theirs[CODE_SUM], dots.type), dots.type([ISA.shift] * group)
        )
        values = tile.byte_value(
            emit, build.sub(dots, shifts), list(zip(ours, theirs, strict=True)).__getitem__
        )
        emit.store(values, out, build.shl(first, I64(2)))
    return count


def _joined(emit: Emitter, parts: list[Value]) -> Value:
    while len(parts) > 1:
        picks = list(range(2 * parts[0].type.count))
        parts = [emit.shuffle(parts[at], parts[at + 1], picks) for at in range(0, len(parts), 2)]
    return parts[0]


def _sums(emit: Emitter, vectors: list[Value]) -> Value:
    """A lane for each vector's sum. Adding them up together takes a third of the steps."""
    count = len(vectors)
    while len(vectors) > 1 or vectors[0].type.count > count:
        lanes = vectors[0].type.count * min(2, len(vectors))
        halves = list(range(0, lanes, 2)), list(range(1, lanes, 2))
        pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
        vectors = [emit.builder.add(*(emit.shuffle(a, b, h) for h in halves)) for a, b in pairs]
    return vectors[0]


@primitive(types.int64)
def byte_values(
    emit: Emitter,
    query: Value,
    query_terms: Value,
    codes: Value,
    size: Value,
    terms: Value,
    stride: Value,
    rows: Value,
    count: Value,
    out: Value,
) -> Value:
    """The byte tile's values for one query and `count` scattered rows, numbered in int32.

    A row's codes take `size` bytes, and its terms lie `stride` after the last row's. A query byte
    of `-ISA.shift` adds nothing. `out` needs room for `ROWS_AT_ONCE` more.
    """
    operands = [query, query_terms, codes, size, terms, stride, rows, count, out]
    return outlined(emit, "byte_values", operands, _emit_byte_values)
