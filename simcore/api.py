"""The three jobs: `matrix`, `top_k` and `pairs`."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from simcore import routes
from simcore.core import memory as limits
from simcore.core.answers import Neighbors, Pairs
from simcore.core.mapping import mapped_root
from simcore.core.rows import Floats, as_rows, is_native, read_rows
from simcore.core.threads import Workers
from simcore.engine import found
from simcore.execution.headroom import default_budget
from simcore.execution.job import Job
from simcore.execution.pools import LocalPool
from simcore.strategies import Strategy, parse
from simcore.strategies.auto import Auto
from simcore.workers import default_threads


def matrix(
    vectors: Any,
    *,
    queries: Any = None,
    strategy: str | Strategy = "auto",
    threads: int | None = None,
    progress: bool = False,
    executor: Any = None,
    memory: str | int | None = None,
    out: Any = None,
) -> Floats:
    """The cosine of every row with every row, or of every query with every row, as float32.

    Args:
        vectors: The corpus, a vector a row. It is never written to.
        queries: Rows to compare with the corpus, in place of the corpus itself.
        strategy: A spec such as "chunked:size=512". "auto" is exact.
        threads: By default, every core.
        progress: Show progress on standard error.
        executor: A Dask `Client` to run on.
        memory: The most to take, such as "2GB". By default, 80% of what is free.
        out: A float32 array to fill, such as a mapped file.
    """
    call = _Call.of("matrix", vectors, queries, strategy, None, threads, progress, executor, memory)
    shape = call.shape
    if out is None:
        what = f"a {shape[0]:,} by {shape[1]:,} matrix"
        instead = "use top_k or pairs, or pass a mapped file as out="
        limits.require(4 * shape[0] * shape[1], call.memory, what, instead)
    elif out.shape != shape or out.dtype != np.float32:
        raise ValueError(f"out must be float32 of shape {shape}, not {out.dtype} of {out.shape}")
    elif any(np.may_share_memory(out, side) for side in call.inputs.values() if is_native(side)):
        raise ValueError("out must not share memory with the input")
    if call.is_empty():
        return np.empty(shape, np.float32) if out is None else out
    job = call.job(None, 4 * shape[0] * shape[1] * (out is None))
    return routes.matrix(call.strategy, job, out, bounded=memory is not None)


def top_k(
    vectors: Any,
    k: int = 10,
    *,
    queries: Any = None,
    strategy: str | Strategy = "auto",
    recall: float | None = None,
    threads: int | None = None,
    progress: bool = False,
    executor: Any = None,
    memory: str | int | None = None,
) -> Neighbors:
    """Each row's k most similar other rows, best first; of equal scores, the lowest id first.

    k is clamped to the rows there are. `recall` asks for the fastest way to that share of the
    true neighbors on this data. The other arguments are those of `matrix`.
    """
    call = _Call.of(
        "top-k", vectors, queries, strategy, recall, threads, progress, executor, memory
    )
    k, count = call.clamped(k), call.shape[0]
    size, what = 12 * k * count, f"an answer of {k:,} neighbors for each of {count:,} rows"
    limits.require(size, call.memory, what, "lower k, or use simcore.iter_top_k")
    if call.is_empty():
        return call.no_neighbors(k)
    batches = routes.neighbors(call.strategy, call.job(k, size), 0)
    answer = next(batches)
    if len(answer.ids) == count:
        return answer
    ids, scores = np.empty((count, k), np.int64), np.empty((count, k), np.float32)
    for batch in chain([answer], batches):
        ids[batch.start : batch.rows.stop], scores[batch.start : batch.rows.stop] = (
            batch.ids,
            batch.scores,
        )
        answer = replace(batch, ids=ids, scores=scores, start=0)
    return answer


def pairs(
    vectors: Any,
    threshold: float = 0.9,
    *,
    queries: Any = None,
    strategy: str | Strategy = "auto",
    recall: float | None = None,
    threads: int | None = None,
    progress: bool = False,
    executor: Any = None,
    memory: str | int | None = None,
) -> Pairs:
    """Every pair whose cosine is at least `threshold`, once, sorted by (left, right).

    The other arguments are those of `top_k`.
    """
    call = _Call.of(
        "pairs", vectors, queries, strategy, recall, threads, progress, executor, memory
    )
    threshold = checked_threshold(threshold)
    if call.is_empty():
        return call.no_pairs()
    return routes.all_pairs(call.strategy, call.job(threshold))


def iter_top_k(vectors: Any, k: int = 10, *, start: int = 0, **options: Any) -> Iterator[Neighbors]:
    """`top_k` in batches of consecutive rows, from row `start`. It takes the same options."""
    call = _Call.of("top-k", vectors, **options)
    k, start = call.clamped(k), whole_number("start", start, 0)
    if call.is_empty() or start >= call.shape[0]:
        return iter([] if start else [call.no_neighbors(k)])
    return routes.neighbors(call.strategy, call.job(k, streaming=True), start)


def iter_pairs(
    vectors: Any, threshold: float = 0.9, *, start: int = 0, **options: Any
) -> Iterator[Pairs]:
    """`pairs` in batches, each with all the pairs of some consecutive left rows, from row `start`.

    It takes the same options, and an answer of any size streams in bounded memory.
    """
    call = _Call.of("pairs", vectors, **options)
    threshold, start = checked_threshold(threshold), whole_number("start", start, 0)
    if call.is_empty() or start >= call.shape[0]:
        return iter([] if start else [call.no_pairs()])
    return routes.pairs(call.strategy, call.job(threshold, streaming=True), start)


@dataclass
class _Call:
    """A call's arguments, checked."""

    kind: str
    inputs: dict[str, Any]
    shape: tuple[int, int]
    strategy: Strategy
    workers: Workers
    memory: int | None
    executor: Any

    @classmethod
    def of(
        cls,
        kind: str,
        vectors: Any,
        queries: Any = None,
        strategy: str | Strategy = "auto",
        recall: float | None = None,
        threads: int | None = None,
        progress: bool = False,
        executor: Any = None,
        memory: str | int | None = None,
    ) -> "_Call":
        strategy = checked_strategy(strategy, recall, kind)
        if executor is not None and not hasattr(executor, "scatter"):
            raise TypeError(
                f"executor must be a dask.distributed Client, not {type(executor).__name__}"
            )
        inputs = {"vectors": as_rows(vectors)}
        if queries is not None:
            inputs["queries"] = as_rows(queries, "queries")
        corpus, dim = inputs["vectors"].shape
        asked, their_dim = inputs.get("queries", inputs["vectors"]).shape
        if corpus and asked and dim != their_dim:
            raise ValueError(f"queries has {their_dim} dimensions, but vectors has {dim}")
        limit, shape = None if memory is None else limits.parse_size(memory), (asked, corpus)
        return cls(
            kind,
            inputs,
            shape,
            strategy.for_shape(shape),
            workers_for(threads, progress),
            limit,
            executor,
        )

    @property
    def has_queries(self) -> bool:
        return "queries" in self.inputs

    def clamped(self, k: int) -> int:
        return max(0, min(whole_number("k", k, 1), self.shape[1] - (not self.has_queries)))

    def is_empty(self) -> bool:
        """Whether there is nothing to compare. The rows are then checked here."""
        alone = self.shape[1] == 1 and not self.has_queries and self.kind != "matrix"
        if 0 not in self.shape and not alone:
            return False
        for name, rows in self.inputs.items():
            read_rows(rows, self.workers, name)
        return True

    def no_neighbors(self, k: int) -> Neighbors:
        ids, scores = (np.empty((self.shape[0], k), dtype) for dtype in (np.int64, np.float32))
        return Neighbors(ids, scores, self.shape, self.strategy.spec, 1.0, 0, self.has_queries)

    def no_pairs(self) -> Pairs:
        return Pairs(
            *found.join([]),
            self.shape,
            range(self.shape[0]),
            self.strategy.spec,
            1.0,
            self.has_queries,
        )

    def job(self, goal: Any, answer_bytes: int = 0, streaming: bool = False) -> Job:
        budget, pool = self._budget(goal), LocalPool()
        if self.executor is not None:
            from simcore.execution.remote import ClusterPool

            pool = ClusterPool(self.executor, self.inputs, budget)
        pages = limits.page_room() if self.memory is None and self._is_mapped() else 0
        job = Job.open(self.kind, goal, self.inputs, self.workers, budget, pool, pages)
        job.answer_bytes, job.streaming = answer_bytes, streaming
        return job

    def _is_mapped(self) -> bool:
        return any(mapped_root(rows) is not None for rows in self.inputs.values())

    def _budget(self, goal: Any) -> float:
        if self.memory is not None:
            return self.memory
        dim, lists = self.inputs["vectors"].shape[1], 36 * goal if self.kind == "top-k" else 0
        if sum(self.shape) * (2 * dim + 200 + lists) <= limits.NEGLIGIBLE:
            return np.inf
        return default_budget(self.workers.threads, self._warm_up)

    def _warm_up(self) -> None:
        count = 256 if self.kind == "matrix" else self.strategy.warm_up_rows
        rows = np.random.default_rng(0).standard_normal((count, 64), np.float32)
        run: Any = {"matrix": matrix, "top-k": top_k, "pairs": pairs}[self.kind]
        run(rows, strategy=self.strategy, threads=self.workers.threads, memory="1GB")


def checked_strategy(strategy: str | Strategy, recall: float | None, kind: str) -> Strategy:
    strategy = parse(strategy)
    if recall is not None:
        if strategy != Auto():
            raise ValueError(
                f"recall= picks the strategy, so it cannot go with {strategy.short_spec}"
            )
        strategy = Auto(float(recall))
    if kind not in strategy.jobs:
        raise ValueError(f"{strategy.name} cannot do {kind}; it does {' and '.join(strategy.jobs)}")
    if problem := strategy.missing():
        raise ImportError(problem)
    return strategy


def workers_for(threads: int | None, progress: bool = False) -> Workers:
    return Workers(
        default_threads() if threads is None else whole_number("threads", threads, 1), progress
    )


def whole_number(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def checked_threshold(threshold: float) -> float:
    if not -1 <= threshold <= 1:
        raise ValueError(f"threshold is a cosine, so it must be from -1 to 1, not {threshold}")
    return float(threshold)
