"""Measuring: a first look at every case, then fresh readings of the suspects."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from simcore.bench.gate.builds import BenchmarkFailed, on_both
from simcore.bench.gate.cases import Case, Kind, Tolerances
from simcore.bench.gate.verdicts import (
    CONFIDENCE,
    Readings,
    Verdict,
    blame_confidence,
    judge_time,
    judge_value,
    may_be_slower,
    needs_more,
)

FIRST_TIME_ROUNDS = 6
TIME_ROUNDS_PER_RETRY = 10
OTHER_ROUNDS_PER_RETRY = 5


class Side(Protocol):
    def read(self, case: Case) -> float: ...

    def restart(self) -> None: ...


@dataclass
class Pair:
    """One case on both sides. `base_case` is None when BASE has nothing to compare with."""

    base_case: Case | None
    head_case: Case
    new: bool = False
    base: Readings = field(default_factory=Readings)
    head: Readings = field(default_factory=Readings)
    first_look: tuple[Readings, Readings] = field(default_factory=lambda: (Readings(), Readings()))
    remeasured: bool = False
    confidence: float = CONFIDENCE

    @property
    def kind(self) -> Kind:
        return self.head_case.kind

    @property
    def comparable(self) -> bool:
        same_work = self.base_case is not None and self.base_case.version == self.head_case.version
        return same_work and self.base.usable and self.head.usable

    @property
    def timed(self) -> bool:
        return self.kind is Kind.TIME and self.comparable

    def own(self, limits: Tolerances) -> Tolerances:
        """`limits` with the time tolerance that the benchmark sets, if it does."""
        tolerance = self.head_case.tolerance
        return limits if tolerance is None else replace(limits, time=tolerance)

    def verdict(self, limits: Tolerances) -> Verdict:
        if self.timed:
            return judge_time(self.base, self.head, self.own(limits), self.confidence)
        if self.comparable:
            return judge_value(self.head_case, self.base, self.head, limits)
        if self.head.error is not None:
            return Verdict.FAILED
        if not self.head.usable:
            # A case that ran on BASE, even to fail, may not fall silent.
            return Verdict.NAN if self.base.usable or self.base.error else Verdict.SKIPPED
        if self.new:
            return Verdict.NEW
        return Verdict.CHANGED if self.base.usable else Verdict.NO_BASE


def measure(
    pairs: list[Pair], base: Side, head: Side, limits: Tolerances, say: Callable[[str], None]
) -> None:
    """Fill in the readings on which each pair is to be judged."""
    say(f"Measuring {len(pairs)} cases")
    _take_rounds(pairs, base, head, FIRST_TIME_ROUNDS, 1, say)
    suspects = [pair for pair in pairs if _is_suspect(pair, limits)]
    confidence = blame_confidence(sum(pair.kind is Kind.TIME for pair in suspects))
    for pair in suspects:
        # Readings that were picked out for looking bad would bias the verdict.
        pair.first_look, pair.remeasured, pair.confidence = (pair.base, pair.head), True, confidence
        pair.base, pair.head = Readings(), Readings()
    while suspects:
        say(f"Measuring {len(suspects)} again")
        _take_rounds(suspects, base, head, TIME_ROUNDS_PER_RETRY, OTHER_ROUNDS_PER_RETRY, say)
        suspects = [
            pair
            for pair in suspects
            if pair.timed and needs_more(pair.base, pair.head, pair.own(limits), confidence)
        ]


def _is_suspect(pair: Pair, limits: Tolerances) -> bool:
    if pair.timed:
        return may_be_slower(pair.base, pair.head, pair.own(limits))
    # One reading is too few to announce a gain on, as well.
    verdict = pair.verdict(limits)
    return verdict.fails or verdict in (Verdict.BETTER, Verdict.UNDIRECTED)


def _take_rounds(
    pairs: list[Pair],
    base: Side,
    head: Side,
    time_rounds: int,
    other_rounds: int,
    say: Callable[[str], None],
) -> None:
    """Each round visits every case, so that a burst of noise costs a case one round at most."""
    if pairs:
        on_both(lambda side: side.restart(), base, head)
    for turn in range(time_rounds):
        due = [
            pair
            for pair in pairs
            if turn == 0 or pair.timed or (pair.comparable and turn < other_rounds)
        ]
        if len(due) >= 10:
            say(f"Round {turn + 1} of {time_rounds}: {len(due)} cases")
        for pair in due:
            order = [(base, pair.base_case, pair.base), (head, pair.head_case, pair.head)]
            # Going second has its own effect on time, so the sides take turns.
            for side, case, readings in order[:: -1 if turn % 2 else 1]:
                if case is None:
                    continue
                try:
                    readings.values.append(side.read(case))
                except BenchmarkFailed as failure:
                    readings.error = str(failure)
