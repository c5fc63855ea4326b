import time

import numpy as np
import pytest

from simcore import bench, report
from simcore.bench import table as results
from simcore.cli.main import main


def test_rows_are_held_out_and_single_calls_are_marked_on_their_own(vectors):
    def index(x):
        time.sleep(0.6)
        unit = x / np.linalg.norm(x, axis=1, keepdims=True)

        ballast = np.ones(5_000_000)

        def search(queries, k):
            scores = queries @ unit.T * ballast[0]
            assert (scores.max(axis=1) < 0.99999 * np.linalg.norm(queries, axis=1)).all()
            ids = np.argsort(-scores)[:, :k]
            if len(queries) == 1:
                time.sleep(0.002)
                ids[:, k // 2 :] = -1
            return ids

        return search

    mine, plain = bench.run(vectors, job="query", strategies=[index], repeats=2).itertuples()
    assert (mine.n, mine.queries, mine.threads) == (270, 30, 1)
    assert (mine.recall, mine.single_recall) == (1, 0.5)
    assert mine.build_seconds >= 0.6 and 0.002 <= mine.p50_seconds <= mine.p99_seconds
    assert mine.index_bytes == pytest.approx(40e6, rel=0.1)
    assert mine.batch_qps == 30 / mine.seconds
    assert (plain.label, plain.recall, plain.single_recall) == ("numpy", 1, 1)
    assert plain.index_bytes == 270 * 24 * 4 and plain.max_error < 1e-5


def test_a_peers_size_is_that_of_its_own_index():
    pytest.importorskip("faiss")
    options = {"sizes": 20_000, "hold_out": 5, "repeats": 1}
    table = bench.run("synthetic", job="query", strategies="faiss-flat", **options)
    assert table.index_bytes[0] == pytest.approx(20_000 * 384 * 4, rel=0.1)


def test_an_index_is_repaid_when_it_has_saved_its_extra_build():
    def row(spec, build, single, n=1000):
        return {
            "job": "query",
            "n": n,
            "strategy": spec,
            "build_seconds": build,
            "single_seconds": single,
        }

    rows = [
        row("numpy", 1, 0.005),
        row("lsh", 3, 0.001),
        row("cells", 2, 0.006),
        row("lsh", 3, 0.001, n=9),
    ]
    np.testing.assert_array_equal(results.frame(rows).repaid_after, [np.nan, 500, np.nan, np.nan])


def test_the_command_builds_on_some_threads_and_searches_on_others(vectors, tmp_path, capsys):
    np.save(tmp_path / "x.npy", vectors)
    options = ["--job=query", "-s", "chunked", "--hold-out=20", "--build-threads=2", "--repeats=1"]
    assert main(["bench", str(tmp_path / "x.npy"), *options, "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "20 queries one at a time" in printed and "20 queries in a batch" in printed
    row = report.read(tmp_path).set_index("label").loc["chunked"]
    assert (row.n, row.build_threads, row.threads, row.single_recall) == (280, 2, 1, 1)
    assert row.index_bytes > 0
    assert {"speed-recall", "batch-speed-recall", "build"} == {
        p.stem for p in tmp_path.glob("*.png")
    }
    with pytest.raises(ValueError, match="too few to hold out"):
        bench.run(vectors, job="query", hold_out=299)
