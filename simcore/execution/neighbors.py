"""The two orders in which blocks meet to fill neighbor lists."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from simcore.core.mapping import release
from simcore.core.rows import Ints
from simcore.core.source import Source
from simcore.engine.lists import LONGEST_RANKED_LIST, Lists, slot_count
from simcore.engine.plan import Finished, Plan
from simcore.engine.reducers import Reducer, TopK
from simcore.execution.cutting import Cut
from simcore.execution.pools import Round

if TYPE_CHECKING:
    from simcore.execution.job import Job

LONGEST_STREAMED_BLOCK = 200_000
"""Keeps batches coming, so that a long job that is stopped has little to redo."""


def in_id_order(job: "Job", plan: Plan, k: int, start: int, known: Lists | None) -> Finished:
    """Blocks of queries in order, each finished once it has met every row.

    In a self-join with room for every row's list, each pair is compared once and credited to both
    rows. Otherwise each block meets the whole corpus.
    """
    start -= start % plan.grain
    (count, corpus), self_join = job.shape, job.queries is job.corpus
    longest = LONGEST_STREAMED_BLOCK if job.streaming else np.inf
    shared = None if known is None else known.select(slice(start, None))
    if shared is None and self_join:
        with suppress(MemoryError):
            shared = Lists.ranked(count - start, k, job.allocate, job.workers.threads)
    mutual = self_join and shared is not None
    free = replace(job, budget=job.budget - job.answer_bytes * (shared is None))
    cut = Cut.of(free, plan, _list_bytes(k, shared), longest)
    blocks = cut.blocks(job.queries, start)

    def loan(span: slice) -> tuple[Lists, slice]:
        if shared is None:
            return Lists.ranked(span.stop - span.start, k), slice(None)
        return shared, slice(span.start - start, span.stop - start)

    def round_of(span: slice, itself: bool, others: bool) -> Round:
        held, own = job.queries.select(span), loan(span)
        tasks: list[tuple[Source, Reducer]] = [(held, TopK(True, [own]))] * (itself and self_join)
        later = cut.partners(span.stop, corpus) if self_join and others else []
        earlier = (start if mutual else span.start) if self_join else corpus
        for part in later + (cut.partners(0, earlier) if others else []):
            both = mutual and part.start > span.start
            loans = [own, loan(part)] if both else [own]
            tasks.append((job.corpus.select(part), TopK(job.self_join, loans)))
        return Round(held, tasks, (span, own) if others else None)

    rounds = _own_first(round_of, blocks, mutual and known is None and plan.streams)
    total = (count - start) * (corpus - mutual * (count - start) / 2)
    finished = (done.tag for done in job.pool.walk(job, plan, cut, rounds, total) if done.tag)
    if shared is not None and not job.streaming:
        # The lists are all kept, so the answer can wait for the memory that the blocks had.
        for _, (_, index) in finished:
            release(shared.slots[index])
        yield slice(start, count), shared
        return
    for span, (lists, index) in finished:
        yield span, lists.select(index)
        release(lists.slots[index])


def by_label(job: "Job", plan: Plan, lists: Lists, labels: Ints) -> None:
    """Blocks of the corpus that hold whole runs of labels, each met by the queries that probe it.

    The first of each query's notes lists the labels that it probes. A query then meets a label's
    rows at once, as it would in one piece.
    """
    cut = Cut.of(job, plan, list_bytes := _list_bytes(lists.k, None))
    if (cut.held_rows, cut.streamed_rows) != job.shape:
        # Blocks are then gathered, with copies of their notes, by a few numbers for every row.
        notes, numbers = job.queries.notes[0][0].nbytes, 40 * max(job.shape)
        free = replace(job, budget=max(job.budget / 2, job.budget - numbers))
        cut = Cut.of(free, plan, list_bytes + 2 * notes + 16)
    (count, corpus), size = job.shape, min(cut.streamed_rows, -(-len(job.corpus) // cut.width))
    blocks = cut.even(0, corpus, size)
    order = np.argsort(labels, kind="stable") if len(blocks) > 1 else None

    def round_of(span: slice, itself: bool, others: bool) -> Round:
        index: slice | Ints = span if order is None else np.sort(order[span])
        held, own = job.corpus.select(index), [(lists, index)] * job.self_join
        tasks: list[tuple[Source, Reducer]] = [(held, TopK(True, own))] * (itself and job.self_join)
        if not others:
            return Round(held, tasks)
        asks = np.full(count, not job.self_join)
        if order is not None:
            low, high = labels[order[[span.start, span.stop - 1]]]
            for part in cut.even(0, count, 16 * job.corpus.chunk_rows):
                probed = job.queries.notes[0][part]
                asks[part] = ((probed >= low) & (probed <= high)).any(axis=1)
            asks[index if job.self_join else []] = False
        asking = np.flatnonzero(asks)
        for part in cut.even(0, len(asking), cut.held_rows):
            rows = part if len(asking) == count else asking[part]
            tasks.append((job.queries.select(rows), TopK(job.self_join, [(lists, rows), *own])))
        return Round(held, tasks, holds_corpus=True)

    for _ in job.pool.walk(
        job, plan, cut, _own_first(round_of, blocks, job.self_join), count * corpus
    ):
        release(lists.slots)


def _own_first(
    round_of: Callable[[slice, bool, bool], Round], blocks: list[slice], wanted: bool
) -> Iterator[Round]:
    """Each block meets itself and the others; if `wanted`, all first meet themselves.

    That raises every row's cutoff early, so that fewer pairs pass it.
    """
    apart = wanted and len(blocks) > 1
    yield from (round_of(span, True, False) for span in blocks * apart)
    yield from (round_of(span, not apart, True) for span in blocks)


def _list_bytes(k: int, shared: Lists | None) -> int:
    """What a row's list adds to a block, with the room to gather and sort a long one."""
    return 8 * slot_count(k) * (shared is None or not shared.in_memory) + 24 * k * (
        k > LONGEST_RANKED_LIST
    )
