"""The gate from start to end: build two commits, match their benchmarks, measure and judge."""

import contextlib
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from simcore.bench.gate import commits
from simcore.bench.gate.builds import Build, Project
from simcore.bench.gate.cases import Case, Kind
from simcore.bench.gate.findings import Finding, Outcome
from simcore.bench.gate.rounds import Pair, measure
from simcore.bench.gate.verdicts import Tolerances, Verdict, time_ratio


@dataclass(frozen=True)
class Selection:
    """Cases whose names match one of `bench`, if it has any, and none of `skip`."""

    bench: Sequence[str] = ()
    skip: Sequence[str] = ()

    def __post_init__(self) -> None:
        for pattern in (*self.bench, *self.skip):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error

    def of(self, cases: dict[str, Case]) -> dict[str, Case]:
        return {
            name: case
            for name, case in cases.items()
            if any(re.search(pattern, name) for pattern in self.bench or [""])
            and not any(re.search(pattern, name) for pattern in self.skip)
        }


def compare(
    base: str,
    head: str,
    *,
    config: Path | None,
    selection: Selection,
    environments: list[str],
    limits: Tolerances,
    say: Callable[[str], None],
) -> Outcome:
    """Judge `head` against `base`. Raises ValueError when that cannot be measured."""
    config = config and config.resolve()
    findings: list[Finding] = []
    notes: list[str] = []
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(config.parent if config else "."))
        # asv prints progress, and standard output is for the result.
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        project = Project(config)
        base, head = (commits.resolve(project.repository, name) for name in (base, head))
        try:
            stack.enter_context(FileLock(project.folder / "lock", blocking=False))
        except Timeout:
            raise ValueError("another gate is running in this project; wait for it") from None
        olds = project.builds("base", base, environments)
        news = project.builds("head", head, environments)
        for old, new in zip(olds, news, strict=True):
            with contextlib.closing(old), contextlib.closing(new):
                found = _compare_builds(old, new, selection, limits, notes, say)
            suffix = f" [{new.name}]" if len(news) > 1 else ""
            findings += [replace(finding, name=finding.name + suffix) for finding in found]
    if all(finding.verdict is Verdict.SKIPPED for finding in findings):
        raise ValueError("nothing was measured: no benchmark is selected, or every one skipped")
    findings.sort(key=lambda finding: (list(Verdict).index(finding.verdict), finding.name))
    passed = not any(finding.verdict.fails for finding in findings)
    return Outcome(base, head, limits, passed, notes, findings)


def _compare_builds(
    old: Build,
    new: Build,
    selection: Selection,
    limits: Tolerances,
    notes: list[str],
    say: Callable[[str], None],
) -> list[Finding]:
    say(f"Building {new.commit[:8]} (head) and {old.commit[:8]} (base) in {new.name}")
    if not new.install():
        raise ValueError(f"head ({new.commit[:8]}) does not build; asv's output is above")
    built = old.install()
    old_suite, new_suite = old.own_suite(), new.own_suite()
    if old_suite is None and new_suite is None:
        # The benchmarks are kept outside the project's history.
        old_suite = new_suite = new.project.suite

    # BASE's own suite says what may not vanish. HEAD's suite then runs on both sides where it
    # can, so that an edit to a benchmark is not taken for a change in the project.
    before = old.load(old_suite) if built and old_suite else None
    after = new.load(new_suite) if new_suite else {}
    if after is None:
        if before is None:
            raise ValueError("the benchmarks cannot be imported; asv's output is above")
        detail = "the benchmarks cannot be imported on head"
        return [_unmeasured(case, Verdict.FAILED, detail) for case in selection.of(before).values()]
    on_base = before
    if built and new_suite and old.suite_id != new.suite_id:
        on_base = old.load(new_suite) or before
    if on_base is None:
        trouble = "cannot import the benchmarks" if built else "does not build"
        notes.append(f"Base {trouble} in {old.name}, so head was only checked for failures.")

    pairs = [
        Pair(None, case, new=True)
        if before is not None and name not in before
        else Pair((on_base or {}).get(name), case)
        for name, case in selection.of(after).items()
    ]
    measure(pairs, old, new, limits, say)
    gone = [case for name, case in selection.of(before or {}).items() if name not in after]
    return [_finding(pair, limits) for pair in pairs] + [
        _unmeasured(case, Verdict.VANISHED, "if that is meant, leave it out with --skip")
        for case in gone
    ]


def _unmeasured(case: Case, verdict: Verdict, detail: str) -> Finding:
    return Finding(case.name, case.kind, case.unit, verdict, detail=detail)


def _finding(pair: Pair, limits: Tolerances) -> Finding:
    case = pair.head_case
    detail = pair.head.error or pair.base.error or ""
    if pair.first_error and not pair.head.error:
        detail = f"{pair.first_error}\nfailed once on head, then ran"
    return Finding(
        case.name,
        pair.kind,
        "share" if pair.kind is Kind.QUALITY else case.unit,
        pair.verdict(limits),
        pair.base.median,
        pair.head.median,
        time_ratio(pair.base, pair.head, pair.confidence) if pair.timed else None,
        pair.base.values,
        pair.head.values,
        pair.remeasured,
        detail,
    )
