from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from simcore.core import keys
from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine import found
from simcore.engine.encoding import Block
from simcore.engine.found import Found
from simcore.engine.plan import Plan
from simcore.engine.single import QuerySearch, foreign_search
from simcore.execution.job import Job
from simcore.strategies import Search, Strategy, finishing
from simcore.strategies.chunked import Chunked
from simcore.strategies.default_plan import DefaultPlan


@dataclass(frozen=True)
class Peer(Strategy):
    """Define `build` and `ask`. The library gets unit rows, each distinct one once."""

    peer: ClassVar[bool] = True
    collapses: ClassVar[bool] = True
    fewest_rows: ClassVar[int] = 1
    """Below this the library cannot build its index, and `chunked` answers in its place."""

    def build(self, corpus: Floats, threads: int) -> Any:
        """The library's index of these rows."""
        raise NotImplementedError

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        """Raw results: the row itself and -1 may appear, and a NaN score is worked out later."""
        raise NotImplementedError

    def index_of(self, search: Search) -> Any:
        return search.corpus_block.built(
            "index", lambda: self.build(search.corpus, search.workers.threads)
        )

    def neighbors(self, search: Search, count: int) -> Ranked:
        return self.ask(self.index_of(search), search.queries, count, search.workers.threads)

    def fit(self, job: Job) -> Plan:
        if job.shape[1] < self.fewest_rows:
            return Chunked().fit(job)
        return PeerPlan(strategy=self, spare=job.spare, **self.labels)

    def top_k(self, search: Search, k: int) -> Ranked:
        if search.shape[1] < self.fewest_rows:  # a short block
            return keys.unpack(finishing.exact_keys(search, np.arange(search.shape[0]), k))
        raw = self.neighbors(search, finishing.fetch_count(search, k, self.exact))
        return finishing.finish_top_k(search, k, raw, self.exact)


@dataclass(frozen=True, kw_only=True)
class PeerPlan(DefaultPlan):
    strategy: Peer

    def encode(self, source: Source, workers: Workers) -> Block:
        block = super().encode(source, workers)
        if source.kept:
            self.strategy.index_of(Search(block, block, workers))
        return block

    def single_query(self, corpus: Block) -> QuerySearch | None:
        """So that a peer's time for one query is its library's, and not that of a job."""
        if self.strategy.exact or corpus.width > finishing.WIDEST_TRUSTED:
            return None
        index = self.strategy.index_of(Search(corpus, corpus, Workers()))
        return partial(foreign_search, partial(self.strategy.ask, index), corpus)


def padded(rows: Floats, dim: int) -> Floats:
    """With columns of zeros, for a library that takes only some widths."""
    return rows if rows.shape[1] >= dim else np.pad(rows, ((0, 0), (0, dim - rows.shape[1])))


def pairs_by_batch(
    search: Search, threshold: float, size: int, within: Callable[[Floats, float], Found]
) -> Found:
    """`within(queries, threshold)` gives how many rows each query reaches, their ids and scores."""
    parts = []
    for rows in spans(search.shape[0], size):
        counts, right, scores = within(search.queries[rows], finishing.loosened(threshold))
        left = np.repeat(np.arange(rows.start, rows.stop), counts)
        parts.append(finishing.finish_pairs(search, (left, right, scores), threshold))
        search.counter.add(len(parts[-1][0]))
    return found.join(parts)
