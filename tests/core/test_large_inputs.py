"""Inputs large enough to reach warm starts, pruning, counting and recall targets."""

import numpy as np
import pytest

import simcore
from simcore.core import work
from simcore.core.rows import read_rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.corpus.synthetic import synthetic
from simcore.engine import costs
from simcore.engine.planes import Planes
from simcore.strategies import parse
from simcore.testing.subject import true_cosines

SAMPLE = np.arange(0, 30_000, 20)


@pytest.fixture(scope="module")
def vectors():
    rows = synthetic(30_000, 256)
    rows[1000:1300] = rows[20]
    return rows


@pytest.fixture(scope="module")
def truth(vectors):
    scores = true_cosines(vectors[SAMPLE], vectors)
    scores[np.arange(len(SAMPLE)), SAMPLE] = -2
    return scores


def recall(answer, truth):
    k = answer.ids.shape[1]
    listed = np.take_along_axis(truth, answer.ids[SAMPLE], axis=1)
    assert np.abs(listed - answer.scores[SAMPLE]).max() < 1e-5
    return np.mean(listed >= np.partition(truth, -k, axis=1)[:, -k, None] - 1e-5)


@pytest.mark.parametrize("k", [1, 10, 63, 64, 300])
def test_exact_top_k(vectors, truth, k):
    answer = simcore.top_k(vectors, k)
    assert (answer.spec, answer.estimated_recall, recall(answer, truth)) == ("simd", 1, 1)


def test_pruning_changes_no_answer(vectors, monkeypatch):
    def answers():
        neighbors, found = simcore.top_k(vectors), simcore.pairs(vectors, 0.8)
        return neighbors.ids, neighbors.scores, found.left, found.right, found.scores

    monkeypatch.setattr(costs, "pca_ns", lambda *_: 0)
    monkeypatch.setattr(costs, "sieve_ns", lambda *_: 1)
    with work.counted() as done:
        pruned = answers()
    assert done.phases.count("pruning") == 2 and "warm start" in done.phases
    monkeypatch.setattr(costs, "pca_ns", lambda *_: np.inf)
    monkeypatch.setattr(costs, "WORTH_A_WARM_START_NS", np.inf)
    with work.counted() as done:
        assert all(map(np.array_equal, pruned, answers()))
    assert not {"pruning", "warm start"} & set(done.phases)


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_exact_pairs(vectors, truth, threshold):
    found = simcore.pairs(vectors, threshold).to_sparse()
    listed = (found + found.T)[SAMPLE].toarray() > 0
    assert listed[truth >= threshold + 1e-5].all()
    assert not listed[truth < threshold - 1e-5].any()


@pytest.mark.parametrize(
    "spec", ["simd", "cells:probes=4", "lsh:nbits=128", "buckets:tables=2", "auto:recall=0.9"]
)
def test_threads_do_not_change_the_answer(vectors, spec):
    one, five = (simcore.top_k(vectors, strategy=spec, threads=threads) for threads in (1, 5))
    assert np.array_equal(one.ids, five.ids)
    assert np.array_equal(one.scores, five.scores)


@pytest.mark.parametrize("target", [0.8, 0.95])
def test_a_recall_target_is_met_and_the_spec_repeats_the_answer(vectors, truth, target):
    answer = simcore.top_k(vectors, recall=target)
    assert parse(answer.spec).name == "cells"
    assert recall(answer, truth) >= target - 0.005
    assert recall(answer, truth) == pytest.approx(answer.estimated_recall, abs=0.03)
    assert np.array_equal(simcore.top_k(vectors, strategy=answer.spec).ids, answer.ids)


