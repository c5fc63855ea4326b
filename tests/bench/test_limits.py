"""Whatever a strategy does, the sweep goes on and its row says what happened."""

import time

import numpy as np
import psutil
import pytest

from simcore import bench, report
from simcore.bench import peak

pytestmark = pytest.mark.usefixtures("misbehaving")


def run(vectors, *specs, **settings):
    return bench.run(vectors, strategies=list(specs), **{"repeats": 1} | settings)


def test_a_timeout_ends_the_case_and_what_it_started(vectors, tmp_path):
    earlier = psutil.Process().children()
    table = run(vectors, "faulty:how=spawn", "chunked", timeout=0.5, sizes=[100, 300])
    assert list(table.status) == ["timeout", "ok", "skipped", "ok"]
    assert table.reason[2] == "at n = 100, a call took over 0.5 s"
    assert np.isnan(table.seconds[0])
    started = int((tmp_path / "calls.log").read_text())
    assert not psutil.pid_exists(started) or psutil.Process(started).status() == "zombie"
    assert psutil.Process().children() == earlier


def test_a_stall_in_the_warm_up_is_a_timeout_too(vectors):
    assert list(run(vectors, "faulty:above=0", timeout=0.3).status) == ["timeout"]


def test_a_case_that_smaller_sizes_rule_out_is_skipped(vectors):
    table = run(vectors, "faulty:how=dawdle", sizes=[30, 300], timeout=2)
    assert list(table.status) == ["ok", "skipped"]
    assert "past the 2 s timeout" in table.reason[1]


def test_crashes_become_rows(vectors):
    specs = "faulty:how=segfault,above=0", "faulty:how=segfault/leave/complain", "chunked"
    table = run(vectors, *specs)
    assert list(table.status) == ["error"] * 4 + ["ok"]
    assert "Segmentation fault" in table.reason[0] and "Segmentation fault" in table.reason[1]
    assert table.reason[2] == "the process exited (3); goodbye"
    assert table.reason[3] == "RuntimeError: no good"


def test_the_memory_limit(vectors):
    specs = "faulty:how=hoard/allocate,megabytes=150", "faulty:how=allocate,megabytes=20"
    table = run(vectors, *specs, memory="100MB")
    assert list(table.status) == ["memory", "memory", "ok"]
    assert table.reason[0] == "a call took over 100 MB"


def test_peak_memory_is_within_a_tenth_of_what_was_allocated(vectors):
    table = run(vectors, "faulty:how=allocate/malloc,megabytes=30/200", repeats=2)
    np.testing.assert_allclose(table.peak_mb, [30, 200, 30, 200], rtol=0.1)


def test_peak_memory_without_the_high_water_mark_of_linux(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(peak.Path, "write_text", refuse)
    with peak.PeakMemory() as probe:
        held = np.ones(100_000_000, np.uint8)
        time.sleep(0.1)
        del held
    assert probe.bytes == pytest.approx(100e6, rel=0.1)


def test_cheats_gain_nothing(vectors):
    original = vectors.copy()
    table = run(vectors, "cheat:how=repeat/self/invent/write-copy/flatter/write", "loops")
    repeat, itself, invent, write_copy, flatter, write, honest = table.itertuples()
    assert repeat.recall == pytest.approx(0.1)
    assert itself.recall == 0
    assert write_copy.recall == invent.recall < 0.1
    assert flatter.max_error > 0.1
    assert write.status == "error"
    assert honest.recall == 1
    np.testing.assert_array_equal(vectors, original)
    exact = report.recommend(table)[0].picks[0]
    assert (exact.spec, exact.ties) == ("loops", [])


def test_loading_is_paid_once_and_counts_as_neither_time_nor_timeout(vectors, misbehaving):
    loads = misbehaving / "loads"
    source = f"import time\nopen({str(loads)!r}, 'a').write('x')\ntime.sleep(2)"
    (misbehaving / "slow_module.py").write_text(source)
    table = run(vectors, "slow-to-load:variant=1/2", timeout=1, sizes=[100, 300])
    assert list(table.status) == ["ok"] * 4
    assert (table.warmup_seconds >= 2).all()
    assert loads.read_text() == "x" or not psutil.LINUX


def test_a_strategy_that_cannot_be_forked_gets_a_new_process(vectors):
    assert list(run(vectors, "pooled", timeout=1).recall) == [1]


def test_a_missing_package_names_its_install_command(vectors):
    row = run(vectors, "absent").iloc[0]
    assert row.status == "skipped"
    assert "pip install" in row.reason


def test_the_budget_stops_a_call_and_skips_the_rest(vectors):
    table = run(vectors, "faulty", "chunked", budget="1.5s")
    assert list(table.status) == ["skipped", "skipped"]
    assert set(table.reason) == {"the budget ran out"}
