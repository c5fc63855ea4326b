"""What one series did: its steps beyond the tolerance, and drifts made of smaller ones."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from statistics import median

from simcore.bench.gate.cases import Kind, Tolerances
from simcore.bench.gate.student import t_quantile
from simcore.bench.history.load import mark_slowness
from simcore.bench.history.series import Series
from simcore.bench.history.steps import Fit, Span, noise_of

# The chance of a false alarm in one history, which its cases share. Real noise has heavier tails
# than Student's t allows for, and alarms about ten times as often as this.
RISK = 0.0005
# A place that fits this much worse than the best, in squared standard deviations, may be the one.
PLAUSIBLE = 4.0
# With so few runs on one side, a step must be this many times the cases' largest or usual blip.
_DWARFS: dict[int, tuple[float, Callable[[list[float]], float]]] = {
    1: (4.0, max),
    2: (2.0, max),
    3: (1.5, median),
}
_LONE_SLOWDOWN = math.log(1.5)  # Less than this, in one run alone, may always be a blip.
_WORTH_A_LOOK = 3.0  # Student's t.


@dataclass
class Move:
    """A change in one case. Each span in `spans` is two places on the branch, with its misfit.

    `after` is None for a case that began to fail. `doubt` is why the move is not certain.
    """

    series: Series
    fit: Fit | None
    before: float
    after: float | None
    worse: bool
    spans: dict[Span, float]
    drifts: frozenset[Span] = frozenset()
    doubt: str = ""
    undone_at: int | None = None

    @property
    def severity(self) -> float:
        """The size of the move, in tolerances."""
        if self.fit is None or self.after is None:
            return math.inf
        allowed = self.series.case.allowance(self.before, self.after, self.fit.limits)
        return abs(self.after - self.before) / allowed if allowed else math.inf

    def is_accepted(self, accepted: Collection[int]) -> bool:
        """Whether it is over by one of these places. New runs can shift a noisy move a little."""
        first, last = min(span[0] for span in self.spans), max(span[1] for span in self.spans)
        inside = [place for place in accepted if first < place <= last]
        if (
            not inside
            or self.fit is None
            or min(self.spans, key=self.spans.__getitem__) not in self.drifts
        ):
            return bool(inside)
        level = dict(zip((point.place for point in self.fit.points), self.fit.curve, strict=True))
        reached = max(place for place in level if place <= max(inside))
        return not self.fit.exceeds(level[reached], level[last])


def find(all_series: list[Series], limits: Tolerances, accepted: Collection[int]) -> list[Move]:
    """Every move in every series. A drift starts anew after each of the `accepted` places."""
    lines = defaultdict(list)
    for series in all_series:
        lines[series.line].append(series)
    moves = []
    for line in lines.values():
        mark_slowness(line)
        cases = [each for each in line if not each.is_control and each.points]
        timed = [each for each in cases if each.case.kind is Kind.TIME and len(each.points) > 1]
        # A short series can look steady by chance; its neighbors know the machine better.
        usual = median(map(noise_of, timed)) if timed else 0.0
        fits = [
            Fit(each, limits, usual * _borrowed(each)) for each in cases if len(each.points) > 1
        ]
        judge = _Judge([fit for fit in fits if not fit.exact])
        moves += [move for fit in fits for move in _moves(fit, judge, accepted)]
        moves += filter(None, map(_failure, cases))
    return moves


def _borrowed(series: Series) -> float:
    """The share of the other times' noise that a series is taken to have at least."""
    return min(1.0, math.sqrt(4 / len(series.points))) if series.case.kind is Kind.TIME else 0.0


def _failure(series: Series) -> Move | None:
    last = series.points[-1]
    since = next((place for place in series.failures if place > last.place), None)
    return (
        None
        if since is None
        else Move(series, None, last.value, None, True, {(last.place, since): 0})
    )


