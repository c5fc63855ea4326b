"""The register tile: a few query rows against one packed panel of corpus rows.

Rows are lists of 32-bit words, each holding four int8 codes, 32 sign bits or one float. A panel
holds word 0 of every corpus row, then word 1, and so on, so one step of the loop loads a few
registers of corpus rows and broadcasts one word of each query.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from simcore.core.rows import NEAR_ONE
from simcore.kernels.ir import F32, I8, I32, I64, Emitter, Value, suffix, vector
from simcore.kernels.isa import InstructionSet, NarrowSums
from simcore.kernels.layout import CODE_SUM, CUTOFF, OFFSET, SCALE, TAIL

FLOAT_LANES = 16


class Operands(NamedTuple):
    """Addresses, but for the count of words."""

    queries: Value  # an address a row
    query_terms: Value  # [term, row]
    panel: Value  # [word, column]
    corpus_terms: Value  # [term, column]
    words: Value
    values: Value  # out: [row, column]
    masks: Value  # out: for each row, a bit for each column that reaches either cutoff


def float_segment(dim: int) -> int:
    return max(512, (dim + 127) // 128 * 16)


def emit_float_segment(emit: Emitter, dim: Value) -> Value:
    rounded = emit.builder.shl(emit.builder.lshr(emit.builder.add(dim, I64(127)), I64(7)), I64(4))
    return emit.maximum(I64(512), rounded)


def float_order(dim: int) -> np.ndarray:
    """The order in which a float panel holds its words.

    A dot product of two rows is summed in 16 lanes, a segment at a time. The tile adds the same
    numbers in the same order, lane after lane, so both give a pair the very same score; and
    short sums keep wide rows accurate.
    """
    words = np.arange(dim)
    return np.lexsort((words % FLOAT_LANES, words // float_segment(dim))).astype(np.int32)


class _Tile:
    def __init__(self, emit: Emitter, isa: InstructionSet, operands: Operands) -> None:
        self.emit, self.build, self.isa, self.operands = emit, emit.builder, isa, operands
        self.ints, self.floats = vector(I32, isa.lanes), vector(F32, isa.lanes)
        self.places = [(row, part) for row in range(isa.rows) for part in range(isa.registers)]
        self.queries = [emit.load(I64, operands.queries, 8 * row) for row in range(isa.rows)]
        self.panel = emit.variable(operands.panel)

    def accumulate(
        self, initial: Callable[[int], Value], step: Callable[..., Value], *words: Any
    ) -> dict[tuple[int, int], Value]:
        """Run `step` over a range of words, with every accumulator in a register."""
        emit, build, isa = self.emit, self.build, self.isa
        starts = [initial(row) for row in range(isa.rows)]
        kind = starts[0].type
        totals = {(row, part): emit.variable(starts[row]) for row, part in self.places}
        with emit.loop(*words) as word:
            panel = build.load(self.panel)
            corpus = [emit.load(kind, panel, 4 * isa.lanes * p) for p in range(isa.registers)]
            for row, address in enumerate(self.queries):
                own = emit.splat(
                    emit.load(kind.element, address, build.shl(word, I64(2))), isa.lanes
                )
                for part, packed in enumerate(corpus):
                    total = totals[row, part]
                    build.store(step(emit, build.load(total), packed, own), total)
            build.store(build.add(panel, I64(4 * isa.columns)), self.panel)
        return {place: build.load(total) for place, total in totals.items()}

    def accumulate_narrow(
        self, initial: Callable[[int], Value], narrow: NarrowSums
    ) -> dict[tuple[int, int], Value]:
        """The same over all the words, with totals in memory and narrow sums in registers."""
        emit, build, words = self.emit, self.build, self.operands.words
        for row, part in self.places:
            self.store(initial(row), row, part)
        whole = build.and_(words, I64(-narrow.run))
        for first, stop, run in (0, whole, narrow.run), (whole, words, 1):
            with emit.loop(first, stop, run) as start:
                self._add_run(narrow, start, run)
        return {place: self.stored(self.ints, *place) for place in self.places}

    def _add_run(self, narrow: NarrowSums, start: Value, run: int) -> None:
        emit, build, isa = self.emit, self.build, self.isa
        panel = build.add(self.operands.panel, build.mul(start, I64(4 * isa.columns)))
        corpus = [
            [emit.load(self.ints, panel, self.offset(word, part)) for part in range(isa.registers)]
            for word in range(run)
        ]
        for row, address in enumerate(self.queries):
            words, sums = (
                build.add(address, build.shl(start, I64(2))),
                [self.ints(None)] * isa.registers,
            )
            for word, parts in enumerate(corpus):
                own = emit.splat(emit.load(I32, words, 4 * word), isa.lanes)
                sums = [narrow.step(emit, *each, own) for each in zip(sums, parts, strict=True)]
            for part, value in enumerate(sums):
                self.store(
                    build.add(self.stored(self.ints, row, part), narrow.widen(emit, value)),
                    row,
                    part,
                )
        # Or LLVM would move the totals into registers, and spill the corpus's words instead.
        build.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], True)

    def store(self, value: Value, row: int, part: int) -> None:
        self.emit.store(value, self.operands.values, self.offset(row, part))

    def stored(self, kind: Any, row: int, part: int) -> Value:
        return self.emit.load(kind, self.operands.values, self.offset(row, part))

    def query_term(self, term: int, row: int) -> Value:
        value = self.emit.load(F32, self.operands.query_terms, 4 * (term * self.isa.rows + row))
        return self.emit.splat(value, self.isa.lanes)

    def corpus_term(self, term: int, part: int) -> Value:
        return self.emit.load(self.floats, self.operands.corpus_terms, self.offset(term, part))

    def offset(self, row: int, part: int) -> int:
        return 4 * (row * self.isa.columns + part * self.isa.lanes)

    def constant(self, value: float) -> Value:
        return self.floats([value] * self.isa.lanes)

    def finish(self, value_at: Callable[[int, int], Value]) -> Value:
        """Store the values and their masks; return a bit for each row whose mask is not empty."""
        emit, build, isa = self.emit, self.build, self.isa
        busy_rows = I64(0)
        for row in range(isa.rows):
            mask = I64(0)
            for part in range(isa.registers):
                value = value_at(row, part)
                own, other = self.query_term(CUTOFF, row), self.corpus_term(CUTOFF, part)
                # A column past the last corpus row has a NaN cutoff, which nothing reaches.
                cutoff = build.select(build.fcmp_ordered("<", own, other), own, other)
                self.store(value, row, part)
                reached = emit.bits(build.fcmp_ordered(">=", value, cutoff))
                mask = build.or_(mask, build.shl(reached, I64(part * isa.lanes)))
            emit.store(mask, self.operands.masks, 8 * row)
            busy = build.zext(build.icmp_unsigned("!=", mask, I64(0)), I64)
            busy_rows = build.or_(busy_rows, build.shl(busy, I64(row)))
        return busy_rows


def emit_byte_tile(emit: Emitter, isa: InstructionSet, operands: Operands) -> Value:
    """Values are upper bounds on the cosine: dot·scale·scale + tail·tail + offset + offset."""
    tile, build = _Tile(emit, isa, operands), emit.builder

    def undo_shift(row: int) -> Value:
        code_sum = build.fptosi(tile.query_term(CODE_SUM, row), tile.ints)
        return build.mul(code_sum, tile.ints([-isa.shift] * isa.lanes))

    if isa.short_dots:
        dots = tile.accumulate_narrow(undo_shift, isa.short_dots)
    else:
        dots = tile.accumulate(undo_shift, isa.dot_step, 0, operands.words, 1)

    def bound(row: int, part: int) -> Value:
        return byte_value(
            emit,
            dots[row, part],
            lambda term: (tile.query_term(term, row), tile.corpus_term(term, part)),
        )

    return tile.finish(bound)


def byte_value(emit: Emitter, dots: Value, both: Callable[[int], tuple[Value, Value]]) -> Value:
    """From `both` rows' terms; the same to the last bit whichever row is the query."""
    build = emit.builder
    rest = emit.multiply_add(*both(TAIL), build.fadd(*both(OFFSET)))
    return emit.multiply_add(build.sitofp(dots, rest.type), build.fmul(*both(SCALE)), rest)


