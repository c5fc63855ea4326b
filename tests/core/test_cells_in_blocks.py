import numpy as np
import pytest

import simcore
from simcore.corpus.synthetic import synthetic
from simcore.engine import costs
from simcore.execution.remote import ClusterPool


@pytest.fixture(scope="module")
def vectors():
    rows = synthetic(40_000, 128)
    rows[::20] = rows[1::20]
    rows[77] = 0
    return rows


@pytest.fixture(params=["capped", "cluster"])
def blocks(request, monkeypatch):
    if request.param == "cluster":
        monkeypatch.setattr(costs, "WORTH_A_CLUSTER_NS", 0)
        return {"executor": request.getfixturevalue("client")}
    return {"memory": "20MB"}


def check_neighbors(answer, vectors, queries=None):
    """Distinct real ids, in order, with their true scores."""
    unit, asked = (
        rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
        for rows in (vectors, vectors if queries is None else queries)
    )
    assert answer.ids.min() >= 0 and (np.diff(np.sort(answer.ids)) > 0).all()
    assert queries is not None or (answer.ids != np.arange(len(vectors))[:, None]).all()
    assert (np.diff(answer.scores) <= 0).all()
    true = np.einsum("id,ikd->ik", asked[::7], unit[answer.ids[::7]])
    assert np.allclose(answer.scores[::7], true, atol=1e-5)


@pytest.mark.parametrize("with_queries", [False, True])
def test_a_recall_is_met_by_cells_as_estimated(vectors, blocks, with_queries):
    queries = vectors[::2] + 0.01 if with_queries else None
    exact = simcore.top_k(vectors, queries=queries)
    answer = simcore.top_k(vectors, queries=queries, recall=0.9, **blocks)
    recall = np.mean(answer.scores >= exact.scores[:, -1:] - 1e-5)
    assert answer.spec.startswith("cells")
    assert 0.895 <= recall < 1 and abs(recall - answer.estimated_recall) < 0.02
    check_neighbors(answer, vectors, queries)


def test_pairs_meet_a_recall(vectors, blocks, monkeypatch):
    monkeypatch.setattr(costs, "exact_ns", lambda *_: 1e12)
    exact, answer = simcore.pairs(vectors, 0.8), simcore.pairs(vectors, 0.8, recall=0.9, **blocks)
    codes, true_codes = (found.left << 32 | found.right for found in (answer, exact))
    assert (np.diff(codes) > 0).all() and np.isin(codes, true_codes).all()
    assert answer.spec.startswith("cells")
    assert 0.895 * len(true_codes) <= len(codes) < len(true_codes)


@pytest.mark.parametrize(
    "spec", ["cells:probes=7,rerank=15,dims=64", "buckets:planes=cross-polytope,tables=2,rerank=15"]
)
@pytest.mark.parametrize("with_queries", [False, True])
def test_codes_of_the_principal_axes_give_one_answer(vectors, blocks, spec, with_queries):
    options = {"strategy": spec, "queries": vectors[::2] + 0.01 if with_queries else None}
    whole, cut = simcore.top_k(vectors, **options), simcore.top_k(vectors, **options, **blocks)
    assert np.array_equal(whole.ids, cut.ids) and np.array_equal(whole.scores, cut.scores)
    check_neighbors(cut, vectors, options["queries"])


@pytest.mark.parametrize(("worth", "sent"), [(costs.WORTH_A_CLUSTER_NS, False), (0, True)])
def test_only_a_long_pass_over_cells_goes_to_the_cluster(vectors, client, monkeypatch, worth, sent):
    submit, tasks = ClusterPool._submit, []
    monkeypatch.setattr(ClusterPool, "_submit", lambda *task: tasks.append(1) or submit(*task))
    monkeypatch.setattr(costs, "WORTH_A_CLUSTER_NS", worth)
    answer = simcore.top_k(vectors, recall=0.9, executor=client)
    assert np.array_equal(answer.ids, simcore.top_k(vectors, recall=0.9).ids)
    assert bool(tasks) == sent


def test_a_recall_that_cells_cannot_repay_is_met_exactly():
    noise = np.random.default_rng(0).standard_normal((30_000, 128), np.float32)
    answer = simcore.top_k(noise, recall=0.95, memory="20MB")
    assert (answer.spec, answer.estimated_recall) == ("simd", 1)
    assert np.array_equal(answer.ids, simcore.top_k(noise).ids)


def test_visiting_every_cell_is_exact(vectors, blocks):
    rows, blocks = vectors[:5000], blocks | {"memory": "4MB"}
    options = {"strategy": "cells:cells=8,probes=8", **blocks}
    assert np.array_equal(simcore.top_k(rows, **options).ids, simcore.top_k(rows).ids)
    assert np.array_equal(simcore.pairs(rows, 0.7, **options).right, simcore.pairs(rows, 0.7).right)


@pytest.mark.parametrize("k", [20, 700])
def test_rows_that_meet_too_few_are_finished(vectors, k):
    rows = vectors[:1500]
    options = {"strategy": "cells:cells=300,probes=1", "memory": 1_500_000 + 30_000 * k}
    batches = list(simcore.iter_top_k(rows, k, **options))
    assert len(batches) > 1
    ids, scores = (
        np.concatenate([getattr(b, name) for b in batches]) for name in ("ids", "scores")
    )
    check_neighbors(simcore.Neighbors(ids, scores, (1500, 1500), "cells", None), rows)
