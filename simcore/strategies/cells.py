from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from simcore.core import work
from simcore.core.rows import Ints, as_rows
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine import linking
from simcore.engine.encoding import Block
from simcore.engine.exact import ExactPlan, complete
from simcore.engine.groups import group_by
from simcore.engine.kmeans import (
    MOST_FLAT_CELLS,
    PROBES_AT_ONCE,
    Centroids,
    cells_for_tuning,
    probing,
    usual_cell_count,
)
from simcore.engine.lists import Lists, slot_count
from simcore.engine.pca import mean_of
from simcore.engine.plan import Finished, Plan
from simcore.engine.quantizer import Quantizer
from simcore.engine.reducers import Reducer, TopK
from simcore.engine.scan import Scan
from simcore.execution.job import Job
from simcore.execution.rescoring import rescored
from simcore.strategies.base import Strategy


@dataclass(frozen=True)
class Cells(Strategy):
    """k-means cells; each row is compared with the rows of its nearest few."""

    name: ClassVar[str] = "cells"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True
    jobs: ClassVar[tuple[str, ...]] = ("top-k", "pairs")

    cells: int | None = None
    probes: int = 16
    seed: int = 0
    branches: int | None = None
    rerank: int | None = None
    refine: int = 0
    dims: int | None = None

    def __post_init__(self) -> None:
        self.check_at_least(1, "cells", "probes", "branches", "rerank", "dims")
        self.check_at_least(0, "seed", "refine")

    def fit(self, job: Job) -> "CellsPlan":
        quantizer = Quantizer(mean_of(job.corpus, job.workers))
        if self.dims and self.dims < job.corpus.dim:
            quantizer = Quantizer.principal(job.corpus, quantizer.mean, self.dims)
        elif self.dims is None and (self.rerank or self.refine):
            quantizer = Quantizer.quickest(job.corpus, job.shape[0], job.workers)
        job.sketch(quantizer)
        return self.trained(job, quantizer)

    def trained(self, job: Job, quantizer: Quantizer) -> "CellsPlan":
        cells, room = self.cells or usual_cell_count(job.shape[1]), job.budget / 2
        with work.phase("training"):
            centroids = Centroids.train(job.corpus, quantizer, cells, self.seed, job.workers, room)
        return self.with_centroids(centroids)

    def with_centroids(self, centroids: Centroids) -> "CellsPlan":
        usual = None if len(centroids) <= MOST_FLAT_CELLS else 8 + self.probes // 2
        return CellsPlan(
            centroids=centroids,
            probes=min(self.probes, len(centroids)),
            branches=self.branches or usual,
            rerank=self.rerank,
            refine=self.refine,
            **self.labels,
        )

    def index_facts(self, vectors: Any) -> dict[str, float]:
        count, dim = as_rows(vectors).shape
        return {"index_bytes": count * (dim + 16 + 4 * self.probes)}

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        def specs(counts: tuple[int, ...], rest: str = "") -> list[str]:
            return [f"cells:probes={p}{rest}" for p in counts if p == counts[0] or 256 * p < n]

        refined = [f"cells:cells={cells_for_tuning(n)},probes=6/12/24/48,rerank=15,refine=12"]
        top_k = specs((2, 4, 6, 10, 16, 32), ",rerank=15") + specs((16, 32))
        return {
            "top-k": top_k + refined * (n >= 50_000),
            "query": specs((16, 64), ",rerank=15"),
            "pairs": specs((1, 2, 4)),
        }.get(job, [])


