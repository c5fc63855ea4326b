"""Tasks for a job with a route: rows meet only the rows of the cells that they visit."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.rows import Ints
from simcore.core.threads import Workers
from simcore.execution.job import Route
from simcore.execution.reading import Reader
from simcore.execution.tasks import Task, Visiting
from simcore.strategies import found, keys
from simcore.strategies.base import Found
from simcore.strategies.engine import visiting
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Meetings, group_by, one_group
from simcore.strategies.engine.partition import cell_finder, visits_to
from simcore.strategies.engine.scanning import Scan


def nearest_cells(task: Task, left: Reader, _: Reader, workers: Workers, route: Route) -> Ints:
    with left.open(workers) as rows:
        nearest = cell_finder(route.centroids, route.frame, workers)(rows, route.probes)
    return nearest.astype(np.uint16)


def improve_lists(
    task: Task, left: Reader, right: Reader, workers: Workers, plan: Visiting, *known: keys.Keys
) -> None:
    sides = [Lists.ranked(len(lists), lists.shape[1], lists) for lists in known]
    ours, theirs = sides[0], sides[1] if len(sides) > 1 else None
    with _visits(task, left, right, workers, plan) as (scan, visits):
        if scan.same_rows:
            scan.fill_empty(next(visits), ours)
        for meetings in visits:
            scan.run(meetings, ours, ours if scan.same_rows else theirs)
        # A row that has met too few meets all of the other piece.
        back = replace(
            scan, visitors=scan.members, members=scan.visitors, first_ids=scan.first_ids[::-1]
        )
        for way, lists in zip((scan, back), sides, strict=False):
            if len(short := np.flatnonzero(lists.keys[:, -1] == keys.EMPTY)):
                way.run(Meetings(one_group(short), one_group(way.shape[1])), lists, None)
    for before, side in zip(known, sides, strict=True):
        before[:] = side.keys


def visited_pairs(
    task: Task, left: Reader, right: Reader, workers: Workers, plan: Visiting, threshold: float
) -> tuple[Found, float]:
    with _visits(task, left, right, workers, plan) as (scan, visits):
        pairs = visiting.pairs(scan, visits, threshold, task.memory)
    return task.placed(found.in_order(pairs)), 1.0


@contextmanager
def _visits(
    task: Task, left: Reader, right: Reader, workers: Workers, plan: Visiting
) -> Iterator[tuple[Scan, Iterator[Meetings]]]:
    with blas_threads(1), task.search(left, right, workers) as search:
        first_ids = task.left.first_id, task.right.first_id
        scan = replace(Scan.of_bytes(search), first_ids=first_ids)
        ours, theirs = (
            nearest_cells(task, reader, reader, workers, side) if isinstance(side, Route) else side
            for reader, side in ((left, plan.left), (right, plan.right))
        )

        def both_ways() -> Iterator[Meetings]:
            yield from visits_to(plan.cells, ours, None if scan.same_rows else theirs[:, 0])
            if plan.symmetric and not scan.same_rows and theirs.shape[1] > 1:
                homes = group_by(ours[:, 0], plan.cells)
                yield Meetings(homes, group_by(theirs[:, 1:], plan.cells))

        yield scan, both_ways()
