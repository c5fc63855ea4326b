"""Neighbors, a block of left rows at a time.

If there is room for every row's list, the schedule is mutual: each pair of rows is compared once
and credited to both. Otherwise each block is compared with the whole corpus.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from simcore.core.answers import Neighbors
from simcore.core.mapping import mapped_root, release
from simcore.core.rows import Ints
from simcore.core.threads import progress_bar
from simcore.execution import survey
from simcore.execution.assigning import Assigner, nearest_bytes
from simcore.execution.cutting import Cut
from simcore.execution.job import Job
from simcore.execution.pools import pool_for
from simcore.execution.reading import Piece
from simcore.execution.spilling import room_for_lists
from simcore.execution.tasks import Task, lowest
from simcore.strategies import keys
from simcore.strategies.base import Ranked


def neighbor_batches(job: Job, k: int, start: int) -> Iterator[Neighbors]:
    schedule = _Schedule(job, k, start)
    for block in schedule.finished_blocks():
        yield schedule.answer(*schedule.take(block), block.rows.start)


def all_neighbors(job: Job, k: int) -> Neighbors:
    shape = job.shape[0], k
    schedule = _Schedule(job, k, 0, answer_bytes=12 * k * job.shape[0])
    finished: Iterable[Piece] = schedule.finished_blocks()
    if schedule.mutual:
        # The lists are all kept, so the answer can wait for the memory that the blocks had.
        finished = list(finished)
    ids, scores = np.empty(shape, np.int64), np.empty(shape, np.float32)
    for block in finished:
        ids[block.span], scores[block.span] = schedule.take(block)
    return schedule.answer(ids, scores, 0)


class _Schedule:
    def __init__(self, job: Job, k: int, start: int, answer_bytes: int = 0) -> None:
        self.job, self.k, self.pool = job, k, pool_for(job)
        count, room = job.shape[0], job.budget - answer_bytes
        shared = room_for_lists(max(0, count - start), k, room) if job.symmetric else None
        self.mutual = shared is not None
        self.copies = survey.find_copies(job, start) if self.mutual else None
        queries, self.corpus = job.sides(self.copies.distinct if self.copies else None)
        self.asked = queries.part(slice(start, count))
        self.lists = {} if shared is None else {self.asked: shared[: len(self.asked)]}

        kept = survey.copies_bytes(self.copies) + nearest_bytes(job)
        kept += answer_bytes if shared is None else shared.nbytes * (mapped_root(shared) is None)
        self.cut = Cut.of(job, k, job.left_after(self.pool.budget, kept), self.pool.width)
        self.lefts = self.cut.blocks(self.asked)
        unasked = self.corpus.part(slice(0, start)) if job.symmetric else self.corpus
        self.rights = self.cut.blocks(unasked) + self.lefts * job.symmetric
        self.assigner = Assigner(job, self.pool, self.cut, self.lefts + self.rights)
        self.recall = job.expected_recall

    def finished_blocks(self) -> Iterator[Piece]:
        """Each left block, in order, as soon as it has met every row."""
        asked = len(self.asked)
        total = asked * (len(self.corpus) - self.mutual * asked / 2)
        with progress_bar(self.job.label, int(total)) as advance:
            if self.mutual:
                # Blocks meet themselves first, so that every row has a floor before the rest.
                own = (self._task(left, left) for left in self.lefts if left)
                self._merge(self.pool.results(own), advance)
            results = self.pool.results(
                self._task(left, right) for left in self.lefts for right in self._partners(left)
            )
            for left in self.lefts:
                self._merge(islice(results, sum(1 for _ in self._partners(left))), advance)
                yield left

    def take(self, block: Piece) -> Ranked:
        """The neighbors of a finished block."""
        self._release_lists()
        if self.copies is None:
            lists = self._known(block) if self.mutual else self.lists.pop(block)
            return keys.unpack(lists, self.job.workers)
        lists = self._known(self.asked)[:, : len(self.corpus) - 1]

        def ranked_of(groups: Ints) -> Ranked:
            best = lists[groups - self.asked.first_id]
            return keys.ids_of(best), keys.scores_of(best)

        return self.copies.expand_self(ranked_of, block.span, self.k, self.job.workers)

    def answer(self, ids: Ints, scores: np.ndarray, start: int) -> Neighbors:
        spec = self.job.block_strategy.spec
        return Neighbors(ids, scores, self.job.shape, spec, self.recall, start)

    def _merge(self, results: Iterable[tuple[Task, Any]], advance: Callable[[float], None]) -> None:
        for task, (sides, recall) in results:
            for piece in (task.left, task.right)[: len(sides)]:
                _keep_best(self._known(piece), sides.pop(0))
            self._release_lists()
            self.recall = lowest([self.recall, recall])
            halved = self.mutual and task.left == task.right
            advance(len(task.left) * len(task.right) / (1 + halved))

    def _release_lists(self) -> None:
        if self.mutual:  # no others are ever on disk
            release(self.lists[self.asked])

    def _known(self, piece: Piece) -> keys.Keys:
        owner = self.asked if self.mutual else piece
        if owner not in self.lists:
            self.lists[owner] = keys.empty(len(owner), self.k)
        return self.lists[owner][piece.ids_in(owner)]

    def _partners(self, left: Piece) -> Iterator[Piece]:
        def among(start: int, stop: int, met: int | None) -> Iterator[Piece]:
            return self.cut.partners(left, self.corpus, self.rights, slice(start, stop), met)

        count = self.job.shape[1]
        if not left:
            return
        if not self.job.symmetric:
            yield from among(0, count, 0)
        elif self.mutual:
            yield from among(0, self.asked.rows.start, None)
            yield from among(left.rows.stop, count, None)
        else:
            yield left
            yield from among(left.rows.stop, count, len(left))
            yield from among(0, left.rows.start, count - left.rows.start)

    def _task(self, left: Piece, right: Piece) -> Task:
        both = self.mutual and right.rows.start > left.rows.start
        known = [self._known(piece) for piece in (left, right)[: 1 + both]]
        return self.assigner.neighbors(left, right, known)


def _keep_best(known: keys.Keys, new: keys.Keys) -> None:
    for chunk in keys.chunks(known):
        known[chunk] = keys.best(known.shape[1], known[chunk], new[chunk])
