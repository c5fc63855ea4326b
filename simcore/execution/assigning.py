"""Which function takes on a pair of pieces, and what it is told of the job."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simcore.core.rows import Ints
from simcore.execution import survey, tasks
from simcore.execution.cutting import Cut
from simcore.execution.job import Job, Route
from simcore.execution.pools import LocalPool
from simcore.execution.reading import Piece
from simcore.execution.tasks import Task, Visiting
from simcore.strategies import keys

_SPARE_SHARE = 0.15
"""Of the memory, what a strategy may spend on a short cut, such as holding a block's scores."""


def nearest_bytes(job: Job) -> int:
    """What keeping every row's nearest cells takes; 0 if each task must find them afresh."""
    size = 2 * job.route.probes * sum(job.shape[job.symmetric :]) if job.route else 0
    return size if size <= job.budget / 4 else 0


class Assigner:
    def __init__(self, job: Job, pool: LocalPool, cut: Cut, blocks: list[Piece]) -> None:
        self.job, self.room = job, cut.room
        self.spare = int(_SPARE_SHARE * pool.budget)
        self.frame = job.route.frame if job.route else survey.find_frame(job, cut.block_rows)
        self._nearest: dict[tuple[str, range], tuple[Piece, Ints]] = {}
        if nearest_bytes(job):
            from simcore.execution.visits import nearest_cells

            distinct = filter(len, dict.fromkeys(blocks))
            asking = (self._task(nearest_cells, block, block, job.route) for block in distinct)
            for task, cells in pool.results(asking):
                self._nearest[task.left.key] = task.left, cells

    def neighbors(self, left: Piece, right: Piece, known: list[keys.Keys]) -> Task:
        """`known` holds the left rows' lists and, if they are credited too, the right rows'."""
        k = known[0].shape[1]
        improve: tuple[Callable[..., None], Any]
        no_floors = len(right.rows) <= self.room and known[0][0, -1] == keys.EMPTY
        if self.job.route:
            from simcore.execution import visits

            improve = visits.improve_lists, self._visiting(self.job.route, left, right)
        elif self.job.is_simd and left != right and not no_floors:
            from simcore.execution import streaming

            improve = streaming.improve_lists, self.room
        else:
            task = self._task(tasks.neighbors_task, left, right, k, len(known) > 1)
            return replace(task, memory=self.spare)
        if self.job.executor is None:
            return self._task(tasks.improve_here, left, right, *improve, *known)
        last = [lists[:, -1].copy() for lists in known]
        return self._task(tasks.improve_elsewhere, left, right, *improve, k, *last)

    def pairs(self, left: Piece, right: Piece, threshold: float, memory: int) -> Task:
        if self.job.route:
            from simcore.execution.visits import visited_pairs

            plan = self._visiting(self.job.route, left, right)
            task = self._task(visited_pairs, left, right, plan, threshold)
        elif self.job.is_simd and left != right:
            from simcore.execution.streaming import passing_pairs

            task = self._task(passing_pairs, left, right, self.room, threshold)
        else:
            task = self._task(tasks.pairs_task, left, right, threshold)
        return replace(task, memory=memory)

    def _task(
        self, function: Callable[..., Any], left: Piece, right: Piece, *arguments: Any
    ) -> Task:
        return Task(function, left, right, self.job.block_strategy, arguments, self.frame)

    def _visiting(self, route: Route, *pieces: Piece) -> Visiting:
        def nearest(piece: Piece) -> Ints | Route:
            if not self._nearest:
                return route
            block, cells = self._nearest[piece.key]
            return cells[piece.ids_in(block)]

        return Visiting(route.cells, self.job.symmetric, *map(nearest, pieces))
