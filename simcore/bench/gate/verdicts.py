"""The rules: from paired readings of one case to a verdict."""

import enum
import math
import statistics
from dataclasses import dataclass, field, fields

import numpy as np

from simcore.bench.gate.cases import Kind

# One-sided levels. The first only picks suspects; the second judges them, on fresh readings.
SUSPECT_CONFIDENCE = 0.9
CONFIDENCE = 0.995
# Pairs of readings. Blame takes two starts of both sides, since one start has a bias of its own,
# and only a case that looks slower is worth the last forty.
FEWEST_TO_BLAME, MOST_TO_CLEAR, MOST_TO_BLAME = 20, 40, 80


@dataclass(frozen=True)
class Tolerances:
    """How much worse HEAD may be. `time`, `memory` and `other` are shares of BASE's value."""

    time: float = 0.05
    recall: float = 0.005
    memory: float = 0.1
    memory_floor: int = 2_000_000
    other: float = 0.1

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if not 0 <= value < math.inf:
                raise ValueError(f"the {setting.name} tolerance must be 0 or more, not {value}")


class Verdict(enum.StrEnum):
    """In the order of the report: what fails the gate comes first."""

    FAILED = "failed"
    VANISHED = "vanished"
    NAN = "turned NaN"
    WORSE = "worse"
    UNSURE = "too noisy"
    CHANGED = "workload changed"
    NO_BASE = "broken on base"
    NEW = "new"
    BETTER = "better"
    SAME = "same"
    SKIPPED = "skipped"

    @property
    def fails(self) -> bool:
        return self in (Verdict.FAILED, Verdict.VANISHED, Verdict.NAN, Verdict.WORSE)


@dataclass
class Readings:
    """One side's values for one case, a round each. A skipped benchmark reads NaN."""

    values: list[float] = field(default_factory=list)
    error: str | None = None

    @property
    def usable(self) -> bool:
        return self.error is None and bool(self.values) and all(map(math.isfinite, self.values))

    @property
    def median(self) -> float | None:
        return statistics.median(self.values) if self.usable else None


@dataclass(frozen=True)
class Ratio:
    """HEAD's time over BASE's, with its interval."""

    estimate: float
    low: float
    high: float


def time_ratio(base: Readings, head: Readings, confidence: float = CONFIDENCE) -> Ratio:
    """The 20% trimmed mean of the paired log ratios, with its Tukey-McLaughlin interval.

    Pairing cancels slow drift in the machine's speed; trimming drops the pairs that a burst of
    other work split.
    """
    from scipy import stats

    logs = np.log(np.maximum(head.values, 1e-12) / np.maximum(base.values, 1e-12))
    low, high = stats.mstats.trimmed_mean_ci(logs, (0.2, 0.2), alpha=2 * (1 - confidence))
    return Ratio(math.exp((low + high) / 2), math.exp(low), math.exp(high))


def may_be_slower(base: Readings, head: Readings, limits: Tolerances) -> bool:
    """Whether a first look failed to show that HEAD is within its tolerance."""
    return time_ratio(base, head, SUSPECT_CONFIDENCE).high > 1 + limits.time


def blame_confidence(suspects: int) -> float:
    """Each suspect is a chance of a false alarm, so they share the allowed risk (Bonferroni)."""
    return 1 - (1 - CONFIDENCE) / max(suspects, 1)


def needs_more(base: Readings, head: Readings, limits: Tolerances, confidence: float) -> bool:
    """Whether more timing rounds could change the verdict, and are still allowed."""
    ratio, rounds = time_ratio(base, head, confidence), len(head.values)
    if ratio.estimate <= 1 + limits.time:
        return rounds < MOST_TO_CLEAR and not _is_cleared(base, head, limits)
    # Stopping early asks for more than the last look does, since every look is a chance to err.
    proven = rounds >= FEWEST_TO_BLAME and ratio.low > 1 + limits.time / 2
    return rounds < MOST_TO_BLAME and not proven


def _is_cleared(base: Readings, head: Readings, limits: Tolerances) -> bool:
    return time_ratio(base, head).high < 1 + 1.5 * limits.time


def judge(
    kind: Kind, base: Readings, head: Readings, limits: Tolerances, confidence: float
) -> Verdict:
    """The verdict on a case that gave numbers on both sides."""
    if kind is Kind.TIME:
        return _judge_time(base, head, limits, confidence)
    before, after = statistics.median(base.values), statistics.median(head.values)
    harm = before - after if kind is Kind.QUALITY else after - before
    allowed = {
        Kind.QUALITY: limits.recall + 1e-12,
        Kind.MEMORY: max(limits.memory * before, limits.memory_floor),
        Kind.OTHER: limits.other * abs(before),
        Kind.UNJUDGED: math.inf,
    }[kind]
    if abs(harm) <= allowed:
        return Verdict.SAME
    return Verdict.WORSE if harm > 0 else Verdict.BETTER


def _judge_time(base: Readings, head: Readings, limits: Tolerances, confidence: float) -> Verdict:
    """A change needs both size and significance."""
    ratio = time_ratio(base, head, confidence)
    if ratio.estimate > 1 + limits.time and ratio.low > 1:
        return Verdict.WORSE
    if ratio.estimate < 1 / (1 + limits.time) and ratio.high < 1:
        return Verdict.BETTER
    if may_be_slower(base, head, limits) and not _is_cleared(base, head, limits):
        return Verdict.UNSURE
    return Verdict.SAME
