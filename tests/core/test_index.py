import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import simcore
from simcore.core import work
from simcore.corpus.synthetic import synthetic
from simcore.index import storage

SPECS = [
    "auto",
    "graph",
    "lsh:nbits=70",
    "buckets:tables=3,probes=2",
    "cells:rerank=15,dims=64",
    "chunked",
]
STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def rows():
    rows = synthetic(31_000, 128)
    rows[::40] = rows[3]
    return rows


def same(a, b):
    return np.array_equal(a.ids, b.ids) and np.array_equal(a.scores, b.scores)


def recall(answer, corpus, queries):
    return np.mean(answer.scores >= simcore.top_k(corpus, queries=queries).scores[:, -1:] - 1e-5)


def test_the_exact_index_gives_the_answers_of_the_jobs(rows):
    corpus, queries = rows[:30_000], rows[30_000:30_200]
    with work.counted() as done:
        index = simcore.Index(corpus)
    assert "pruning" in done.phases and (len(index), index.spec) == (30_000, "simd")
    for k in 10, 100:
        assert same(index.top_k(queries, k), simcore.top_k(corpus, k, queries=queries))
    found, expected = index.pairs(queries, 0.7), simcore.pairs(corpus, 0.7, queries=queries)
    assert len(found) and found.to_frame().equals(expected.to_frame())
    assert corpus.nbytes < index.nbytes < 2 * corpus.nbytes


def test_without_queries_the_corpus_meets_itself(rows):
    index = simcore.Index(rows[:900])
    index.add(rows[900:1000])
    assert same(index.top_k(k=3), simcore.top_k(rows[:1000], 3))
    assert index.pairs(threshold=0.8).to_frame().equals(simcore.pairs(rows[:1000], 0.8).to_frame())


@pytest.mark.parametrize("spec", SPECS[:-1])
def test_one_query_gets_what_it_would_in_a_batch(rows, spec):
    index, queries = simcore.Index(rows[:20_000], strategy=spec), rows[30_000:30_040]
    batch = index.top_k(queries)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(index.top_k, [*queries, queries[0].tolist(), np.float64(queries[1])]))
    for name in "ids", "scores":
        assert np.array_equal(
            [getattr(a, name)[0] for a in alone], getattr(batch, name)[[*range(40), 0, 1]]
        )


def test_the_index_has_its_own_rows(rows):
    mine = rows[:50].copy()
    index = simcore.Index(mine)
    mine[:] = 0
    assert np.array_equal(index.vectors, rows[:50]) and index.top_k(rows[7], 1).ids == 7


@pytest.mark.parametrize("target", [0.9, 0.99])
def test_a_recall_holds_for_new_queries_as_the_index_grows_tenfold(rows, target):
    index, queries = simcore.Index(rows[:3000], recall=target), rows[30_000:]
    for start in range(3000, 30_000, 3000):
        index.add(rows[start : start + 3000])
    answer = index.top_k(queries)
    assert index.spec.startswith("graph") and answer.estimated_recall >= target
    assert recall(answer, rows[:30_000], queries) >= target - 0.005


def test_a_batch_is_searched_exactly_where_that_beats_the_graph(rows):
    index, queries = simcore.Index(rows[:8000], recall=0.99), rows[30_000:]
    batch, few = index.top_k(queries), index.top_k(queries[:2])
    assert (batch.spec, batch.estimated_recall) == ("simd", 1)
    assert same(batch, simcore.top_k(rows[:8000], queries=queries))
    assert few.spec == index.spec and few.spec.startswith("graph")


def test_a_recall_is_tuned_on_the_queries_that_are_given(rows):
    strange = rows[30_000:] + 2 * rows.std() * np.random.default_rng(0).normal(size=(1000, 128))
    index = simcore.Index(rows[:30_000], recall=0.95, queries=strange[:500])
    assert recall(index.top_k(strange[500:]), rows[:30_000], strange[500:]) >= 0.94


def test_a_recall_holds_for_queries_that_lack_the_near_copies_of_the_rows(rows):
    noise = 0.02 * rows.std() * np.random.default_rng(0).normal(size=(20_000, 128))
    corpus, queries = np.repeat(rows[:2000], 10, axis=0) + noise, rows[30_000:]
    assert recall(simcore.Index(corpus, recall=0.95).top_k(queries), corpus, queries) >= 0.945


def test_planes_are_drawn_again_once_the_first_rows_are_outgrown(rows):
    index = simcore.Index(rows[:1], strategy="buckets:tables=1")
    index.add(rows[1:5000])
    assert np.array_equal(
        index.codes(), simcore.Index(rows[:5000], strategy="buckets:tables=1").codes()
    )


def test_saving_keeps_a_files_permissions_and_links(tmp_path):
    (private := tmp_path / "a.index").touch(0o600)
    (link := tmp_path / "link.index").symlink_to(private)
    simcore.Index([[1, 0]]).save(link, {"count": np.int64(3)})
    assert private.stat().st_mode & 0o777 == 0o600 and link.is_symlink()
    assert simcore.Index.load(private).extras == {"count": 3}


def test_adding_costs_what_the_new_rows_do(rows):
    index = simcore.Index(rows[:20_000])
    with work.counted() as done:
        for row in rows[20_000:20_064]:
            index.add(row)
    assert len(index) == 20_064 and done.bytes_read < rows[:2000].nbytes
    assert index.top_k(rows[20_063], 1).ids == 20_063