def test_a_recall_target_ranks_on_principal_axes_unless_the_rest_decides(vectors):
    assert parse(simcore.top_k(vectors, recall=0.95).spec).dims < 0.7 * vectors.shape[1]
    # Families of 60 rows, which differ only in dimensions that hold 2% of the variance.
    rng = np.random.default_rng(0)
    rows = np.c_[
        np.repeat(rng.normal(size=(500, 64)), 60, axis=0), 0.08 * rng.normal(size=(30_000, 192))
    ]
    answer, kth = simcore.top_k(rows, recall=0.95), simcore.top_k(rows).scores[:, -1:]
    assert parse(answer.spec).dims == 256 and np.mean(answer.scores >= kth - 1e-6) >= 0.945


def test_a_recall_target_with_queries(vectors):
    queries, corpus = vectors[:12_000], vectors[12_000:]
    answer, exact = (
        simcore.top_k(corpus, queries=queries, recall=target) for target in (0.8, None)
    )
    assert np.mean(answer.scores >= exact.scores[:, -1:]) >= 0.795


def test_a_recall_target_for_pairs(vectors):
    distinct = vectors[1300:]
    assert len(simcore.pairs(distinct, 0.8, recall=0.9)) >= 0.895 * len(
        simcore.pairs(distinct, 0.8)
    )


@pytest.mark.parametrize("heavy", ["queries", "corpus"])
def test_a_recall_target_holds_where_three_rows_have_most_of_the_pairs(heavy):
    rng = np.random.default_rng(0)
    many, hub = synthetic(40_000), rng.normal(size=384).astype("f4")
    others = many[20_000:] + 0.003 * many.std() * rng.normal(size=(20_000, 384)).astype("f4")
    many[:20_000] = hub + 0.5 * rng.normal(size=(20_000, 384))
    others[[5, 7000, 19_000]] = hub
    corpus, queries = (many, others) if heavy == "queries" else (others, many)
    exact, answer = (simcore.pairs(corpus, 0.87, queries=queries, recall=r) for r in (None, 0.95))
    assert len(exact) > 60_000 and len(answer) >= 0.945 * len(exact)


def test_a_recall_target_holds_among_near_ties():
    rng = np.random.default_rng(0)
    rows = synthetic(30_000)
    rows[:22_000] = rows[rng.integers(3, size=22_000)] + 0.05 * rows.std() * rng.normal(
        size=(22_000, 384)
    )
    kth = simcore.top_k(rows).scores[:, -1:]
    assert np.mean(simcore.top_k(rows, recall=0.95).scores >= kth - 1e-5) >= 0.945


def test_refining_finds_more_and_its_spec_repeats_the_answer(vectors, truth, monkeypatch):
    plain, refined = (
        simcore.top_k(vectors, strategy=f"cells:probes=2,refine={w}") for w in (0, 15)
    )
    assert 1 - recall(refined, truth) < 0.7 * (1 - recall(plain, truth))
    monkeypatch.setattr(costs, "refine_ns", lambda *_: 0)
    tuned = simcore.top_k(vectors, recall=0.95)
    assert parse(tuned.spec).refine and recall(tuned, truth) >= 0.945
    assert np.array_equal(simcore.top_k(vectors, strategy=tuned.spec).ids, tuned.ids)


def test_where_a_walk_gains_less_than_hoped_more_cells_are_probed(vectors, truth, monkeypatch):
    monkeypatch.setattr(costs, "refining_gain", lambda _: 18)
    with work.counted() as done:
        tuned = simcore.top_k(vectors, recall=0.95)
    assert done.phases.count("probing") > 1 and recall(tuned, truth) >= 0.945
    assert np.array_equal(simcore.top_k(vectors, strategy=tuned.spec).ids, tuned.ids)


def test_a_recall_target_serves_long_lists(vectors, truth, monkeypatch):
    monkeypatch.setattr(costs, "exact_ns", lambda *_: 1e12)
    answer = simcore.top_k(vectors, 100, recall=0.9)
    assert parse(answer.spec).name == "cells" and recall(answer, truth) >= 0.895


