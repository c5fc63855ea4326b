"""Running pairs of blocks on a Dask cluster."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine.found import TooManyPairs
from simcore.engine.plan import Plan
from simcore.engine.reducers import Reducer
from simcore.execution.pools import Advance, Annotations, LocalPool, Round, meet
from simcore.execution.sharing import SharedRows

_ATTEMPTS = 4


class ClusterPool(LocalPool):
    """A task for each worker thread. A block that is not shared is sent once, unless it is lost."""

    is_local: ClassVar[bool] = False

    def __init__(self, client: Any, inputs: dict[str, Any], budget: float) -> None:
        self.client = client
        client.wait_for_workers(1, timeout=60)
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.width = sum(worker["nthreads"] for worker in workers)
        # The other half of a worker's memory is for the blocks that it keeps.
        limits = [w["memory_limit"] / w["nthreads"] / 2 for w in workers if w["memory_limit"]]
        self.budget = min(limits, default=np.inf)
        room = budget / 4 / len(inputs)
        self._file = cache(lambda name: SharedRows.of(inputs[name], client, room))
        self._sent: dict[Any, Any] = {}

    def annotations(
        self, plan: Plan, source: Source, blocks: list[slice], workers: Workers, asks: bool
    ) -> Annotations:
        calls = ((span, partial(_annotate, plan, asks), [source.select(span)]) for span in blocks)
        return self._results(calls)

    def _run(
        self, plan: Plan, rounds: Iterable[Round], workers: Workers, advance: Advance, close: bool
    ) -> Iterator[Round]:
        def calls() -> Iterator[tuple[Any, Callable[..., Any] | None, list[Source]]]:
            for each in rounds:
                for rows, reducer in each.tasks:
                    task = partial(_meet, plan, reducer.detached(), each.holds_corpus)
                    sides = [each.held] if rows is each.held else [each.held, rows]
                    yield (each, rows, reducer), task, sides
                yield (each, None, None), None, []

        for (each, rows, reducer), result in self._results(calls()):
            if rows is None:
                yield each
            elif isinstance(result, TooManyPairs):
                raise result
            else:
                reducer.absorb(result)
                advance(each.held, rows)

    def _results(self, calls: Iterable[tuple[Any, Any, list[Source]]]) -> Iterator[tuple[Any, Any]]:
        """For each (tag, function, sources), in order, the tag and what the function returned."""
        from distributed import KilledWorker

        def wait(tag: Any, function: Any, sources: list[Source], future: Any) -> tuple[Any, Any]:
            for _ in range(_ATTEMPTS - 1 if function else 0):
                try:
                    return tag, future.result()
                except (CancelledError, KilledWorker):  # a worker died, and took a block with it
                    future = self._submit(function, sources)
            return tag, future and future.result()

        running: deque[Any] = deque()
        for tag, function, sources in calls:
            running.append((tag, function, sources, function and self._submit(function, sources)))
            if len(running) >= 3 * self.width:
                yield wait(*running.popleft())
        while running:
            yield wait(*running.popleft())

    def _submit(self, function: Any, sources: list[Source]) -> Any:
        shells = [
            replace(source, vectors=None, inverse_norms=None, cache={}, learned={})
            for source in sources
        ]
        rows = [self._file(source.name) or self._send(source) for source in sources]
        with warnings.catch_warnings():
            # Each task's notes and cutoffs are its own, so scattering them would save nothing.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_on_worker, _Call(function, shells), *rows, pure=False)

    def _send(self, source: Source) -> Any:
        key = source.name, int(source.positions[0]), int(source.positions[-1]), len(source)
        consecutive = isinstance(source.ids, range)
        if consecutive and getattr(self._sent.get(key), "status", None) == "finished":
            return self._sent[key]
        values, future = np.array(source.read(Workers()).values()), None
        source.close()
        for _ in range(_ATTEMPTS - 1):
            with suppress(OSError):  # the worker died while it was receiving
                future = future or self.client.scatter(values, hash=False, direct=True)
        future = future or self.client.scatter(values, hash=False)
        if consecutive:
            self._sent[key] = future
        return future


class _Call:
    """A function and its sources, which Dask is not to look inside."""

    def __init__(self, function: Callable[..., Any], shells: list[Source]) -> None:
        self.function, self.shells = function, shells


def _on_worker(call: _Call, *inputs: SharedRows | np.ndarray) -> Any:
    sources = [
        replace(shell, vectors=rows.open(), cache={})
        if isinstance(rows, SharedRows)
        else replace(shell, vectors=rows, positions=range(len(rows)), cache={})
        for shell, rows in zip(call.shells, inputs, strict=True)
    ]
    with blas_threads(1):
        return call.function(*sources)


def _annotate(plan: Plan, asks: bool, source: Source) -> tuple[np.ndarray, ...]:
    return plan.annotate(source, Workers(), asks)


def _meet(
    plan: Plan, reducer: Reducer, flip: bool, held: Source, rows: Source | None = None
) -> Reducer | TooManyPairs:
    reducer = deepcopy(reducer)  # what arrives may be read-only, or be run again
    try:
        meet(plan, plan.encode(held, Workers()), rows, reducer, Workers(), flip)
    except TooManyPairs as refusal:  # the caller tries fewer rows, so Dask need not log it
        return refusal
    return reducer
