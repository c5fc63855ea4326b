"""A fresh, warm process for each case, with imports and compilation paid once per family.

One template process for each family makes a small call and is then forked for every case. It makes
that call on one thread, because a started OpenMP pool does not survive a fork.
"""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from simcore.bench.contestants import Function
from simcore.bench.measure import Task
from simcore.bench.processes import Failure, Limits, Worker
from simcore.strategies import Strategy

# Libraries that load during a warm-up may take this much beyond the memory limit.
_LIBRARY_BYTES = 1_000_000_000


@dataclass
class _Template:
    worker: Worker
    rows: int = 0
    seconds: float = 0.0  # All of its warming up.
    call_seconds: float = 0.0  # Its last call, less loading.
    worked: bool = False


class Launcher:
    def __init__(self, descriptors: Sequence[int]) -> None:
        self._descriptors = descriptors
        self._templates: dict[str, _Template] = {}
        self._unforkable: set[str] = set()

    def launch(
        self, task: Task, strategy: Strategy | Function, limits: Limits
    ) -> tuple[Worker, float]:
        """A process that is ready to measure `task`, and the seconds that warming it took."""
        small, family = task.first(strategy.warm_up_rows), task.case.name or strategy.name
        limits = replace(limits, memory=limits.memory + _LIBRARY_BYTES)
        # Elsewhere, system libraries make a fork unsafe.
        if sys.platform != "linux" or family in self._unforkable:
            return _ready(Worker.start(self._descriptors), task, small, limits)

        template = self._template(family, task, small, limits)
        brief = replace(limits, seconds=min(limits.seconds, 3 + 30 * template.call_seconds))
        try:
            worker, seconds = _ready(template.worker.fork(), task, small, brief, template.worked)
        except Failure as failure:
            if failure.status == "skipped":
                raise
            # The fork may be to blame (CUDA, a private thread pool), so the case gets a clean try.
            worker, seconds = _ready(Worker.start(self._descriptors), task, small, limits)
            if failure.status == "timeout" and seconds < brief.seconds:
                self._unforkable.add(family)
            return worker, seconds
        return worker, template.seconds + seconds

    def close(self) -> None:
        while self._templates:
            self._templates.popitem()[1].worker.close()

    def _template(self, family: str, task: Task, small: Task, limits: Limits) -> _Template:
        if family not in self._templates:
            self._templates[family] = _Template(Worker.start(self._descriptors))
        template, rows = self._templates[family], small.vectors.rows
        if rows > template.rows:
            case = msgspec.structs.replace(task.case, threads=1, build_threads=1, workers=0)
            alone = replace(small, case=case)
            threads = max(task.case.threads, task.case.build_threads)
            slowdown = max(1, threads * rows / task.case.n)
            allowed = replace(limits, seconds=limits.seconds * slowdown)
            try:
                clock, template.worked = template.worker.ask("warm_up", alone, limits=allowed)
            except Failure as failure:
                self._templates.pop(family).worker.close()
                raise limits.too_slow() if failure.status == "timeout" else failure from None
            template.rows, template.call_seconds = rows, max(0, clock.seconds - clock.loading)
            template.seconds += clock.seconds
        return template


def _ready(
    worker: Worker, task: Task, small: Task, limits: Limits, must_work: bool = False
) -> tuple[Worker, float]:
    started = time.perf_counter()
    try:
        _, worked = worker.ask("warm_up", small, limits=limits)
        if must_work and not worked:
            raise Failure("error", "the warm-up failed")
        seconds = time.perf_counter() - started
        worker.ask("prepare", task, limits=limits)
    except BaseException:
        worker.close()
        raise
    return worker, seconds
