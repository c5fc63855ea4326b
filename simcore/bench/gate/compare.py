"""The gate from start to end: build two commits, match their benchmarks, measure and judge."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from simcore.bench.asv_units import LOSS_UNIT
from simcore.bench.gate import causes, commits, dependencies
from simcore.bench.gate.builds import Build, CommandFailed, on_both
from simcore.bench.gate.cases import Case, Tolerances
from simcore.bench.gate.findings import Finding, Outcome
from simcore.bench.gate.project import Project
from simcore.bench.gate.rounds import Pair, measure
from simcore.bench.gate.selection import Selection
from simcore.bench.gate.settings import direction_advice
from simcore.bench.gate.verdicts import Verdict, time_ratio

Cases = dict[str, Case]


@dataclass
class _Run:
    selection: Selection
    limits: Tolerances
    say: Callable[[str], None]
    notes: list[str]
    names: set[str] = field(default_factory=set)

    def chosen(self, cases: Cases) -> Cases:
        cases = {
            name: case for name, case in cases.items() if case.judges_code and not case.never_runs
        }
        self.names.update(cases)
        return {name: case for name, case in cases.items() if name in self.selection}


def compare(
    base: str,
    head: str | None,
    *,
    config: Path | None,
    selection: Selection,
    environments: list[str],
    limits: Tolerances,
    say: Callable[[str], None],
    exact: bool = False,
    current_suite: bool = False,
    outputs: Sequence[Path] = (),
) -> Outcome:
    """Judge `head`, or the working tree, against `base`. Raises ValueError if it cannot measure.

    `current_suite` runs the benchmarks that are on disk, as `asv run` does, and not the commits'.
    `outputs` are files that the caller writes, which do not count as uncommitted changes.
    """
    outputs = [path.resolve() for path in outputs]
    findings: list[Finding] = []
    with _opened(config and config.resolve()) as project:
        olds, news = (project.environments(side, environments) for side in ("base", "head"))
        sides = commits.choose(project.repository, base, head, exact, project.products + outputs)
        run = _Run(selection, limits, say, sides.notes)
        for old_env, new_env in zip(olds, news, strict=True):
            old, new = Build(project, old_env, sides.base), Build(project, new_env, sides.head)
            say(f"Building {sides.head_name} (head) and {sides.base[:8]} (base) in {new.name}")
            with contextlib.closing(old), contextlib.closing(new):
                found = _compare_builds(old, new, run, current_suite)
            suffix = f" [{new.name}]" if len(news) > 1 else ""
            findings += [replace(finding, name=finding.name + suffix) for finding in found]
    if all(finding.verdict is Verdict.SKIPPED for finding in findings):
        raise ValueError("nothing was measured: no benchmark is selected, or every one skipped")
    findings.sort(key=lambda finding: (list(Verdict).index(finding.verdict), finding.name))
    passed = not any(each.verdict.fails or each.verdict is Verdict.UNDIRECTED for each in findings)
    notes = list(dict.fromkeys(run.notes + selection.notes(run.names)))
    return Outcome(sides.base, sides.head, limits, passed, notes, findings, sides.head_name)


@contextlib.contextmanager
def _opened(config: Path | None) -> Iterator[Project]:
    # asv prints progress, and standard output is for the result.
    with contextlib.chdir(config.parent if config else "."), contextlib.redirect_stdout(sys.stderr):
        project = Project(config)
        try:
            lock = FileLock(project.folder / "lock", blocking=False).acquire()
        except Timeout:
            raise ValueError("another gate is running in this project; wait for it") from None
        with lock:
            yield project


def _compare_builds(old: Build, new: Build, run: _Run, current_suite: bool) -> list[Finding]:
    base_trouble, head_trouble = on_both(Build.install, old, new)
    if head_trouble:
        raise ValueError(f"head ({new.commit[:8]}) does not build: {head_trouble}")
    if not base_trouble:
        run.notes += dependencies.align(old, new)
    suites = {build: None if current_suite else build.own_suite() for build in (old, new)}
    if not any(suites.values()):
        # The benchmarks are kept outside the project's history.
        suites = dict.fromkeys(suites, new.project.suite)
    if base_trouble:
        suites[old] = None

    # BASE's own suite says what may not vanish. HEAD's suite then runs on both sides where it
    # can, so that an edit to a benchmark is not taken for a change in the project.
    (before, base_error), (after, head_error) = on_both(lambda b: _load(b, suites[b]), old, new)
    if head_error:
        run.say(f"The benchmarks cannot be imported on head: {head_error}")
        if before is None:
            raise ValueError(f"the benchmarks cannot be imported: {head_error.splitlines()[-1]}")
        cases = run.chosen(before).values()
        return [_unmeasured(case, Verdict.FAILED, head_error) for case in cases]
    after, on_base = after or {}, before
    if not base_trouble and after and not current_suite and old.suite_id != new.suite_id:
        # A suite that imports from its own checkout would run HEAD's code on both sides.
        shared, why_not = (None, "") if new.imports_checkout else _load(old, suites[new])
        on_base, base_error = shared or before, why_not or base_error
        if before and not shared:
            why = f" (`{why_not.splitlines()[-1]}`)" if why_not else ""
            run.notes.append(f"Base cannot run head's benchmarks{why}, so it ran its own.")
    if on_base is None:
        trouble = "does not build" if base_trouble else "cannot import the benchmarks"
        why = "".join((base_trouble or base_error).splitlines()[-1:])
        run.notes.append(
            f"Base {trouble} in {old.name} (`{why}`), so head was only checked for failures."
        )

    pairs = [
        Pair(None, case, new=True)
        if before is not None and name not in before
        else Pair((on_base or {}).get(name), case)
        for name, case in run.chosen(after).items()
    ]
    measure(pairs, old, new, run.limits, run.say)
    findings = [_finding(pair, run.limits) for pair in pairs]
    run.notes += [
        direction_advice(after[each.name])
        for each in findings
        if each.verdict is Verdict.UNDIRECTED
    ]
    gone = [
        case
        for name, case in run.chosen(before or {}).items()
        if name not in after or after[name].never_runs
    ]
    return [
        *causes.explain(findings, old, new, on_base or {}, after),
        *(
            _unmeasured(case, Verdict.VANISHED, "if that is meant, leave it out with --skip")
            for case in gone
        ),
    ]


def _load(build: Build, suite: Path | None) -> tuple[Cases | None, str]:
    """A suite's cases, or why it cannot be imported."""
    try:
        return (build.load(suite) if suite else None), ""
    except CommandFailed as failure:
        return None, str(failure)


def _unmeasured(case: Case, verdict: Verdict, detail: str) -> Finding:
    return Finding(case.name, case.kind, case.unit, verdict, detail=detail)


def _finding(pair: Pair, limits: Tolerances) -> Finding:
    case = pair.head_case
    detail = pair.head.error or pair.base.error or ""
    first_base, first_head = pair.first_look
    if first_head.error and not pair.head.error:
        detail = f"{first_head.error}\nfailed once on head, then ran"
    return Finding(
        case.name,
        pair.kind,
        "share" if case.unit == LOSS_UNIT else case.unit,
        pair.verdict(limits),
        pair.base.median,
        pair.head.median,
        time_ratio(pair.base, pair.head, pair.confidence) if pair.timed else None,
        pair.base.values,
        pair.head.values,
        pair.remeasured,
        detail,
        dropped_readings=(first_base.values, first_head.values),
        workload=case.benchmark.get("workload"),
    )
