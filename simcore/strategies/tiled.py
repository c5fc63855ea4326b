"""Exact strategies that only produce tiles of scores."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import ClassVar

import numpy as np

from simcore.core.rows import NEAR_ONE, Floats, Rows
from simcore.core.threads import Workers, spans
from simcore.engine.encoding import Block
from simcore.engine.plan import Plan
from simcore.engine.reducers import Dense, Reducer, Tile
from simcore.execution.job import Job
from simcore.strategies.base import METHODS, Strategy
from simcore.strategies.default_plan import Search


@dataclass(frozen=True)
class TiledStrategy(Strategy):
    """Define `tile`, and all three jobs follow."""

    exact: ClassVar[bool] = True
    jobs: ClassVar[tuple[str, ...]] = tuple(METHODS)
    triangular: ClassVar[bool] = True
    """Whether a symmetric search skips the tiles below the diagonal, and mirrors the others."""

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        """A new array with the cosines of these queries against these corpus rows."""
        raise NotImplementedError

    def tile_shape(self, search: Search) -> tuple[int, int]:
        """Rows and columns of a tile; equal, if the search is symmetric and triangular."""
        side = int(min(1024, max(16, (search.memory / 16) ** 0.5)))
        return side, side

    def fit(self, job: Job) -> Plan:
        method = METHODS.get(job.kind, "top_k")
        if getattr(type(self), method) is not getattr(Strategy, method):
            return super().fit(job)
        return TiledPlan(strategy=self, spare=job.spare, **self.labels)


@dataclass(frozen=True, kw_only=True)
class TiledPlan(Plan):
    strategy: TiledStrategy

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        # In a self-join the lower ids are always the rows, so that a pair has one rounding.
        flip = reducer.self_join and queries.ids[0] > corpus.ids[0]
        search = Search(*((queries, corpus) if flip else (corpus, queries)), workers, self.spare)
        mirrors = search.symmetric and self.strategy.triangular
        first_ids = (queries.ids[0], corpus.ids[0])
        height, width = self.strategy.tile_shape(search)
        strips, bands = spans(search.shape[0], height), spans(search.shape[1], width)
        # Tiles are numbered, not listed: there can be many millions.
        ends = list(accumulate(len(bands) - strip * mirrors for strip in range(len(strips))))

        def run(number: int) -> None:
            strip = bisect_right(ends, number)
            rows, columns = strips[strip], bands[number - ends[strip]]
            scores = np.require(self.strategy.tile(search, rows, columns), np.float32, "W")
            own = search.symmetric and rows == columns
            if own:
                np.fill_diagonal(scores, 0)
            settle(scores, search.query_rows, rows, search.corpus_rows, columns)
            if own:
                nonzero = search.corpus_rows.inverse_norms[rows] > 0
                np.fill_diagonal(scores, nonzero if isinstance(reducer, Dense) else -np.inf)
            place = (columns, rows, scores.T) if flip else (rows, columns, scores)
            reducer.add_tile(Tile(*place, first_ids, mirrors and not own))

        threads = workers.threads if self.strategy.own_threads else 1
        replace(workers, threads=threads).map(run, range(ends[-1]), "Comparing")


def settle(
    scores: Floats, queries: Rows, tile_rows: slice, corpus: Rows, tile_columns: slice
) -> None:
    """Redo the scores near 1 in float64: float32 can put identical rows either side of it."""
    if scores.max() <= NEAR_ONE:
        return
    rows = np.flatnonzero(scores.max(axis=1) > NEAR_ONE)
    for part in spans(len(rows), 1024):
        near = scores[rows[part]] > NEAR_ONE
        columns = np.flatnonzero(near.any(axis=0))
        precise = (
            queries.precise(tile_rows.start + rows[part])
            @ corpus.precise(tile_columns.start + columns).T
        )
        block = np.ix_(rows[part], columns)
        scores[block] = np.where(near[:, columns], precise, scores[block])
