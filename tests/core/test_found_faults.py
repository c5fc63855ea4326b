"""Inputs that once gave a wrong answer, a crash or too much memory."""

import stat
import tracemalloc
from functools import partial

import numpy as np
import pytest

import simcore
from simcore import kernels
from simcore.corpus.synthetic import synthetic
from simcore.testing.subject import true_cosines


def normal(rows, dim):
    return np.random.default_rng(0).standard_normal((rows, dim), np.float32)


def peak_of(call):
    call()  # so that no import or compilation is counted
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def recall(answer, corpus, queries):
    return np.mean(answer.scores >= np.sort(true_cosines(queries, corpus))[:, -10, None] - 1e-5)


def test_a_large_group_after_many_small_ones_stays_inside_the_output(monkeypatch):
    make, buffers = kernels.scan._new_buffer, []

    def with_a_margin(size):
        buffers.append(whole := make(size + 20_000))
        whole.queries[size:] = -1
        return type(whole)(*(column[:size] for column in whole))

    monkeypatch.setattr(kernels.scan, "_new_buffer", with_a_margin)
    for small in range(34, 41):
        rows = np.repeat(normal(small + 1, 32), [900] + [60] * small, axis=0)
        for seed in range(6):
            spec = f"buckets:nbits=24,tables=1,radius=0,seed={seed}"
            found = simcore.pairs(rows, 0.99, strategy=spec, threads=1)
            assert len(found) == (900 * 899 + small * 60 * 59) // 2
            assert all((buffer.queries[-20_000:] == -1).all() for buffer in buffers)
            buffers.clear()


def test_threads_do_not_overwrite_the_long_list_of_a_lone_row():
    rows = synthetic(12_000, 64)
    expected = simcore.top_k(rows, 101, queries=rows[-1:], strategy="simd").ids[:, 1:]
    for _ in range(20):
        (last,) = simcore.iter_top_k(
            rows, 100, start=11_999, strategy="simd", memory="25MB", threads=4
        )
        assert np.array_equal(last.ids, expected)


@pytest.mark.parametrize("job", [simcore.top_k, simcore.pairs])
def test_one_query_takes_no_object_for_each_row_of_the_corpus(job):
    rows = normal(100_000, 8)
    options = {"queries": rows[:1], "strategy": "simd", "memory": "5MB"}
    assert peak_of(lambda: job(rows, **options)) < 5e6


def test_looking_for_duplicates_keeps_within_memory():
    rows = normal(600_000, 8)
    rows[1::100] = rows[0]
    ask = partial(simcore.top_k, rows, queries=rows[:1], memory="5MB")
    assert ask().ids.tolist() == [[0, *range(1, 900, 100)]] and peak_of(ask) < 5e6


@pytest.mark.parametrize("spec", ["lsh:nbits=64", "buckets:tables=2"])
def test_an_index_that_began_with_one_row_outgrows_its_planes(spec):
    rows = synthetic(3000, 32)
    grown = simcore.Index(rows[:1], strategy=spec)
    grown.add(rows[1:])
    assert np.array_equal(grown.codes(), simcore.Index(rows, strategy=spec).codes())


def test_near_copies_do_not_flatter_the_recall_of_an_index():
    rows = synthetic(2300)
    corpus = np.repeat(rows[:2000], 10, axis=0) + 0.05 * rows.std() * normal(20_000, rows.shape[1])
    answer = simcore.Index(corpus, recall=0.95).top_k(rows[2000:])
    assert recall(answer, corpus, rows[2000:]) >= 0.93


def test_saving_keeps_a_file_private_and_a_link_a_link(tmp_path):
    path, link = tmp_path / "a.index", tmp_path / "link.index"
    path.touch(0o600)
    link.symlink_to(path)
    simcore.Index([[1, 0]], strategy="chunked").save(link, {"count": np.int64(3)})
    assert link.is_symlink() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert simcore.Index.load(path).extras == {"count": 3}
