"""Shorthand for writing vector code with llvmlite's IR builder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

Value = Any
I1, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F32 = ir.FloatType()


def vector(element: ir.Type, lanes: int) -> ir.VectorType:
    return ir.VectorType(element, lanes)


def suffix(kind: ir.VectorType) -> str:
    """A vector type as it is spelled in the name of an LLVM intrinsic."""
    return f"v{kind.count}{kind.element.intrinsic_name}"


class Emitter:
    """An IR builder that works with plain integer addresses."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def call(self, name: str, returns: ir.Type, *arguments: Value) -> Value:
        signature = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def pointer(self, kind: ir.Type, address: Value, offset: Value | int = 0) -> Value:
        base = self.builder.inttoptr(address, I8.as_pointer())
        moved = self.builder.gep(base, [I64(offset) if isinstance(offset, int) else offset])
        return self.builder.bitcast(moved, kind.as_pointer())

    def load(self, kind: ir.Type, address: Value, offset: Value | int = 0) -> Value:
        return self.builder.load(self.pointer(kind, address, offset), align=4)

    def store(self, value: Value, address: Value, offset: Value | int = 0) -> None:
        self.builder.store(value, self.pointer(value.type, address, offset), align=4)

    def shuffle(self, first: Value, second: Value, picks: list[int]) -> Value:
        return self.builder.shuffle_vector(first, second, vector(I32, len(picks))(picks))

    def splat(self, value: Value, lanes: int) -> Value:
        single = self.builder.insert_element(vector(value.type, lanes)(None), value, I32(0))
        return self.shuffle(single, single, [0] * lanes)

    def multiply_add(self, a: Value, b: Value, addend: Value) -> Value:
        return self.call(f"llvm.fmuladd.{suffix(a.type)}", a.type, a, b, addend)

    def bits(self, flags: Value) -> Value:
        """A vector of booleans as the low bits of an int64."""
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(flags.type.count)), I64)

    def minimum(self, a: Value, b: Value) -> Value:
        return self.builder.select(self.builder.icmp_signed("<", a, b), a, b)

    def maximum(self, a: Value, b: Value) -> Value:
        return self.builder.select(self.builder.icmp_signed(">", a, b), a, b)

    def variable(self, initial: Value) -> Value:
        slot = cgutils.alloca_once(self.builder, initial.type)
        self.builder.store(initial, slot)
        return slot

    @contextmanager
    def loop(self, start: Value | int, stop: Value, step: Value | int) -> Iterator[Value]:
        start, step = (I64(bound) if isinstance(bound, int) else bound for bound in (start, step))
        with cgutils.for_range_slice(self.builder, start, stop, step, I64) as (index, _):
            yield index
