import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from simcore import kernels
from simcore.core import keys, work
from simcore.core.rows import Ints, sample_ids
from simcore.core.threads import per_thread, spans
from simcore.engine import costs
from simcore.engine.encoding import Block, as_floats
from simcore.engine.exact import ExactPlan, complete
from simcore.engine.kmeans import cells_for_tuning
from simcore.engine.linking import link
from simcore.engine.lists import Lists, slot_count
from simcore.engine.pca import mean_of
from simcore.engine.plan import Finished, Plan
from simcore.engine.quantizer import Quantizer
from simcore.engine.sampling import TruePairs
from simcore.engine.single import QuerySearch, Search
from simcore.execution.job import Job
from simcore.kernels.layout import aligned, read_only
from simcore.strategies.base import Strategy
from simcore.strategies.cells import Cells, shortest_rerank
from simcore.strategies.simd import kept_exact_plan

_LINKING_PROBES = 14
_SLACK = 1.3
_TUNING_QUERIES = 3000
_NEAR_COPY = 0.04


@dataclass(frozen=True)
class Graph(Strategy):
    """A pruned neighbor graph from `cells`, walked on int8 codes of the leading axes."""

    name: ClassVar[str] = "graph"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True
    jobs: ClassVar[tuple[str, ...]] = ("top-k",)

    width: int = 24
    degree: int = 48
    dims: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        self.check_at_least(1, "width", "dims")
        self.check_at_least(2, "degree")
        self.check_at_least(0, "seed")

    def fit(self, job: Job) -> "GraphPlan":
        """A walk may go anywhere, so the corpus is not cut into blocks."""
        source, workers = job.corpus, job.workers
        size = len(source) * (source.float_bytes + 2 * source.dim + 24 * self.degree + 200)
        job.require(size, f"a graph of {len(source):,} rows", "use cells or recall=")
        whole = source if source.in_memory else source.loaded(workers)
        job = replace(job.asking(whole), corpus=whole, self_join=True, budget=np.inf)
        spare = kernels.graph.TERM_BYTES
        quantizer = Quantizer.principal(whole, mean_of(whole, workers), self.dims, 64, spare)
        job.sketch(quantizer)
        with work.phase("linking"):
            edges = self._link(job, quantizer)
        codes, rows = _with_terms(quantizer.encode(whole, workers)), len(whole)
        whole.forget_sketch()
        entries = np.sort(sample_ids(rows, min(rows, 64 + math.isqrt(rows) // 2), self.seed))
        entry_codes = aligned((len(entries), codes.shape[1]), np.int8)
        entry_codes[:] = codes[entries]
        axes = _with_terms(quantizer.axis_codes)
        arrays = edges, codes, axes, quantizer.mean, entries, entry_codes
        graph = kernels.graph.Graph(*map(read_only, arrays), quantizer.margin)
        return GraphPlan(graph=graph, width=self.width, **self.labels)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["graph:width=10/16/32/64"] if job == "query" else []

    def _link(self, job: Job, quantizer: Quantizer) -> np.ndarray:
        count = slot_count(self.degree - 1) - 1
        cells = Cells(
            cells_for_tuning(len(job.corpus)), _LINKING_PROBES, self.seed, rerank=count
        ).trained(job, quantizer)
        job = job.annotated(cells)
        order = np.argsort(job.corpus.notes[0][:, 0], kind="stable")
        codes = cells.encode(job.corpus, job.workers)
        slacks = np.full(len(codes), _SLACK, np.float32)
        # No edge is dropped for a row that tuning may leave out, or the gap would lower its recall.
        slacks[_tuning_rows(len(codes))[: len(codes) // 20]] = np.inf
        lists, kept = cells.probe(job, count), self.degree * 3 // 4
        return link(lists, codes, order, self.degree, kept, job.workers, slacks)


def _tuning_rows(count: int) -> Ints:
    return sample_ids(count, _TUNING_QUERIES, 4)


def _with_terms(block: Block) -> np.ndarray:
    """Rows of codes that end in their terms."""
    assert block.words is not None
    codes, spare = block.words, kernels.graph.TERM_BYTES
    if codes.shape[1] < 4 * block.width + spare:
        codes = aligned((len(block), codes.shape[1] + 64), np.int8)
        codes[:, :-64], codes[:, -64:] = block.words, 0
    codes[:, -spare:] = block.terms.view(np.int8)
    return codes


@dataclass(frozen=True, kw_only=True)
class GraphPlan(Plan):
    graph: Any
    width: int
    tuned_k: int | None = None
    """The k that the width was chosen for. A larger one gets a beam that is wider in step."""

    def for_pairs(self) -> Plan:
        return ExactPlan(mean=self.graph.mean, spec="simd", estimated_recall=1.0)

    def for_batch(self, shape: tuple[int, int], k: int) -> Plan:
        """Where `recall=` chose the graph, exact search may yet be quicker for many queries."""
        scan = costs.batch_scan_ns(*shape, len(self.graph.mean), k)
        walk = costs.graph_ns(self._width(k), self.graph.codes.shape[1])
        return self.for_pairs() if self.tuned_k and scan < walk else self

    def top_k(self, job: Job, k: int, start: int) -> Finished:
        """A query that reaches fewer than k rows is compared with them all."""
        corpus, none = as_floats(job.corpus, job.workers), np.empty(0, np.int32)
        naming, width = kernels.single.Naming(0, read_only(none), read_only(none)), self._width(k)
        walker, exact = per_thread(partial(self._walker, width, k)), self.for_pairs()
        size = int(min(200_000, max(256, job.budget / 8 / (job.queries.float_bytes + 20 * k))))
        for span in spans(
            job.shape[0],
            size if job.streaming or not job.queries.in_memory else job.shape[0],
            start,
        ):
            queries = as_floats(job.queries.select(span), job.workers)
            lists = Lists.ranked(span.stop - span.start, k)

            def walk(part: slice, queries: Block = queries, lists: Lists = lists) -> None:
                side = queries.select(part).side
                met = kernels.graph.walk(
                    self.graph,
                    corpus.side,
                    walker(),
                    side,
                    job.self_join,
                    width,
                    lists.slots[part],
                    k,
                    naming,
                )
                work.count(pairs_screened=met, words_screened=met * self.graph.codes.shape[1] // 4)

            step = costs.LONGEST_TASK_NS / costs.graph_ns(width, self.graph.codes.shape[1])
            job.workers.map(walk, job.workers.shares(len(lists), step, 16), "Walking")
            complete(job, lambda short: short.top_k(exact, k), span.start, lists, k)
            yield span, lists

    def single_query(self, corpus: Block) -> QuerySearch:
        def make(query: Block, best: np.ndarray, k: int, naming: Any) -> Search:
            width = self._width(k)
            fixed = self.graph, corpus.side, self._walker(width, k), query.side, False, width
            return kernels.compiler.bound(kernels.graph.walk, *fixed, best, k, naming)

        return make

    def _width(self, k: int) -> int:
        return max(k // 2, self.width * max(k, self.tuned_k or k) // (self.tuned_k or k))

    def _walker(self, width: int, k: int) -> Any:
        edges, size = self.graph.edges, self.graph.axes.shape[1]
        return kernels.graph.new_walker(
            edges, size, width, shortest_rerank(k), len(self.graph.entries)
        )


def cheapest_index(job: Job, recall: float) -> Plan:
    """A graph with the narrowest beam that reaches the recall, unless exact search is quicker."""
    k, to_beat = job.goal, len(job.corpus) * costs.single_scan_ns(job.corpus.dim)
    if to_beat <= 3 * costs.graph_ns(k, 192):
        return kept_exact_plan(job)
    spec = Graph(degree=32 if recall <= 0.96 else 48)
    plan = spec.fit(job)
    with work.phase("tuning"):
        # A row of the corpus stands in for a new query: its walk may not pass through itself.
        rows = np.sort(_tuning_rows(job.shape[0]))
        asking = job.asking(job.queries.select(rows))
        ((_, truth),) = asking.top_k(plan.for_pairs(), k)
        partners, scores = keys.unpack(truth.keys)
        sample = TruePairs.of_neighbors(rows, partners, np.ones(scores.shape))
        # A row's near copies lead straight to its neighbors, and a new query may have none.
        far = (1 - scores > _NEAR_COPY * (1 - plan.graph.mean @ plan.graph.mean)) | (
            not job.self_join
        )
        far &= far[:, :1]
        hard = replace(sample, weights=far.ravel(), totals=far.sum(axis=1))
        if not hard.could_show(recall):
            return kept_exact_plan(job)

        def estimate(width: int) -> float | None:
            ((_, found),) = replace(plan, width=width).top_k(asking, k, 0)
            missed = ~np.isin(_tagged(keys.ids_of(truth.keys)), _tagged(keys.ids_of(found.keys)))
            reached = [each.first_enough(recall, missed.ravel() * 1, 1) for each in (sample, hard)]
            return min(each[1] for each in reached if each) if all(reached) else None

        low, high = k // 2, 2 * k
        while not (reached := estimate(high)):
            low, high = high, 2 * high
            if costs.graph_ns(low, plan.graph.codes.shape[1]) > to_beat:
                return kept_exact_plan(job)
        while high - low > max(1, high // 16):
            middle = (low + high) // 2
            low, high, reached = (
                (low, middle, found) if (found := estimate(middle)) else (middle, high, reached)
            )
    tuned = replace(spec, width=high).spec
    return replace(plan, width=high, tuned_k=k, spec=tuned, estimated_recall=reached)


def _tagged(ids: Ints) -> Ints:
    """Each id with the number of its row."""
    return np.arange(len(ids))[:, None] << 32 | ids
