"""The tile as kernels call it, and what they do with its panels and its values."""

from collections.abc import Callable
from typing import Any

from numba import types

from simcore.kernels import tile
from simcore.kernels.intrinsics import ISA, outlined, primitive
from simcore.kernels.ir import F32, I8, I16, I32, I64, Emitter, Value, vector

_HALVINGS = 11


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
        return outlined(
            emit,
            emit_tile.__name__,
            [queries, query_terms, panel, corpus_terms, words, values, masks],
            lambda inner, *operands: emit_tile(inner, ISA, tile.Operands(*operands)),
        )

    return primitive(types.int64)(run)


byte_tile = _tile_primitive(tile.emit_byte_tile)
bit_tile = _tile_primitive(tile.emit_bit_tile)
float_tile = _tile_primitive(tile.emit_float_tile)


@primitive(types.void)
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


@primitive(types.int64)
def at_least(emit: Emitter, values: Value, cutoff: Value) -> Value:
    """A bit for each value, in a row of a tile, that reaches the float at `cutoff`."""
    row = emit.load(vector(F32, ISA.columns), values)
    return emit.bits(
        emit.builder.fcmp_ordered(">=", row, emit.splat(emit.load(F32, cutoff), ISA.columns))
    )


@primitive(types.void)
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


@primitive(types.void)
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


@primitive(types.void)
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


@primitive(types.void)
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
