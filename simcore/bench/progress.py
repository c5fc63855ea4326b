"""What a sweep shows on standard error while it runs."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from simcore.bench.records import Record
from simcore.bench.table import describe, duration


class Display:
    """A bar on a terminal, and a line for each case where the output goes to a log."""

    def __init__(self, enabled: bool) -> None:
        self._console = Console(stderr=True, quiet=not enabled, markup=False, highlight=False)
        self._live = enabled and (self._console.is_terminal or self._console.is_jupyter)
        self._bar = Progress(
            TimeElapsedColumn(),
            BarColumn(24),
            MofNCompleteColumn(),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            # Drawing takes CPU time from the case that is being measured.
            refresh_per_second=1,
            disable=not self._live,
        )
        self._task = self._bar.add_task("", total=None)
        self._done = self._total = 0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._live:
            self._bar.stop()

    def expect(self, cases: int) -> None:
        self._total = cases
        self._bar.update(self._task, total=cases)

    def doing(self, what: str) -> None:
        self._bar.update(self._task, description=what)

    def measured(self, record: Record) -> None:
        self._done += 1
        self._bar.update(self._task, completed=self._done)
        if self._live:
            return
        outcome = duration(record.times[0]) if record.status == "ok" else record.status
        label = record.case.name or describe(record.case.strategy)["label"]
        case = f"n = {record.case.n:,}, {label}"
        self._console.print(f"[{self._done}/{self._total}] {case}: {outcome}", soft_wrap=True)
