"""Timing and marking calls, inside the process that a case has to itself."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any

import numpy as np
import psutil
import xxhash
from threadpoolctl import threadpool_info, threadpool_limits

import simcore
from simcore import strategies
from simcore.bench import estimates
from simcore.bench.mapped import Mapped
from simcore.bench.peak import PeakMemory, release_free_memory
from simcore.bench.records import Case, Facts, Sample
from simcore.bench.scoring import Quality, score
from simcore.bench.settling import let_threads_settle
from simcore.bench.truth import Truth

_LOOK_EVERY = 0.05
_LOADING_CODE = ("<frozen importlib", f"{os.sep}numba{os.sep}core{os.sep}")


@dataclass(frozen=True)
class Task:
    """A case with the data that it runs on."""

    case: Case
    vectors: Mapped
    queries: Mapped | None

    def first(self, rows: int) -> "Task":
        return Task(self.case, self.vectors.first(rows), self.queries and self.queries.first(rows))


@dataclass
class Clock:
    seconds: float = 0.0
    loading: float = 0.0  # The part of `seconds` spent importing or compiling.


class Measurer:
    """The commands that the harness sends to a worker. `tell` reports back while one runs."""

    def __init__(self, tell: Callable[..., None]) -> None:
        self._tell = tell
        self._cluster = ExitStack()
        self._client: Any = None
        self._marks: dict[str, Quality] = {}

    def prepare(self, task: Task) -> None:
        self._case = task.case
        self._vectors = task.vectors.open()
        self._queries = task.queries.open() if task.queries else None
        self._strategy = strategies.parse(task.case.strategy)
        if task.case.workers and self._client is None:
            self._start_cluster(task.case.workers, task.case.threads)

    def warm_up(self, task: Task) -> tuple[Clock, bool]:
        """Call once, so that libraries load and kernels compile. Also says if the call worked."""
        self.prepare(task)
        call = self._call(None)
        with threadpool_limits(task.case.threads), self._watched() as clock:
            try:
                call()
            except Exception:
                # Perhaps the input was too small for this spec. The full call will show.
                return clock, False
        return clock, True

    def measure(self, truth: Truth, seed: int | None) -> tuple[Sample, Clock]:
        call = self._call(seed)
        with threadpool_limits(self._case.threads):
            let_threads_settle()
            with PeakMemory(children=self._client is not None) as peak, self._watched() as clock:
                answer = call()
        sample = Sample(clock.seconds, peak.bytes, self._mark(answer, truth), seed)
        # This process now waits while others take their turns.
        del answer
        release_free_memory()
        return sample, clock

    def facts(self) -> Facts:
        kernels = sys.modules.get("simcore.kernels.isa")
        kernel = kernels.chosen().name if kernels else ""
        libraries = (found for found in threadpool_info() if found["user_api"] == "blas")
        blas = {
            " ".join(filter(None, map(found.get, ("internal_api", "version", "architecture"))))
            for found in libraries
        }
        with self._watched():
            index = self._strategy.index_facts(self._vectors)
            pairs = estimates.sample(self._strategy, self._vectors)
        return Facts(kernel, sorted(blas), {name: float(v) for name, v in index.items()}, pairs)

    def stop_cluster(self) -> None:
        self._cluster.close()

    def _start_cluster(self, workers: int, threads: int) -> None:
        import dask

        from simcore.execution.cluster import executor

        # Between its turns the whole cluster is paused, and must not take its workers for dead.
        dask.config.set({"distributed.scheduler.worker-ttl": None})
        self._client = self._cluster.enter_context(executor(None, workers, workers * threads))

    def _call(self, seed: int | None) -> Callable[[], Any]:
        case, strategy = self._case, self._strategy
        if seed is not None:
            strategy = replace(strategy, **{"seed": seed})
        job = getattr(simcore, case.job.replace("-", "_"))
        settings: dict[str, Any] = {"top-k": {"k": case.k}, "pairs": {"threshold": case.threshold}}
        options = {"strategy": strategy, "threads": case.threads, "executor": self._client}
        options |= settings.get(case.job, {})
        return lambda: job(self._vectors, queries=self._queries, **options)

    def _mark(self, answer: Any, truth: Truth) -> Quality:
        if truth.job == "matrix":
            return score(answer, truth, self._vectors, self._queries)
        # Every call is marked, but most repeat an earlier answer, and hashing is the quicker.
        content = xxhash.xxh3_128()
        for name in ("ids", "scores") if truth.job == "top-k" else ("left", "right", "scores"):
            content.update(np.ascontiguousarray(getattr(answer, name)).ravel().data)
        key = content.hexdigest()
        if key not in self._marks:
            self._marks[key] = score(answer, truth, self._vectors, self._queries)
        return self._marks[key]

    @contextmanager
    def _watched(self) -> Iterator[Clock]:
        """Time a strategy's own code, with the harness holding it to its limits."""
        clock, finished = Clock(), threading.Event()

        def note_loading() -> None:
            looked = time.perf_counter()
            while not finished.wait(_LOOK_EVERY):
                gap, looked = time.perf_counter() - looked, time.perf_counter()
                if any(map(_is_loading, sys._current_frames().values())):
                    clock.loading += gap
                    self._tell("loading", gap)

        watcher = threading.Thread(target=note_loading, daemon=True)
        self._tell("start", psutil.Process().memory_info().rss)
        watcher.start()
        started = time.perf_counter()
        try:
            yield clock
        finally:
            clock.seconds = time.perf_counter() - started
            finished.set()
            watcher.join()
            self._tell("stop", None)


def _is_loading(frame: FrameType | None) -> bool:
    while frame:
        if any(mark in frame.f_code.co_filename for mark in _LOADING_CODE):
            return True
        frame = frame.f_back
    return False
