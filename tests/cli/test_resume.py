"""A job that is killed, or that fills the disk, leaves no output, and then goes on."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simcore
from simcore.corpus.synthetic import synthetic
from simcore.corpus.writers import mapped
from simcore.corpus.writers.destination import destination

X = synthetic(100, 16)
JOB = "top-k x.npy -k 3 -o out.parquet"

# The real search, cut into batches of 20 rows, in a process that ends as `kill -9` would end it.
KILLED_AT_ROW_60 = """
import dataclasses, os, sys, simcore
from simcore.cli.main import main

def in_batches(*given, start, **options):
    whole = simcore.top_k(*given, **options)
    for row in range(start, 60, 20):
        part = slice(row, row + 20)
        yield dataclasses.replace(whole, ids=whole.ids[part], scores=whole.scores[part], start=row)
    os._exit(9)

simcore.iter_top_k = in_batches
main(sys.argv[1:])
"""


@pytest.fixture
def starts(simcore_command, monkeypatch):
    """Kills the job part-way, and then collects the rows at which later searches start."""
    np.save("x.npy", X)
    assert subprocess.run([sys.executable, "-c", KILLED_AT_ROW_60, *JOB.split()]).returncode == 9
    assert not Path("out.parquet").exists()
    seen, search = [], simcore.iter_top_k

    def watched(*given, start, **options):
        seen.append(start)
        return search(*given, start=start, **options)

    monkeypatch.setattr(simcore, "iter_top_k", watched)
    return seen


def assert_finished(x, k):
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), simcore.top_k(x, k).to_frame())
    assert sorted(path.name for path in Path().iterdir()) == ["out.parquet", "x.npy"]


def test_a_killed_job_goes_on_from_its_finished_blocks(simcore_command, starts):
    assert "resuming at row 60 of 100" in simcore_command(f"{JOB} --threads 1").err
    assert starts == [60]
    assert_finished(X, 3)


def test_a_damaged_block_is_computed_again(simcore_command, starts):
    block = next(Path().glob(".out*/blocks/*-20-40-*.parquet"))
    content = bytearray(block.read_bytes())
    content[40] ^= 1
    block.write_bytes(content)
    simcore_command(JOB)
    assert starts == [20]
    assert_finished(X, 3)


def test_other_options_start_over(simcore_command, starts):
    assert "starting over" in simcore_command(JOB.replace("-k 3", "-k 4")).err
    assert_finished(X, 4)


def test_other_input_starts_over(simcore_command, starts):
    np.save("x.npy", X[::-1])
    assert "starting over" in simcore_command(JOB).err
    assert_finished(X[::-1], 3)


def test_a_large_matrix_goes_on_from_its_finished_strips(simcore_command, monkeypatch):
    np.save("x.npy", X)
    monkeypatch.setattr(mapped, "STRIP_BYTES", 30 * 4 * len(X))
    heights, matrix = [], simcore.matrix

    def interrupted_once(*given, **options):
        heights.append(len(options["out"]))
        if len(heights) == 3:
            raise KeyboardInterrupt
        return matrix(*given, **options)

    monkeypatch.setattr(simcore, "matrix", interrupted_once)
    assert "run the same command to go on" in simcore_command("matrix x.npy -o m.npy").err
    assert not Path("m.npy").exists()
    assert "resuming at row 60" in simcore_command("matrix x.npy -o m.npy").err
    assert heights == [30, 30, 30, 30, 10]
    np.testing.assert_allclose(np.load("m.npy"), matrix(X), atol=1e-6)
    assert not list(Path().glob(".*"))


def test_two_runs_do_not_write_one_file(simcore_command):
    np.save("x.npy", X)
    with destination(Path("out.parquet"), ["parquet"]) as first:
        assert "another run is writing out.parquet" in simcore_command(JOB).err
        first.path.write_text("first")
    assert Path("out.parquet").read_text() == "first"


@pytest.mark.parametrize(
    "line",
    [
        *(f"top-k x.npy -k 90 -o out.{ending}" for ending in ("csv", "jsonl", "parquet", "npz")),
        "matrix x.npy -o out.npy",
    ],
)
def test_a_full_disk_is_a_clear_error_and_the_old_file_stays(simcore_command, line):
    resource = pytest.importorskip("resource")
    np.save("x.npy", X)
    output = Path(line.split()[-1])
    output.write_text("old")
    # Writes past this limit fail as they do on a full disk.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        status, _, err = simcore_command(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, err.count("\n")) == (2, 1)
    assert f"{output}: File too large; it was not written" in err
    assert output.read_text() == "old"
    assert not list(Path().glob(".*"))
