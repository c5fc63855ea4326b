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
    effort,
    is_plainly_same,
    judge_time,
    judge_value,
    may_be_slower,
    needs_more,
)

FIRST_TIME_ROUNDS = 7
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

    def cleared_early(self, limits: Tolerances) -> bool:
        first_look = self.timed and not self.remeasured
        return first_look and is_plainly_same(self.base, self.head, self.own(limits))

    def verdict(self, limits: Tolerances) -> Verdict:
        if self.cleared_early(limits):
            return Verdict.SAME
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
    _look_first(pairs, base, head, limits, say)
    suspects = [pair for pair in pairs if _is_suspect(pair, limits)]
    confidence = blame_confidence(sum(pair.kind is Kind.TIME for pair in suspects), limits)
    for pair in suspects:
        # Readings that were picked out for looking bad would bias the verdict.
        pair.first_look, pair.remeasured, pair.confidence = (pair.base, pair.head), True, confidence
        pair.base, pair.head = Readings(), Readings()
    while suspects:
        say(f"Measuring {len(suspects)} again")
        on_both(lambda side: side.restart(), base, head)
        for turn in range(TIME_ROUNDS_PER_RETRY):
            due = [
                pair
                for pair in suspects
                if turn == 0 or pair.timed or (pair.comparable and turn < OTHER_ROUNDS_PER_RETRY)
            ]
            _take_round(due, base, head, turn)
        suspects = [
            pair
            for pair in suspects
            if _retry_new_failure(pair)
            or (pair.timed and needs_more(pair.base, pair.head, pair.own(limits), confidence))
        ]


def _retry_new_failure(pair: Pair) -> bool:
    """Start a case over if a side failed for the first time: one failure may be the machine's."""
    sides = list(zip(pair.first_look, (pair.base, pair.head), strict=True))
    if not any(now.error and not earlier.error for earlier, now in sides):
        return False
    for earlier, now in sides:
        earlier.error = earlier.error or now.error
    pair.base, pair.head = Readings(), Readings()
    return True


def _is_suspect(pair: Pair, limits: Tolerances) -> bool:
    if pair.timed:
        unclear = may_be_slower(pair.base, pair.head, pair.own(limits))
        return unclear and not pair.cleared_early(limits)
    # One reading is too few to announce a gain on, as well.
    verdict = pair.verdict(limits)
    odd = verdict in (Verdict.BETTER, Verdict.UNDIRECTED) or pair.base.error is not None
    return verdict.fails or odd


def _look_first(
    pairs: list[Pair], base: Side, head: Side, limits: Tolerances, say: Callable[[str], None]
) -> None:
    steady = [pair for pair in pairs if not _feels_load(pair.head_case)]

    def start(side: Side) -> None:
        side.restart()
        for pair in steady:
            _read(pair, side, side is base)

    if pairs:
        on_both(start, base, head)
    due = [pair for pair in pairs if _feels_load(pair.head_case)]
    rounds = round(FIRST_TIME_ROUNDS * effort(limits))
    for turn in range(rounds):
        if len(due) >= 10:
            say(f"Round {turn + 1} of at most {rounds}: {len(due)} cases")
        _take_round(due, base, head, turn)
        due = [pair for pair in due if pair.timed and not pair.cleared_early(limits)]


def _feels_load(case: Case) -> bool:
    """Memory, quality and counts do not, so both sides can read them at once. A rate would."""
    return case.kind is Kind.TIME or (case.kind is Kind.OTHER and case.unit != "count")


def _take_round(pairs: list[Pair], base: Side, head: Side, turn: int) -> None:
    """Each round visits every case, so that a burst of noise costs a case one round at most."""
    for pair in pairs:
        # Going second has its own effect on time, so the sides take turns.
        for side in (head, base) if turn % 2 else (base, head):
            _read(pair, side, side is base)


def _read(pair: Pair, side: Side, is_base: bool) -> None:
    case, readings = (pair.base_case, pair.base) if is_base else (pair.head_case, pair.head)
    if case is not None:
        try:
            readings.values.append(side.read(case))
        except BenchmarkFailed as failure:
            readings.error = str(failure)
