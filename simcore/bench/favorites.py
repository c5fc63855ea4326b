"""Which cases a budget goes to first: those likely to win at the full size, and a peer."""

import math
from collections.abc import Sequence

from simcore.bench.growth import power
from simcore.bench.trial import Trial

# Small sizes favor whatever has the least to set up, so these need no scouting to qualify.
_TARGETED, _EXACT = "auto:recall=", ("auto", "simd")
_LEVELS = (0.95, 0.99, 0.9)


def favorites(trials: Sequence[Trial]) -> list[Trial]:
    """Of the trials at one size, those to measure before the rest, in order."""
    runnable = [trial for trial in trials if trial.record.status == "ok"]
    quickest = sorted(runnable, key=lambda trial: expected_seconds(trial) or math.inf)
    own = [trial for trial in quickest if not trial.strategy.peer]
    peers = [trial for trial in quickest if trial.strategy.peer]

    def reaching(level: float, among: list[Trial]) -> list[Trial]:
        return [trial for trial in among if _scouted_recall(trial) >= level][:1]

    targeted = [trial for trial in own if trial.strategy.short_spec.startswith(_TARGETED)]
    exact = [trial for trial in own if trial.strategy.short_spec in _EXACT] or reaching(1, own)
    approximate = [trial for trial in own if not trial.strategy.exact]
    fixed = [trial for level in _LEVELS for trial in reaching(level, approximate)]
    peer = reaching(min(_LEVELS), peers) or peers[:1]
    ordered = [*(targeted or fixed)[:1], *exact[:1], *peer, *targeted, *fixed]
    return list({id(trial): trial for trial in ordered}.values())


def expected_seconds(trial: Trial) -> float:
    """A call's time, judged from the largest smaller size that ran; 0 when none did."""
    if not (measured := trial.measured_before()):
        return 0
    record = measured[-1]
    row = {"family": trial.strategy.name, "exact": trial.strategy.exact}
    final = power(row | {"job": record.case.job, "queries": record.case.queries}) or 2
    # Part of a small size's time is linear, so the growth from there is between the two.
    return record.cost * (trial.task.case.n / record.case.n) ** ((1 + final) / 2)


def _scouted_recall(trial: Trial) -> float:
    measured = trial.measured_before()
    recall = measured[-1].samples[0].quality.recall if measured else 0
    return 1 if recall is None else recall
