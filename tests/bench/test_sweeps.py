import itertools

import h5py
import numpy as np
import pandas as pd
import pytest

from simcore import bench
from simcore.bench import machine, plan, sweep
from simcore.cli.main import main


def test_cases_take_turns_in_their_own_processes_and_cycle_seeds(vectors, calls):
    specs = ["logged:tag=a", "logged:tag=b,seed=7"]
    table = bench.run(vectors, strategies=specs, repeats=4, threads=1)
    tags, seeds, pids, threads = zip(*calls(), strict=True)
    # Repeats start with the quicker case, so b may follow itself once.
    assert "".join(tag for tag, _ in itertools.groupby(tags)) in ("abababab", "abababa")
    assert len(set(pids)) == len(set(zip(tags, pids, strict=True))) == 2
    assert set(zip(tags, seeds, strict=True)) == {("a", "0"), ("a", "1"), ("a", "2"), ("b", "7")}
    assert set(threads) == {"1"}
    assert list(table.seeds) == [3, 1]
    assert [len(samples) for samples in table.samples] == [4, 4]
    assert (table.seconds_low <= table.seconds).all()


def test_a_slow_case_is_called_once(vectors, misbehaving):
    table = bench.run(vectors, strategies="faulty:how=dawdle", case_time=1)
    assert table.repeats[0] == 1
    assert np.isnan(table.seconds_low[0])


@pytest.mark.parametrize("job", ["top-k", "pairs", "matrix"])
def test_each_job_with_queries_and_threads(vectors, job):
    settings = {"threads": "1,2", "repeats": 1, "threshold": 0.5, "job": job}
    table = bench.run(vectors[:250], queries=vectors[250:], strategies="chunked", **settings)
    assert list(table.threads) == [1, 2]
    assert list(table.queries) == [50, 50]
    assert (table.max_error < 1e-5).all()
    assert job == "matrix" or (table.recall == 1).all()


def test_lsh_reports_its_index_and_improves_with_bits(vectors):
    table = bench.run(vectors, strategies="lsh:nbits=4/256,rerank=0", repeats=2)
    few, many = table.itertuples()
    assert few.recall < many.recall < 1
    assert few.recall_low < few.recall < few.recall_high
    assert few.buckets_used <= 16 < many.buckets_used
    errors = [np.abs(np.diff(row.estimates)).mean() for row in (few, many)]
    assert errors[1] < 0.1 < errors[0]


def test_a_cluster_is_part_of_the_sweep(vectors):
    pytest.importorskip("distributed")
    table = bench.run(vectors, workers=[0, 1], strategies="auto", threads=1, repeats=2)
    assert list(table.workers) == [0, 1]
    assert list(table.recall) == [1, 1]


def test_an_hdf5_file_runs_as_queries_and_says_when_it_is_not_cosine(vectors, tmp_path):
    with h5py.File(tmp_path / "sift.hdf5", "w") as file:
        file["train"], file["test"], file.attrs["distance"] = vectors, vectors[:9] + 1, "euclidean"
    with pytest.warns(UserWarning, match="euclidean"):
        row = bench.run(tmp_path / "sift.hdf5", strategies="chunked", repeats=1).iloc[0]
    assert (row.n, row.queries, row.recall) == (300, 9, 1)
    assert "euclidean" in row.note


def test_the_command_with_a_sweep_file(vectors, tmp_path, capsys):
    np.save(tmp_path / "x.npy", vectors)
    (tmp_path / "sweep.toml").write_text(
        'data = "x.npy"\nout = "out"\nstrategies = ["chunked:size=64/128"]\n'
        'sizes = [100, 5000]\nk = 3\nrepeats = 1\ncase-time = "1s"\n'
    )
    assert main(["bench", str(tmp_path / "sweep.toml"), "-k", "4"]) == 0
    printed = capsys.readouterr()
    assert 'simcore.top_k(x, k=4, strategy="chunked:size=' in printed.out
    assert printed.out.splitlines()[-1].endswith(str(tmp_path / "out" / "speed-recall.png"))
    assert "only 300 rows" in printed.err
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    promised = "dataset,job,n,dim,strategy,threads,status,seconds,recall,peak_mb"
    assert list(summary.columns[:10]) == promised.split(",")
    assert list(summary.n) == [100, 100, 300, 300]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-s", "nope"], "no strategy 'nope'"),
        (["--sizes", "10,many"], "sizes"),
        (["--threads", "0"], "threads"),
        (["--budget", "soon"], "budget"),
        (["--timeout", "0"], "timeout"),
        (["--job", "matrix", "--workers", "2"], "cluster"),
        (["bad.npy"], "row 17"),
        (["x.npy", "--queries", "narrow.npy"], "rows of 24 values"),
        (["one.npy"], "at least 2 rows"),
        (["absent.npy"], "absent.npy"),
        (["typo.toml"], "sises"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, vectors, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, array in {"x": vectors, "narrow": vectors[:, :5], "one": vectors[:1]}.items():
        np.save(name, array)
    vectors[[17, 200]] = np.nan
    np.save("bad", vectors)
    (tmp_path / "typo.toml").write_text("sises = [10]")
    assert main(["bench", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_default_sweep_leaves_out_only_what_is_slow_to_start():
    def families(**settings):
        return {entry.strategy.name for entry in plan.entries(sweep.parse(settings), 10_000)}

    assert {"simd", "lsh", "buckets", "cells", "faiss-flat", "faiss-lsh"} <= families()
    assert "pynndescent" in families(all=True) - families()


def test_workers_get_the_blas_kernel_that_the_cpu_can_run(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Prescott")
    monkeypatch.setenv("OPENBLAS_L2_SIZE", "512")
    monkeypatch.setattr(machine, "cpu_features", {"AVX512_SKX": True})
    assert machine.worker_environment()["OPENBLAS_CORETYPE"] == "SkylakeX"
    monkeypatch.setattr(machine, "cpu_features", {"NEON": True})
    assert not {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & machine.worker_environment().keys()
