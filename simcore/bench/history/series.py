"""Each case's stored values, in the order of the main branch."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from simcore.bench.asv_store import Reading, Run
from simcore.bench.asv_units import from_stored
from simcore.bench.gate.cases import Case, Kind
from simcore.bench.gate.settings import Settings

_CONTROL = re.compile(r"(^|\.)(controls?|time_control)(\.|$)", re.IGNORECASE)


@dataclass
class Point:
    """One run's value. `place` counts commits along the branch.

    `slowness` is the log of how much the machine slowed it, and `loaded` says that other work was
    the cause. `unexplained` is what the controls were slowed beyond that. `disturbed` says that
    some control was far off, if only the one in the case's own suite.
    """

    place: int
    value: float
    runner: str
    slowness: float = 0.0
    loaded: bool = False
    unexplained: float = 0.0
    disturbed: bool = False

    @property
    def regime(self) -> tuple[str, bool]:
        """Points compare directly only within one regime."""
        return self.runner, self.loaded


@dataclass
class Series:
    """One version of one case. `line` names the environment and machines that it ran on."""

    case: Case
    label: str
    line: str
    points: list[Point] = field(default_factory=list)
    failures: list[int] = field(default_factory=list)

    @property
    def is_control(self) -> bool:
        named = bool(_CONTROL.search(self.case.benchmark["name"]))
        return self.case.kind is Kind.TIME and self.case.benchmark.get("control", named)

    @property
    def suite(self) -> str:
        """The class or module of the benchmark."""
        return str(self.case.benchmark["name"]).rpartition(".")[0]

    @cached_property
    def _is_ratio(self) -> bool:
        return self.case.kind is not Kind.QUALITY and all(each.value > 0 for each in self.points)

    def harm(self, value: float) -> float:
        """A value on the scale where higher is worse and equal steps matter equally."""
        scaled = math.log(value) if self._is_ratio else value
        return -scaled if self.case.higher_is_better else scaled

    def value(self, harm: float) -> float:
        scaled = -harm if self.case.higher_is_better else harm
        return math.exp(scaled) if self._is_ratio else scaled


def collect(
    runs: list[Run], places: dict[str, int], described: dict[str, Any], settings: Settings
) -> tuple[list[Series], list[str]]:
    """The judged cases of these runs, and notes on what was left out or kept apart."""
    # A run on the user's vectors puts a label before each name, and lists only those names.
    by_ending = {_ending(name): benchmark for name, benchmark in described.items()}
    lines, machine_runs = _lines(runs), Counter(run.machine for run in runs)
    found: dict[tuple[str, str, str | None], Series] = {}
    unlisted = set()
    for run in sorted(runs, key=lambda run: places[run.commit]):
        # CI runners may have a new host name every time, which says nothing about their speed.
        named = machine_runs[run.machine] > 2 or not run.cpu
        runner = ", ".join(filter(None, [run.machine * named, run.cpu]))
        line, place = lines[run.environment, run.machine], places[run.commit]
        for reading in run.readings:
            benchmark = described.get(reading.benchmark) or by_ending.get(
                _ending(reading.benchmark)
            )
            if benchmark is None:
                unlisted.add(reading.benchmark)
                continue
            key = (line, reading.name, reading.version)
            if key not in found:
                case = settings.case(reading.name, benchmark | {"name": reading.benchmark})
                found[key] = Series(case, _label(case, reading), line)
            series = found[key]
            if reading.value is None or not math.isfinite(reading.value):
                series.failures.append(place)
            elif not series.points or series.points[-1].place != place:
                value = from_stored(reading.value, series.case.unit)
                series.points.append(Point(place, value, runner))

    notes = []
    if unlisted:
        notes.append(f"Left out {len(unlisted)} benchmarks that benchmarks.json no longer lists.")
    versions = Counter((line, name) for line, name, _ in found)
    if edited := sum(count > 1 for count in versions.values()):
        notes.append(f"{edited} cases changed version; no value is compared across that.")
    if len(names := sorted(set(lines.values()))) > 1:
        notes += [f"[{number}] is `{name}`." for number, name in enumerate(names, 1)]
        for series in found.values():
            series.label += f" [{names.index(series.line) + 1}]"
    return [each for each in found.values() if each.case.kind is not Kind.UNJUDGED], notes


def _ending(name: str) -> tuple[str, ...]:
    return tuple(name.split(".")[-3:])


def _label(case: Case, reading: Reading) -> str:
    """`lsh recall (jobs.TopK, 6000)` for simcore's suites, and asv's own name for any other."""
    if "column" not in case.benchmark or len(reading.params) != 2:
        return case.name
    what = {Kind.TIME: "time", Kind.MEMORY: "memory"}.get(case.kind)
    if case.benchmark["column"] not in ("seconds", "peak_bytes"):
        what = case.benchmark["column"].replace("_", " ")
    spec, n = reading.params
    return f"{reading.benchmark.rpartition('.')[0]} n={n}: {spec.strip(chr(39))} {what}"


def _lines(runs: list[Run]) -> dict[tuple[str, str], str]:
    """A name for each environment and machine. Machines that took over from another share its."""
    commits = defaultdict(set)
    for run in runs:
        commits[run.environment, run.machine].add(run.commit)
    names: dict[tuple[str, str], str] = {}
    covered: dict[tuple[str, str], set[str]] = {}
    for key, own in sorted(commits.items(), key=lambda item: -len(item[1])):
        free = (k for k, taken in covered.items() if k[0] == key[0] and len(own & taken) <= 1)
        first = next(free, key)
        covered.setdefault(first, set()).update(own)
        names[key] = f"{first[1]}, {first[0]}"
    return names
