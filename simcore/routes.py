"""The one route of each job: from a strategy and a `Job` to batches of the answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from simcore.core import keys, work
from simcore.core.answers import Neighbors, Pairs
from simcore.core.blas import blas_threads
from simcore.core.mapping import release
from simcore.core.rows import Ints
from simcore.core.threads import Workers, spans
from simcore.engine import duplicates, found
from simcore.engine.duplicates import Duplicates
from simcore.engine.lists import Lists, slot_count
from simcore.engine.plan import Finished, Plan
from simcore.execution.job import Job
from simcore.execution.matrix import fill_matrix
from simcore.execution.pairs import pair_batches, refuse_hopeless
from simcore.strategies import Strategy

Result = TypeVar("Result")


def matrix(strategy: Strategy, job: Job, out: Any, bounded: bool) -> Any:
    return once(strategy, job, lambda: fill_matrix(job, fitted(strategy, job), out, bounded))


def pairs(strategy: Strategy, job: Job, start: int) -> Iterator[Pairs]:
    def steps() -> Iterator[Pairs]:
        plan = fitted(strategy, job)
        for rows, batch in pair_batches(job, plan, start):
            yield _named(job, plan, rows, batch)
            del batch

    return guarded(strategy, job, steps())


def all_pairs(strategy: Strategy, job: Job, plan: Plan | None = None) -> Pairs:
    """With `plan`, or else with one that is fitted here."""

    def gather() -> Pairs:
        refuse_hopeless(job)
        chosen, counter, parts = plan or fitted(strategy, job), found.PairCounter(job.budget), []
        for _, batch in pair_batches(job, chosen, 0):
            counter.add(len(batch[0]))
            parts.append(batch)
        return _named(job, chosen, range(job.shape[0]), found.join(parts))

    return once(strategy, job, gather)


def _named(job: Job, plan: Plan, rows: range, batch: found.Found) -> Pairs:
    return Pairs(*batch, job.shape, rows, plan.spec, plan.estimated_recall, not job.self_join)


def neighbors(strategy: Strategy, job: Job, start: int) -> Iterator[Neighbors]:
    def steps() -> Iterator[Neighbors]:
        copies, distinct = collapsed(strategy, job, start)
        plan = fitted(strategy, distinct)
        for first, (ids, scores) in ranked(plan, distinct, copies, job.goal, start):
            yield Neighbors(
                ids, scores, job.shape, plan.spec, plan.estimated_recall, first, not job.self_join
            )

    return guarded(strategy, job, steps())


def fitted(strategy: Strategy, job: Job) -> Plan:
    with work.phase("fitting"):
        plan = strategy.fit(job)
    work.note("plan", "%s, for %s of %d by %d rows", plan.spec, job.kind, *job.shape)
    return plan


def collapsed(strategy: Strategy, job: Job, start: int = 0) -> tuple[Duplicates | None, Job]:
    """The corpus's identical rows, and the job that has each distinct row once."""
    least_share = strategy.duplicates_to_leave_in(job.goal)
    size = duplicates.BYTES_PER_ROW * job.shape[1]
    # An exact strategy can do without it, and one whose answer it cannot change does so readily.
    optional = (
        not _affordable(job, size) if least_share else strategy.exact and size > job.budget / 2
    )
    if not strategy.collapses or optional:
        return None, job
    job.require(size, f"finding duplicates among {job.shape[1]:,} rows", "allow more memory")
    start *= job.self_join and least_share > 0
    copies = duplicates.find_duplicates(job.corpus, job.workers, least_share, job.budget / 3, start)
    if copies is None:
        return None, job
    distinct = job.over(job.corpus.select(copies.distinct).renumbered())
    goal = min(job.goal, len(distinct.corpus) - job.self_join)
    return copies, replace(
        distinct, goal=max(1, goal), copies=copies.counts, budget=job.budget - size / 2
    )


def _affordable(job: Job, size: int) -> bool:
    """Whether there is room for the table of duplicates, and for every row's finished list."""
    try:
        replace(job).allocate((job.shape[0] * job.self_join, slot_count(job.goal)), np.int64)
    except MemoryError:
        return False
    return size <= job.budget / 5


def ranked(
    plan: Plan, job: Job, copies: Duplicates | None, k: int, start: int
) -> Iterator[tuple[int, keys.Ranked]]:
    """Batches from row `start`, each with its first row. `job` has the distinct rows."""
    workers = Workers(job.workers.threads)
    if copies is not None and job.self_join:
        yield from _expanded(plan, job, copies, k, start)
        return
    for span, lists in plan.top_k(job, job.goal, start):
        if span.stop > start:
            best = keys.unpack(lists.keys[max(0, start - span.start) :], workers)
            yield (
                max(start, span.start),
                best if copies is None else copies.expand_queries(best, k, workers),
            )


def _expanded(
    plan: Plan, job: Job, copies: Duplicates, k: int, start: int
) -> Iterator[tuple[int, keys.Ranked]]:
    """A row needs its group's list, which may have been finished many batches before."""
    groups, lowest = job.shape[0], int(copies.group_of[start:].min())
    batches: Finished = iter([(slice(0, 1), Lists.ranked(1, 0))])
    if groups > 1:
        batches = plan.top_k(job, job.goal, lowest)
    finished = None
    for span, lists in batches:
        if finished is None:
            first = span.start
            finished = (
                lists
                if span.stop == groups
                else Lists.ranked(groups - first, job.goal, job.allocate)
            )
        if finished is not lists:
            finished.store(slice(span.start - first, span.stop - first), lists)

        def ranked_of(some: Ints, kept: Lists = finished, first: int = first) -> keys.Ranked:
            best = kept.keys[some - first]
            release(kept.slots[some.min() - first : some.max() - first + 1])
            return keys.ids_of(best), keys.scores_of(best)

        stop = int(copies.distinct[span.stop]) if span.stop < groups else len(copies.group_of)
        most = min(stop, job.batch_rows(k))
        for rows in spans(stop, most, start):
            yield rows.start, copies.expand_self(ranked_of, rows, k, Workers(job.workers.threads))
        start = max(start, stop)
        release(finished.slots)


def once(strategy: Strategy, job: Job, step: Callable[[], Result]) -> Result:
    """Run a step with BLAS held to the job's threads."""
    try:
        with blas_threads(1 if strategy.own_threads else job.workers.threads):
            return step()
    except ValueError:
        _raise_first_fault(job)
        raise


def guarded(strategy: Strategy, job: Job, steps: Iterator[Result]) -> Iterator[Result]:
    """Each of the steps `once`, so that BLAS is not held while the caller has a batch."""
    return iter(lambda: once(strategy, job, lambda: next(steps, None)), None)


def _raise_first_fault(job: Job) -> None:
    """Blocks are not read in order, so on meeting a bad row, look for an earlier one."""
    try:
        for source in job.corpus, job.queries:
            source.close()
            source.map(lambda *_: None, Workers())
    except ValueError as first:
        raise first from None
