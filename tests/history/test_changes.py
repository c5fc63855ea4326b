"""`simcore history` on made-up results with seeded noise."""

from pathlib import Path

import numpy as np
import pytest

from simcore.bench.history import chart
from simcore.bench.history.changes import review

PLACES = np.arange(20)
COUNT = {"higher_is_better": False, "tolerance": 0.01}


def step(at, factor):
    return np.where(at <= PLACES, factor, 1.0)


def times(seed=0, noise=0.01, machine=1.0, **shapes):
    rng = np.random.default_rng(seed)
    shapes = dict.fromkeys(("a", "b", "c", "d", "control"), 1.0) | shapes
    return {
        f"s.time_{name}": 0.01 * shape * machine * np.exp(rng.normal(0, noise, len(PLACES)))
        for name, shape in shapes.items()
    }


def found(stored):
    return [
        (change.state, change.span, [move.series.case.function for move in change.moves])
        for change in review(stored.results).changes
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_slowdown_a_loss_and_a_drift_are_named_and_load_is_not(stored, seed):
    load = step(16, 1.5) / step(19, 1.5)
    drift = 1.02 ** np.clip(PLACES - 8, 0, 5)
    # Each case feels the load in its own way.
    values = times(seed, 0.007, load, a=step(4, 1.1), b=drift, c=load**0.5, d=load**-0.5)
    stored.commit(20, {6: "Shorten the codes"})
    stored.store(values | {"s.track_recall": 0.95 - 0.01 * (PLACES >= 6)})

    slower, loss, drifted = found(stored)
    assert slower == ("standing", (3, 4), ["time_a"])
    assert loss == ("standing", (5, 6), ["track_recall"])
    assert drifted == ("standing", pytest.approx((8, 13), abs=1), ["time_b"])
    status, shown = stored.history()
    assert status == 1
    assert f"{stored.commits[6][:7]} Shorten the codes: s.track_recall 0.950 → 0.940" in shown
    assert "Drift over" in shown


def test_noise_with_outliers_raises_no_alarm(stored):
    stored.commit(20)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        blips = {name: 1 + 0.3 * (rng.random(20) < 0.05) for name in "abcdefgh"}
        stored.store(times(seed, 0.03, **blips))
        assert "standing" not in [state for state, *_ in found(stored)]


@pytest.mark.parametrize("at", [8, 10, 13, 16])
@pytest.mark.parametrize("end", [13, 20])
def test_load_does_not_bury_a_step(stored, at, end):
    stored.store(times(machine=step(8, 1.4) / step(end, 1.4), a=step(at, 1.15)))
    unsure = (at, end) == (8, 20)
    assert found(stored) == [("suspected" if unsure else "standing", (at - 1, at), ["time_a"])]


def test_each_case_follows_its_suites_control_in_its_own_measure(stored):
    apart = step(2, 2.3) / step(5, 2.3) * step(9, 2.3) / step(11, 2.3) * step(15, 2.3)
    values = times(control=apart, a=apart**0.3, b=apart**0.15 * step(6, 1.1))
    stored.store(values | {"control.time_loop": times(1)["s.time_control"]})
    assert found(stored) == [("standing", (5, 6), ["time_b"])]


def test_a_machine_that_got_a_little_slower_is_not_blamed_on_a_commit(stored):
    stored.store(times(machine=step(12, 1.07)))
    assert found(stored) == []


def test_runners_that_take_turns_neither_alarm_nor_bury_a_step(stored):
    other = np.random.default_rng(1).random(20) < 0.5
    values = times(machine=1 + 0.3 * other, a=step(11, 1.1), b=1 + 0.5 * other, c=1 - 0.2 * other)
    stored.store(values, cpus=["AB"[each] for each in other.astype(int)])
    assert found(stored) == [("standing", (10, 11), ["time_a"])]


def test_a_step_at_a_change_of_runner_is_only_suspected(stored):
    values = times(machine=step(10, 1.3), a=step(10, 1.4), b=step(15, 1.1))
    stored.store({name: [*each[:10], *[...] * 10] for name, each in values.items()}, machine="old")
    stored.store({name: [*[...] * 10, *each[10:]] for name, each in values.items()}, machine="new")
    assert found(stored) == [("suspected", (9, 10), ["time_a"]), ("standing", (14, 15), ["time_b"])]


def test_without_a_control_a_passing_rise_of_all_is_load_and_a_lasting_one_is_not(stored):
    values = times(machine=step(3, 1.5) / step(7, 1.5) * step(12, 1.2))
    del values["s.time_control"]
    stored.store(values)
    ((state, span, cases),) = found(stored)
    assert (state, span, len(cases)) == ("standing", (11, 12), 4)


def test_a_loss_of_recall_does_not_draw_a_nearby_slowdown_to_its_commit(stored):
    values = times(noise=0.02)
    values["s.time_a"] = 0.01 * step(5, 1.07) * step(6, 1.03) * 1.01 ** (-1.0) ** PLACES
    stored.store(values | {"s.track_recall": step(6, 0.9)})
    assert [each[1:] for each in found(stored)] == [
        ((4, 5), ["time_a"]),
        ((5, 6), ["track_recall"]),
    ]


def test_five_commits_are_enough(stored):
    values = {name: each[:5] for name, each in times(a=step(2, 1.3)).items()}
    stored.store(values | {"s.track_recall": [0.948] * 4 + [0.857]})
    assert found(stored) == [
        ("standing", (1, 2), ["time_a"]),
        ("standing", (3, 4), ["track_recall"]),
    ]


def test_what_was_undone_or_accepted_passes(stored):
    stored.commit(20, {9: "Revert", 14: "Trade\n\nGate-skip: time_b"})
    stored.store(
        times(a=step(5, 1.3) / step(9, 1.3), b=step(14, 1.3), c=step(11, 1.3), d=step(3, 0.8))
    )
    assert [each[0] for each in found(stored)] == ["better", "undone", "standing", "accepted"]
    assert stored.history()[0] == 1
    assert stored.history("--accept", "main~8")[0] == 0
    stored.configure(accepted=[stored.commits[11][:7]])
    status, shown = stored.history()
    assert (status, f"undone by {stored.commits[9][:7]} Revert" in shown) == (0, True)


def test_counts_drift_and_an_accepted_drift_starts_anew(stored):
    pairs = 1e6 * 1.004 ** np.clip(PLACES - 4, 0, 10)
    stored.store({"s.track_pairs": pairs}, attributes={"s.track_pairs": COUNT})
    assert found(stored) == [("standing", (4, 14), ["track_pairs"])]
    stored.configure(accepted=[stored.commits[9]])
    assert [each[:2] for each in found(stored)] == [("accepted", (4, 9)), ("standing", (9, 14))]


def test_a_drift_in_time_is_accepted_by_its_end_only(stored):
    stored.store(times(noise=0.003, a=1.02 ** np.clip(PLACES - 5, 0, 8)))
    assert stored.history("--accept", stored.commits[7])[0] == 1
    assert stored.history("--accept", stored.commits[13])[0] == 0


def test_each_value_is_judged_in_its_own_direction(stored):
    values = {"s.track_rate": 100 * step(5, 0.5), "s.peakmem_it": 1e8 * step(9, 1.5)}
    stored.store(values, attributes={"s.peakmem_it": {"unit": "bytes"}})
    status, shown = stored.history("--skip", "peakmem")
    assert (status, "higher_is_better" in shown) == (2, True)
    stored.configure(benchmarks={"rate": {"higher_is_better": True}})
    assert [each[:2] for each in found(stored)] == [("standing", (4, 5)), ("standing", (8, 9))]


def test_a_case_that_began_to_fail_stands_and_a_gap_is_not_pinned_on_one_commit(stored):
    stored.store({"s.track_recall": [1, ..., ..., 0.9, 0.9], "s.track_loss": [1, 1, 1, 1, None]})
    shown = stored.history()[1]
    assert "One of 3 commits: s.track_recall 1.000 → 0.900" in shown
    assert "Commit 4: s.track_loss fails" in shown


def test_commits_off_the_branch_are_left_out_aloud(stored):
    stored.store({"s.track_recall": [1, 1, 0.5]})
    stored.git("update-ref", "refs/heads/main", "main~")
    status, shown = stored.history()
    assert (status, "1 commits that are not on the branch" in shown) == (0, True)


def test_the_chart_and_the_markdown_name_the_commit_as_text(stored):
    subject = "Cost $5 or $6 <b>@someone</b>"
    stored.commit(20, {4: subject})
    stored.store(times(a=step(4, 1.3)))
    assert stored.history("--chart", "steps.png", "--markdown", "steps.md")[0] == 1
    assert Path("steps.png").read_bytes().startswith(b"\x89PNG")
    assert f"- `{stored.commits[4][:7]} {subject}: " in Path("steps.md").read_text()
    (label,) = chart.draw(review(stored.results)).axes[0].texts
    assert subject in label.get_text()


def test_what_cannot_be_read_exits_with_2(stored):
    assert stored.history()[0] == 2
    stored.store(times())
    assert stored.history()[0] == 0
    assert stored.history("--bench", "nothing")[0] == stored.history("--branch", "absent")[0] == 2
