"""The gate's statistics, on a simulated machine that drifts, jitters and stalls."""

import numpy as np
import pytest
from scipy.stats import mstats

from simcore.bench.gate.builds import BenchmarkFailed
from simcore.bench.gate.cases import Case, Tolerances
from simcore.bench.gate.rounds import Pair, measure
from simcore.bench.gate.verdicts import Readings, Verdict, time_ratio


class Machine:
    def __init__(self, jitter):
        self.rng, self.jitter, self.drift = np.random.default_rng(0), jitter, 0.0

    def slowness(self):
        self.drift += self.rng.normal(0, 0.01)
        stall = 2 if self.rng.random() < 0.03 else 1
        return stall * np.exp(self.drift + self.rng.normal(0, self.jitter))


class Side:
    def __init__(self, read):
        self.read, self.restarts = lambda case: read(self), -1

    def restart(self):
        self.restarts += 1


def gate(read_base, read_head, cases=1, unit="seconds", tolerance=0.05):
    case = Case("case", {"name": "case", "unit": unit, "version": "1"}, 0)
    pairs = [Pair(case, case) for _ in range(cases)]
    measure(pairs, Side(read_base), Side(read_head), Tolerances(tolerance), lambda message: None)
    return pairs


def blamed(slowdown, jitter, cases, tolerance=0.05):
    machine = Machine(jitter)
    sides = (lambda _: machine.slowness(), lambda _: slowdown * machine.slowness())
    pairs = gate(*sides, cases, tolerance=tolerance)
    return sum(pair.verdict(Tolerances(tolerance)).fails for pair in pairs)


@pytest.mark.parametrize("count", [2, 5, 6, 11, 80])
def test_the_interval_is_scipys(count):
    logs = np.random.default_rng(count).normal(0, 0.01, count)
    ratio = time_ratio(Readings([1.0] * count), Readings(list(np.exp(logs))), 0.9995)
    expected = mstats.trimmed_mean_ci(logs, (0.2, 0.2), alpha=0.001)
    assert np.log([ratio.low, ratio.high]) == pytest.approx(expected)


@pytest.mark.parametrize("jitter", [0.02, 0.08, 0.25])
def test_noise_alone_is_not_blamed(jitter):
    assert blamed(1.0, jitter, cases=200) == 0


def test_a_tenth_slower_is_caught_through_the_noise():
    assert blamed(1.1, 0.04, cases=100) >= 95


def test_a_twentieth_slower_is_caught_at_half_that_tolerance():
    assert blamed(1.05, 0.06, cases=100, tolerance=0.025) >= 90


def test_a_suspect_that_is_fine_when_measured_again_is_cleared():
    (pair,) = gate(lambda _: 1.0, lambda side: 1.0 if side.restarts else 1.5)
    assert pair.remeasured
    assert pair.verdict(Tolerances()) is Verdict.SAME


def test_the_bias_of_one_start_is_not_blamed():
    (pair,) = gate(lambda _: 1.0, lambda side: 1.0 if side.restarts > 1 else 1.4)
    assert not pair.verdict(Tolerances()).fails


def test_one_high_memory_reading_is_not_blamed():
    readings = iter([200e6, 200e6, 100e6, 100e6, 100e6, 100e6])
    (pair,) = gate(lambda _: 100e6, lambda _: next(readings), unit="bytes")
    assert pair.verdict(Tolerances()) is Verdict.SAME


def test_a_failure_that_does_not_repeat_is_noted_but_passes():
    def flaky(side):
        if not side.restarts:
            raise BenchmarkFailed("timed out")
        return 1.0

    (pair,) = gate(lambda _: 1.0, flaky)
    assert (pair.first_look[1].error, pair.verdict(Tolerances())) == ("timed out", Verdict.SAME)


@pytest.mark.parametrize("stalling", ["base", "head"])
def test_one_failure_while_measuring_again_decides_nothing(stalling):
    def reader(name, seconds):
        def read(side):
            if name == stalling and side.restarts == 1:
                raise BenchmarkFailed("timed out")
            return seconds

        return read

    (pair,) = gate(reader("base", 1.0), reader("head", 1.5))
    assert pair.verdict(Tolerances()) is Verdict.WORSE


def test_the_sides_take_turns_to_go_first():
    order = []
    gate(lambda _: order.append("b") or 1.0, lambda _: order.append("h") or 1.0)
    assert "".join(order) == "bhhbbh"


def test_what_the_noise_hides_is_not_called_the_same():
    machine = Machine(jitter=0.5)
    pairs = gate(lambda _: machine.slowness(), lambda _: 1.1 * machine.slowness(), cases=20)
    verdicts = [pair.verdict(Tolerances()) for pair in pairs]
    assert verdicts.count(Verdict.UNSURE) > verdicts.count(Verdict.SAME)
