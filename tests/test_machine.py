"""Containers, other systems and the package's own facts."""

import ctypes
import mmap
import os
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest

import simcore
from simcore import workers
from simcore.bench import peak
from simcore.core import cgroups, memory

V2, V1 = "0::/pod/job", "4:memory:/pod/job\n2:cpu,cpuacct:/pod/job\n1:cpuset:/other"
USED = {
    "pod/job/memory.current": "900",
    "pod/job/memory.stat": "anon 300\nfile 600\nshmem 100\nactive_file 400\ninactive_file 100",
}


@pytest.fixture
def container(tmp_path, monkeypatch):
    def enter(membership, files):
        for name, content in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content + "\n")

    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "MOUNTS", tmp_path)
    workers._cpu_quotas.cache_clear()
    yield enter
    workers._cpu_quotas.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files", "room"),
    [
        (V2, {**USED, "pod/job/memory.max": "1000", "pod/job/memory.high": "max"}, 600),
        (V2, {**USED, "pod/job/memory.max": "max", "pod/job/memory.high": "950"}, 550),
        (V2, {**USED, "pod/job/memory.max": "1000", "pod/job/memory.high": "300"}, 0),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "900",
                "memory/memory.stat": "active_file 0\ntotal_active_file 40\ntotal_inactive_file 10",
            },
            150,
        ),
    ],
)
def test_a_containers_memory_is_its_limit_less_what_cannot_be_dropped(
    container, membership, files, room
):
    container(membership, files)
    assert memory.available() == room


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        (V2, {"pod/job/cpu.max": "max 100000"}, 64),
        (V2, {"pod/job/cpu.max": "250000 100000"}, 3),
        (V2, {"pod/job/cpu.max": "800000 100000", "pod/cpu.max": "10000 100000"}, 1),
        (V2, {"cpu.max": "9900000 100000"}, 64),
        (V1, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000"}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_follow_a_containers_cpu_quota(container, monkeypatch, membership, files, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    container(membership, files)
    assert workers.default_threads() == threads


def test_a_system_without_cgroups_has_no_limits(container):
    assert cgroups.memory_room() == cgroups.cpu_quotas() == []


def test_peak_memory_is_measured_without_glibc_or_proc(monkeypatch, tmp_path):
    monkeypatch.setattr(psutil, "LINUX", False)
    # What ctypes does with the name on Windows.
    monkeypatch.setattr(ctypes, "CDLL", lambda name: "/" in name)
    monkeypatch.setattr(peak, "Path", lambda path: tmp_path / "absent" / "file")
    with peak.PeakMemory() as used:
        # Fresh pages: with no way to trim it, the heap may hold that much from earlier tests.
        taken = np.frombuffer(mmap.mmap(-1, 50_000_000), np.uint8)
        taken[:] = 1
    assert used.bytes > 0.9 * taken.nbytes


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
    assert simcore.__version__ == project["project"]["version"]
