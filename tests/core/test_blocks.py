import errno
import os
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import simcore
from simcore import api
from simcore.core import memory as limits
from simcore.core import work
from simcore.corpus.synthetic import synthetic
from simcore.engine import costs, duplicates
from simcore.execution import job, spilling
from simcore.execution.remote import ClusterPool
from simcore.execution.sharing import SharedRows
from simcore.strategies import simd


@pytest.fixture(scope="module")
def vectors():
    rows = synthetic(5000, 96)
    rows[::97] = rows[5]
    rows[11] = 0
    return rows


@pytest.fixture(scope="module")
def mapped(vectors, tmp_path_factory):
    path = tmp_path_factory.mktemp("blocks") / "vectors.npy"
    np.save(path, vectors)
    return np.load(path, mmap_mode="r")


def joined(batches, *columns):
    batches = list(batches)
    assert [batch.rows.start for batch in batches[1:]] == [b.rows.stop for b in batches[:-1]]
    return [np.concatenate([getattr(batch, column) for batch in batches]) for column in columns]


def same(arrays, answer, *columns):
    return all(map(np.array_equal, arrays, [getattr(answer, column) for column in columns]))


NEIGHBORS, PAIRS = ("ids", "scores"), ("left", "right", "scores")


@pytest.mark.parametrize("with_queries", [False, True])
@pytest.mark.parametrize("k", [10, 100])
def test_top_k_in_blocks_is_the_same(vectors, mapped, with_queries, k):
    queries = vectors[::3] if with_queries else None
    batches = list(simcore.iter_top_k(mapped, k, queries=queries, memory="3MB"))
    assert len(batches) > 1 or with_queries
    assert same(joined(batches, *NEIGHBORS), simcore.top_k(vectors, k, queries=queries), *NEIGHBORS)


@pytest.mark.parametrize("with_queries", [False, True])
@pytest.mark.parametrize("threshold", [0.4, 0.9])
def test_pairs_in_blocks_are_the_same(vectors, mapped, with_queries, threshold):
    queries = vectors[::3] if with_queries else None
    batches = simcore.iter_pairs(mapped, threshold, queries=queries, memory="3MB")
    assert same(joined(batches, *PAIRS), simcore.pairs(vectors, threshold, queries=queries), *PAIRS)


def test_whole_answers_from_blocks(vectors, mapped, tmp_path):
    assert np.array_equal(simcore.top_k(mapped, memory="3MB").ids, simcore.top_k(vectors).ids)
    assert np.array_equal(simcore.pairs(mapped, memory="2MB").right, simcore.pairs(vectors).right)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (2500, 2500))
    simcore.matrix(mapped[:2500], memory="8MB", out=out)
    assert np.array_equal(out, simcore.matrix(vectors[:2500]))


@pytest.mark.parametrize("start", [1, 3333, 4999])
def test_resuming_gives_the_rest(vectors, start):
    ids, _ = joined(simcore.iter_top_k(vectors, start=start, memory="3MB"), *NEIGHBORS)
    assert np.array_equal(ids, simcore.top_k(vectors).ids[start:])
    whole = simcore.pairs(vectors, 0.6)
    (right,) = joined(simcore.iter_pairs(vectors, 0.6, start=start, memory="3MB"), "right")
    assert np.array_equal(right, whole.right[whole.left >= start])


def test_an_answer_larger_than_memory_streams_within_it():
    rows = np.ones((3000, 8), np.float32)
    simcore.pairs(rows[:100], strategy="simd")
    tracemalloc.start()
    count = sum(map(len, simcore.iter_pairs(rows, 1, memory="30MB")))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3000 * 2999 // 2
    assert peak < 30e6


class Sliced:
    """Rows that can only be read by slice, as a folder of shards is. It counts what is read."""

    def __init__(self, rows):
        self.rows, self.shape, self.dtype, self.reads = rows, rows.shape, rows.dtype, []

    def __getitem__(self, span):
        self.reads.append(len(self.rows[span]))
        return self.rows[span].copy()


