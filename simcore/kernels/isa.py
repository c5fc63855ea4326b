"""The instruction sets: each one's register tile, and its way to multiply bytes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from numba import config
from numba.core.codegen import get_host_cpu_features
from numpy._core._multiarray_umath import __cpu_features__

from simcore.kernels.ir import I8, I16, I32, Emitter, Value, suffix, vector

DotStep = Callable[[Emitter, Value, Value, Value], Value]
"""Adds the product of four corpus bytes and four query bytes to each int32 lane."""


class NarrowSums(NamedTuple):
    """Sums that stay in parts of a lane for `run` words, and are only then added to its total."""

    run: int
    step: DotStep
    widen: Callable[[Emitter, Value], Value]


@dataclass(frozen=True)
class InstructionSet:
    name: str
    features: frozenset[str]
    lanes: int
    """32-bit lanes in a register."""
    rows: int
    registers: int
    """A tile holds `rows` × `registers` accumulators."""
    levels: int
    """Codes run from -levels to levels."""
    shift: int
    """Added to the corpus's codes, where the instruction wants one side unsigned."""
    dot_step: DotStep
    short_dots: NarrowSums | None = None
    """A quicker way for the tile, in int16. `quantize` then scales rows so that none overflows."""

    @property
    def columns(self) -> int:
        return self.lanes * self.registers


def _as_bytes(emit: Emitter, *words: Value) -> list[Value]:
    return [emit.builder.bitcast(word, vector(I8, 4 * word.type.count)) for word in words]


def _vnni(emit: Emitter, total: Value, corpus: Value, query: Value) -> Value:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * total.type.count}"
    return emit.call(name, total.type, total, *_as_bytes(emit, corpus, query))


def _avx2_twos(emit: Emitter, sums: Value, corpus: Value, query: Value) -> Value:
    build, shorts = emit.builder, vector(I16, 16)
    twos = emit.call("llvm.x86.avx2.pmadd.ub.sw", shorts, *_as_bytes(emit, corpus, query))
    return build.bitcast(build.add(build.bitcast(sums, shorts), twos), sums.type)


def _avx2_widen(emit: Emitter, sums: Value) -> Value:
    shorts = vector(I16, 16)
    halves = emit.builder.bitcast(sums, shorts)
    return emit.call("llvm.x86.avx2.pmadd.wd", sums.type, halves, shorts([1] * 16))


def _avx2(emit: Emitter, total: Value, corpus: Value, query: Value) -> Value:
    twos = _avx2_twos(emit, total.type(None), corpus, query)
    return emit.builder.add(total, _avx2_widen(emit, twos))


def _arm_dot(emit: Emitter, total: Value, corpus: Value, query: Value) -> Value:
    operands = _as_bytes(emit, corpus, query)
    name = f"llvm.aarch64.neon.sdot.{suffix(total.type)}.{suffix(operands[0].type)}"
    return emit.call(name, total.type, total, *operands)


def _portable(emit: Emitter, total: Value, corpus: Value, query: Value) -> Value:
    # Only shifts, multiplies and adds within lanes, which every vector unit has. The sum of two
    # products of codes fits in 16 bits.
    build, lanes = emit.builder, total.type.count
    shorts = vector(I16, 2 * lanes)

    def halves(value: Value, width: int) -> tuple[Value, Value]:
        half = value.type([width] * value.type.count)
        return build.ashr(build.shl(value, half), half), build.ashr(value, half)

    low, high = zip(*(halves(build.bitcast(w, shorts), 8) for w in (corpus, query)), strict=True)
    twos = build.add(build.mul(*low), build.mul(*high))
    return build.add(total, build.add(*halves(build.bitcast(twos, vector(I32, lanes)), 16)))


def _needs(features: str) -> frozenset[str]:
    return frozenset(features.split())


INSTRUCTION_SETS = (
    InstructionSet("avx512-vnni", _needs("avx512bw avx512vnni"), 16, 8, 3, 127, 128, _vnni),
    InstructionSet("avx-vnni", _needs("avx2 avxvnni"), 8, 4, 3, 127, 128, _vnni),
    # vpmaddubsw saturates at 32,767, and 2 · 180 · 90 is just below that.
    InstructionSet(
        "avx2", _needs("avx2"), 8, 6, 2, 90, 90, _avx2, NarrowSums(4, _avx2_twos, _avx2_widen)
    ),
    InstructionSet("arm-dot", _needs("dotprod"), 4, 6, 4, 127, 0, _arm_dot),
    InstructionSet("portable", _needs(""), 4, 4, 2, 127, 0, _portable),
)


@cache
def chosen() -> InstructionSet:
    """The best set that numba may emit; NUMBA_CPU_NAME and NUMBA_CPU_FEATURES narrow it."""
    flags = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    present = {flag[1:] for flag in flags.split(",") if flag.startswith("+")}
    if config.CPU_FEATURES is None and __cpu_features__.get("ASIMDDP"):
        present.add("dotprod")  # LLVM does not list it among an Arm host's features
    return next(candidate for candidate in INSTRUCTION_SETS if candidate.features <= present)
