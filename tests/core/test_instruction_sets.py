import os
import subprocess
import sys

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from simcore.kernels import tile
from simcore.kernels.ir import I64, Emitter
from simcore.kernels.isa import INSTRUCTION_SETS

X86_TARGETS = {
    "avx-vnni": ("haswell", "+avx2,+fma,+avxvnni"),
    "avx2": ("haswell", "+avx2,+fma"),
    "portable": ("generic", ""),
}

PROGRAM = """
import sys, numpy, simcore
from simcore.core.rows import read_rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.corpus.synthetic import synthetic
from simcore.engine import dense
from simcore.engine.encoding import as_bytes
from simcore.kernels.isa import chosen
from simcore.testing import check_strategy

assert chosen().name == sys.argv[1]
for spec in "simd", "cells:cells=3,probes=2", "lsh:nbits=352", "graph":
    check_strategy(spec)
rows = synthetic(16_000, 200)
screened, plain = (simcore.top_k(rows, strategy=spec).scores for spec in ("simd", "chunked"))
assert numpy.abs(screened - plain).max() < 1e-5

# Long runs of full-size codes with one sign are what would overflow a narrow sum.
rng = numpy.random.default_rng(0)
signs = numpy.repeat(rng.choice([-1, 1], (300, 13)), 16, axis=1)[:, :203]
signs[100:200] *= rng.choice([-1, 1], 203)
rows = Source.of(read_rows(signs * (1 + 0.02 * rng.random(signs.shape)), Workers()))
block = as_bytes(rows, numpy.zeros(203, "f4"), Workers())
dense.matrix(block, block, bounds := numpy.empty((300, 300), "f4"), Workers())
slack = bounds - simcore.matrix(rows.vectors.source)
assert 0 <= slack.min() and slack.max() < 0.1
"""


@pytest.mark.parametrize("name", X86_TARGETS)
def test_conformance_on_a_lesser_instruction_set(name):
    cpu, features = X86_TARGETS[name]
    host = llvm.get_host_cpu_features()
    if not all(host.get(feature[1:]) for feature in features.split(",") if feature):
        pytest.skip(f"this CPU cannot run {name}")
    forced = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, name], env=forced, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("name", "triple", "features", "instruction"),
    [
        ("avx512-vnni", "x86_64-linux-gnu", "+avx512bw,+avx512vnni", "vpdpbusd"),
        ("avx-vnni", "x86_64-linux-gnu", "+avx2,+avxvnni", "vpdpbusd"),
        ("avx2", "x86_64-linux-gnu", "+avx2", "vpmaddubsw"),
        ("arm-dot", "aarch64-linux-gnu", "+dotprod", "sdot"),
    ],
)
def test_the_tile_compiles_to_its_instruction(name, triple, features, instruction):
    isa = next(candidate for candidate in INSTRUCTION_SETS if candidate.name == name)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(I64, [I64] * len(tile.Operands._fields)), "tile")
    emit = Emitter(ir.IRBuilder(function.append_basic_block()))
    emit.builder.ret(tile.emit_byte_tile(emit, isa, tile.Operands(*function.args)))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        target = llvm.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip(f"this llvmlite has no {triple} back end")
    assembly = target.create_target_machine(features=features).emit_assembly(
        llvm.parse_assembly(str(module))
    )
    assert assembly.count(instruction) >= isa.rows * isa.registers
