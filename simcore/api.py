"""The three jobs: `matrix`, `top_k` and `pairs`."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from simcore.core import memory as limits
from simcore.core.answers import Neighbors, Pairs
from simcore.core.rows import Floats, as_rows, is_native
from simcore.core.threads import Workers
from simcore.execution.cutting import LONGEST_EXACT_BLOCK
from simcore.execution.job import Job
from simcore.execution.matrix import fill_matrix
from simcore.execution.neighbors import all_neighbors, neighbor_batches
from simcore.execution.pairs import BATCH_PAIRS, pair_batches
from simcore.execution.survey import naming_the_first_fault
from simcore.execution.tasks import lowest
from simcore.strategies import Strategy, found, parse
from simcore.strategies.auto import Auto
from simcore.strategies.cells import Cells
from simcore.strategies.running import run_matrix, run_pairs, run_top_k
from simcore.workers import default_threads

Batch = TypeVar("Batch", Neighbors, Pairs)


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
    job = _job("matrix", vectors, queries, strategy, None, threads, progress, executor, memory)
    given = out is not None
    if not given:
        what = f"a {job.shape[0]:,} by {job.shape[1]:,} matrix"
        instead = "use top_k or pairs, or pass a mapped file as out="
        limits.require(4 * job.shape[0] * job.shape[1], job.memory, what, instead)
        out = np.empty(job.shape, np.float32)
    elif out.shape != job.shape or out.dtype != np.float32:
        raise ValueError(
            f"out must be float32 of shape {job.shape}, not {out.dtype} of {out.shape}"
        )
    elif any(
        np.may_share_memory(out, side) for side in (job.corpus, job.queries) if is_native(side)
    ):
        raise ValueError("out must not share memory with the input")
    if 0 in job.shape:
        job.whole()
    elif (
        job.runs_whole()
        and is_native(out)
        and out.flags.writeable
        and (job.memory is None or not given)
    ):
        target = out.view(np.ndarray)
        if (scores := run_matrix(job.strategy, job.whole(), target)) is not target:
            if not given:
                return scores
            out[:] = scores
    else:
        fill_matrix(job, out)
    return out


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
    job = _job("top-k", vectors, queries, strategy, recall, threads, progress, executor, memory)
    k = _clamped(k, job)
    size, what = 12 * k * job.shape[0], f"{k:,} neighbors for each of {job.shape[0]:,} rows"
    limits.require(size, job.memory, f"an answer of {what}", "lower k, or use simcore.iter_top_k")
    if k == 0 or job.shape[0] == 0 or job.runs_whole(k):
        return _whole_top_k(job, k)
    with naming_the_first_fault(job):
        return all_neighbors(_routed(job, k), k)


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
    job = _job("pairs", vectors, queries, strategy, recall, threads, progress, executor, memory)
    threshold = _checked_threshold(threshold)
    if 0 in job.shape or job.runs_whole():
        return _whole_pairs(job, threshold)
    counter, batches = found.PairCounter(job.budget), []
    for batch in _batches(pair_batches, job, threshold, 0):
        counter.add(len(batch))
        batches.append(batch)
    columns = found.join([(batch.left, batch.right, batch.scores) for batch in batches])
    recall = lowest([batch.estimated_recall for batch in batches])
    return Pairs(*columns, job.shape, range(job.shape[0]), batch.spec, recall)


def iter_top_k(vectors: Any, k: int = 10, *, start: int = 0, **options: Any) -> Iterator[Neighbors]:
    """`top_k` in batches of consecutive rows, from row `start`. It takes the same options."""
    job = _job("top-k", vectors, **options)
    k = _clamped(k, job)
    if k == 0 or job.shape[0] == 0 or (start == 0 and job.runs_whole(k) and _is_short(job)):
        return iter([_whole_top_k(job, k)] if start == 0 else [])
    return _batches(neighbor_batches, job, k, _whole_number("start", start, 0))


def iter_pairs(
    vectors: Any, threshold: float = 0.9, *, start: int = 0, **options: Any
) -> Iterator[Pairs]:
    """`pairs` in batches, each with all the pairs of some consecutive left rows, from row `start`.

    It takes the same options, and an answer of any size streams in bounded memory.
    """
    job = _job("pairs", vectors, **options)
    threshold = _checked_threshold(threshold)
    if 0 in job.shape:
        return iter([_whole_pairs(job, threshold)])
    if start == 0 and job.runs_whole() and _is_short(job):
        room = BATCH_PAIRS * found.BYTES_PER_PAIR if job.strategy.exact else job.budget
        try:
            return iter([_whole_pairs(replace(job, memory=min(room, job.budget // 2)), threshold)])
        except found.TooManyPairs:
            pass
    return _batches(pair_batches, job, threshold, _whole_number("start", start, 0))


def _batches(
    schedule: Callable[[Job, Any, int], Iterator[Batch]], job: Job, goal: float, start: int
) -> Iterator[Batch]:
    with naming_the_first_fault(job):
        yield from schedule(_routed(job, goal), goal, start)


def _routed(job: Job, goal: float) -> Job:
    if job.strategy.exact or not isinstance(job.strategy, Auto | Cells):
        return job
    from simcore.execution.targeting import routed

    return routed(job, goal)


def _is_short(job: Job) -> bool:
    return not job.strategy.exact or max(job.shape) <= LONGEST_EXACT_BLOCK


def _whole_top_k(job: Job, k: int) -> Neighbors:
    search, shape = job.whole(), (job.shape[0], k)
    if 0 in shape:
        nothing = np.empty(shape, np.int64), np.empty(shape, np.float32)
        return Neighbors(*nothing, job.shape, job.block_strategy.spec, 1.0)
    (ids, scores), choice = run_top_k(job.strategy, search, k)
    ids, scores = np.ascontiguousarray(ids, np.int64), np.ascontiguousarray(scores, np.float32)
    return Neighbors(ids, scores, job.shape, choice.strategy.spec, choice.estimated_recall)


def _whole_pairs(job: Job, threshold: float) -> Pairs:
    search, rows = job.whole(), range(job.shape[0])
    if not search.pair_count:
        return Pairs(*found.join([]), job.shape, rows, job.block_strategy.spec, 1.0)
    columns, choice = run_pairs(job.strategy, search, threshold)
    return Pairs(*columns, job.shape, rows, choice.strategy.spec, choice.estimated_recall)


def _job(
    kind: str,
    vectors: Any,
    queries: Any = None,
    strategy: str | Strategy = "auto",
    recall: float | None = None,
    threads: int | None = None,
    progress: bool = False,
    executor: Any = None,
    memory: str | int | None = None,
) -> Job:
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
    if executor is not None and not hasattr(executor, "scatter"):
        raise TypeError(
            f"executor must be a dask.distributed Client, not {type(executor).__name__}"
        )
    corpus = as_rows(vectors)
    asked = corpus if queries is None else as_rows(queries, "queries")
    if corpus.shape[0] and asked.shape[0] and corpus.shape[1] != asked.shape[1]:
        raise ValueError(
            f"queries has {asked.shape[1]} dimensions, but vectors has {corpus.shape[1]}"
        )
    threads = default_threads() if threads is None else _whole_number("threads", threads, 1)
    limit = None if memory is None else limits.parse_size(memory)
    workers = Workers(threads, progress)
    return Job(kind, corpus, asked, queries is None, strategy, workers, limit, executor)


def _clamped(k: int, job: Job) -> int:
    return max(0, min(_whole_number("k", k, 1), job.shape[1] - job.symmetric))


def _whole_number(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return operator.index(value)


def _checked_threshold(threshold: float) -> float:
    if not -1 <= threshold <= 1:
        raise ValueError(f"threshold is a cosine, so it must be from -1 to 1, not {threshold}")
    return float(threshold)
