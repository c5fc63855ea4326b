"""Vector operations that kernels call like functions. Every argument is an int64."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from simcore.kernels import tile
from simcore.kernels.ir import F32, I1, I8, I16, I32, I64, Emitter, Value, suffix, vector
from simcore.kernels.isa import chosen
from simcore.kernels.layout import CODE_SUM, CUTOFF, KEY_LANES, UNLOCKED

ISA = chosen()
ROWS_AT_ONCE = 8
_HALVINGS = 11


def _primitive(returns: Any) -> Callable[[Callable[..., Value]], Any]:
    def define(emit_body: Callable[..., Value]) -> Any:
        def typer(typing_context: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
                return emit_body(Emitter(builder), *values)

            return returns(*[types.int64] * len(arguments)), generate

        typer.__signature__ = inspect.signature(emit_body)  # type: ignore[attr-defined]
        typer.__name__ = emit_body.__name__
        return intrinsic(typer)

    return define


def _outlined(
    emit: Emitter, name: str, arguments: list[Value], body: Callable[..., Value]
) -> Value:
    """Call `body` as a function of its own, so that the caller's variables leave it the registers."""
    module, name = emit.builder.module, f"simcore_{name}"
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(I64, [I64] * len(arguments)), name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        inner = Emitter(ir.IRBuilder(function.append_basic_block()))
        inner.builder.ret(body(inner, *function.args))
    return emit.builder.call(module.globals[name], arguments)


def _tile_primitive(emit_tile: Callable[..., Value]) -> Any:
    def run(
        emit: Emitter,
        queries: Value,
        query_terms: Value,
        panel: Value,
        corpus_terms: Value,
        words: Value,
        values: Value,
        masks: Value,
    ) -> Value:
        return _outlined(
            emit,
            emit_tile.__name__,
            [queries, query_terms, panel, corpus_terms, words, values, masks],
            lambda inner, *operands: emit_tile(inner, ISA, tile.Operands(*operands)),
        )

    return _primitive(types.int64)(run)


byte_tile = _tile_primitive(tile.emit_byte_tile)
bit_tile = _tile_primitive(tile.emit_bit_tile)
float_tile = _tile_primitive(tile.emit_float_tile)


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


@_primitive(types.float32)
def float_dot(emit: Emitter, a: Value, b: Value, dim: Value) -> Value:
    return _lane_sum(emit, a, b, dim, lambda sums, x, y: emit.multiply_add(x, y, sums))


@_primitive(types.float32)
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


@_primitive(types.int32)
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
        parts = [emit.shuffle(*parts[at : at + 2], picks) for at in range(0, len(parts), 2)]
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


@_primitive(types.int64)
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
    return _outlined(emit, "byte_values", operands, _emit_byte_values)


def _emit_holds(emit: Emitter, ranked: Value, size: Value, row: Value) -> Value:
    build, keys = emit.builder, vector(I64, KEY_LANES)
    wanted = emit.splat(build.trunc(row, I32), KEY_LANES)
    found = emit.variable(I64(0))
    with emit.loop(0, size, 8 * KEY_LANES) as offset:
        ids = build.trunc(emit.load(keys, ranked, offset), vector(I32, KEY_LANES))
        same = emit.bits(build.icmp_signed("==", ids, wanted))
        not_the_lock = build.select(build.icmp_signed("==", offset, I64(0)), I64(-2), I64(-1))
        build.store(build.or_(build.load(found), build.and_(same, not_the_lock)), found)
    return build.icmp_unsigned("!=", build.load(found), I64(0))


holds = _primitive(types.boolean)(_emit_holds)
"""Whether a ranked list of `size` bytes names this row."""


def _emit_insert(emit: Emitter, ranked: Value, size: Value, key: Value) -> None:
    # Without branches: each slot keeps its key, takes the new one or takes its neighbor's.
    build, keys = emit.builder, vector(I64, KEY_LANES)
    new, previous = emit.splat(key, KEY_LANES), emit.variable(keys([UNLOCKED + 1] * KEY_LANES))
    with emit.loop(0, size, 8 * KEY_LANES) as offset:
        current = emit.load(keys, ranked, offset)
        picks = list(range(KEY_LANES - 1, 2 * KEY_LANES - 1))
        neighbors = emit.shuffle(build.load(previous), current, picks)
        emit.store(emit.minimum(current, emit.maximum(neighbors, new)), ranked, offset)
        build.store(current, previous)


insert_own_key = _primitive(types.void)(_emit_insert)
"""Put a new key in its place in a ranked list that no other thread uses."""