@pytest.mark.parametrize("seed", range(24))
def test_any_cut_of_awkward_rows_gives_the_same_answers(seed, monkeypatch):
    if seed % 5 == 1:
        monkeypatch.setattr(spilling, "on_disk", lambda *_: None)
        monkeypatch.setattr(job, "_LARGEST_SHARE", 0.1)
    rng = np.random.default_rng(seed)
    count, dim = rng.integers(600, 2500), rng.choice([3, 24, 70])
    rows = synthetic(count, dim)[rng.integers(rng.choice([1, 3, 40, count]), size=count)]
    rows[rng.random(count) < rng.choice([0, 0.02])] = 0
    rows = rows.astype(rng.choice([np.float16, np.float32, np.float64]))
    k, start = rng.choice([1, 7, 30]), rng.choice([0, rng.integers(count)])
    common = {"strategy": "simd", "queries": rows[: count // 2] if seed % 4 == 0 else None}
    start //= 1 if common["queries"] is None else 2
    cut = {"memory": rng.integers(1_400_000, 2_500_000), "threads": 1 + seed % 3, "start": start}
    source = Sliced(rows) if seed % 2 else rows

    whole = simcore.top_k(rows, k, **common)
    ids, scores = joined(simcore.iter_top_k(source, k, **common, **cut), *NEIGHBORS)
    assert np.array_equal(ids, whole.ids[start:]) and np.array_equal(scores, whole.scores[start:])
    pairs = simcore.pairs(rows, 0.95, **common)
    found = joined(simcore.iter_pairs(source, 0.95, **common, **cut), *PAIRS)
    for column, name in zip(found, PAIRS, strict=True):
        assert np.array_equal(column, getattr(pairs, name)[pairs.left >= start])


@pytest.mark.parametrize("disk", ["free", "full"])
def test_lists_that_do_not_fit_go_to_disk_if_they_can(vectors, monkeypatch, disk):
    asked = []

    def reserve(descriptor, offset, size):
        asked.append(size)
        if disk == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        os.ftruncate(descriptor, size)

    monkeypatch.setattr(spilling, "_has_room", lambda *_: True)
    monkeypatch.setattr(os, "posix_fallocate", reserve, raising=False)
    batches = joined(simcore.iter_top_k(vectors, 60, memory="3MB"), *NEIGHBORS)
    assert asked[0] == pytest.approx(8 * 64 * len(vectors), rel=0.02)
    assert same(batches, simcore.top_k(vectors, 60), *NEIGHBORS)


def test_lists_never_go_to_a_folder_that_is_in_memory(tmp_path, monkeypatch):
    def mounted(kind):
        mounts = [("/", "ext4"), (str(tmp_path.resolve()), kind)]
        parts = [SimpleNamespace(mountpoint=path, fstype=fstype) for path, fstype in mounts]
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: parts)
        return spilling._has_room(tmp_path, 1000)

    assert mounted("xfs") and not mounted("tmpfs")


@pytest.mark.parametrize("sliced", [False, True])
def test_pruned_streams_give_the_same_answers(vectors, mapped, monkeypatch, sliced):
    mapped = Sliced(vectors) if sliced else mapped
    asked = simcore.top_k(vectors, queries=vectors[::2])
    neighbors, pairs = simcore.top_k(vectors), simcore.pairs(vectors, 0.7)
    for name in "pca_ns", "project_ns", "sieve_ns":
        monkeypatch.setattr(costs, name, lambda *_: 0)
    monkeypatch.setattr(costs, "CHOOSING_HEAD_NS", 0)
    monkeypatch.setattr(costs, "WORTH_A_WARM_START_NS", 0)
    monkeypatch.setattr(simd, "_WARM_FROM_ROWS", 0)
    monkeypatch.setattr(simd, "screen_pays", lambda *_: True)
    with work.counted() as done:
        assert same(
            joined(simcore.iter_top_k(mapped, memory="3MB"), *NEIGHBORS), neighbors, *NEIGHBORS
        )
        assert same(joined(simcore.iter_pairs(mapped, 0.7, memory="3MB"), *PAIRS), pairs, *PAIRS)
    assert done.phases.count("pruning") == 2
    batches = simcore.iter_top_k(mapped, queries=vectors[::2], memory="3MB")
    assert same(joined(batches, *NEIGHBORS), asked, *NEIGHBORS)


def test_duplicates_are_found_across_blocks(monkeypatch):
    rows, found, find = np.tile(synthetic(3000, 96), (3, 1)), [], duplicates.find_duplicates
    monkeypatch.setattr(
        duplicates, "find_duplicates", lambda *given: found.append(find(*given)) or found[0]
    )
    answer = simcore.top_k(Sliced(rows), memory="4MB")
    assert len(found[0].distinct) == len(np.unique(rows, axis=0))
    assert same([answer.ids, answer.scores], simcore.top_k(rows), *NEIGHBORS)


@pytest.mark.parametrize(
    "spec",
    ["auto", "matmul", "cells:probes=1", "cells:probes=3,rerank=15", "lsh", "buckets:tables=4"],
)
@pytest.mark.parametrize("asked", [0, 20])
def test_a_spec_means_one_thing_at_any_memory(spec, asked, tmp_path):
    rows = synthetic({"auto": 2000, "matmul": 600}.get(spec, 6000))
    np.save(tmp_path / "rows.npy", rows)
    options = {"strategy": spec, "queries": rows[:asked] + 0.01 if asked else None}
    neighbors, pairs = simcore.top_k(rows, **options), simcore.pairs(rows, 0.6, **options)
    for source, memory in (
        (np.load(tmp_path / "rows.npy", mmap_mode="r"), "3MB"),
        (Sliced(rows), "5MB"),
    ):
        start = 0 if isinstance(source, Sliced) else 13
        batches = simcore.iter_top_k(source, memory=memory, start=start, **options)
        ids, scores = joined(batches, *NEIGHBORS)
        assert np.array_equal(ids, neighbors.ids[start:]) and np.array_equal(
            scores, neighbors.scores[start:]
        )
        assert same(
            joined(simcore.iter_pairs(source, 0.6, memory=memory, **options), *PAIRS), pairs, *PAIRS
        )


def test_long_lists_of_one_row_survive_many_threads():
    rows = synthetic(6000, 64)
    expected = simcore.top_k(rows, 100).ids[-1:]
    for _ in range(10):
        (last,) = simcore.iter_top_k(rows, 100, start=5999, memory="4MB", threads=4)
        assert np.array_equal(last.ids, expected)


@pytest.mark.parametrize("spec", ["auto", "simd"])
def test_one_query_takes_no_memory_for_each_corpus_row(spec):
    rows = np.random.default_rng(0).standard_normal((300_000, 8), np.float32)
    simcore.top_k(rows[:5000], queries=rows[:1], strategy=spec)
    tracemalloc.start()
    answer = simcore.top_k(rows, queries=rows[7:8], strategy=spec, memory="5MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answer.ids[0, 0] == 7 and peak < 5e6


@pytest.mark.parametrize("spec", ["lsh", "buckets:tables=4"])
def test_hashing_runs_in_little_more_memory_than_its_answer(spec):
    rows = synthetic(20_000)
    expected = simcore.top_k(rows, strategy=spec)
    assert np.array_equal(simcore.top_k(rows, strategy=spec, memory="5MB").ids, expected.ids)


@pytest.mark.parametrize("recall", [None, 0.9])
def test_many_identical_rows_stream_their_pairs_within_the_memory(recall):
    rows = synthetic(30_000)
    rows[::12] = rows[0]
    simcore.pairs(rows[1:5000:2], strategy="simd")
    tracemalloc.start()
    count = sum(len(batch) for batch in simcore.iter_pairs(rows, 0.8, recall=recall, memory="30MB"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count > 2500 * 2499 // 2 and peak < 30e6


def test_matmul_streams_pairs():
    rows = synthetic(3000, 32)
    found = joined(simcore.iter_pairs(rows, 0.8, strategy="matmul"), *PAIRS)
    assert same(found, simcore.pairs(rows, 0.8, strategy="matmul"), *PAIRS) and len(found[0])


def test_lists_go_to_disk_where_space_cannot_be_reserved(monkeypatch):
    monkeypatch.delattr(os, "posix_fallocate", raising=False)
    monkeypatch.setattr(spilling, "_has_room", lambda *_: True)
    array = spilling.on_disk((300_000, 2), np.int64)
    array[-1] = 7
    assert array.sum() == 14


def test_a_source_is_read_in_small_parts_and_as_often_as_the_model_says():
    source = Sliced(synthetic(20_000, 128))
    blocks = len(list(simcore.iter_top_k(source, memory="6MB")))
    assert max(source.reads) <= 20_000 / blocks + 1
    # And once each for duplicates, for samples, and for the blocks to meet themselves first.
    assert blocks / 2 < sum(source.reads) / 20_000 <= (blocks + 1) / 2 + 3


def test_a_source_that_is_read_by_slice_is_pruned_without_a_warm_start():
    rows = synthetic(40_000, 384)
    with work.counted() as done:
        answer = simcore.top_k(Sliced(rows), memory="30MB")
    assert "pruning" in done.phases and "warm start" not in done.phases
    assert same([answer.ids, answer.scores], simcore.top_k(rows), *NEIGHBORS)


CAPPED = """
import resource, sys
import numpy as np, psutil, simcore

rows = np.load(sys.argv[1], mmap_mode="r")
limit = psutil.Process().memory_info().data + int(sys.argv[2])
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
np.save(sys.argv[3], simcore.top_k(rows, threads=2).ids)
"""


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts all memory against this limit")
def test_the_default_keeps_within_an_enforced_cap_that_libraries_share(tmp_path):
    # As float64 the rows must be converted, which in one piece would pass the cap.
    rows = synthetic(40_000, 1024).astype(np.float64)
    np.save(tmp_path / "rows.npy", rows)
    expected = simcore.top_k(rows).ids
    arguments = [tmp_path / "rows.npy", "330000000", tmp_path / "ids.npy"]
    subprocess.run([sys.executable, "-c", CAPPED, *arguments], check=True, timeout=300)
    assert np.array_equal(np.load(tmp_path / "ids.npy"), expected)


def test_a_mapped_file_is_read_in_place_under_a_cap_that_does_not_count_it(mapped, monkeypatch):
    monkeypatch.setattr(limits, "NEGLIGIBLE", 0)
    monkeypatch.setattr(limits, "_rlimit_room", lambda: [4_000_000])
    monkeypatch.setattr(api._Call, "_warm_up", lambda _: None)
    reads = []
    for limit in None, 3_200_000:
        with work.counted() as done:
            simcore.pairs(mapped, 0.95, strategy="chunked", memory=limit)
        reads.append(done.bytes_read)
    assert reads[0] == 0 and reads[1] >= mapped.nbytes


def test_errors_in_blocks(vectors):
    broken = vectors.copy()
    # The last row is among the first to be sampled.
    broken[[4321, -1], 0] = np.nan
    for run in simcore.top_k, simcore.pairs:
        with pytest.raises(ValueError, match="row 4321"):
            run(broken.astype(np.float64), memory="3MB")
    with pytest.raises(MemoryError, match="allow more memory"):
        list(simcore.iter_top_k(vectors, memory="100kB"))


@pytest.mark.parametrize("source", ["array", "mapped", "sent"])
def test_a_cluster_gives_the_same_answers(vectors, mapped, client, source, monkeypatch):
    vectors = {"array": np.asfortranarray(vectors), "mapped": mapped[7:], "sent": vectors}[source]
    if source == "sent":
        monkeypatch.setattr(SharedRows, "of", lambda *_: None)
    found, exact = simcore.pairs(vectors, 0.7, executor=client), simcore.top_k(vectors)
    assert same([found.left, found.right, found.scores], simcore.pairs(vectors, 0.7), *PAIRS)
    assert np.array_equal(simcore.top_k(vectors, executor=client).ids, exact.ids)
    assert np.array_equal(
        simcore.matrix(vectors[:2100], executor=client), simcore.matrix(vectors[:2100])
    )
    few = vectors[100:1300]
    asked = simcore.top_k(vectors, queries=few, executor=client, memory="4MB")
    assert same([asked.ids, asked.scores], simcore.top_k(vectors, queries=few), *NEIGHBORS)
    (rest,) = joined(simcore.iter_top_k(vectors, start=1234, executor=client), "ids")
    assert np.array_equal(rest, exact.ids[1234:])
    targeted = simcore.top_k(vectors, recall=0.9, executor=client)
    assert np.mean(targeted.scores >= exact.scores[:, -1:] - 1e-5) >= 0.9


def test_losing_a_worker_changes_nothing(vectors, client, monkeypatch):
    monkeypatch.setattr(SharedRows, "of", lambda *_: None)
    submit, submitted = ClusterPool._submit, []

    def submit_and_kill(pool, *task):
        submitted.append(task)
        future = submit(pool, *task)
        if len(submitted) == 3:
            holders = client.who_has(list(pool._sent.values())).values()
            victim = next(address for addresses in holders for address in addresses)
            psutil.Process(client.run(lambda: psutil.Process().pid)[victim]).kill()
        return future

    monkeypatch.setattr(ClusterPool, "_submit", submit_and_kill)
    answer = simcore.top_k(vectors, executor=client, memory="1500kB")
    assert len(submitted) > 4
    assert np.array_equal(answer.ids, simcore.top_k(vectors).ids)