def count_differing(emit: Emitter, total: Value, corpus: Value, query: Value) -> Value:
    """Takes the number of differing bits from each lane's total."""
    differing = emit.builder.xor(corpus, query)
    return emit.builder.sub(
        total, emit.call(f"llvm.ctpop.{suffix(total.type)}", total.type, differing)
    )


def _count_by_byte(emit: Emitter, sums: Value, corpus: Value, query: Value) -> Value:
    build, kind = emit.builder, vector(I8, 4 * sums.type.count)
    counts = emit.call(
        f"llvm.ctpop.{suffix(kind)}", kind, build.bitcast(build.xor(corpus, query), kind)
    )
    return build.bitcast(build.add(build.bitcast(sums, kind), counts), sums.type)


def _negated_byte_sums(emit: Emitter, sums: Value) -> Value:
    build = emit.builder
    for shift, mask in (8, 0x00FF_00FF), (16, 0x0000_FFFF):
        shifts, masks = (sums.type([value] * sums.type.count) for value in (shift, mask))
        sums = build.add(build.and_(sums, masks), build.and_(build.lshr(sums, shifts), masks))
    return build.sub(sums.type(None), sums)


_BYTE_COUNTS = NarrowSums(8, _count_by_byte, _negated_byte_sums)


def emit_bit_tile(emit: Emitter, isa: InstructionSet, operands: Operands) -> Value:
    """Values are Hamming distances, negated so that higher is nearer."""
    tile, build = _Tile(emit, isa, operands), emit.builder

    if isa.lanes < 16:  # only AVX-512 counts the bits of a whole lane at once
        totals = tile.accumulate_narrow(lambda row: tile.ints(None), _BYTE_COUNTS)
    else:
        totals = tile.accumulate(lambda row: tile.ints(None), count_differing, 0, operands.words, 1)
    return tile.finish(lambda row, part: build.sitofp(totals[row, part], tile.floats))