@_primitive(types.void)
def insert_key(emit: Emitter, ranked: Value, size: Value, key: Value, shared: Value) -> Value:
    """Put a key in its place in a ranked list, unless its row is there. A `shared` list is locked."""
    build = emit.builder
    lock, locks = emit.pointer(I64, ranked), build.icmp_signed("!=", shared, I64(0))
    waiting, locked = build.append_basic_block(), build.append_basic_block()
    build.cbranch(locks, waiting, locked)
    build.position_at_end(waiting)
    before = build.atomic_rmw("xchg", lock, I64(UNLOCKED + 1), "acquire")
    build.cbranch(build.icmp_signed("==", before, I64(UNLOCKED)), locked, waiting)
    build.position_at_end(locked)
    with build.if_then(build.not_(_emit_holds(emit, ranked, size, key))):
        _emit_insert(emit, ranked, size, key)
    with build.if_then(locks):
        build.store_atomic(I64(UNLOCKED), lock, "release", 8)


@_primitive(types.void)
def append_key(emit: Emitter, bin_: Value, size: Value, key: Value) -> Value:
    """Count a key in a shared bin, which is its count, its cutoff and then the keys that fit."""
    build = emit.builder
    count = build.atomic_rmw("add", emit.pointer(I64, bin_), I64(1), "monotonic")
    offset = build.shl(build.add(count, I64(2)), I64(3))
    with build.if_then(build.icmp_signed("<", offset, size)):
        emit.store(key, bin_, offset)


