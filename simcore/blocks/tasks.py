"""The work on one pair of blocks. The same functions run here and on a cluster's workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simcore.blas import blas_threads
from simcore.strategies import Search, Strategy, keys
from simcore.strategies.base import Found
from simcore.strategies.running import run_matrix, run_pairs, run_top_k
from simcore.strategies.simd import Simd
from simcore.vectors import Floats, read_rows
from simcore.workers import Workers


class Piece(NamedTuple):
    """Some consecutive rows, and the block that they are read with."""

    name: str
    block: range
    rows: range

    @classmethod
    def of(cls, name: str, block: slice, rows: slice | None = None) -> "Piece":
        rows = rows or block
        return cls(name, range(block.start, block.stop), range(rows.start, rows.stop))

    @property
    def key(self) -> tuple[str, range]:
        return self.name, self.block

    @property
    def span(self) -> slice:
        return slice(self.rows.start, self.rows.stop)


@dataclass(frozen=True)
class Task:
    """`function(task, search)` on two pieces; if they are equal, the search is symmetric."""

    function: Callable[..., Any]
    left: Piece
    right: Piece
    strategy: Strategy
    arguments: tuple[Any, ...] = ()
    memory: int | None = None

    def run(self, left_block: np.ndarray, right_block: np.ndarray, threads: int) -> Any:
        workers = Workers(threads)

        def read(piece: Piece, block: np.ndarray) -> Any:
            skip = piece.rows.start - piece.block.start
            vectors = block[skip : skip + len(piece.rows)]
            return read_rows(vectors, workers, piece.name, piece.rows.start)

        queries = read(self.left, left_block)
        corpus = queries if self.left == self.right else read(self.right, right_block)
        return self.function(self, Search(corpus, queries, workers, self.memory), *self.arguments)


def scores_task(task: Task, search: Search) -> Floats:
    return run_matrix(task.strategy, search, np.empty(search.shape, np.float32))


def pairs_task(task: Task, search: Search, threshold: float) -> tuple[Found, float | None]:
    if not search.pair_count:
        return (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)), 1.0
    (left, right, scores), choice = run_pairs(task.strategy, search, threshold)
    left += task.left.rows.start
    right += task.right.rows.start
    return (left, right, scores), choice.estimated_recall


def neighbors_task(
    task: Task, search: Search, known: keys.Keys, right_known: keys.Keys | None
) -> tuple[list[keys.Keys], float | None]:
    """New neighbors for the left rows and, if what they know is given, for the right rows."""
    k = known.shape[1]
    firsts = task.right.rows.start, task.left.rows.start
    if isinstance(task.strategy, Simd) and not search.symmetric and (known != keys.EMPTY).all():
        from simcore.strategies.engine import exact

        # Only the known scores matter to the scan. With their ids blanked, what is new stands out.
        blanked = [None if side is None else side | 0xFFFF_FFFF for side in (known, right_known)]
        with blas_threads(1):
            sides = exact.improve(search, *blanked)  # type: ignore[arg-type]
        return [
            np.where(keys.ids_of(side) < 0, keys.EMPTY, side + first)
            for side, first in zip(sides, firsts, strict=False)
        ], 1.0
    searches = [search]
    if right_known is not None:
        searches.append(
            Search(search.query_rows, search.corpus_rows, search.workers, search.memory)
        )
    found, recalls = [], []
    for one_way, first in zip(searches, firsts, strict=False):
        if count := min(k, one_way.shape[1] - one_way.symmetric):
            (ids, scores), choice = run_top_k(task.strategy, one_way, count)
            found.append(keys.pack(ids + first, scores))
            recalls.append(choice.estimated_recall)
    return found, lowest(recalls)


def lowest(recalls: list[float | None]) -> float | None:
    """The recall to expect of a whole, given those of its parts."""
    return None if None in recalls else min(filter(None, recalls), default=1.0)
