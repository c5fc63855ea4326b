import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest

from simcore import bench, report
from simcore.bench import machine


def wait_until(condition):
    patience = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < patience
        time.sleep(0.05)


def alive(process):
    try:
        return process.status() != "zombie"
    except psutil.NoSuchProcess:
        return False


def test_a_kill_loses_only_the_call_in_flight(vectors, calls, tmp_path):
    data, out, stall = tmp_path / "x.npy", tmp_path / "out", tmp_path / "calls.stall"
    np.save(data, vectors)
    stall.write_text("b")
    options = ["-s", "logged:tag=a/b", "--repeats", "2", "--out", out]
    with subprocess.Popen([sys.executable, "-m", "simcore", "bench", data, *options]) as harness:
        try:
            wait_until(lambda: any(call[0] == "b" for call in calls()))
            workers = psutil.Process(harness.pid).children(recursive=True)
        finally:
            harness.kill()
    assert len(workers) >= 2
    wait_until(lambda: not any(map(alive, workers)))
    (kept,) = report.read(out).samples

    stall.unlink()
    table = bench.run(data, strategies="logged:tag=a/b", repeats=2, out=out)
    assert list(table.repeats) == [2, 2]
    assert table.samples[0][:1] == kept


def test_only_results_of_the_same_data_code_and_machine_are_reused(
    vectors, calls, misbehaving, tmp_path, monkeypatch
):
    def measures(data=vectors, **settings):
        before = len(calls())
        bench.run(data, strategies="logged", repeats=1, out=tmp_path / "out", **settings)
        return len(calls()) > before

    assert measures()
    assert not measures()
    assert measures(fresh=True)
    assert measures(k=3)
    assert measures(vectors + np.float32(0.01))
    with (misbehaving / "misbehaving.py").open("a") as source:
        source.write("# edited\n")
    assert measures()
    monkeypatch.setattr(machine, "own_code", lambda: "other")
    assert measures()
    monkeypatch.setattr(machine, "cpu_name", lambda: "other")
    assert measures()
    assert not measures()


def test_a_timeout_is_tried_again_only_with_more_time(vectors, calls, tmp_path):
    def status(timeout):
        settings = {"repeats": 1, "timeout": timeout, "out": tmp_path / "out"}
        return bench.run(vectors, strategies="logged", **settings).status[0]

    (tmp_path / "calls.stall").write_text("a")
    assert status(0.3) == "timeout"
    (tmp_path / "calls.stall").unlink()
    assert status(0.3) == "timeout"
    assert status(30) == "ok"


def test_a_folder_gathers_runs_and_reads_back_the_same(vectors, tmp_path):
    settings = {"repeats": 2, "out": tmp_path}
    runs = [bench.run(vectors[::-1], strategies="matmul:", **settings)]
    runs += [bench.run(vectors, strategies=spec, **settings) for spec in ("chunked", "auto")]
    pd.testing.assert_frame_equal(report.read(tmp_path), pd.concat(runs, ignore_index=True))


def test_a_later_run_hides_nothing_that_it_did_not_measure_alike(vectors, tmp_path, monkeypatch):
    settings = {"strategies": "chunked", "repeats": 1, "out": tmp_path}
    bench.run(vectors, **settings)
    bench.run(vectors, budget=1e-6, fresh=True, **settings)
    monkeypatch.setattr(machine, "own_code", lambda: "edited")
    bench.run(vectors, budget=1e-6, **settings)
    monkeypatch.setattr(machine, "kernel_settings", lambda: "NUMBA_CPU_NAME=generic")
    bench.run(vectors, **settings)
    first, second = report.recommend(report.read(tmp_path))
    assert "NUMBA_CPU_NAME=generic" in second.heading != first.heading


def test_damaged_and_newer_records(vectors, tmp_path):
    bench.run(vectors, strategies="chunked", repeats=1, out=tmp_path)
    (path,) = (tmp_path / "records").iterdir()
    path.write_text(path.read_text()[:50])
    with pytest.warns(UserWarning, match="damaged"):
        assert bench.run(vectors, strategies="chunked", repeats=1, out=tmp_path).status[0] == "ok"
    path.write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="newer simcore"):
        report.read(tmp_path)
