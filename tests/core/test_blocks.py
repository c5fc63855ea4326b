import tracemalloc

import numpy as np
import pytest

import simcore
from simcore.blocks.cluster import executor
from simcore.blocks.pools import ClusterPool
from simcore.corpus.synthetic import synthetic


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


def test_errors_in_blocks(vectors):
    broken = vectors.copy()
    broken[4321, 0] = np.nan
    with pytest.raises(ValueError, match="row 4321"):
        simcore.top_k(broken.astype(np.float64), memory="3MB")
    with pytest.raises(MemoryError, match="allow more memory"):
        list(simcore.iter_top_k(vectors, memory="100kB"))


@pytest.fixture(scope="module")
def client():
    with executor(None, workers=2, threads=2) as client:
        yield client


@pytest.mark.parametrize("source", ["array", "mapped", "sent"])
def test_a_cluster_gives_the_same_answers(vectors, mapped, client, source):
    # Rows that are not contiguous cannot be shared as a file.
    vectors = {"array": vectors, "mapped": mapped[7:], "sent": np.asfortranarray(vectors)}[source]
    found, exact = simcore.pairs(vectors, 0.7, executor=client), simcore.top_k(vectors)
    assert same([found.left, found.right, found.scores], simcore.pairs(vectors, 0.7), *PAIRS)
    assert np.array_equal(simcore.top_k(vectors, executor=client).ids, exact.ids)
    assert np.array_equal(
        simcore.matrix(vectors[:2100], executor=client), simcore.matrix(vectors[:2100])
    )
    targeted = simcore.top_k(vectors, recall=0.9, executor=client)
    assert np.mean(targeted.scores >= exact.scores[:, -1:] - 1e-5) >= 0.9


def test_losing_a_worker_changes_nothing(vectors, client, monkeypatch):
    import psutil

    submit, submitted = ClusterPool._submit, []

    def submit_and_kill(pool, task):
        submitted.append(task)
        future = submit(pool, task)
        if len(submitted) == 7:
            holders = client.who_has(list(pool._blocks.values())).values()
            victim = next(address for addresses in holders for address in addresses)
            psutil.Process(client.run(lambda: psutil.Process().pid)[victim]).kill()
        return future

    monkeypatch.setattr(ClusterPool, "_submit", submit_and_kill)
    answer = simcore.top_k(np.asfortranarray(vectors), executor=client, memory="3MB")
    assert len(submitted) > 7
    assert np.array_equal(answer.ids, simcore.top_k(vectors).ids)
