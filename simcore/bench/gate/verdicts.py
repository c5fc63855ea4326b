"""The rules: from paired readings of one case to a verdict."""

import enum
import math
import statistics
from dataclasses import dataclass, field

from simcore.bench.gate.cases import Case, Tolerances
from simcore.bench.gate.student import t_quantile

# One-sided levels. The first only picks suspects; the second judges them, on fresh readings.
SUSPECT_CONFIDENCE = 0.9
CONFIDENCE = 0.995
# Pairs of readings. Blame takes two starts of both sides, since one start has a bias of its own,
# and only a case that looks slower is worth the last forty.
FEWEST_TO_BLAME, MOST_TO_CLEAR, MOST_TO_BLAME = 20, 40, 80
_CLEAR_LEAD = 3
_TRIMMED = 0.2


class Verdict(enum.StrEnum):
    """In the order of the report: what fails the gate comes first."""

    FAILED = "failed"
    VANISHED = "vanished"
    NAN = "turned NaN"
    WORSE = "worse"
    UNDIRECTED = "direction unknown"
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
    pairs = zip(base.values, head.values, strict=True)
    logs = sorted(math.log(max(after, 1e-12) / max(before, 1e-12)) for before, after in pairs)
    cut = int(_TRIMMED * len(logs))
    kept = logs[cut : len(logs) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = statistics.stdev(winsorized) / ((1 - 2 * _TRIMMED) * math.sqrt(len(logs)))
    mean, margin = statistics.fmean(kept), error * t_quantile(confidence, len(kept) - 1)
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def effort(limits: Tolerances) -> float:
    """How many times the usual rounds to allow: a tolerance below the default needs up to twice."""
    return min(2.0, max(1.0, Tolerances.time / max(limits.time, 1e-9)))


def is_plainly_same(base: Readings, head: Readings, limits: Tolerances) -> bool:
    """Whether a first look can end early, by a sequential sign test at half the tolerance.

    What may be a gain needs the rest of the look.
    """
    ratios = [
        after / max(before, 1e-12) for before, after in zip(base.values, head.values, strict=True)
    ]
    lead = sum(1 if ratio <= 1 + limits.time / 2 else -1 for ratio in ratios)
    return lead >= _CLEAR_LEAD * effort(limits) and statistics.median(ratios) >= 1 / (
        1 + limits.time
    )


def may_be_slower(base: Readings, head: Readings, limits: Tolerances) -> bool:
    """Whether a first look failed to show that HEAD is within its tolerance."""
    return time_ratio(base, head, SUSPECT_CONFIDENCE).high > 1 + limits.time


def blame_confidence(suspects: int, limits: Tolerances) -> float:
    """Each suspect is a chance of a false alarm, so they share the allowed risk (Bonferroni).

    A tight tolerance takes more looks, and noise passes it more easily, so it gets less risk.
    """
    return 1 - (1 - CONFIDENCE) / max(suspects, 1) / effort(limits) ** 2


def needs_more(base: Readings, head: Readings, limits: Tolerances, confidence: float) -> bool:
    """Whether more timing rounds could change the verdict, and are still allowed."""
    ratio, rounds = time_ratio(base, head, confidence), len(head.values)
    if ratio.estimate <= 1 + limits.time:
        return rounds < MOST_TO_CLEAR * effort(limits) and not _is_cleared(base, head, limits)
    # Stopping early asks for more than the last look does, since every look is a chance to err.
    proven = rounds >= FEWEST_TO_BLAME and ratio.low > 1 + limits.time / 2
    return rounds < MOST_TO_BLAME * effort(limits) and not proven


def _is_cleared(base: Readings, head: Readings, limits: Tolerances) -> bool:
    return time_ratio(base, head).high < 1 + 1.5 * limits.time


def judge_value(case: Case, base: Readings, head: Readings, limits: Tolerances) -> Verdict:
    """The verdict on a case that is not a time, by the medians of its readings."""
    before, after = statistics.median(base.values), statistics.median(head.values)
    if not case.exceeds(before, after, limits):
        return Verdict.SAME
    if case.higher_is_better is None:
        return Verdict.UNDIRECTED
    return Verdict.BETTER if (after > before) == case.higher_is_better else Verdict.WORSE


def judge_time(base: Readings, head: Readings, limits: Tolerances, confidence: float) -> Verdict:
    """A change needs both size and significance."""
    ratio = time_ratio(base, head, confidence)
    if ratio.estimate > 1 + limits.time and ratio.low > 1:
        return Verdict.WORSE
    if ratio.estimate < 1 / (1 + limits.time) and ratio.high < 1:
        return Verdict.BETTER
    if may_be_slower(base, head, limits) and not _is_cleared(base, head, limits):
        return Verdict.UNSURE
    return Verdict.SAME
