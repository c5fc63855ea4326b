"""Making vector code that kernels call like functions. Every argument is an int64."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from simcore.kernels.ir import I1, I8, I32, I64, Emitter, Value
from simcore.kernels.isa import chosen

ISA = chosen()


def primitive(returns: Any) -> Callable[[Callable[..., Value]], Any]:
    def define(emit_body: Callable[..., Value]) -> Any:
        def typer(typing_context: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
                return emit_body(Emitter(builder), *values)

            return returns(*[types.int64] * len(arguments)), generate

        typer.__signature__ = inspect.signature(emit_body)  # type: ignore[attr-defined]
        typer.__name__ = emit_body.__name__
        return intrinsic(typer)

    return define


def outlined(emit: Emitter, name: str, arguments: list[Value], body: Callable[..., Value]) -> Value:
    """Call `body` as a function of its own, so that it has the registers to itself."""
    module, name = emit.builder.module, f"simcore_{name}"
    if name not in module.globals:
        function = ir.Function(module, ir.FunctionType(I64, [I64] * len(arguments)), name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        inner = Emitter(ir.IRBuilder(function.append_basic_block()))
        inner.builder.ret(body(inner, *function.args))
    return emit.builder.call(module.globals[name], arguments)


@primitive(types.void)
def prefetch(emit: Emitter, address: Value, size: Value) -> Value:
    with emit.loop(0, size, 64) as offset:
        line = emit.pointer(I8, address, offset)
        emit.call("llvm.prefetch.p0", ir.VoidType(), line, I32(0), I32(3), I32(1))


@primitive(types.int64)
def lowest_bit(emit: Emitter, bits: Value) -> Value:
    return emit.builder.cttz(bits, I1(1))


@intrinsic
def address(typing_context: Any, array: Any, index: Any) -> Any:
    """Where `array[index]` starts."""

    def generate(context: Any, build: Any, signature: Any, values: Any) -> Value:
        fields = context.make_array(array)(context, build, values[0])
        stride = build.extract_value(fields.strides, 0)
        return build.add(build.ptrtoint(fields.data, I64), build.mul(values[1], stride))

    return types.int64(array, types.int64), generate


@primitive(types.int64)
def eight_flags(emit: Emitter, flags: Value) -> Value:
    """Eight bytes of 0 or 1 as one, the first in its highest bit."""
    build = emit.builder
    return build.lshr(build.mul(emit.load(I64, flags), I64(0x8040_2010_0804_0201)), I64(56))
