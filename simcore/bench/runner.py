"""Running a sweep: size by size, with the cases of a size taking turns."""

import functools
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from simcore.bench import machine, plan, records, table, truth
from simcore.bench.inputs import Inputs, is_built_in, open_inputs
from simcore.bench.launcher import Launcher
from simcore.bench.measure import Task
from simcore.bench.processes import OUT_OF_BUDGET, Failure, Limits
from simcore.bench.progress import Display
from simcore.bench.records import Case, Record
from simcore.bench.sweep import Sweep, parse
from simcore.bench.trial import Trial
from simcore.core import memory

# With no data, strategies or sizes named, the run is a first look and should be over soon.
_FIRST_LOOK_SECONDS = 85
_MEMORY_SHARE = 0.9


def run(
    data: Any = None,
    *,
    queries: Any = None,
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Measure strategies on `data`, and return a table with a row for each case.

    `data` and `queries` are arrays, files or built-in data sets, and `settings` are the fields of
    `simcore.bench.sweep.Sweep`. With `out`, every sample is saved there as it is taken, and the
    same call again resumes.
    """
    started = time.monotonic()
    if os.name != "posix":
        raise OSError("simcore bench needs Linux or macOS; on Windows, use WSL")
    sweep = parse(settings)
    plan.check(sweep)
    if out is not None:
        out = Path(out)
        records.folder(out).mkdir(parents=True, exist_ok=True)

    with open_inputs(data, queries, sweep, progress) as inputs:
        until = started + (sweep.budget or math.inf)
        first_look = is_built_in(data) and not (sweep.strategies or sweep.sizes or sweep.all)
        if first_look and not sweep.budget:
            until = time.monotonic() + _FIRST_LOOK_SECONDS
        limits = Limits(sweep.timeout, sweep.memory or _MEMORY_SHARE * memory.available(), until)
        descriptors = [mapped.descriptor for mapped in (inputs.vectors, inputs.queries) if mapped]
        with closing(Launcher(descriptors)) as launcher, Display(progress) as display:
            measured = _Run(sweep, inputs, limits, out, launcher, display).all_sizes(first_look)
    return table.frame(record.row() for record in measured)


class _Run:
    def __init__(
        self,
        sweep: Sweep,
        inputs: Inputs,
        limits: Limits,
        out: Path | None,
        launcher: Launcher,
        display: Display,
    ) -> None:
        self._sweep, self._inputs, self._limits = sweep, inputs, limits
        self._out, self._launcher, self._display = out, launcher, display
        sides = (inputs.vectors.first(2), inputs.queries)
        self._first_rows = xxhash.xxh3_64_hexdigest(
            "".join(truth.digest(side.open()) for side in sides if side).encode()
        )
        self._own_code = machine.own_code()
        self._plugin_code: Callable[..., str] = functools.cache(machine.plugin_code)
        self._versions: Callable[..., dict[str, str]] = functools.cache(machine.versions)
        self._so_far: dict[tuple[str, int, int], list[Record]] = defaultdict(list)

    def all_sizes(self, first_look: bool) -> list[Record]:
        sizes = self._inputs.sizes
        # Smaller sizes serve the growth charts, which draw one spec of each family.
        planned = [
            plan.entries(self._sweep, n, defaults_only=first_look and n < sizes[-1]) for n in sizes
        ]
        self._display.expect(sum(map(len, planned)))
        return [
            record
            for position, (n, entries) in enumerate(zip(sizes, planned, strict=True))
            for record in self._one_size(n, entries, share=n / sum(sizes[position:]))
        ]

    def _one_size(self, n: int, entries: list[plan.Entry], share: float) -> list[Record]:
        """Every case gets one sample if the budget allows. Repeats get `share` of what is left."""
        sweep = self._sweep
        vectors = self._inputs.vectors.first(n).open()
        queries = self._inputs.queries.open() if self._inputs.queries else None
        data = "-".join(truth.digest(part) for part in (vectors, queries) if part is not None)

        @functools.cache
        def exact() -> truth.Truth:
            self._display.doing(f"n = {n:,}: exact answers")
            return truth.exact(sweep.job, vectors, queries, k=sweep.k, threshold=sweep.threshold)

        trials = [self._trial(entry, n, data) for entry in entries]
        try:
            for trial in _quickest_first(trials):
                if trial.record.status == "ok" and not trial.record.samples:
                    self._first_turn(trial, exact)
                self._display.measured(trial.record)
            now = time.monotonic()
            end = now + share * (self._limits.until - now)
            waiting = _quickest_first(trials)
            while waiting := [trial for trial in waiting if self._goes_again(trial, end)]:
                for trial in waiting:
                    if self._goes_again(trial, end):
                        self._turn(trial, exact)
        finally:
            for trial in trials:
                trial.close()
        return [trial.record for trial in trials]

    def _goes_again(self, trial: Trial, end: float) -> bool:
        return trial.wants_more(self._sweep) and time.monotonic() + trial.forecast() < end

    def _first_turn(self, trial: Trial, exact: Callable[[], truth.Truth]) -> None:
        reason = trial.hopeless(self._limits)
        if not reason and time.monotonic() + trial.forecast() > self._limits.until:
            reason = OUT_OF_BUDGET
        if reason:
            trial.record.status, trial.record.reason = "skipped", reason
            self._save(trial.record)
        else:
            self._turn(trial, exact)

    def _turn(self, trial: Trial, exact: Callable[[], truth.Truth]) -> None:
        record, answers = trial.record, exact()
        self._display.doing(
            f"n = {record.case.n:,}: {trial.strategy.short_spec}, call {len(record.samples) + 1}"
        )
        try:
            trial.take_turn(self._launcher, answers, self._sweep, self._limits)
        except Failure as failure:
            trial.close()
            # A repeat that the budget cuts short takes nothing from the samples before it.
            if failure.status != "skipped" or not record.samples:
                record.status, record.reason = failure.status, failure.reason
                record.limit = failure.limit
        if not trial.wants_more(self._sweep):
            trial.close()
        record.date = datetime.now(UTC)
        self._save(record)

    def _trial(self, entry: plan.Entry, n: int, data: str) -> Trial:
        sweep, inputs, strategy = self._sweep, self._inputs, entry.strategy
        case = Case(
            dataset=inputs.name,
            job=sweep.job,
            n=n,
            dim=inputs.vectors.dim,
            strategy=strategy.spec,
            threads=entry.threads,
            workers=entry.workers,
            queries=inputs.queries.rows if inputs.queries else 0,
            k=sweep.k if sweep.job == "top-k" else None,
            threshold=sweep.threshold if sweep.job == "pairs" else None,
            model=inputs.model,
        )
        code = self._own_code + self._plugin_code(type(strategy))
        versions = self._versions(type(strategy), bool(entry.workers))
        question = (case.job, case.k, case.threshold, data)
        method = (case.strategy, list(entry.seeds), case.threads, case.workers, code, versions)
        record = Record(
            key=xxhash.xxh3_128_hexdigest(repr((question, method, machine.fingerprint())).encode()),
            case=case,
            data=data,
            first_rows=self._first_rows,
            note=inputs.note,
            machine=machine.describe(),
            versions=versions,
            code=code,
            commit=machine.commit(),
            date=datetime.now(UTC),
        )
        if entry.obstacle:
            record.status, record.reason = "skipped", entry.obstacle
            self._save(record)
        elif stored := self._reusable(record.key):
            # Saved again, since a folder's report shows the record of each case last used.
            stored.case, stored.note, stored.date = case, record.note, record.date
            record = stored
            self._save(record)

        same_spec = self._so_far[case.strategy, case.threads, case.workers]
        task = Task(case, inputs.vectors.first(n), inputs.queries)
        trial = Trial(task, strategy, entry.seeds, record, smaller=list(same_spec))
        same_spec.append(record)
        return trial

    def _reusable(self, key: str) -> Record | None:
        stored = records.load(key, self._out) if self._out and not self._sweep.fresh else None
        if stored is None or stored.status == "ok":
            return stored
        # A case that passed a limit would pass it again. Other failures get another try.
        allowed = {"timeout": self._limits.seconds, "memory": self._limits.memory}
        return stored if allowed.get(stored.status, math.inf) <= (stored.limit or 0) else None

    def _save(self, record: Record) -> None:
        if self._out:
            records.save(record, self._out)


def _quickest_first(trials: list[Trial]) -> list[Trial]:
    """A spec that has no forecast is taken to be like the rest of its family."""
    family: dict[str, float] = defaultdict(float)
    for trial in trials:
        family[trial.strategy.name] = max(family[trial.strategy.name], trial.forecast())
    return sorted(trials, key=lambda trial: trial.forecast() or family[trial.strategy.name])
