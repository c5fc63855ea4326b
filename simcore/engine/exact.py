"""The plan for exact search by the kernels, and the one that rescores candidates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from simcore import kernels
from simcore.core import work
from simcore.core.rows import Floats, Ints
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine import costs, dense, ranking
from simcore.engine.encoding import Block, as_bytes, as_floats, as_head, code_bytes
from simcore.engine.lists import Lists
from simcore.engine.plan import Finished, Plan
from simcore.engine.pruning import PairSample, best_head
from simcore.engine.reducers import Dense, Reducer, TopK
from simcore.engine.scan import Scan
from simcore.engine.single import QuerySearch, exact_search
from simcore.kernels.layout import read_only

if TYPE_CHECKING:
    from simcore.execution.job import Job


@dataclass(frozen=True, kw_only=True)
class ExactPlan(Plan):
    """Float tiles; with a mean, an int8 screen; with axes too, a screen of leading dimensions."""

    mean: Floats | None = None
    axes: Floats | None = None

    streams: ClassVar[bool] = True
    held_share: ClassVar[float] = 0.88
    ascending: ClassVar[bool] = True

    def row_bytes(self, source: Source) -> float:
        head = 0 if self.axes is None else code_bytes(self.axes.shape[1])
        return source.float_bytes + 24 + (self.mean is not None) * code_bytes(source.dim) + head

    def encode(self, source: Source, workers: Workers) -> Block:
        if self.mean is None:
            return as_floats(source, workers)
        codes = as_bytes(source, self.mean, workers)
        if self.axes is None:
            return codes
        return codes.built("head", partial(as_head, codes, self.mean, self.axes, workers))

    def single_query(self, corpus: Block) -> "QuerySearch | None":
        return None if self.mean is None else partial(exact_search, self.mean, self.axes, corpus)

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        scan = Scan(queries, corpus, workers, self.mean is not None, reducer.self_join)
        if isinstance(reducer, Dense):
            dense.matrix(queries, corpus, reducer.out, workers)
        elif not (isinstance(reducer, TopK) and ranking.wants_counting(scan, reducer)):
            scan.reduce(reducer)
        elif self.mean is None:
            dense.top_k(scan, reducer.lists, self.spare)
        else:
            ranking.rank_by_counting(scan, reducer.lists, self._pruned)

    def _pruned(self, scan: Scan, cutoffs: Floats) -> Scan:
        """The same scan over leading dimensions, if these cutoffs make that quicker."""
        mean, workers, corpus = self.mean, scan.workers, Source.of(scan.corpus.rows)
        if mean is None or self.axes is not None:
            return scan
        sample = PairSample.of(
            corpus if scan.one_block else Source.of(scan.queries.rows), corpus, workers
        )
        if (axes := best_head(sample, mean, cutoffs.take, workers)) is None:
            return scan
        head = as_head(scan.corpus, mean, axes, workers)
        queries = head if scan.one_block else as_head(scan.queries, mean, axes, workers)
        return replace(scan, queries=queries, corpus=head)


@dataclass(frozen=True, kw_only=True)
class _RescorePlan(Plan):
    """Each query's notes are its list of candidates, and maybe a label that its like share."""

    width: int
    margin: float

    held_share: ClassVar[float] = 0.75

    def row_bytes(self, source: Source) -> float:
        return source.float_bytes + 24

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        assert isinstance(reducer, TopK)
        (candidates, *labels), lists = queries.notes, reducer.lists
        # Rows that lie close together have candidates in common, which then stay in the cache.
        by_label = labels and len(corpus) >= len(queries)
        rows = np.argsort(labels[0], kind="stable") if by_label else np.arange(len(queries))
        settings = read_only(candidates), self.width, self.margin, lists.slots, lists.k

        def rescore(span: slice) -> None:
            waiting = np.empty((self.width * (span.stop - span.start) + 1, 2), np.int32)
            sides = queries.side, corpus.side
            work.count(
                pairs_rescored=kernels.rescore.rescore(*sides, rows[span], *settings, waiting)
            )

        size = 2e6 / (self.width * costs.rescore_ns(corpus.width))
        size = min(size, max(256, len(rows) / workers.threads))
        workers.map(rescore, spans(len(rows), 1 + int(size)), "Rescoring")


def rescored(
    job: "Job", span: slice, candidates: Lists, k: int, margin: float, labels: Ints | None = None
) -> Finished:
    """For a span of the queries, the k of their candidates that have the best cosines.

    A candidate whose value is more than `margin` below its row's k-th is passed over.
    """
    notes = (candidates.slots,) if labels is None else (candidates.slots, labels)
    queries = replace(job.queries.select(span), notes=notes)
    plan = _RescorePlan(width=candidates.k, margin=margin)
    for part, lists in job.asking(queries).top_k(plan, k):
        yield slice(span.start + part.start, span.start + part.stop), lists


def complete(
    job: "Job", redo: Callable[["Job"], Finished], first: int, lists: Lists, k: int
) -> None:
    """Of the queries from `first`, give those with fewer than k neighbors the lists of `redo`."""
    if len(short := lists.short(k)):
        for span, redone in redo(job.asking(job.queries.select(first + short))):
            lists.store(short[span], redone)