@pytest.mark.parametrize("offset", [0, 5])
def test_hash_tables_find_pairs_at_the_threshold_with_the_promised_chance(offset):
    """Each pair lies just above it, and with an offset all the rows lie in one cone."""
    rng = np.random.default_rng(0)
    a, across = rng.normal(size=(2, 500, 32))
    a[:, 0] += offset
    a /= np.linalg.norm(a, axis=1, keepdims=True)
    across -= a * np.vecdot(a, across)[:, None]
    b = 0.9001 * a + np.sqrt(1 - 0.9001**2) * across / np.linalg.norm(across, axis=1, keepdims=True)
    answers = [
        simcore.pairs(a, 0.9, queries=b, strategy=f"buckets:recall=0.8,seed={s}") for s in range(40)
    ]
    share = np.mean([np.sum(found.left == found.right) / 500 for found in answers])
    assert answers[0].estimated_recall >= 0.8
    assert share == pytest.approx(answers[0].estimated_recall, abs=0.04)
    again = simcore.pairs(a, 0.9, queries=b, strategy=answers[0].spec)
    assert np.array_equal(again.right, answers[0].right)


def test_cross_polytopes_find_more_than_sign_bits_for_the_same_comparisons(vectors, truth):
    results = []
    for spec in "planes=cross-polytope,tables=4,nbits=9", "tables=4,nbits=9":
        with work.counted() as done:
            results.append(
                (
                    recall(simcore.top_k(vectors, strategy=f"buckets:{spec}"), truth),
                    done.pairs_screened,
                )
            )
    assert results[0][0] > results[1][0] and results[0][1] < results[1][1]


def test_pairs_from_small_and_large_groups_do_not_overrun_the_output():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(40, 2))[rng.zipf(1.3, 1500) % 40]
        found = simcore.pairs(rows, 0.9, strategy="cells:cells=30,probes=30")
        assert np.array_equal(found.right, simcore.pairs(rows, 0.9, strategy="simd").right)


def test_many_planes_over_wide_rows_are_drawn_in_steps_that_ctrl_c_can_part(monkeypatch):
    steps, qr = [], np.linalg.qr
    monkeypatch.setattr(
        np.linalg, "qr", lambda columns: steps.append(columns.shape[1]) or qr(columns)
    )
    source = Source.of(read_rows(np.ones((2, 2048)), Workers()))
    normals = Planes.draw(source, 700, 1, "orthogonal", False, 0, Workers()).normals
    assert max(steps) <= 64 and np.abs(normals @ normals.T - np.eye(700)).max() < 1e-4


def test_noise_has_no_shortcut_so_a_recall_target_goes_exact():
    noise = np.random.default_rng(0).standard_normal((25_000, 256), np.float32)
    answer = simcore.top_k(noise, recall=0.95)
    assert (answer.spec, answer.estimated_recall) == ("simd", 1)


@pytest.mark.parametrize(("spec", "least"), [("lsh", 0.9), ("buckets", 0.9), ("cells", 0.9)])
def test_defaults_find_most_neighbors(vectors, truth, spec, least):
    assert recall(simcore.top_k(vectors, strategy=spec), truth) >= least


@pytest.mark.parametrize(
    "spec", ["buckets:nbits=6,tables=1,radius=6", "cells:cells=9,probes=9", "lsh:rerank=2000"]
)
def test_looking_everywhere_is_exact(vectors, spec):
    rows = vectors[:2000]
    assert np.array_equal(
        simcore.top_k(rows, strategy=spec).ids, simcore.top_k(rows, strategy="simd").ids
    )


@pytest.mark.parametrize("planes", ["uniform", "gaussian", "orthogonal"])
@pytest.mark.parametrize("center", ["true", "false"])
def test_many_bits_estimate_the_cosine(vectors, planes, center):
    rows = vectors[:200]
    spec = f"lsh:nbits=8192,rerank=0,planes={planes},center={center}"
    assert np.abs(simcore.matrix(rows, strategy=spec) - true_cosines(rows, rows)).mean() < 0.02
