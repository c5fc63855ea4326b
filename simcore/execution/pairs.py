"""Pairs, a strip of left rows at a time. A strip is as tall as the pairs that it yields allow."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain

from simcore.core.answers import Pairs
from simcore.core.threads import progress_bar
from simcore.execution.assigning import Assigner, nearest_bytes
from simcore.execution.cutting import Cut, even_spans, row_bytes
from simcore.execution.job import Job
from simcore.execution.pools import pool_for
from simcore.execution.tasks import Task, lowest
from simcore.strategies import found

BATCH_PAIRS = 4_000_000
_ANSWER_SHARE = 0.1
# Joining the parts of a batch takes as much again.
_PAIR_BYTES = 2 * found.BYTES_PER_PAIR
_AIMED_FILL = 0.6


def pair_batches(job: Job, threshold: float, start: int) -> Iterator[Pairs]:
    strips = _Strips(job, threshold)
    height = strips.tallest
    with progress_bar(job.label, job.shape[0] - start) as advance:
        while start < job.shape[0]:
            try:
                for batch in strips.batches(start, height):
                    start = batch.rows.stop
                    advance(len(batch.rows))
                    suited = strips.height_for(len(batch) / len(batch.rows))
                    yield batch
                    del batch
                    if suited > 1.5 * height or height < suited == strips.tallest:
                        height = min(suited, 4 * height)
                        break
            except found.TooManyPairs:
                if height == 1:
                    raise
                height = -(-min(height, job.shape[0] - start) // 4)


class _Strips:
    def __init__(self, job: Job, threshold: float) -> None:
        self.job, self.threshold, self.pool = job, threshold, pool_for(job)
        budget = job.left_after((1 - _ANSWER_SHARE) * self.pool.budget, nearest_bytes(job))
        self.cut = Cut.of(job, 0, budget, self.pool.width)
        queries, self.corpus = job.sides()
        self.lefts, self.rights = self.cut.blocks(queries), self.cut.blocks(self.corpus)
        self.assigner = Assigner(job, self.pool, self.cut, self.lefts + self.rights)
        self.tallest = max(map(len, self.lefts))

    def most_pairs(self, height: int) -> int:
        """What a short strip leaves of a block's memory goes to its pairs."""
        spare = (self.cut.block_rows - height) * row_bytes(self.job.queries, 0) * self.job.streams
        count = int((_ANSWER_SHARE * self.pool.budget + spare) / _PAIR_BYTES)
        return min(count, BATCH_PAIRS) if self.job.strategy.exact else count

    def height_for(self, pairs_a_row: float) -> int:
        def overfills(height: int) -> bool:
            return height * pairs_a_row > _AIMED_FILL * self.most_pairs(height)

        return bisect_left(range(1, self.tallest + 1), True, key=overfills)

    def batches(self, first: int, height: int) -> Iterator[Pairs]:
        job, limit = self.job, self.most_pairs(height) * found.BYTES_PER_PAIR
        parts, recalls, counter = [], [], found.PairCounter(limit)
        for task, (part, recall) in self.pool.results(self._tasks(first, height, limit)):
            counter.add(len(part[0]))
            parts.append(part)
            recalls.append(recall)
            if task.right.rows.stop == job.shape[1]:
                columns = found.in_order(found.join(parts))
                estimate = lowest([job.expected_recall, *recalls])
                parts, recalls, counter = [], [], found.PairCounter(limit)
                yield Pairs(*columns, job.shape, task.left.rows, task.strategy.spec, estimate)
                del columns, part

    def _tasks(self, first: int, height: int, limit: int) -> Iterator[Task]:
        job = self.job
        for block in self.lefts:
            for rows in even_spans(block.rows.stop, height, max(first, block.rows.start)):
                left = block.part(rows)
                later = slice(rows.stop if job.symmetric else 0, job.shape[1])
                partners = self.cut.partners(left, self.corpus, self.rights, later)
                for right in chain([left] * job.symmetric, partners):
                    yield self.assigner.pairs(left, right, self.threshold, limit)
