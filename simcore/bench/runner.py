"""Running a sweep: size by size, with the cases of a size taking turns."""

import functools
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import xxhash

from simcore.bench import contestants, embedding, machine, plan, records, table, truth
from simcore.bench.favorites import expected_seconds, favorites
from simcore.bench.inputs import Inputs, is_built_in, open_inputs
from simcore.bench.launcher import Launcher
from simcore.bench.measure import Task
from simcore.bench.processes import OUT_OF_BUDGET, Failure, Limits
from simcore.bench.progress import Display
from simcore.bench.records import Case, Record
from simcore.bench.sweep import Sweep, parse
from simcore.bench.trial import Trial
from simcore.core import memory
from simcore.corpus.readers.folder import would_read
from simcore.workers import default_threads

# With no data, strategies or sizes named, the run is a first look and should be over soon.
_FIRST_LOOK_SECONDS = 85
_MEMORY_SHARE = 0.9
# Of what is left of a budget: for the smallest size, and then for the favorites at the largest.
_SCOUTING_SHARE, _FAVORITES_SHARE = 0.3, 0.85


def run(
    data: Any = None,
    *,
    strategies: Any = None,
    queries: Any = None,
    out: str | Path | None = None,
    progress: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Measure strategies on `data`, and return a table with a row for each case.

    `data` and `queries` are arrays, files or built-in data sets. `strategies` lists specs,
    `Strategy` instances and functions, or maps names to them. `settings` are the fields of
    `simcore.bench.sweep.Sweep`. With `out`, every sample is saved there as it is taken, and the
    same call again resumes.
    """
    started = time.monotonic()
    if os.name != "posix":
        raise OSError("simcore bench needs Linux or macOS; on Windows, use WSL")
    specs, others = contestants.split(strategies)
    whole = parse(settings | {"strategies": specs})
    plan.check(whole)
    if out is not None:
        out = Path(out)
        if isinstance(data, str | Path) and would_read(str(data), (out / "report.html").resolve()):
            raise ValueError(f"{out} is inside {data}, whose next run would read the results")
        records.folder(out).mkdir(parents=True, exist_ok=True)
    if whole.job == "embed":
        if queries is not None or others:
            raise ValueError("the embed job has no use for queries or strategies")
        return table.frame(each.row() for each in embedding.measure(data, whole, out, progress))
    first_look = is_built_in(data) and not (specs or others or whole.sizes or whole.all)

    measured: list[Record] = []
    each_model = [
        msgspec.structs.replace(whole, model=[model]) for model in dict.fromkeys(whole.model)
    ] or [whole]
    for done, sweep in enumerate(each_model, 1):
        with open_inputs(data, queries, sweep, progress) as inputs:
            if len(each_model) > 1 and not inputs.from_texts:
                raise ValueError(f"{inputs.name} holds vectors, so it cannot compare models")
            until = started + (sweep.budget or math.inf) * done / len(each_model)
            if first_look and not sweep.budget:
                until = time.monotonic() + _FIRST_LOOK_SECONDS
            limits = Limits(
                sweep.timeout, sweep.memory or _MEMORY_SHARE * memory.available(), until
            )
            descriptors = [side.descriptor for side in (inputs.vectors, inputs.queries) if side]
            with closing(Launcher(descriptors)) as launcher, Display(progress) as display:
                session = _Run(sweep, inputs, limits, out, launcher, display)
                measured += session.all_sizes(others, first_look)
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
        self._truths: dict[int, truth.Truth] = {}
        self._free_at_start = memory.available()
        self._first_rows = xxhash.xxh3_64_hexdigest(
            "".join(truth.digest(side) for side in self._sides(2) if side is not None).encode()
        )
        self._own_code = machine.own_code()
        self._plugin_code: Callable[..., str] = functools.cache(machine.plugin_code)
        self._versions: Callable[..., dict[str, str]] = functools.cache(machine.versions)
        self._so_far: dict[tuple[str, int, int], list[Record]] = defaultdict(list)

    def all_sizes(self, others: list[contestants.Contestant], first_look: bool) -> list[Record]:
        sizes = self._inputs.sizes
        by_size = []
        for n in sizes:
            # Smaller sizes serve the growth charts, which draw one spec of each family.
            brief, asked = first_look and n < sizes[-1], bool(self._inputs.queries)
            entries = plan.entries(
                self._sweep, n, others, queries=asked, defaults_only=brief, largest=sizes[-1]
            )
            data = "-".join(truth.digest(side) for side in self._sides(n) if side is not None)
            by_size.append([self._trial(entry, n, data) for entry in entries])
        everything = [trial for trials in by_size for trial in trials]
        self._display.expect(len(everything))
        try:
            if self._limits.until < math.inf:
                self._favorites_first(by_size[0], by_size[-1])
            for position, trials in enumerate(by_size):
                self._one_size(trials, share=sizes[position] / sum(sizes[position:]))
        finally:
            for trial in everything:
                trial.close()
        return [trial.record for trial in everything]

    def _favorites_first(self, smallest: list[Trial], largest: list[Trial]) -> None:
        """Scout the smallest size, and then give the full size its likely winners and a peer."""
        if smallest is not largest:
            # A call may outlast the scouting, since cutting it could throw away its compilation.
            ends = self._after(_SCOUTING_SHARE), self._after(2 * _SCOUTING_SHARE)
            self._sample_once([*favorites(smallest), *smallest], *ends)
        end = self._after(_FAVORITES_SHARE)
        self._sample_once(favorites(largest), end, end)

    def _sample_once(self, trials: list[Trial], end: float, cut: float) -> None:
        """A first call for each that should be over by `end`. The rest are left for later."""
        for trial in trials:
            seconds = max(trial.outlasted, expected_seconds(trial))
            fits = time.monotonic() + seconds < end and not trial.hopeless(self._limits)
            if trial.record.status == "ok" and not trial.record.samples and fits:
                self._turn(trial, cut)

    def _one_size(self, trials: list[Trial], share: float) -> None:
        """Every case gets one sample if the budget allows. Repeats get `share` of what is left."""
        for trial in _quickest_first(trials):
            if trial.record.status == "ok" and not trial.record.samples:
                self._first_turn(trial)
            self._display.measured(trial.record)
        end, waiting = self._after(share), _quickest_first(trials)
        while waiting := [trial for trial in waiting if self._goes_again(trial, end)]:
            for trial in waiting:
                if self._goes_again(trial, end):
                    self._turn(trial, self._limits.until)
        for trial in trials:
            trial.close()

    def _after(self, share: float) -> float:
        """When this share of what is left of the budget will be spent."""
        now = time.monotonic()
        return now + share * (self._limits.until - now)

    def _goes_again(self, trial: Trial, end: float) -> bool:
        return trial.wants_more(self._sweep) and time.monotonic() + trial.forecast() < end

    def _first_turn(self, trial: Trial) -> None:
        record, until = trial.record, self._limits.until
        reason = trial.hopeless(self._limits)
        if not reason and time.monotonic() + trial.forecast() < until:
            self._turn(trial, until)
            # A waiting case holds its index. Where memory is short, it has its repeats at once.
            while self._sweep.job == "query" and self._goes_again(trial, until) and self._crowded():
                self._turn(trial, until)
        if record.status == "ok" and not record.samples:
            record.status, record.reason = "skipped", reason or OUT_OF_BUDGET
            # With --fresh, a case that was not reached keeps its earlier measurement.
            earlier = self._out and records.load(record.key, self._out)
            if not (earlier and earlier.samples):
                self._save(record)

    def _crowded(self) -> bool:
        return memory.available() < self._free_at_start / 2

    def _turn(self, trial: Trial, until: float) -> None:
        record, answers = trial.record, self._exact(trial.task.case.n)
        name = record.case.name or trial.strategy.short_spec
        self._display.doing(f"n = {record.case.n:,}: {name}, call {len(record.samples) + 1}")
        try:
            trial.take_turn(
                self._launcher, answers, self._sweep, replace(self._limits, until=until)
            )
        except Failure as failure:
            trial.close()
            if failure.status == "skipped":
                # A call that the budget cuts short takes nothing from the samples before it.
                return
            record.status, record.reason = failure.status, failure.reason
            record.limit = failure.limit
        if not trial.wants_more(self._sweep):
            trial.close()
        record.date = datetime.now(UTC)
        self._save(record)

    def _sides(self, n: int) -> tuple[np.ndarray, np.ndarray | None]:
        queries = self._inputs.queries
        return self._inputs.vectors.first(n).open(), queries.open() if queries else None

    def _exact(self, n: int) -> truth.Truth:
        if n not in self._truths:
            self._display.doing(f"n = {n:,}: exact answers")
            goal: dict[str, Any] = {"k": self._sweep.k, "threshold": self._sweep.threshold}
            self._truths[n] = truth.exact(self._sweep.task, *self._sides(n), **goal)
        return self._truths[n]

    def _trial(self, entry: plan.Entry, n: int, data: str) -> Trial:
        sweep, inputs, strategy = self._sweep, self._inputs, entry.strategy
        _, name, pickled, _ = entry.contestant
        case = Case(
            dataset=inputs.name,
            job=sweep.job,
            n=n,
            dim=inputs.vectors.dim,
            strategy=strategy.spec,
            threads=entry.threads,
            workers=entry.workers,
            queries=inputs.queries.rows if inputs.queries else 0,
            k=sweep.k if sweep.task == "top-k" else None,
            threshold=sweep.threshold if sweep.job == "pairs" else None,
            model=inputs.model,
            run=sweep.label,
            name=name,
            build_threads=(sweep.build_threads or default_threads()) if sweep.job == "query" else 0,
        )
        family = None if pickled else type(strategy)
        code = self._own_code + (self._plugin_code(family) if family else "")
        versions = self._versions(family, bool(entry.workers))
        # No hash can tell whether something that the user's own code calls has been edited.
        may_reuse = family or (name, sweep.job) == (table.BASELINE, "query")
        question = (case.job, case.k, case.threshold, data, case.run, case.name, case.build_threads)
        method = (case.strategy, list(entry.seeds), case.threads, case.workers, code, versions)
        record = Record(
            key=xxhash.xxh3_128_hexdigest(repr((question, method, machine.fingerprint())).encode()),
            case=case,
            data=data,
            first_rows=self._first_rows,
            written=name or strategy.short_spec,
            note=inputs.note,
            exact=strategy.exact,
            peer=strategy.peer,
            machine=machine.describe(),
            environment=machine.kernel_settings(),
            versions=versions,
            code=code,
            commit=machine.commit(),
            date=datetime.now(UTC),
        )
        if entry.obstacle:
            record.status, record.reason = "skipped", entry.obstacle
            self._save(record)
        elif may_reuse and (stored := self._reusable(record.key)):
            # Saved again, since a folder's report shows the record of each case last used.
            stored.case, stored.note, stored.date = case, record.note, record.date
            record = stored
            self._save(record)

        same_spec = self._so_far[name or case.strategy, case.threads, case.workers]
        task = Task(case, inputs.vectors.first(n), inputs.queries, pickled)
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
