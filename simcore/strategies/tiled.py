"""One reducer per job, for exact strategies that only produce tiles of scores."""

import threading
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, TypeVar

import numpy as np

from simcore.core.rows import NEAR_ONE, Floats, Ints, Rows
from simcore.core.threads import Workers, spans
from simcore.strategies import found, keys, ragged
from simcore.strategies.base import Found, Ranked, Search, Strategy

Result = TypeVar("Result")
Array = Any


@dataclass(frozen=True)
class TiledStrategy(Strategy):
    """Define `tile`, and all three jobs follow."""

    exact: ClassVar[bool] = True
    triangular: ClassVar[bool] = True
    """Whether a symmetric search skips the tiles below the diagonal, and mirrors the others."""

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        """A new array with the cosines of these queries against these corpus rows."""
        raise NotImplementedError

    def tile_shape(self, search: Search) -> tuple[int, int]:
        """Rows and columns of a tile; equal, if the search is symmetric and triangular."""
        return 1024, 1024

    def matrix(self, search: Search, out: Floats) -> Floats:
        def store(rows: slice, columns: slice, scores: Floats) -> None:
            nonlocal out
            if scores.shape == out.shape:
                out = scores
            np.maximum(scores, -1, out=out[rows, columns])
            if self._mirrors(search) and rows != columns:
                out[columns, rows] = out[rows, columns].T

        self._reduce(search, store, own_score=1)
        if search.symmetric:
            np.fill_diagonal(out, search.corpus_rows.inverse_norms > 0)
        return out

    def top_k(self, search: Search, k: int) -> Ranked:
        lists = keys.empty(search.shape[0], k)
        lock = threading.Lock()

        def offer(rows: slice, columns: slice, scores: Floats) -> None:
            contenders = _contenders(scores, keys.scores_of(lists[rows, -1]), k, columns.start)
            with lock:
                lists[rows] = keys.best(k, lists[rows], contenders)

        def offer_both(rows: slice, columns: slice, scores: Floats) -> None:
            offer(rows, columns, scores)
            if self._mirrors(search) and rows != columns:
                offer(columns, rows, scores.T)

        self._reduce(search, offer_both, own_score=-np.inf)
        return keys.unpack(lists)

    def pairs(self, search: Search, threshold: float) -> Found:
        counter = found.PairCounter(search.memory)

        def collect(rows: slice, columns: slice, scores: Floats) -> Found:
            reached = scores >= (threshold if threshold > -1 else -2)
            if search.symmetric and columns.start < rows.stop:
                reached &= ~np.tri(
                    len(scores), scores.shape[1], rows.start - columns.start, dtype=bool
                )
            counter.add(int(np.count_nonzero(reached)))
            left, right = _where(reached)
            return left + rows.start, right + columns.start, np.maximum(scores[left, right], -1)

        return found.join(self._reduce(search, collect, own_score=-np.inf))

    def _mirrors(self, search: Search) -> bool:
        return search.symmetric and self.triangular

    def _reduce(
        self, search: Search, reducer: Callable[[slice, slice, Floats], Result], own_score: float
    ) -> list[Result]:
        height, width = self.tile_shape(search)
        strips, bands = spans(search.shape[0], height), spans(search.shape[1], width)
        # Tiles are numbered, not listed: there can be many millions.
        skipped = range(len(strips)) if self._mirrors(search) else [0] * len(strips)
        ends = list(accumulate(len(bands) - count for count in skipped))

        def run(number: int) -> Result:
            strip = bisect_right(ends, number)
            rows, columns = strips[strip], bands[number - ends[strip]]
            scores = np.asarray(self.tile(search, rows, columns), np.float32)
            own = np.arange(max(rows.start, columns.start), min(rows.stop, columns.stop))
            diagonal = (
                (own - rows.start, own - columns.start) if search.symmetric else (own[:0],) * 2
            )
            scores[diagonal] = 0
            settle(scores, search.query_rows.select(rows), search.corpus_rows.select(columns))
            scores[diagonal] = own_score
            return reducer(rows, columns, scores)

        workers = search.workers if self.own_threads else Workers(1, search.workers.progress)
        return workers.map(run, range(ends[-1]), "Comparing")


def products(a: Array, b: Array) -> Array:
    """`a @ b.T` for arrays or tensors, summed in stretches short enough to stay within 1e-5."""
    first, *rest = spans(a.shape[1], 1024)
    total = a[:, first] @ b[:, first].T
    for part in rest:
        total += a[:, part] @ b[:, part].T
    return total


def settle(scores: Floats, queries: Rows, corpus: Rows) -> None:
    """Redo the scores near 1 in float64: float32 can put identical rows either side of it."""
    if scores.max() <= NEAR_ONE:
        return
    rows = np.flatnonzero(scores.max(axis=1) > NEAR_ONE)
    for part in spans(len(rows), 1024):
        near = scores[rows[part]] > NEAR_ONE
        columns = np.flatnonzero(near.any(axis=0))
        precise = precise_unit(queries, rows[part]) @ precise_unit(corpus, columns).T
        block = np.ix_(rows[part], columns)
        scores[block] = np.where(near[:, columns], precise, scores[block])


def precise_unit(rows: Rows, ids: Ints) -> np.ndarray:
    """Rows that are not all zeros, at unit length in float64."""
    values = rows.values(ids).astype(np.float64)
    return values / np.sqrt(np.vecdot(values, values))[:, None]


def _where(mask: np.ndarray) -> tuple[Ints, Ints]:
    """`np.nonzero`, several times faster."""
    if mask.flags.c_contiguous:
        return np.divmod(np.flatnonzero(mask), mask.shape[1])
    columns, rows = _where(np.ascontiguousarray(mask.T))
    return np.divmod(np.sort(rows * mask.shape[1] + columns), mask.shape[1])


def _contenders(scores: Floats, floors: Floats, k: int, first_id: int) -> keys.Keys:
    """The keys that reach each row's floor, padded to one width."""
    height, width = scores.shape
    if width > k and np.isneginf(floors).any():
        ordered = np.array(scores, order="C")
        ordered.partition(width - k, axis=1)
        floors = np.maximum(floors, ordered[:, width - k])
    rows, columns = _where(scores >= np.where(floors > -1, floors, np.float32(-2))[:, None])
    counts = np.bincount(rows, minlength=height)
    padded = keys.empty(height, counts.max())
    reached = np.maximum(scores[rows, columns], -1)
    padded[rows, ragged.ranges(0, counts)] = keys.pack(columns + first_id, reached)
    return padded