@dataclass(frozen=True, kw_only=True)
class CellsPlan(Plan):
    """A row's one note lists its nearest cells. The first is its own."""

    centroids: Centroids
    probes: int
    branches: int | None
    rerank: int | None
    """With a number, lists of that length are ranked on int8 scores, and rescored at the end."""
    refine: int = 0
    """How many rows a walk follows, over the graph that probing leaves in a self-join."""
    linked: "Linked | None" = None
    """That graph, if tuning has already made it."""

    @property
    def quantizer(self) -> Quantizer:
        return self.centroids.quantizer

    def row_bytes(self, source: Source) -> float:
        return self.quantizer.scan_bytes(source, not self.rerank) + 8 * PROBES_AT_ONCE

    def annotate(self, source: Source, workers: Workers, asks: bool) -> tuple[np.ndarray, ...]:
        rows = self.quantizer.encode(source, workers)
        return (self.centroids.nearest(rows, self.probes if asks else 1, self.branches, workers),)

    def encode(self, source: Source, workers: Workers) -> Block:
        return self.quantizer.for_scan(source, workers, not self.rerank)

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        count, (probed,), (theirs,) = len(self.centroids), queries.notes, corpus.notes
        cells = corpus.built("cells", lambda: group_by(theirs[:, 0], count))
        # Two blocks of a self-join meet once for pairs, but each way round for top-k.
        both_probe = reducer.self_join and not isinstance(reducer, TopK)
        rounds = probing(probed, cells, queries is corpus, theirs if both_probe else None)
        Scan(queries, corpus, workers, not self.rerank, reducer.self_join).reduce(reducer, rounds)

    def top_k(self, job: Job, k: int, start: int) -> Finished:
        """A row that meets fewer than k others is compared with them all."""
        exact, lists = ExactPlan(mean=self.quantizer.mean, spare=job.spare), self.best_met(job, k)
        complete(job, lambda short: short.top_k(exact, k), 0, lists, k)
        return ((span, lists.select(span)) for span in spans(len(lists), job.batch_rows(k), start))

    def for_pairs(self) -> Plan:
        return replace(self, rerank=None)

    def best_met(self, job: Job, k: int) -> Lists:
        """Each query's k best among the rows that it meets, which may be fewer."""
        if self.refine and job.queries is job.corpus:
            probed, lists, edges, order = self.linked or self.link(job, k)
            job = replace(probed, workers=job.workers, answer_bytes=job.answer_bytes)
            with work.phase("refining"):
                codes = self.quantizer.encode(job.corpus, job.workers)
                linking.refine(edges, codes, order, order, self.refine, lists, job.workers)
            del codes
        else:
            job = replace(job.annotated(self))
            lists = self.probe(job, max(k, self.rerank or k))
            if not self.rerank:
                return lists
        job.corpus.forget_sketch()
        everyone, labels = slice(0, job.shape[0]), job.queries.notes[0][:, 0]
        return rescored(job, everyone, lists, k, self.quantizer.margin, labels)

    def link(self, job: Job, k: int) -> "Linked":
        """A walk may go anywhere, so every row's codes, list and edges must be in memory."""
        count = max(k, self.rerank or shortest_rerank(k))
        size = refining_bytes(job, self.quantizer, count)
        job.require(size, f"refining {job.shape[0]:,} rows", "set refine=0")
        plan = replace(self, rerank=count)
        job = replace(job.annotated(plan))
        lists, order = plan.probe(job, count), np.argsort(job.corpus.notes[0][:, 0], kind="stable")
        with work.phase("linking"):
            codes = plan.encode(job.corpus, job.workers)
            edges = linking.link(lists, codes, order, 2 * slot_count(count), count, job.workers)
        job.budget -= edges.nbytes + order.nbytes
        return Linked(job, lists, edges, order)

    def probe(self, job: Job, count: int) -> Lists:
        """The lists that probing leaves, for an annotated job."""
        lists = Lists.ranked(job.shape[0], count, job.allocate, job.workers.threads)
        with work.phase("probing"):
            job.top_k_by_label(self, lists, job.corpus.notes[0][:, 0])
        return lists


class Linked(NamedTuple):
    job: Job
    lists: Lists
    edges: Ints
    order: Ints
    """The rows, cell after cell."""


def shortest_rerank(k: int) -> int:
    """A few more than k, and as many as the list has slots for."""
    return slot_count(k + 2 + k // 8) - 1


def refining_bytes(job: Job, quantizer: Quantizer, count: int) -> int:
    return job.shape[0] * (quantizer.row_bytes + 16 * slot_count(count) + 150)
