"""Functions and strategies of the user's own, names for runs, and what a budget goes to."""

import copy
import time
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

from simcore import bench, report, strategies
from simcore.bench.favorites import favorites
from simcore.bench.measure import Task
from simcore.bench.records import Case, Sample
from simcore.bench.scoring import Quality
from simcore.bench.trial import Trial
from simcore.report.notes import notes


def cosines(x):
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    return unit @ unit.T - 2 * np.eye(len(x))


def best(x, k):
    return np.argsort(-cosines(x))[:, :k]


def test_functions_race_beside_specs_and_are_marked_like_them(vectors):
    def half_right(x, k):
        ids = best(x, k)
        ids[:, k // 2 :] = -1
        return np.ones(ids.shape), ids

    racing = {"mine": best, "lsh": half_right, "tiles": "chunked", "wrong": lambda x: 3.0}
    table = bench.run(vectors, strategies=racing, repeats=1, k=4).set_index("label")
    assert table.recall[:3].to_dict() == {"mine": 1, "lsh": 0.5, "tiles": 1}
    assert np.isnan(table.max_error["mine"]) and table.max_error["lsh"] > 0.1
    assert list(table.exact) == [False, False, True, False]
    assert "must return an array of ids" in table.reason["wrong"]
    assert {pick.code for pick in report.recommend(table.reset_index())[0].picks} == {""}


def test_a_function_for_pairs_gets_the_threshold(vectors):
    def above(x, threshold):
        return np.argwhere(np.triu(cosines(x) >= threshold))

    row = bench.run(vectors, strategies=[above], job="pairs", threshold=0.5, repeats=1).iloc[0]
    assert (row.label, row.recall, row.precision) == ("above", 1, 1)
    row = bench.run(vectors, queries=vectors[:5], strategies=[above], job="pairs").iloc[0]
    assert (row.status, "queries" in row.reason) == ("skipped", True)


def test_a_strategy_that_is_not_installed_races_and_reads_back(vectors, tmp_path):
    @dataclass(frozen=True)
    class Mine(strategies.Strategy):
        name = "mine"
        exact = True
        unused: int = 1

        def top_k(self, search, k):
            scores = cosines(search.corpus)
            ids = np.argsort(-scores)[:, :k]
            return ids, np.take_along_axis(scores, ids, 1)

    racing = [Mine(), Mine(2), strategies.parse("chunked")]
    bench.run(vectors, strategies=racing, repeats=1, out=tmp_path)
    table = report.read(tmp_path)
    assert sorted(table.label) == ["chunked", "mine", "mine:unused=2"]
    assert (table.recall == 1).all() and table.exact.all()


def test_a_function_is_measured_again_since_what_it_uses_may_have_changed(vectors, tmp_path):
    def some(x, k):
        return np.where(np.arange(k) < int((tmp_path / "kept").read_text()), best(x, k), -1)

    for kept in (10, 5):
        (tmp_path / "kept").write_text(str(kept))
        table = bench.run(vectors, strategies=[some], repeats=1, out=tmp_path)
        assert table.recall[0] == kept / 10


def test_labelled_runs_are_both_kept(vectors, tmp_path):
    for label in ("before", "after"):
        bench.run(vectors, strategies="chunked", repeats=1, label=label, out=tmp_path)
    first, second = report.recommend(report.read(tmp_path))
    assert first.heading.endswith("run before") and second.heading.endswith("run after")


def test_vectors_cannot_compare_models(vectors):
    with pytest.raises(ValueError, match="holds vectors"):
        bench.run(vectors, strategies="chunked", model=["one", "another"])


def test_a_budget_reaches_the_full_size_before_it_runs_out(vectors):
    def stalls(x, k):
        # Past the warm-up, and only at the middle size, which comes before the full size.
        time.sleep(60 * (len(x) == 280))
        return best(x, k)

    table = bench.run(vectors, strategies=[stalls], sizes=[100, 280, 300], budget=8, repeats=1)
    assert list(table.status) == ["ok", "skipped", "ok"]
    assert "1 of 1 at n = 280" in notes(table)[0]


def test_the_favorites_are_the_recall_target_the_exact_default_and_a_peer():
    def trial(spec, recall, seconds):
        case = Case("x", "top-k", 100, 8, spec, 1)
        record = SimpleNamespace(case=case, status="ok", cost=seconds, samples=[])
        scouted = copy.copy(record)
        scouted.samples = [Sample(seconds, 0, Quality(recall))]
        return Trial(Task(case, None, None), strategies.parse(spec), [None], record, [scouted])

    scouted = {
        "matmul": (1, 1),
        "simd": (1, 2),
        "lsh:nbits=16": (0.2, 1),
        "lsh": (0.96, 3),
        "faiss-lsh:nbits=16": (0.2, 2),
        "faiss-flat": (1, 9),
        "faiss-hnsw": (0.95, 5),
        "auto:recall=0.95": (1, 4),
    }
    chosen = favorites([trial(spec, *figures) for spec, figures in scouted.items()])
    specs = [each.strategy.short_spec for each in chosen]
    assert specs == ["auto:recall=0.95", "simd", "faiss-hnsw", "lsh"]
