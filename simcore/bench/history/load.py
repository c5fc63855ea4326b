"""How slow the machine was at each run, from cases that the project's code cannot change."""

import itertools
import math
from collections import defaultdict
from statistics import fmean, median

from simcore.bench.gate.cases import Kind
from simcore.bench.history.series import Series

# A run counts as under load when a control takes this much longer than it usually does.
_LOADED = math.log(1.1)
# Without a control, this many cases must slow down and recover together to pass for load.
_FEWEST_WITNESSES = 4


def mark_slowness(line: list[Series]) -> dict[int, float]:
    """Set `slowness` and `loaded` on one line's times. Returns the controls' level by place."""
    timed = [each for each in line if each.case.kind is Kind.TIME and each.points]
    controls = [each for each in timed if each.is_control]
    cases = [each for each in timed if not each.is_control]
    if not controls and len(cases) < _FEWEST_WITNESSES:
        return {}
    runners = {point.place: point.runner for each in timed for point in each.points}
    deviations = _deviations(controls or cases)
    level = {place: median(deviations[place]) for place in sorted(deviations)}
    usual = _usual(level, runners) if controls else _without_bursts(level, runners)
    speeds = {
        runner: median(usual[place] for place in level if runners[place] == runner)
        for runner in {runners[place] for place in level}
    }
    excess = {place: level[place] - usual[place] for place in level}
    # Load on one core of many slows only the control that uses them all.
    loaded = {
        place
        for place in level
        if (max(deviations[place]) if controls else level[place]) - usual[place] > _LOADED
    }
    follows = _follows(cases, {place: excess[place] for place in level.keys() - loaded})
    for series in cases:
        for point in series.points:
            if point.place in level:
                point.loaded = point.place in loaded
                point.slowness = speeds[point.runner] if controls or len(speeds) > 1 else 0.0
                point.slowness += excess[point.place] if point.loaded or follows else 0.0
    return excess if controls and not follows else {}


def _deviations(witnesses: list[Series]) -> dict[int, list[float]]:
    """At each place, the log of each witness's time over its own quick quartile."""
    found = defaultdict(list)
    for series in witnesses:
        harms = [series.harm(point.value) for point in series.points]
        quick = _lower_quartile(harms)
        for point, harm in zip(series.points, harms, strict=True):
            found[point.place].append(harm - quick)
    return found


def _lower_quartile(values: list[float]) -> float:
    return sorted(values)[(len(values) - 1) // 4]


def _usual(level: dict[int, float], runners: dict[int, str]) -> dict[int, float]:
    by_runner = defaultdict(list)
    for place, value in level.items():
        by_runner[runners[place]].append(value)
    quick = {runner: _lower_quartile(values) for runner, values in by_runner.items()}
    return {place: quick[runners[place]] for place in level}


def _without_bursts(level: dict[int, float], runners: dict[int, str]) -> dict[int, float]:
    """The level with each passing rise cut off. One that lasts may be a commit's doing."""
    usual = {}
    for runner in set(runners.values()):
        places = [place for place in level if runners[place] == runner]
        values = [level[place] for place in places]
        earlier = itertools.accumulate(values, min)
        later = reversed(list(itertools.accumulate(reversed(values), min)))
        usual.update(zip(places, map(max, earlier, later), strict=True))
    return usual


def _follows(cases: list[Series], excess: dict[int, float]) -> bool:
    """Whether dividing by the controls makes quiet runs steadier, or only adds their noise."""
    plain, divided = [], []
    for series in cases:
        quiet = [point for point in series.points if point.place in excess]
        for one, other in itertools.pairwise(quiet):
            step = series.harm(other.value) - series.harm(one.value)
            plain.append(min(abs(step), _LOADED))
            divided.append(min(abs(step - excess[other.place] + excess[one.place]), _LOADED))
    return bool(plain) and fmean(divided) < fmean(plain)
