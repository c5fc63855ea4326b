"""Keys, and the lists that hold them."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from simcore.kernels.intrinsics import primitive
from simcore.kernels.ir import F32, I32, I64, Emitter, Value, vector
from simcore.kernels.layout import KEY_LANES, UNLOCKED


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


holds = primitive(types.boolean)(_emit_holds)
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


insert_own_key = primitive(types.void)(_emit_insert)
"""Put a new key in its place in a ranked list that no other thread uses."""


@primitive(types.void)
def insert_key(emit: Emitter, ranked: Value, size: Value, key: Value, shared: Value) -> Value:
    """Put a key in order in a ranked list, unless its row is there; if `shared`, under a lock."""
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


@primitive(types.void)
def append_key(emit: Emitter, bin_: Value, size: Value, key: Value) -> Value:
    """Count a key in a shared bin, which is its count, its cutoff and then the keys that fit."""
    build = emit.builder
    count = build.atomic_rmw("add", emit.pointer(I64, bin_), I64(1), "monotonic")
    offset = build.shl(build.add(count, I64(2)), I64(3))
    with build.if_then(build.icmp_signed("<", offset, size)):
        emit.store(key, bin_, offset)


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


@primitive(types.float32)
def key_score(emit: Emitter, key: Value) -> Value:
    build = emit.builder
    bits = _swap_order(emit, build.trunc(build.ashr(key, I64(32)), I32))
    return build.fsub(F32(0), build.bitcast(bits, F32))
