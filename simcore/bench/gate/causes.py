"""Why a case got worse: a default that changed, work counts that rose, functions that grew."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from statistics import median, quantiles
from typing import Any

from simcore.bench.gate.builds import BenchmarkFailed, Build
from simcore.bench.gate.cases import CONDITIONS, Case, Kind, spell
from simcore.bench.gate.findings import Finding
from simcore.bench.gate.verdicts import Verdict

_BUILT_IN = "~"  # What cProfile has in the place of a file.
_PROFILES = 7
# One fault often slows many cases alike, and each profile takes seconds.
_MOST_PROFILED = 8
_MOST_FUNCTIONS, _MOST_CALLERS = 3, 8

Function = tuple[str, str]  # Its file and its name. Lines move between commits.


@dataclass
class Profile:
    """One call of a benchmark: each function's own seconds, calls, and seconds by caller."""

    seconds: defaultdict[Function, float] = field(default_factory=lambda: defaultdict(float))
    calls: Counter[Function] = field(default_factory=Counter)
    callers: defaultdict[Function, dict[Function, float]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    lines: dict[Function, int] = field(default_factory=dict)


def explain(
    findings: list[Finding], old: Build, new: Build, before: dict[str, Case], after: dict[str, Case]
) -> Iterator[Finding]:
    """The findings, with full specs for those that changed and causes for those that are worse."""
    measured = {each.name: (each.base, each.head) for each in findings}
    slower = [each for each in findings if each.verdict is Verdict.WORSE and each.ratio]
    slower.sort(key=lambda each: -each.ratio.estimate if each.ratio else 0)
    for finding in findings:
        if finding.verdict not in (Verdict.WORSE, Verdict.BETTER):
            yield finding
            continue
        case, specs, causes = after[finding.name], ["", ""], []
        related = [
            (before[name], other)
            for name, other in after.items()
            if other.subject == case.subject and other is not case and name in before
        ]
        for on_base, on_head in related:
            with contextlib.suppress(BenchmarkFailed):
                if on_head.function == CONDITIONS:
                    stored = (old.conditions(on_base), new.conditions(on_head))
                    specs = [each.get("spec", "") for each in stored]
                elif finding.verdict is Verdict.WORSE and _is_count(on_head):
                    if on_head.name not in measured:
                        measured[on_head.name] = (old.read(on_base), new.read(on_head))
                    causes += _count_growth(on_head, *measured[on_head.name])
        if all(specs) and specs[0] != specs[1]:
            causes.insert(0, f"the spec now means {specs[1]}, and meant {specs[0]}")
        if finding in slower[:_MOST_PROFILED]:
            # asv cannot profile a `timeraw_` benchmark.
            with contextlib.suppress(BenchmarkFailed):
                turns = [
                    (_profile(old, before[case.name]), _profile(new, case))
                    for _ in range(_PROFILES)
                ]
                causes += grown_functions(*map(list, zip(*turns, strict=True)))
        yield replace(finding, base_spec=specs[0], head_spec=specs[1], causes=causes)


def _is_count(case: Case) -> bool:
    return case.kind is not Kind.TIME and case.benchmark.get("higher_is_better") is False


def _count_growth(case: Case, before: float | None, after: float | None) -> list[str]:
    if before is None or after is None or not after > before * 1.001:
        return []
    share = f" ({after / before - 1:+.1%})" if before > 0 else ""
    what = case.function.removeprefix("track_")
    return [f"{what} rose from {spell(before, case.kind)} to {spell(after, case.kind)}{share}"]


def _profile(build: Build, case: Case) -> Profile:
    def function(key: tuple[str, int, str]) -> Function:
        return build.portable(key[0]), build.portable(key[2])

    profile = Profile()
    table: dict[Any, Any] = build.profile(case)
    for key, (_, calls, seconds, _, callers) in table.items():
        own = function(key)
        if own[0] == _BUILT_IN:
            # No commit changes a built-in function, so its time counts as its callers'.
            for caller, edge in callers.items():
                profile.seconds[function(caller)] += edge[2]
        else:
            profile.seconds[own] += seconds
        profile.calls[own] += calls
        profile.lines[own] = key[1]
        profile.callers[own].update({function(each): edge[3] for each, edge in callers.items()})
    return profile


def grown_functions(base: list[Profile], head: list[Profile]) -> list[str]:
    """A line for each function whose own time grew most, with the calls that lead to it."""
    growth = {}
    for function in head[0].lines:
        before, after = ([each.seconds[function] for each in side] for side in (base, head))
        if quantiles(after)[0] > quantiles(before)[2]:
            growth[function] = median(after) - median(before)
    lines = []
    for function in sorted(growth, key=growth.__getitem__, reverse=True)[:_MOST_FUNCTIONS]:
        if growth[function] < 0.1 * sum(growth.values()):
            break
        calls = [side[0].calls[function] for side in (base, head)]
        counted = "" if calls[0] == calls[1] else f", {calls[0]:,} → {calls[1]:,} calls"
        first, *callers = _call_chain(function, base, head)
        chain = "; called from " + " < ".join(each[1] for each in callers) if callers else ""
        place = f"{first[0]}:{head[0].lines[first]}"
        seconds = spell(growth[function], Kind.TIME)
        lines.append(f"+{seconds} in {first[1]} ({place}{counted}){chain}")
    return lines


def _call_chain(function: Function, base: list[Profile], head: list[Profile]) -> list[Function]:
    """From `function` up to the benchmark, through the callers whose calls grew most."""

    def growth(caller: Function) -> float:
        before, after = (
            median(each.callers[chain[-1]].get(caller, 0) for each in side) for side in (base, head)
        )
        return after - before

    chain = [function]
    while len(chain) <= _MOST_CALLERS:
        callers = [each for each in head[0].callers[chain[-1]] if each not in chain]
        if not callers or "asv_runner" in (caller := max(callers, key=growth))[0]:
            break
        chain.append(caller)
    return chain
