"""Timing and marking calls, inside the process that a case has to itself."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import psutil
import xxhash
from threadpoolctl import threadpool_info, threadpool_limits

import simcore
from simcore import strategies
from simcore.bench import estimates, searching
from simcore.bench.contestants import Function, as_answer
from simcore.bench.mapped import Mapped
from simcore.bench.peak import PeakMemory, release_free_memory
from simcore.bench.records import Case, Facts, Lookups, Sample
from simcore.bench.scoring import Quality, score
from simcore.bench.settling import let_threads_settle
from simcore.bench.truth import Truth

_LOOK_EVERY = 0.05
# A call that spent more than this share of its time importing or compiling is no sample.
_LOADING_SHARE = 0.02
_QUICK_BUILD_SECONDS = 0.5
_LOADING_CODE = ("<frozen importlib", f"{os.sep}numba{os.sep}core{os.sep}")


@dataclass(frozen=True)
class Task:
    """A case with the data that it runs on."""

    case: Case
    vectors: Mapped
    queries: Mapped | None
    pickled: bytes = b""  # The contestant, where its spec cannot rebuild it.

    def first(self, rows: int) -> "Task":
        queries = self.queries and self.queries.first(rows)
        return replace(self, vectors=self.vectors.first(rows), queries=queries)


@dataclass
class Clock:
    seconds: float = 0.0
    loading: float = 0.0  # The part of `seconds` spent importing or compiling.

    @property
    def is_cold(self) -> bool:
        return self.loading > _LOADING_SHARE * self.seconds


class _Built(NamedTuple):
    searcher: searching.Searcher
    clock: Clock
    peak_bytes: int
    seed: int | None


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
        spec = pickle.loads(task.pickled) if task.pickled else task.case.strategy
        self._strategy: Any = spec if task.pickled else strategies.parse(spec)
        self._built: _Built | None = None
        self._asked = 0  # Single queries so far, so that each turn goes on to others.
        if task.case.workers and self._client is None:
            self._start_cluster(task.case.workers, task.case.threads)

    def warm_up(self, task: Task) -> tuple[Clock, bool]:
        """Call once, so that libraries load and kernels compile. Also says if the call worked."""
        self.prepare(task)
        call = self._try_index if task.case.job == "query" else self._call(None)
        threads = max(task.case.threads, task.case.build_threads)
        with threadpool_limits(threads), self._watched() as clock:
            try:
                call()
            except Exception:
                # Perhaps the input was too small for this spec. The full call will show.
                return clock, False
        return clock, True

    def measure(self, truth: Truth, seed: int | None) -> tuple[Sample, Clock]:
        if self._case.job == "query":
            return self._measure_index(truth, seed)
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
        if self._case.job == "query" or isinstance(self._strategy, Function):
            return Facts(kernel, sorted(blas))
        with self._watched():
            index = self._strategy.index_facts(self._vectors)
            pairs = estimates.sample(self._strategy, self._vectors)
        return Facts(kernel, sorted(blas), {name: float(v) for name, v in index.items()}, pairs)

    def release_index(self) -> int:
        """Drop the index, and return the bytes that this frees: its size, whatever built it."""
        assert self._built is not None
        held = _held_bytes() - self._built.searcher.wrapping
        self._built = None
        return max(0, held - _held_bytes())

    def stop_cluster(self) -> None:
        self._cluster.close()

    def _start_cluster(self, workers: int, threads: int) -> None:
        import dask

        from simcore.execution.cluster import executor

        # Between its turns the whole cluster is paused, and must not take its workers for dead.
        dask.config.set({"distributed.scheduler.worker-ttl": None})
        self._client = self._cluster.enter_context(executor(None, workers, workers * threads))

    def _seeded(self, seed: int | None) -> Any:
        return self._strategy if seed is None else replace(self._strategy, seed=seed)

    def _call(self, seed: int | None) -> Callable[[], Any]:
        case, strategy = self._case, self._seeded(seed)
        goals: dict[str, Any] = {"top-k": {"k": case.k}, "pairs": {"threshold": case.threshold}}
        goal = goals.get(case.job, {})
        options = {"queries": self._queries, "threads": case.threads}
        if isinstance(strategy, Function):
            return strategy.bound(self._vectors, goal, **options)
        job = getattr(simcore, case.job.replace("-", "_"))
        return lambda: job(
            self._vectors, strategy=strategy, executor=self._client, **options, **goal
        )

    def _index(self, seed: int | None) -> searching.Searcher:
        case, k = self._case, min(self._case.k or 1, len(self._vectors))
        return searching.build(
            self._seeded(seed), self._vectors, k, case.build_threads, case.threads
        )

    def _try_index(self) -> None:
        assert self._queries is not None
        searcher = self._index(None)
        searcher.many(self._queries)
        searcher.one(self._queries[0])

    def _build(self, seed: int | None) -> "_Built":
        self._built = None
        with threadpool_limits(self._case.build_threads):
            let_threads_settle()
            with PeakMemory() as peak, self._watched() as clock:
                searcher = self._index(seed)
        self._built = _Built(searcher, clock, peak.bytes, seed)
        return self._built

    def _measure_index(self, truth: Truth, seed: int | None) -> tuple[Sample, Clock]:
        """One turn of the query job. An index that is slow to build serves every turn."""
        queries = self._queries
        assert queries is not None
        if self._built is None or self._built.clock.seconds < _QUICK_BUILD_SECONDS:
            self._build(seed)
        if self._built and self._built.clock.is_cold:
            self._build(seed)
        assert self._built is not None
        searcher, building, peak_bytes, seed = self._built

        places = np.roll(np.arange(len(truth.rows)), -self._asked)
        with threadpool_limits(self._case.threads):
            let_threads_settle()
            with self._watched() as clock:
                batch = searcher.many(queries)
            with self._watched():
                latencies, answers = searching.ask_singly(searcher, queries, truth.rows[places])
        self._asked += len(answers)

        batch = as_answer(batch, "top-k")
        quality, places = self._mark(batch, truth), places[: len(answers)]
        gain = searching.single_gain(answers, places, batch, truth, self._vectors, queries)
        p50, p99 = map(float, np.percentile(latencies, (50, 99)))
        lookups = Lookups(
            build=building.seconds,
            index_bytes=searcher.nbytes and int(searcher.nbytes),
            count=len(latencies),
            mean=float(np.mean(latencies)),
            p50=p50,
            p99=p99,
            recall=min(1.0, max(0.0, (quality.recall or 0) + gain)),
        )
        return Sample(clock.seconds, peak_bytes, quality, seed, lookups), clock

    def _mark(self, answer: Any, truth: Truth) -> Quality:
        if truth.job == "matrix":
            return score(answer, truth, self._vectors, self._queries)
        answer = as_answer(answer, truth.job)
        # Every call is marked, but most repeat an earlier answer, and hashing is the quicker.
        content = xxhash.xxh3_128()
        for name in ("ids", "scores") if truth.job == "top-k" else ("left", "right", "scores"):
            if (part := getattr(answer, name)) is not None:
                content.update(np.ascontiguousarray(part).ravel().data)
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


def _held_bytes() -> int:
    release_free_memory()
    return psutil.Process().memory_info().rss


def _is_loading(frame: FrameType | None) -> bool:
    while frame:
        if any(mark in frame.f_code.co_filename for mark in _LOADING_CODE):
            return True
        frame = frame.f_back
    return False