def test_codes_and_buckets_follow_the_textbook(rows):
    spec = "buckets:nbits=4,tables=2,planes=gaussian,center=false"
    index = simcore.Index(rows[:300], strategy=spec)
    index.add(rows[300:400])
    bits = rows[:400] @ np.random.default_rng(0).standard_normal((128, 8), np.float32) > 0
    assert np.array_equal(index.codes(), bits) and np.array_equal(index.codes(rows[5]), bits[5])
    named = ["".join(map(str, code)) for code in bits[:, 4:].astype(int)]
    expected = {code: [i for i, own in enumerate(named) if own == code] for code in set(named)}
    assert {code: ids.tolist() for code, ids in index.buckets(table=1).items()} == expected


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda index: index.top_k(np.ones(3)), "3 dimensions, but the index has 2"),
        (lambda index: index.top_k(np.array([1, np.nan])), "row 0 of queries"),
        (lambda index: index.top_k(np.ones(2), 0), "k must"),
        (lambda index: index.add([[1, 2], [np.inf, 0]]), "row 1 of vectors"),
        (lambda index: index.add(["a text"]), "simcore.embed"),
        (lambda index: index.codes(), "only an lsh or buckets index"),
    ],
)
def test_mistakes_are_named_and_change_nothing(call, complaint):
    index = simcore.Index([[1, 0], [0, 1]])
    with pytest.raises(ValueError, match=complaint):
        call(index)
    assert index.top_k([0, 2]).ids.tolist() == [[1, 0]]


def test_an_empty_index_can_be_asked_saved_and_filled(tmp_path):
    simcore.Index([], recall=0.9).save(tmp_path / "a.index")
    index = simcore.Index.load(tmp_path / "a.index")
    assert index.top_k([1, 0]).ids.shape == (1, 0) and len(index.pairs([1, 0])) == 0
    index.add([1, 0])
    assert index.top_k([1, 0]).scores.tolist() == [[1]]


@pytest.mark.parametrize("spec", [*SPECS, "faiss-flat"])
def test_a_loaded_index_answers_alike_and_can_grow(rows, spec, tmp_path):
    count, queries = 20_000 if spec == "auto" else 3000, rows[30_000:30_030]
    index = simcore.Index(rows[:count], strategy=spec)
    index.add(rows[count : count + 100])
    index.save(tmp_path / "a.index", {"ids": np.arange(3), "model": "m"})
    with work.counted() as done:
        loaded = simcore.Index.load(tmp_path / "a.index")
    assert (
        done.bytes_read == 0 and loaded.extras["model"] == "m" and loaded.extras["ids"].sum() == 3
    )
    for other in loaded, pickle.loads(pickle.dumps(index)):
        assert same(other.top_k(queries), index.top_k(queries))
        assert same(other.top_k(queries[0]), index.top_k(queries[0]))
    loaded.add(queries)
    loaded.save(tmp_path / "a.index")
    assert simcore.Index.load(tmp_path / "a.index").top_k(queries[1], 1).scores == 1


def test_an_index_with_other_codes_is_fitted_again(rows, tmp_path, monkeypatch):
    simcore.Index(rows[:500]).save(tmp_path / "a.index")
    monkeypatch.setattr(storage, "_LAYOUT", 0)
    with work.counted() as done:
        loaded = simcore.Index.load(tmp_path / "a.index")
    assert "fitting" in done.phases and loaded.top_k(rows[7], 1).ids == 7


def test_a_file_that_is_not_whole_is_refused(rows, tmp_path):
    simcore.Index(rows[:100], strategy="graph").save(path := tmp_path / "a.index")
    data = path.read_bytes()
    spoiled = {data[:stop]: "cut short" for stop in (5, 20, 100, len(data) - 1)}
    for at in 20, 28, 60, len(data) // 2:
        spoiled[data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]] = "damaged|cut short"
    spoiled |= {
        b"": "not a simcore",
        pickle.dumps([1]): "not a simcore",
        data[:14] + b"\2" + data[15:]: "newer",
    }
    for content, complaint in spoiled.items():
        path.write_bytes(content)
        with pytest.raises(ValueError, match=complaint):
            simcore.Index.load(path)


KILLED = """
import os, signal, sys, simcore
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)
simcore.Index([[0, 1], [1, 1]], strategy="chunked").save(sys.argv[1])
"""


def test_a_kill_while_saving_leaves_the_old_index(tmp_path):
    simcore.Index([[1, 0]]).save(path := tmp_path / "a.index")
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == -signal.SIGTERM
    assert simcore.Index.load(path).vectors.tolist() == [[1, 0]]


@pytest.mark.parametrize("name", ["exact", "graph", "buckets"])
def test_indexes_stored_in_format_1_open(name):
    """Each has the 60 points of a circle, the last ten added later."""
    index = simcore.Index.load(STORED / f"{name}.index")
    answer = index.top_k([np.cos(0.01), np.sin(0.01), 0], 3)
    assert (len(index), answer.ids.tolist(), index.extras["name"]) == (60, [[0, 1, 59]], name)
    assert answer.scores[0, 0] == pytest.approx(np.cos(0.01), abs=1e-6)
