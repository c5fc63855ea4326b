"""Made-up results whose shape is known, so that what the report says can be checked."""

import datetime
import itertools
import json
import subprocess
from typing import ClassVar

import numpy as np
import pytest

from simcore.bench import asv_units, table

EXACT = {
    "simd": 0.1,
    "auto": 0.102,
    "chunked": 0.6,
    "matmul": 1.4,
    "faiss-flat": 1.5,
    "sklearn": 1.55,
}
# Family: the parameter that is swept, and seconds and recall at the largest size for each value.
APPROXIMATE = {
    "cells": ("probes", {2: (0.03, 0.82), 4: (0.04, 0.93), 8: (0.05, 0.96), 16: (0.08, 0.995)}),
    "lsh": ("nbits", {16: (0.06, 0.1), 64: (0.08, 0.6), 256: (0.12, 0.91), 512: (0.2, 0.97)}),
    "buckets": ("nbits", {8: (0.3, 0.95), 12: (0.15, 0.8), 16: (0.35, 0.6)}),
    "faiss-lsh": ("nbits", {64: (0.2, 0.5), 256: (0.3, 0.85), 512: (0.4, 0.96)}),
    "faiss-hnsw": ("ef", {16: (0.45, 0.95), 32: (0.5, 0.98), 64: (0.7, 0.996)}),
    "usearch": ("ef", {16: (0.47, 0.94), 32: (0.52, 0.981), 64: (0.72, 0.995)}),
}
PEERS = ("faiss", "sklearn", "usearch")


def case(spec, seconds, recall, n=16_000, **columns):
    scale, family = n / 16_000, spec.partition(":")[0]
    seconds *= scale**2
    return {
        "dataset": "made-up",
        "job": "top-k",
        "k": 10,
        "n": n,
        "dim": 384,
        "strategy": spec,
        "label": spec,
        "exact": family in EXACT,
        "peer": family.startswith(PEERS),
        "threads": 2,
        "seconds": seconds,
        "seconds_low": seconds * 0.97,
        "seconds_high": seconds * 1.03,
        "recall": recall,
        "recall_low": recall - (1 - recall) / 10,
        "recall_high": recall + (1 - recall) / 10,
        "peak_mb": 10 * len(spec) * scale,
        "machine": "a test machine",
        "date": datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC),
    } | columns


def hashing(nbits, n):
    used = min(2**nbits, n)
    true = np.linspace(-0.1, 1, 30)
    return {
        "index_bytes": n * nbits / 8,
        "buckets_used": used,
        "bucket_mean": n / used,
        "bucket_largest": 5 * n / used,
        "estimates": [(a, min(1, a + (-1) ** i / nbits**0.5)) for i, a in enumerate(true)],
    }


@pytest.fixture
def results_of():
    return lambda *cases: table.frame(case(*each[:3], **dict(*each[3:])) for each in cases)


@pytest.fixture(scope="session")
def results():
    rows = []
    for n in (1000, 4000, 16_000):
        rows += [case(spec, seconds, 1, n) for spec, seconds in EXACT.items()]
        for family, (parameter, points) in APPROXIMATE.items():
            for value, point in points.items():
                facts = hashing(value, n) if family in ("lsh", "buckets") else {}
                rows.append(case(f"{family}:{parameter}={value}", *point, n, **facts))
    rows.append(case("simd", 0.19, 1, threads=1))
    rows.append(case("loops", np.nan, np.nan, status="timeout", reason="a call took over 120 s"))
    return table.frame(rows)


class Project:
    """A repository with results as asv stores them for simcore's suites."""

    WORKLOAD: ClassVar = {"dataset": "synthetic", "job": "top-k", "dim": 384, "k": 10, "queries": 0}
    METRICS: ClassVar = {
        "jobs.TopK.time_job": ("seconds", "seconds"),
        "jobs.TopK.track_recall_loss": ("recall", asv_units.LOSS_UNIT),
    }

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"
        self.results.mkdir()
        self.git("init", "-qb", "main")
        (folder / "asv.conf.json").write_text('{"repo": ".", "branches": ["main"]}')
        listed = {
            name: {"column": column, "unit": unit, "version": column, "workload": self.WORKLOAD}
            for name, (column, unit) in self.METRICS.items()
        }
        (self.results / "benchmarks.json").write_text(json.dumps(listed | {"version": 2}))
        self._count = 0

    def git(self, *arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", "-C", self.folder, *author, *arguments]
        return subprocess.check_output(command, text=True).strip()

    def record(self, cases, commit=None, date=None, machine="desk", environment="py", version=""):
        """`cases` maps (spec, n) to seconds, recall and perhaps a full spec. Returns the commit."""
        self._count += 1
        if commit is None:
            self.git("commit", "-q", "--allow-empty", "-m", f"Change {self._count}")
            commit = self.git("rev-parse", "HEAD")
        axes = [list(dict.fromkeys(axis)) for axis in zip(*cases, strict=True)]
        cells = [cases.get(each, (np.nan, np.nan)) for each in itertools.product(*axes)]
        params = [list(map(repr, axis)) for axis in axes]
        facts = {"cpu": "a CPU", "threads": 2, "workload": self.WORKLOAD, "data": "abc"}
        conditions = [facts | {"spec": cell[2]} if cell[2:] else None for cell in cells]
        losses = [asv_units.to_loss(cell[1]) for cell in cells]
        stored = {
            "version": 2,
            "commit_hash": commit,
            "date": 1000 * (date or self._count),
            "env_name": environment,
            "python": "3.11",
            "params": {"machine": machine},
            "result_columns": ["result", "params", "version", "stats_number"],
            "results": {
                "jobs.TopK.time_job": [[cell[0] for cell in cells], params, version or "seconds"],
                "jobs.TopK.track_recall_loss": [losses, params, version or "recall"],
                "jobs.TopK.track_conditions": [[1] * len(cells), params, "1", conditions],
            },
        }
        (self.results / machine).mkdir(exist_ok=True)
        (self.results / machine / f"{commit[:8]}-{environment}.json").write_text(json.dumps(stored))
        return commit


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
