from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from simcore.core import work
from simcore.core.rows import as_rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine.encoding import Block, as_bytes, code_bytes
from simcore.engine.exact import ExactPlan, complete, rescored
from simcore.engine.groups import Candidates, group_by
from simcore.engine.kmeans import MOST_FLAT_CELLS, Centroids, probing, usual_cell_count
from simcore.engine.lists import Lists
from simcore.engine.pca import mean_of
from simcore.engine.plan import Finished, Plan
from simcore.engine.reducers import Reducer, TopK
from simcore.engine.scan import Scan
from simcore.execution.job import Job
from simcore.strategies.base import Strategy

RESCORE_MARGIN = 0.003
"""A candidate whose int8 score is this far below the k-th is not worth rescoring."""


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

    def __post_init__(self) -> None:
        self.check_at_least(1, "cells", "probes", "branches", "rerank")
        self.check_at_least(0, "seed")

    def fit(self, job: Job) -> "CellsPlan":
        corpus, cells = job.corpus, self.cells or usual_cell_count(job.shape[1])
        with work.phase("training"):
            mean = mean_of(corpus, job.workers)
            centroids = Centroids.train(corpus, mean, cells, self.seed, job.workers, job.budget / 2)
        return self.with_centroids(centroids)

    def with_centroids(self, centroids: Centroids) -> "CellsPlan":
        usual = None if len(centroids) <= MOST_FLAT_CELLS else 8 + self.probes // 2
        return CellsPlan(
            centroids=centroids,
            probes=min(self.probes, len(centroids)),
            branches=self.branches or usual,
            rerank=self.rerank,
            **self.labels,
        )

    def index_facts(self, vectors: Any) -> dict[str, float]:
        count, dim = as_rows(vectors).shape
        return {"index_bytes": count * (dim + 16 + 4 * self.probes)}

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        probes = {"top-k": (2, 4, 8, 16, 32, 64), "query": (16, 64), "pairs": (1, 2, 4)}.get(
            job, ()
        )
        late = ",rerank=15" if job != "pairs" else ""
        return [f"cells:probes={p}{late}" for p in probes if p == probes[0] or 256 * p < n]


@dataclass(frozen=True, kw_only=True)
class CellsPlan(Plan):
    """A row's one note lists its nearest cells. The first is its own."""

    centroids: Centroids
    probes: int
    branches: int | None
    rerank: int | None
    """With a number, lists of that length are ranked on int8 scores, and rescored at the end."""

    def row_bytes(self, source: Source) -> float:
        return (
            code_bytes(source.dim) + 24 + 10 * self.probes + source.float_bytes * (not self.rerank)
        )

    def annotate(self, source: Source, workers: Workers, asks: bool) -> tuple[np.ndarray, ...]:
        rows = as_bytes(source, self.centroids.mean, workers, floats=False)
        return (self.centroids.nearest(rows, self.probes if asks else 1, self.branches, workers),)

    def encode(self, source: Source, workers: Workers) -> Block:
        codes = as_bytes(source, self.centroids.mean, workers, floats=not self.rerank)
        return codes.estimating() if self.rerank else codes

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        count, (probed,), (theirs,) = len(self.centroids), queries.notes, corpus.notes
        cells = corpus.built("cells", lambda: group_by(theirs[:, 0], count))
        rounds = probing(probed, cells, within=queries is corpus)
        # Two blocks of a self-join meet only once for pairs, so the corpus rows probe too.
        if reducer.self_join and queries is not corpus and not isinstance(reducer, TopK):
            back = Candidates(group_by(probed[:, 0], count), group_by(theirs[:, 1:], count))
            rounds = chain(rounds, [back])
        Scan(queries, corpus, workers, not self.rerank, reducer.self_join).reduce(reducer, rounds)

    def top_k(self, job: Job, k: int, start: int) -> Finished:
        """A row that meets fewer than k others is compared with them all."""
        exact = ExactPlan(mean=self.centroids.mean, spare=job.spare)
        for span, lists in self.best_met(job, k):
            complete(job, lambda short: short.top_k(exact, k), span.start, lists, k)
            yield span, lists

    def for_pairs(self) -> Plan:
        return replace(self, rerank=None)

    def best_met(self, job: Job, k: int) -> Finished:
        """Each query's k best among the rows that it meets, which may be fewer."""
        job, everyone = replace(job.annotated(self)), slice(0, job.shape[0])
        lists = self.probe(job, max(k, self.rerank or k))
        if self.rerank:
            yield from rescored(job, everyone, lists, k, RESCORE_MARGIN, job.queries.notes[0][:, 0])
        else:
            yield everyone, lists

    def probe(self, job: Job, count: int) -> Lists:
        """The lists that probing leaves, for an annotated job."""
        lists = Lists.ranked(job.shape[0], count, job.allocate)
        with work.phase("probing"):
            job.top_k_by_label(self, lists, job.corpus.notes[0][:, 0])
        return lists
