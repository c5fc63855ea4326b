import numpy as np
import pytest

import simcore
from simcore.report import recommend


def test_the_fastest_for_each_goal(results):
    two_threads, one_thread = recommend(results)
    assert [(pick.goal, pick.spec) for pick in two_threads.picks] == [
        ("exact", "simd"),
        ("recall ≥ 0.99", "cells:probes=16"),
        ("recall ≥ 0.95", "cells:probes=8"),
        ("recall ≥ 0.90", "cells:probes=4"),
    ]
    assert two_threads.baseline == "faiss-flat"
    assert two_threads.picks[2].speed_up == pytest.approx(30)
    assert two_threads.picks[2].over_exact == pytest.approx(2)
    assert one_thread.heading.endswith("1 thread")


def test_winners_within_noise_tie(results, results_of):
    assert [pick.ties for pick in recommend(results)[0].picks] == [["auto"], [], [], []]
    once = {"seconds_low": None, "seconds_high": None}
    table = results_of(("simd", 1, 1, once), ("chunked", 1.04, 1, once), ("matmul", 1.3, 1, once))
    assert recommend(table)[0].picks[0].ties == ["chunked"]


def test_an_exact_strategy_wins_every_goal_if_it_is_fastest(results_of):
    (answer,) = recommend(results_of(("simd", 1, 1), ("lsh", 2, 0.999)))
    assert {pick.spec for pick in answer.picks} == {"simd"}


def test_full_recall_is_not_exactness_and_a_claim_is_not_either(results_of):
    (answer,) = recommend(results_of(("lsh", 1, 1), ("simd", 2, 0.999)))
    assert answer.unmet == ["exact"]


def test_returning_every_pair_wins_nothing(results_of):
    job = {"job": "pairs", "k": None, "threshold": 0.9}
    table = results_of(("lsh", 1, 1, job | {"precision": 0.01}), ("simd", 2, 1, job))
    assert {pick.spec for pick in recommend(table)[0].picks} == {"simd"}


def test_the_line_to_paste_runs(results_of):
    job = {"job": "pairs", "k": None, "threshold": 0.5, "queries": 3}
    code = recommend(results_of(("chunked:size=64", 1, 1, job)))[0].picks[0].code
    found = eval(code, {"simcore": simcore, "x": np.eye(4), "xq": np.eye(4)[:3]})
    assert list(found.left) == [0, 1, 2]
