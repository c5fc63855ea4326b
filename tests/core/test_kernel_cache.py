import ast
import os
import subprocess
import sys

import pytest

from simcore.kernels import compiler, isa

PROGRAM = """
import numpy as np
from simcore.engine.groups import group_by
assert group_by(np.array([1, 0, 1]), 2).rows.tolist() == [1, 0, 2]
"""


def run(program, **environment):
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


DAMAGE = {
    "cut short": ("*.nb?", lambda data: data[: len(data) // 2]),
    "a hole in the code": ("*.nbc", lambda data: data[:700] + bytes(600) + data[1300:]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(tmp_path, damage):
    pattern, spoil = DAMAGE[damage]
    run(PROGRAM, NUMBA_CACHE_DIR=str(tmp_path))
    spoiled = {file: spoil(file.read_bytes()) for file in tmp_path.rglob(pattern)}
    for file, data in spoiled.items():
        file.write_bytes(data)
    run(PROGRAM, NUMBA_CACHE_DIR=str(tmp_path))
    assert spoiled and all(file.read_bytes() != data for file, data in spoiled.items())


def test_kernels_run_when_numba_is_told_not_to_compile(tmp_path):
    program = """
import simcore
assert simcore.top_k([[1, 0], [1, 1], [0, 2]], 1, strategy="simd").ids.tolist() == [[1], [0], [1]]
"""
    run(program, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))


def test_the_digest_covers_every_file_that_kernels_import():
    kernels = [file for file in compiler.SOURCES if file.parent.name == "kernels"]
    nodes = [node for file in kernels for node in ast.walk(ast.parse(file.read_text()))]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    covered = {f"simcore.{file.parent.name}.{file.stem}" for file in compiler.SOURCES}
    assert {name for name in imported if name.startswith("simcore")} - covered == {
        "simcore.kernels"
    }


@pytest.mark.parametrize(("has_dot_product", "name"), [(True, "arm-dot"), (False, "portable")])
def test_an_arm_host_gets_its_dot_product(monkeypatch, has_dot_product, name):
    monkeypatch.setattr(isa, "get_host_cpu_features", lambda: "+neon,+fp-armv8,+crc,+lse")
    monkeypatch.setattr(isa, "__cpu_features__", {"ASIMDDP": has_dot_product})
    assert isa.chosen.__wrapped__().name == name
