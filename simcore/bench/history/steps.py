"""One series as levels with transitions between them, and how sure each transition is.

asv's own solver (an L1 Potts fit) proposes the steps. Noise hides a run of small steps inside one
large one, so each is then tried as a ramp too.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import fmean, median, median_low
from typing import Any

from asv.step_detect import solve_potts_approx

from simcore.bench.gate.cases import Kind, Tolerances
from simcore.bench.history.series import Series

Span = tuple[int, int]
"""Indexes of the last point at the old level and the first at the new. A ramp has some between."""

# In standard deviations: what a step must gain, and from where a point counts as an outlier.
_STEP_PENALTY, _OUTLIER = 1.5, 2.5
# In squared standard deviations: what a ramp must gain on a step, and one more transition on none.
_RAMP_PENALTY, _SPAN_PENALTY = 5.0, 8.0
_REACH = 8  # Points on either side of a step at which a ramp may begin or end.
_EDGE = 3  # Points on either side of a change of regime that give its jump.


def noise_of(series: Series) -> float:
    """The standard deviation between quiet runs, from the jumps between neighbors, steps aside."""
    jumps = _jumps(series, loaded=False)
    # Recall and counts tend to repeat exactly, and a short history may be all steps.
    repeats = len(jumps) < 4 or jumps.count(0) >= len(jumps) / 3
    if repeats and series.case.kind not in (Kind.TIME, Kind.MEMORY):
        return 0.0
    if not jumps or not median_low(jumps):
        return 0.0
    # Of normal noise, the smaller four fifths of the jumps have this root mean square.
    kept = sorted(jumps)[: max(1, 4 * len(jumps) // 5)]
    return math.hypot(*kept) / math.sqrt(len(kept)) / 0.936


def _jumps(series: Series, loaded: bool) -> list[float]:
    by_regime = defaultdict(list)
    for point in series.points:
        if point.loaded == loaded:
            by_regime[point.regime].append(series.harm(point.value) - point.slowness)
    return [abs(b - a) for each in by_regime.values() for a, b in itertools.pairwise(each)]


class Fit:
    """`harms` are the values, higher being worse, with each regime brought to a common level."""

    def __init__(self, series: Series, limits: Tolerances, least_noise: float = 0.0) -> None:
        self.series, self.limits, self.points = series, limits, series.points
        self.harms = [series.harm(point.value) - point.slowness for point in self.points]
        self.noise = max(noise_of(series), least_noise)
        self.exact = self.noise < 1e-9 and series.case.kind is not Kind.MEMORY
        scale = max(map(abs, self.harms)) or 1.0
        self.noise = max(self.noise, 1e-9 * scale)
        # Load is erratic. Where there is too little of it to tell how much, assume the worst.
        jumps = _jumps(series, loaded=True)
        load = max((point.slowness for point in self.points if point.loaded), default=0.0)
        erratic = math.sqrt(fmean(j * j for j in jumps) / 2) if len(jumps) > 1 else max(load, 0.1)
        self.noises = [max(self.noise, erratic * point.loaded) for point in self.points]
        self._join_regimes()
        self.weights = [(self.noise / each) ** 2 for each in self.noises]
        self.spans = self._steps()
        if not self.exact:
            self._try_ramps()
        self.levels = [self._level(self.plateau(number)) for number in range(len(self.spans) + 1)]

    def exceeds(self, before: float, after: float) -> bool:
        value = self.series.value
        return self.series.case.exceeds(value(before), value(after), self.limits)

    def plateau(self, number: int) -> range:
        """The points at the level before transition `number`."""
        start = self.spans[number - 1][1] if number else 0
        end = self.spans[number][0] if number < len(self.spans) else len(self.points) - 1
        return range(start, end + 1)

    @cached_property
    def curve(self) -> list[float]:
        """The fitted harm at each point."""
        fitted = []
        for number, level in enumerate(self.levels):
            fitted += [level] * len(self.plateau(number))
            for first, last in self.spans[number : number + 1]:
                slope = (self.levels[number + 1] - level) / (last - first)
                fitted += [level + slope * each for each in range(1, last - first)]
        return fitted

    @cached_property
    def shifts(self) -> dict[tuple[str, bool], float]:
        """What to add to a harm to have it as each regime measures it."""
        gaps = defaultdict(list)
        for point, harm in zip(self.points, self.harms, strict=True):
            gaps[point.regime].append(self.series.harm(point.value) - harm)
        return {regime: median(each) for regime, each in gaps.items()}

    def alternatives(self, number: int) -> dict[Span, float]:
        """Where else a transition may lie, each with how much worse it would fit."""
        costs = {self.spans[number]: 0.0} if self.exact else self._refits(number, 1)[1]
        least = min(costs.values())
        return {span: cost - least for span, cost in costs.items()}

    def evidence(self, first: int, last: int) -> tuple[float, int]:
        """For transitions `first` to `last`: Student's t, and the fewest runs on either side.

        Runs are compared only with runs on the same runner and under like load.
        """
        size = self.levels[last + 1] - self.levels[first]
        sides = self.plateau(first), self.plateau(last + 1)

        def scatter(indexes: Iterable[int], levels: int) -> float:
            # Outliers count as noise, or a few of them in a row would pass for a step.
            quiet = [index for index in indexes if not self.points[index].loaded]
            misses = (min(abs(self.harms[i] - self.curve[i]), abs(size)) for i in quiet)
            return 0.0 if self.exact else math.hypot(*misses) / max(1, len(quiet) - levels) ** 0.5

        overall = scatter(range(len(self.points)), len(self.levels))
        scatters = [max(overall, scatter(side, 1)) for side in sides]
        conditions = [(point.regime, point.disturbed) for point in self.points]
        total = weights = 0.0
        runs = 0
        for condition in set(conditions):
            before, after = ([i for i in side if conditions[i] == condition] for side in sides)
            if before and after:
                weight = 1 / sum(
                    max(self.noises[side[0]], noise) ** 2 / len(side)
                    for side, noise in zip((before, after), scatters, strict=True)
                )
                moved = self._level(after) - self._level(before)
                # A control may excuse a case. But it has noise too, and may not accuse one.
                early, late = (median(self.points[i].slowness for i in e) for e in (before, after))
                total += weight * min(moved * size, (moved + late - early) * size) / abs(size)
                weights += weight
                runs += min(len(before), len(after))
        return (total / math.sqrt(weights) if weights else 0.0), runs

    def _join_regimes(self) -> None:
        """A case follows a new CPU, or load, in its own way: take its jump at the regime's edges.

        One edge alone cannot be told from a step, and is left standing.
        """
        regimes = [point.regime for point in self.points]
        stretches = [
            list(group) for _, group in itertools.groupby(range(len(regimes)), regimes.__getitem__)
        ]
        # From the most to the least common, each against those that are already in place.
        placed = set()
        for regime, _ in Counter(regimes).most_common():
            jumps = []
            for left, right in itertools.pairwise(stretches):
                for own, other in ((left[-_EDGE:], right[:_EDGE]), (right[:_EDGE], left[-_EDGE:])):
                    if regimes[own[0]] == regime and regimes[other[0]] in placed:
                        own_level, level = (median(self.harms[i] for i in e) for e in (own, other))
                        jumps.append(own_level - level)
            if len(jumps) > 1:
                # Of two that disagree, one holds a step: trust the one nearer to the control.
                offset = median([*jumps, 0.0] if len(jumps) == 2 else jumps)
                self.harms = [
                    harm - offset * (each == regime)
                    for harm, each in zip(self.harms, regimes, strict=True)
                ]
            placed.add(regime)

    def _steps(self) -> list[Span]:
        weights = [self.noise / each for each in self.noises]
        penalty = _STEP_PENALTY * self.noise * max(2.0, math.log(len(weights)))
        ends, levels, _ = solve_potts_approx(self.harms, weights, gamma=penalty)
        if not self.exact:
            starts = [0, *ends]
            spikes = [
                starts[each]
                for each in range(1, len(ends) - 1)
                if ends[each] - starts[each] == 1
                and (levels[each] - levels[each - 1]) * (levels[each] - levels[each + 1]) > 0
            ]
            for index in spikes:
                weights[index] *= 1e-3
                self.weights[index] *= 1e-6
            ends, _, _ = solve_potts_approx(self.harms, weights, gamma=penalty)
        return [(end - 1, end) for end in ends[:-1]]

    def _try_ramps(self) -> None:
        """Merge, widen or move each transition in turn, where that fits better."""
        number = 0
        while number < len(self.spans):
            pair = self.spans[number : number + 2]
            if len(pair) == 2 and pair[1][1] - pair[0][0] <= 3 * _REACH:
                apart, merged = self._refits(number, 2)
                if min(merged.values()) < apart:
                    self.spans[number : number + 2] = [min(merged, key=merged.__getitem__)]
                    continue
            costs = self._refits(number, 1)[1]
            self.spans[number] = min(costs, key=costs.__getitem__)
            number += 1

    def _refits(self, number: int, count: int) -> tuple[float, dict[Span, float]]:
        """The cost of `count` transitions as they are, and of each single one in their place."""
        spans = self.spans[number : number + count]
        begin, end = spans[0][0], spans[-1][1]
        plateaus = [self.plateau(each) for each in range(number, number + count + 1)]
        plateaus[0], plateaus[-1] = plateaus[0][-4 * _REACH :], plateaus[-1][: 4 * _REACH]
        window = range(plateaus[0][0], plateaus[-1][-1] + 1)
        levels = list(map(self._level, plateaus))
        # An outlier must not decide where a step lies.
        low, high = min(levels) - _OUTLIER * self.noise, max(levels) + _OUTLIER * self.noise
        misses = {i: (min(max(self.harms[i], low), high) - levels[0]) / self.noise for i in window}

        def cost(spans: list[Span], levels: list[float]) -> float:
            total = sum(_SPAN_PENALTY + _RAMP_PENALTY * (last - first > 1) for first, last in spans)
            sizes = [(b - a) / self.noise for a, b in itertools.pairwise(levels)]
            for index, miss in misses.items():
                for (first, last), size in zip(spans, sizes, strict=True):
                    miss -= size * min(max((index - first) / (last - first), 0), 1)
                total += self.weights[index] * miss * miss
            return total

        fitter = _LeastSquares(misses, self.weights)
        costs = {}
        near = range(max(window[0], begin - _REACH), min(window[-1], end + _REACH) + 1)
        for first, last in itertools.combinations(near, 2):
            squares, size = fitter.fit(first, last)
            width = last - first
            # Steps that each exceed the tolerance are not a drift.
            if width == 1 or (
                width > 2 and not self.exceeds(levels[0], levels[0] + size * self.noise / width)
            ):
                costs[first, last] = squares + _SPAN_PENALTY + _RAMP_PENALTY * (width > 1)
        return cost(spans, levels), _credit_rivals(costs)

    def _level(self, indexes: Sequence[int]) -> float:
        """The weighted mean, with outliers drawn in towards the median of the quietest points."""
        least = min(self.noises[index] for index in indexes)
        middle = median(self.harms[index] for index in indexes if self.noises[index] == least)
        reach = [_OUTLIER * self.noises[index] for index in indexes]
        misses = [
            max(-r, min(r, self.harms[i] - middle)) for i, r in zip(indexes, reach, strict=True)
        ]
        return middle + fmean(misses, [self.weights[index] for index in indexes])


def _credit_rivals(costs: dict[Span, float]) -> dict[Span, float]:
    """Lower the costs of steps, and of ramps, by the likelihood that each kind has in all.

    Many ramps that fit nearly as well as the best step make a drift the likelier.
    """
    credited: dict[Any, float] = {}
    for is_ramp in (False, True):
        kind = {span: cost for span, cost in costs.items() if (span[1] - span[0] > 1) == is_ramp}
        if kind:
            least = min(kind.values())
            credit = 2 * math.log(sum(math.exp((least - cost) / 2) for cost in kind.values()))
            credited |= {span: cost - credit for span, cost in kind.items()}
    return credited


class _LeastSquares:
    """Weighted fits of two levels and a straight line between them to consecutive points."""

    def __init__(self, values: dict[int, float], weights: list[float]) -> None:
        self.weights = weights
        self.total = sum(weights[index] for index in values)
        mean = sum(weights[index] * value for index, value in values.items()) / self.total
        self.values = {index: value - mean for index, value in values.items()}
        self.squares = sum(weights[index] * value**2 for index, value in self.values.items())
        # From each point to the last: the weight, and the weighted sum.
        self.tails: dict[int, tuple[float, float]] = {}
        weight = moment = 0.0
        for index in reversed(values):
            weight, moment = weight + weights[index], moment + weights[index] * self.values[index]
            self.tails[index] = weight, moment

    def fit(self, first: int, last: int) -> tuple[float, float]:
        """The squares that are left, and the second level less the first."""
        mass, moment = self.tails[last]
        energy = mass
        for index in range(first + 1, last):
            share = (index - first) / (last - first)
            mass += self.weights[index] * share
            energy += self.weights[index] * share * share
            moment += self.weights[index] * share * self.values[index]
        size = moment / max(energy - mass * mass / self.total, 1e-12)
        return self.squares - size * moment, size