@_primitive(types.void)
def prefetch(emit: Emitter, address: Value, size: Value) -> Value:
    with emit.loop(0, size, 64) as offset:
        line = emit.pointer(I8, address, offset)
        emit.call("llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))


@_primitive(types.void)
def hamming_distances(
    emit: Emitter, code: Value, panels: Value, count: Value, words: Value, out: Value
) -> Value:
    """From one code to each in `count` panels, as uint16."""
    build, lanes, ints = emit.builder, ISA.lanes, vector(I32, ISA.lanes)
    with emit.loop(0, count, 1) as panel:
        totals = [emit.variable(ints(None)) for _ in range(ISA.registers)]
        with emit.loop(0, words, 1) as word:
            place = build.mul(build.add(build.mul(panel, words), word), I64(4 * ISA.columns))
            own = emit.splat(emit.load(I32, code, build.shl(word, I64(2))), lanes)
            for part, total in enumerate(totals):
                theirs = emit.load(ints, build.add(panels, place), 4 * lanes * part)
                build.store(tile.count_differing(emit, build.load(total), theirs, own), total)
        target = build.add(out, build.mul(panel, I64(2 * ISA.columns)))
        for part, total in enumerate(totals):
            distances = build.trunc(build.sub(ints(None), build.load(total)), vector(I16, lanes))
            emit.store(distances, target, 2 * lanes * part)


@_primitive(types.int64)
def at_least(emit: Emitter, values: Value, cutoff: Value) -> Value:
    """A bit for each value, in a row of a tile, that reaches the float at `cutoff`."""
    row = emit.load(vector(F32, ISA.columns), values)
    return emit.bits(
        emit.builder.fcmp_ordered(">=", row, emit.splat(emit.load(F32, cutoff), ISA.columns))
    )


@_primitive(types.void)
def bisect_cutoffs(
    emit: Emitter, tiles: Value, count: Value, wanted: Value, bounds: Value, cutoffs: Value
) -> Value:
    """For each row of `count` tiles, a cutoff that `wanted` values reach, and few more.

    It is sought between the two floats at `bounds`; where none is found, it stays as it was.
    """
    build, size = emit.builder, 4 * ISA.rows * ISA.columns
    floats, ints = vector(F32, ISA.rows), vector(I32, ISA.rows)
    low, high = (emit.variable(emit.splat(emit.load(F32, bounds, at), ISA.rows)) for at in (0, 4))
    with emit.loop(0, I64(_HALVINGS), 1):
        middle = build.fmul(build.fadd(build.load(low), build.load(high)), floats([0.5] * ISA.rows))
        totals = [emit.variable(I64(0)) for _ in range(ISA.rows)]
        with emit.loop(0, build.mul(count, I64(size)), size) as offset:
            for row, total in enumerate(totals):
                line = emit.load(
                    vector(F32, ISA.columns), build.add(tiles, offset), size * row // ISA.rows
                )
                cutoff = emit.shuffle(middle, middle, [row] * ISA.columns)
                reached = build.ctpop(emit.bits(build.fcmp_ordered(">=", line, cutoff)))
                build.store(build.add(build.load(total), reached), total)
        counts = ints(None)
        for row, total in enumerate(totals):
            counts = build.insert_element(counts, build.trunc(build.load(total), I32), I32(row))
        enough = build.icmp_signed(">=", counts, emit.splat(build.trunc(wanted, I32), ISA.rows))
        build.store(build.select(enough, middle, build.load(low)), low)
        build.store(build.select(enough, build.load(high), middle), high)
        emit.store(build.select(enough, middle, emit.load(floats, cutoffs)), cutoffs)


@_primitive(types.void)
def store_tile(emit: Emitter, values: Value, target: Value, stride: Value) -> Value:
    for row in range(ISA.rows):
        line = emit.load(vector(F32, ISA.columns), values, 4 * row * ISA.columns)
        emit.store(line, target, emit.builder.mul(stride, I64(row)))


def _transposed(emit: Emitter, rows: list[Value]) -> list[Value]:
    """The columns of a power of two of vectors, end to end in as many vectors."""
    lanes, half = rows[0].type.count, len(rows) // 2
    zipped = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
    # Interleaving the two halves of the list, log2(rows) times, transposes it.
    for _ in range(half.bit_length()):
        rows = [
            emit.shuffle(rows[row], rows[row + half], picks)
            for row in range(half)
            for picks in (zipped[:lanes], zipped[lanes:])
        ]
    return rows


@_primitive(types.void)
def pack_codes(emit: Emitter, addresses: Value, target: Value, words: Value, shift: Value) -> Value:
    """Write `ISA.lanes` rows as columns of a panel, with `shift` added to each byte.

    It goes on to a whole number of vectors, so both the rows and the panel need padding.
    """
    build, lanes = emit.builder, ISA.lanes
    ints, codes = vector(I32, lanes), vector(I8, 4 * lanes)
    shifts = emit.splat(build.trunc(shift, I8), 4 * lanes)
    starts = [emit.load(I64, addresses, 8 * row) for row in range(lanes)]
    with emit.loop(0, words, lanes) as word:
        rows = [emit.load(codes, start, build.shl(word, I64(2))) for start in starts]
        rows = [build.bitcast(build.add(row, shifts), ints) for row in rows]
        first = build.add(target, build.mul(word, I64(4 * ISA.columns)))
        for step, line in enumerate(_transposed(emit, rows)):
            emit.store(line, first, 4 * ISA.columns * step)


@_primitive(types.void)
def store_transposed(emit: Emitter, values: Value, target: Value, stride: Value) -> Value:
    lanes = ISA.lanes
    for first in range(0, ISA.columns, lanes):
        rows = [
            emit.load(vector(F32, lanes), values, 4 * (row * ISA.columns + first))
            for row in range(ISA.rows)
        ]
        rows = _transposed(emit, rows + rows[-1:] * ((1 << (ISA.rows - 1).bit_length()) - ISA.rows))
        for column in range(lanes):
            part, start = divmod(column * len(rows), lanes)
            following = rows[min(part + 1, len(rows) - 1)]
            line = emit.shuffle(rows[part], following, list(range(start, start + ISA.rows)))
            emit.store(line, target, emit.builder.mul(stride, I64(first + column)))


@_primitive(types.int64)
def lowest_bit(emit: Emitter, bits: Value) -> Value:
    return emit.builder.cttz(bits, I1(1))


def _swap_order(emit: Emitter, bits: Value) -> Value:
    build = emit.builder
    return build.xor(bits, build.and_(build.ashr(bits, I32(31)), I32(0x7FFF_FFFF)))


@intrinsic
def make_key(typing_context: Any, score: Any, row: Any) -> Any:
    """See `simcore.core.keys` for the form."""

    def generate(context: Any, build: Any, signature: Any, values: Any) -> Value:
        bits = _swap_order(Emitter(build), build.bitcast(build.fsub(F32(0), values[0]), I32))
        return build.or_(build.shl(build.zext(bits, I64), I64(32)), values[1])

    return types.int64(types.float32, types.int64), generate


@_primitive(types.float32)
def key_score(emit: Emitter, key: Value) -> Value:
    build = emit.builder
    bits = _swap_order(emit, build.trunc(build.ashr(key, I64(32)), I32))
    return build.fsub(F32(0), build.bitcast(bits, F32))


@intrinsic
def address(typing_context: Any, array: Any, index: Any) -> Any:
    """Where `array[index]` starts."""

    def generate(context: Any, build: Any, signature: Any, values: Any) -> Value:
        fields = context.make_array(array)(context, build, values[0])
        stride = build.extract_value(fields.strides, 0)
        return build.add(build.ptrtoint(fields.data, I64), build.mul(values[1], stride))

    return types.int64(array, types.int64), generate
