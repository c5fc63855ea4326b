"""Pairs, a strip of queries at a time. A strip is as tall as the pairs that it yields allow."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simcore.core import memory, work
from simcore.core.mapping import trim_heap
from simcore.core.threads import spans
from simcore.engine import found
from simcore.engine.plan import Plan
from simcore.engine.pruning import PairSample
from simcore.engine.reducers import Threshold
from simcore.execution.cutting import Cut
from simcore.execution.job import Job
from simcore.execution.neighbors import LONGEST_STREAMED_BLOCK
from simcore.execution.pools import Round

_BATCH_PAIRS = 4_000_000
_ANSWER_SHARE = 0.1
# The caller still holds the last batch while the next is found and sorted.
_STREAMED_PAIR_BYTES = 2 * found.BYTES_PER_PAIR
_AIMED_FILL = 0.6
# A job this small is stopped soon enough by the running count.
_QUICK_PAIRS = 10_000_000


def refuse_hopeless(job: Job) -> None:
    """Raise before any work if a sample shows that the answer is far too large."""
    most = job.pair_count * found.BYTES_PER_PAIR
    if job.pair_count >= _QUICK_PAIRS and not memory.fits(most, job.budget):
        scores = PairSample.of(job.queries, job.corpus, job.workers).scores()
        share = float(np.mean(scores >= job.goal - 1e-6))
        # A few sampled hits say little, and a near miss is left to the running count.
        if share > 1e-3 and not memory.fits(0.7 * share * most, job.budget):
            found.require_room(share * job.pair_count, job.budget)


def pair_batches(job: Job, plan: Plan, start: int) -> Iterator[tuple[range, found.Found]]:
    """Consecutive queries from `start`, with all their pairs in order."""
    plan, streaming = plan.for_pairs(), job.streaming
    job = job.annotated(plan)
    long = streaming and plan.streams and job.shape[0] > LONGEST_STREAMED_BLOCK
    longest = LONGEST_STREAMED_BLOCK if long else np.inf
    cut = Cut.of(replace(job, budget=(1 - _ANSWER_SHARE) * job.budget), plan, 8, longest)
    blocks = cut.blocks(job.queries)
    height = tallest = max(block.stop - block.start for block in blocks)
    whole = tallest == job.shape[0] and cut.streamed_rows >= job.shape[1]

    def most_pairs(height: int) -> float:
        """What a short strip leaves of a block's memory goes to its pairs."""
        if whole and not streaming:
            return job.budget / found.BYTES_PER_PAIR
        unused = (tallest - height) * plan.row_bytes(job.queries) * (plan.streams and not whole)
        room = _ANSWER_SHARE * job.budget + unused + whole * cut.left_over / 3
        batch = _BATCH_PAIRS if plan.ascending or room == np.inf else np.inf
        return min(room / _STREAMED_PAIR_BYTES, batch)

    def round_of(strip: slice, limit: float) -> Round:
        stop = min(strip.stop + -strip.stop % plan.grain, job.shape[0])
        span = slice(strip.start - strip.start % plan.grain, stop)
        wanted = None if span == strip else range(strip.start - span.start, strip.stop - span.start)
        held, counter = job.queries.select(span), found.PairCounter(limit)
        later = cut.partners(span.stop * job.self_join, job.shape[1])
        partners = [held] * job.self_join + list(map(job.corpus.select, later))
        reducers = [Threshold(job.self_join, job.goal, counter, wanted) for _ in partners]
        return Round(held, list(zip(partners, reducers, strict=True)), (strip, span, reducers))

    while start < job.shape[0]:
        limit = most_pairs(height) * found.BYTES_PER_PAIR
        strips = (s for b in blocks for s in spans(b.stop, height, max(start, b.start)))
        rounds = (round_of(strip, limit) for strip in strips)
        total = (job.shape[0] - start) * (job.shape[1] - job.self_join * (job.shape[0] + start) / 2)
        try:
            for done in job.pool.walk(job, plan, cut, rounds, total):
                strip, span, reducers = done.tag
                parts = [part for reducer in reducers for part in reducer.parts]
                fill = sum(len(left) for left, _, _ in parts) / (strip.stop - strip.start)
                for reducer in reducers:
                    reducer.parts = []
                start = strip.stop
                yield range(strip.start, start), _in_order(parts, span, plan, job)
                taller = min(2 * height, tallest)
                if height < taller and taller * fill < _AIMED_FILL * most_pairs(taller):
                    height = taller
                    break
        except found.TooManyPairs:
            if whole and not streaming:
                raise
            if height == 1:
                raise MemoryError(
                    f"the pairs of row {start} do not fit; allow more memory"
                ) from None
            height = -(-min(height, job.shape[0] - start) // 4)
            trim_heap()
            work.note("strips", "%d rows", height)


def _in_order(parts: list[found.Found], rows: slice, plan: Plan, job: Job) -> found.Found:
    if plan.ascending:
        return found.merge_ascending(parts, range(rows.start, rows.stop), job.workers)
    return found.in_order(parts, rows.start)
