"""How slow the machine was at each run, from cases that the project's code cannot change."""

import bisect
import itertools
import math
from collections import defaultdict
from statistics import median

from asv.step_detect import solve_potts_approx

from simcore.bench.gate.cases import Kind
from simcore.bench.history.series import Series

Levels = dict[int, float]
"""By place on the branch, the log of a time over its usual value."""

# A run counts as under load when a control takes this much longer than it usually does.
_LOADED = math.log(1.15)
# Without a control, this many cases must slow down and recover together to pass for load.
_FEWEST_WITNESSES = 4
# A case is taken to follow a control if that leaves at most this share of its jitter.
_WORTH_FOLLOWING, _STEEPEST, _FEWEST_JUMPS = 0.85, 1.25, 6


def mark_slowness(line: list[Series]) -> None:
    """Set `slowness`, `loaded` and `unexplained` on the points of one line's timed cases.

    A control in a suite of cases ran beside them, and serves only them. The others tell the load.
    """
    timed = [each for each in line if each.case.kind is Kind.TIME and each.points]
    controls = [each for each in timed if each.is_control]
    cases = [each for each in timed if not each.is_control]
    if not controls and len(cases) < _FEWEST_WITNESSES:
        return
    suites = {each.suite for each in cases}
    general = [each for each in controls if each.suite not in suites] or controls
    runners = {point.place: point.runner for each in timed for point in each.points}
    witnesses = list(map(_levels, general or cases))
    seen = {
        place: [each[place] for each in witnesses if place in each] for place in sorted(runners)
    }
    level = {place: median(values) for place, values in seen.items() if values}
    usual = _usual(level, runners) if controls else _without_bursts(level, runners)
    speeds = {
        runner: median(usual[place] for place in level if runners[place] == runner)
        for runner in {runners[place] for place in level}
    }
    # Load on one core of many slows only the control that uses them all.
    worst = {place: max(seen[place]) for place in level} if controls else level
    loaded = {place for place in level if worst[place] - usual[place] > _LOADED}
    excess = {place: level[place] - usual[place] for place in level}

    # A machine's speed also wanders, and every case with it.
    wander = (
        _smooth({place: excess[place] for place in level if place not in loaded})
        if controls
        else {}
    )
    followed = {id(each): _excess(_levels(each), runners) for each in controls}
    for each in general:
        followed[id(each)] = {
            p: value - wander.get(p, 0) for p, value in followed[id(each)].items()
        }
    for series in cases:
        points = [point for point in series.points if point.place in level]
        own = [
            followed[id(each)]
            for each in controls
            if each.suite == series.suite or each.suite not in suites
        ]
        for point in points:
            point.loaded = point.place in loaded
            point.disturbed = point.loaded or any(
                each.get(point.place, 0) > _LOADED for each in own
            )
            point.slowness = speeds[point.runner] + (excess if point.loaded else wander).get(
                point.place, 0
            )
        _follow(series, own or [excess])
        for point in points if controls else ():
            point.unexplained = excess[point.place] + speeds[point.runner] - point.slowness


def _levels(series: Series) -> Levels:
    harms = {point.place: series.harm(point.value) for point in series.points}
    quick = _lower_quartile(list(harms.values()))
    return {place: harm - quick for place, harm in harms.items()}


def _lower_quartile(values: list[float]) -> float:
    return sorted(values)[(len(values) - 1) // 4]


def _usual(level: Levels, runners: dict[int, str]) -> Levels:
    by_runner = defaultdict(list)
    for place, value in level.items():
        by_runner[runners[place]].append(value)
    quick = {runner: _lower_quartile(values) for runner, values in by_runner.items()}
    return {place: quick[runners[place]] for place in level}


def _excess(level: Levels, runners: dict[int, str]) -> Levels:
    return {place: level[place] - usual for place, usual in _usual(level, runners).items()}


def _smooth(level: Levels) -> Levels:
    """The level as a few flat stretches, so that dividing by it adds none of its jitter."""
    values = list(level.values())
    if len(values) < 2:
        return level
    jitter = median(abs(b - a) for a, b in itertools.pairwise(values))
    ends, heights, _ = solve_potts_approx(values, [1.0] * len(values), gamma=3 * jitter + 1e-9)
    return {place: heights[bisect.bisect_right(ends, index)] for index, place in enumerate(level)}


def _without_bursts(level: Levels, runners: dict[int, str]) -> Levels:
    """The level with each passing rise cut off. One that lasts may be a commit's doing."""
    usual: Levels = {}
    for runner in set(runners.values()):
        places = [place for place in level if runners[place] == runner]
        values = [level[place] for place in places]
        earlier = itertools.accumulate(values, min)
        later = reversed(list(itertools.accumulate(reversed(values), min)))
        usual.update(zip(places, map(max, earlier, later), strict=True))
    return usual


def _follow(series: Series, controls: list[Levels]) -> None:
    """Add to `slowness` what the controls explain of a case's jitter between quiet runs.

    Each case feels the machine in its own measure. That is fitted to the jumps between neighbors,
    by least absolute deviations, so that a real step is one outlier among them.
    """
    quiet = [point for point in series.points if not point.loaded]
    pairs = [(a, b) for a, b in itertools.pairwise(quiet) if a.runner == b.runner]
    unused = list(controls)
    while unused and len(pairs) >= _FEWEST_JUMPS:
        jumps = [
            (series.harm(b.value) - b.slowness) - (series.harm(a.value) - a.slowness)
            for a, b in pairs
        ]
        fits = [
            _slope(jumps, [each.get(b.place, 0) - each.get(a.place, 0) for a, b in pairs])
            for each in unused
        ]
        left, slope = min(fits)
        if left >= _WORTH_FOLLOWING * sum(map(abs, jumps)):
            return
        control = unused.pop(fits.index((left, slope)))
        for point in quiet:
            point.slowness += slope * control.get(point.place, 0)


def _slope(jumps: list[float], causes: list[float]) -> tuple[float, float]:
    """The least sum of |jump - slope × cause|, and that slope: a weighted median of the ratios."""
    pairs = list(zip(jumps, causes, strict=True))
    ratios = sorted((jump / cause, abs(cause)) for jump, cause in pairs if cause)
    half, slope = sum(weight for _, weight in ratios) / 2, 0.0
    for ratio, weight in ratios:
        if (half := half - weight) <= 0:
            slope = min(max(ratio, 0.0), _STEEPEST)
            break
    return sum(abs(jump - slope * cause) for jump, cause in pairs), slope
