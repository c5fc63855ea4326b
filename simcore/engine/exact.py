"""The plan for exact search by the kernels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from simcore.core.rows import Floats
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import dense, ranking
from simcore.engine.encoding import Block, as_bytes, as_floats, as_head, code_bytes
from simcore.engine.lists import Lists
from simcore.engine.plan import Finished, Plan
from simcore.engine.pruning import PairSample, best_head
from simcore.engine.reducers import Dense, Reducer, TopK
from simcore.engine.scan import Scan
from simcore.engine.single import QuerySearch, exact_search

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


def complete(
    job: "Job", redo: Callable[["Job"], Finished], first: int, lists: Lists, k: int
) -> None:
    """Of the queries from `first`, give those with fewer than k neighbors the lists of `redo`."""
    if len(short := lists.short(k)):
        for span, redone in redo(job.asking(job.queries.select(first + short))):
            lists.store(short[span], redone)