def emit_float_tile(emit: Emitter, isa: InstructionSet, operands: Operands) -> Value:
    """Values are cosines. Those near 1 become 1, for the caller to work out with more care."""
    tile, build = _Tile(emit, isa, operands), emit.builder

    def step(emit: Emitter, total: Value, corpus: Value, query: Value) -> Value:
        return emit.multiply_add(corpus, query, total)

    for place in tile.places:
        tile.store(tile.floats(None), *place)
    length = emit_float_segment(emit, operands.words)
    with emit.loop(0, operands.words, length) as start:
        stop = emit.minimum(build.add(start, length), operands.words)
        with emit.loop(start, emit.minimum(build.add(start, I64(FLOAT_LANES)), stop), 1) as lane:
            sums = tile.accumulate(lambda row: tile.floats(None), step, lane, stop, FLOAT_LANES)
            for place, value in sums.items():
                tile.store(build.fadd(tile.stored(tile.floats, *place), value), *place)

    def cosine(row: int, part: int) -> Value:
        scale = build.fmul(tile.query_term(SCALE, row), tile.corpus_term(SCALE, part))
        value = build.fmul(tile.stored(tile.floats, row, part), scale)
        lowest, near_one = tile.constant(-1), tile.constant(NEAR_ONE)
        value = build.select(build.fcmp_ordered(">", value, lowest), value, lowest)
        return build.select(build.fcmp_ordered(">", value, near_one), tile.constant(1), value)

    return tile.finish(cosine)
