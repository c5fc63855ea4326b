"""The work on one pair of pieces. The same functions run here and on a cluster's workers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from simcore.core.rows import Floats, Ints
from simcore.core.threads import Workers
from simcore.execution.job import Route
from simcore.execution.reading import Piece, Reader
from simcore.strategies import Search, Strategy, found, keys
from simcore.strategies.base import Found
from simcore.strategies.moments import Frame
from simcore.strategies.running import run_matrix, run_pairs, run_top_k

Improve = Callable[..., None]
"""Offers scores, in place, to the left rows' lists and, if they are given, to the right rows'."""


@dataclass(frozen=True)
class Task:
    """`function(task, left, right, workers, *arguments)`, given a `Reader` of each piece."""

    function: Callable[..., Any]
    left: Piece
    right: Piece
    strategy: Strategy
    arguments: tuple[Any, ...] = ()
    frame: Frame | None = None
    memory: int | None = None

    def run(self, left_block: Any, right_block: Any, threads: int) -> Any:
        readers = Reader(self.left, left_block), Reader(self.right, right_block)
        return self.function(self, *readers, Workers(threads), *self.arguments)

    def placed(self, pairs: Found) -> Found:
        """Pairs that were counted within the pieces, with the job's ids."""
        lefts, rights, scores = pairs
        lefts += self.left.first_id
        rights += self.right.first_id
        return lefts, rights, scores

    @contextmanager
    def search(self, left: Reader, right: Reader, workers: Workers) -> Iterator[Search]:
        """Of both pieces whole. If they are equal, it is symmetric."""
        with ExitStack() as stack:
            queries = corpus = stack.enter_context(left.open(workers))
            if left.piece != right.piece:
                corpus = stack.enter_context(right.open(workers))
            yield Search(corpus, queries, workers, self.memory, job_frame=self.frame)


class Visiting(NamedTuple):
    """For each side, its rows' nearest cells; or the route to find them by, if none were kept."""

    cells: int
    symmetric: bool
    left: Ints | Route
    right: Ints | Route


def scores_task(task: Task, left: Reader, right: Reader, workers: Workers) -> Floats:
    with task.search(left, right, workers) as search:
        return run_matrix(task.strategy, search, np.empty(search.shape, np.float32))


def pairs_task(
    task: Task, left: Reader, right: Reader, workers: Workers, threshold: float
) -> tuple[Found, float | None]:
    with task.search(left, right, workers) as search:
        if not search.pair_count:
            return found.join([]), 1.0
        pairs, choice = run_pairs(task.strategy, search, threshold)
    return task.placed(pairs), choice.estimated_recall


def neighbors_task(
    task: Task, left: Reader, right: Reader, workers: Workers, k: int, mutual: bool
) -> tuple[list[keys.Keys], float | None]:
    """New neighbors for the left rows and, if it is mutual, for the right rows."""
    sides, recalls = [], []
    with task.search(left, right, workers) as search:
        ways = [(search, task.right.first_id)]
        if mutual:
            back = replace(search, corpus_rows=search.query_rows, query_rows=search.corpus_rows)
            ways.append((back, task.left.first_id))
        for way, first_id in ways:
            if count := min(k, way.shape[1] - way.symmetric):
                (ids, scores), choice = run_top_k(task.strategy, way, count)
                sides.append(np.require(ids, np.int64, "W"))
                for chunk in keys.chunks(ids):
                    sides[-1][chunk] = keys.pack(ids[chunk] + first_id, scores[chunk])
                recalls.append(choice.estimated_recall)
    return sides, lowest(recalls)


def improve_here(
    task: Task, left: Reader, right: Reader, workers: Workers, improve: Improve, *arguments: Any
) -> tuple[list[keys.Keys], float]:
    """The job's own lists are changed in place, so there is nothing new to return."""
    improve(task, left, right, workers, *arguments)
    return [], 1.0


def improve_elsewhere(
    task: Task,
    left: Reader,
    right: Reader,
    workers: Workers,
    improve: Improve,
    how: Any,
    k: int,
    *last: keys.Keys,
) -> tuple[list[keys.Keys], float]:
    """A worker is sent only each list's last key, and returns the neighbors that might enter."""
    # With the id blanked, what is new stands out.
    sides = [np.repeat(side[:, None] | 0xFFFF_FFFF, k, axis=1) for side in last]
    improve(task, left, right, workers, how, *sides)
    for side in sides:
        side[keys.ids_of(side) < 0] = keys.EMPTY
    return sides, 1.0


def lowest(recalls: list[float | None]) -> float | None:
    """The recall to expect of a whole, given those of its parts."""
    return None if None in recalls else min(filter(None, recalls), default=1.0)