class _Judge:
    """What the noisy series of one line say about each other's transitions."""

    def __init__(self, noisy: list[Fit]) -> None:
        self.cases = len(noisy)
        self.blips: dict[Fit | None, list[float]] = defaultdict(list)
        self.pooled_freedom = 0
        for fit in noisy:
            quiet = [index for index, point in enumerate(fit.points) if not point.loaded]
            blip = max((abs(fit.harms[index] - fit.curve[index]) for index in quiet), default=0.0)
            self.blips[self._group(fit)].append(blip)
            self.pooled_freedom += (len(quiet) - len(fit.levels)) * (self._group(fit) is None)

    @staticmethod
    def _group(fit: Fit) -> Fit | None:
        """Times share their blips, which come from the machine."""
        return None if fit.series.case.kind is Kind.TIME else fit

    def doubt(self, fit: Fit, first: int, last: int, size: float) -> str | None:
        """Why a move by these transitions is uncertain: "" if it is not, None if it is noise."""
        t, runs = fit.evidence(first, last)
        if not runs:
            sides = (fit.plateau(first)[-1], fit.plateau(last + 1)[0])
            same_runner = len({fit.points[index].runner for index in sides}) == 1
            return "the load changed there too" if same_runner else "the runner changed there too"
        if fit.exact:
            return ""
        if t < _WORTH_A_LOOK or self._is_the_machines(fit, first, last, size):
            return None
        freedom = len(fit.points) - len(fit.levels)
        if self._group(fit) is None:
            freedom = max(freedom, min(self.pooled_freedom, 30))
        looks = self.cases * min(len(fit.points) - 1, 5)
        if freedom < 1 or t < t_quantile(1 - RISK / looks, min(freedom, 100)):
            return "it is small beside the noise"
        if not fit.exceeds(fit.levels[first], fit.levels[first] + size * (1 - 1 / t)):
            return "it may be within the tolerance"
        runs = max(runs, self._persistence(fit, first, last))
        if runs in _DWARFS:
            factor, typical = _DWARFS[runs]
            if abs(size) < factor * typical(self.blips[self._group(fit)]):
                return "too few runs show it"
        if runs == 1 and self._group(fit) is None and abs(size) < _LONE_SLOWDOWN:
            return "only one run shows it"
        return ""

    @staticmethod
    def _is_the_machines(fit: Fit, first: int, last: int, size: float) -> bool:
        """Whether the controls moved with the case, so that the rest is within its tolerance."""
        quiet = [
            [point for index in fit.plateau(number) if not (point := fit.points[index]).loaded]
            for number in (first, last + 1)
        ]
        if not all(quiet):
            return False
        before, after = (median(each.unexplained for each in side) for side in quiet)
        rest = size - (after - before)
        return rest * size <= 0 or not fit.exceeds(fit.levels[first], fit.levels[first] + rest)

    @staticmethod
    def _persistence(fit: Fit, first: int, last: int) -> int:
        """The fewer of the runs before that are no nearer to the new level, and likewise after."""
        before, after = fit.levels[first], fit.levels[last + 1]
        counts = []
        for indexes, level, away in (
            (range(fit.spans[first][0], -1, -1), before, before - after),
            (range(fit.spans[last][1], len(fit.points)), after, after - before),
        ):
            back = (n for n, index in enumerate(indexes) if (fit.curve[index] - level) * away < 0)
            counts.append(next(back, len(indexes)))
        return min(counts)


def _moves(fit: Fit, judge: _Judge, accepted: Collection[int]) -> Iterator[Move]:
    levels, undoing = fit.levels, set()
    large = [
        number
        for number, (first, last) in enumerate(fit.spans)
        if last - first == 1 and fit.exceeds(levels[number], levels[number + 1])
    ]
    steps = [(number, number, levels[number + 1] - levels[number]) for number in large]
    # Where the better direction is not known, either may be the worse one.
    harmful = (1, -1) if fit.series.case.higher_is_better is None else (1,)
    drifts = [each for sign in harmful for each in _drifts(fit, large, accepted, sign)]
    for first, last, size in sorted(steps + drifts):
        if not size or last in undoing or (doubt := judge.doubt(fit, first, last, size)) is None:
            continue
        ends = (levels[first], levels[first] + size)
        # Shown as they would have been measured where the move happened.
        point = fit.points[fit.plateau(last + 1)[0]]
        shift = fit.shifts.get((point.runner, False), 0.0)
        before, after = (fit.series.value(end + shift) for end in ends)
        spans = (
            fit.alternatives(first)
            if first == last
            else {(fit.spans[first][0], fit.spans[last][1]): 0.0}
        )
        placed = {span: (fit.points[span[0]].place, fit.points[span[1]].place) for span in spans}
        move = Move(
            fit.series,
            fit,
            before,
            after,
            math.copysign(1, size) in harmful,
            {placed[span]: misfit for span, misfit in spans.items() if misfit <= PLAUSIBLE},
            frozenset(placed[span] for span in spans if span[1] - span[0] > 1),
            doubt,
        )
        for later in range(last + 1, len(fit.spans)) if move.worse else ():
            if _undoes(fit, judge, first, later, size, bool(doubt)):
                recovery = levels[later + 1] - levels[later]
                if doubt or fit.exact or judge.doubt(fit, later, later, recovery) == "":
                    move.undone_at = fit.points[fit.spans[later][1]].place
                else:
                    move.doubt = "later runs may have undone it"
                undoing.add(later)
                break
        # Only a possible regression that still stands is worth anyone's time.
        if not doubt or (move.worse and move.undone_at is None):
            yield move


def _undoes(fit: Fit, judge: _Judge, first: int, later: int, size: float, doubted: bool) -> bool:
    """Whether transition `later` takes back the move that began with transition `first`."""
    before, after = fit.levels[first], fit.levels[later + 1]
    left = after - before
    if left / size >= 0.5:
        return False
    if doubted or fit.exact:
        return doubted or left / size <= 0 or not fit.exceeds(before, after)
    # A dip of a run or two, with the regression back after it, undoes nothing.
    if later + 1 < len(fit.spans) and len(fit.plateau(later + 1)) <= 2:
        return False
    remains = left / size > 0 and fit.exceeds(before, after)
    return not remains or judge.doubt(fit, first, later, left) != ""


def _drifts(
    fit: Fit, large: list[int], accepted: Collection[int], sign: int
) -> Iterator[tuple[int, int, float]]:
    """Each stretch of small transitions that adds up beyond the tolerance: first, last and sum."""
    first, total = None, 0.0
    peak = (0, 0.0)
    for number, (start, end) in enumerate(fit.spans):
        if number not in large:
            first = number if first is None else first
            total += sign * (fit.levels[number + 1] - fit.levels[number])
            peak = max(peak, (number, total), key=lambda each: each[1])
        span = range(fit.points[start].place + 1, fit.points[end].place + 1)
        ends = total <= 0 or number == len(fit.spans) - 1 or any(each in span for each in accepted)
        if ends and first is not None:
            if fit.exceeds(fit.levels[first], fit.levels[first] + sign * peak[1]):
                yield first, peak[0], sign * peak[1]
            first, total, peak = None, 0.0, (0, 0.0)
