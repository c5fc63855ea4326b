"""The plan for a strategy that defines its jobs as methods: it is called on each pair of blocks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from simcore.core import keys
from simcore.core.rows import Floats, Rows
from simcore.core.source import row_chunks
from simcore.core.threads import Workers, spans
from simcore.engine.encoding import Block
from simcore.engine.found import PairCounter
from simcore.engine.lists import Lists
from simcore.engine.plan import Plan
from simcore.engine.reducers import Dense, Reducer, Threshold, TopK

if TYPE_CHECKING:
    from simcore.strategies.base import Strategy


@dataclass(frozen=True)
class Search:
    """Checked input with at least one row on each side, and the means to work on it."""

    corpus_block: Block
    query_block: Block
    workers: Workers
    memory: float = np.inf
    """The bytes that may be taken beside the rows."""
    counter: PairCounter = field(default_factory=lambda: PairCounter(np.inf))
    """Told of pairs as they are found, it stops a search whose answer will not fit."""

    @property
    def corpus_rows(self) -> Rows:
        return self.corpus_block.rows

    @property
    def query_rows(self) -> Rows:
        return self.query_block.rows

    @property
    def symmetric(self) -> bool:
        """Whether the corpus is compared with itself, so that a row is not its own neighbor."""
        return self.query_block is self.corpus_block

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.query_block), len(self.corpus_block)

    @property
    def dim(self) -> int:
        return self.corpus_rows.dim

    @cached_property
    def corpus(self) -> Floats:
        """A copy of the corpus as unit rows."""
        return self.corpus_block.built("unit rows", self.corpus_rows.unit)

    @cached_property
    def queries(self) -> Floats:
        """A copy of the queries as unit rows; the corpus, in a symmetric search."""
        return self.corpus if self.symmetric else self.query_rows.unit()

    def cosines(self, queries: Any, corpus: Any) -> Floats:
        """The scores of these pairs of row numbers, worked out in float64."""
        left, right = np.broadcast_arrays(queries, corpus)
        scores = np.empty(left.shape, np.float32)
        for span in spans(left.size, max(1, (1 << 17) // self.dim)):
            a = self.query_rows.precise(left.flat[span])
            b = self.corpus_rows.precise(right.flat[span])
            scores.flat[span] = np.vecdot(a, b)
        return scores


@dataclass(frozen=True, kw_only=True)
class DefaultPlan(Plan):
    strategy: "Strategy"

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        if isinstance(reducer, TopK):
            self._rank(Search(corpus, queries, workers, self.spare), reducer.lists)
            if reducer.corpus_lists is not None:
                self._rank(Search(queries, corpus, workers, self.spare), reducer.corpus_lists)
        elif isinstance(reducer, Dense):
            scores = self.strategy.matrix(Search(corpus, queries, workers, self.spare), reducer.out)
            if scores is not None:
                reducer.out = np.asarray(scores, np.float32)
        elif isinstance(reducer, Threshold) and (len(corpus) > 1 or queries is not corpus):
            search = Search(
                corpus, queries, workers, self.spare, PairCounter(reducer.counter.limit)
            )
            left, right, scores = self.strategy.pairs(search, reducer.threshold)
            reducer.counter.add(len(left))
            right = np.asarray(right, np.int32) + corpus.ids[0]
            reducer.parts.append(
                (np.asarray(left, np.int32), right, np.asarray(scores, np.float32))
            )

    def _rank(self, search: Search, lists: Lists) -> None:
        if not (k := min(lists.k, search.shape[1] - search.symmetric)):
            return
        ids, scores = map(np.asarray, self.strategy.top_k(search, k))
        if not ids.shape == scores.shape == (len(lists), k):
            raise ValueError(
                f"{self.strategy.name} must give ids and scores of shape {len(lists), k}, "
                f"not {ids.shape} and {scores.shape}"
            )
        first_id = search.corpus_block.ids[0]
        for span in row_chunks(lists.slots):
            found = keys.pack(
                ids[span].astype(np.int64) + first_id, scores[span].astype(np.float32)
            )
            lists.keys[span] = keys.best(lists.k, lists.keys[span], found)
