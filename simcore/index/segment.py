"""A run of an index's rows that was fitted together, and the searches of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simcore import kernels, routes
from simcore.core import keys, ragged
from simcore.core.answers import Pairs
from simcore.core.rows import Rows
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import found
from simcore.engine.duplicates import Duplicates
from simcore.engine.exact import ExactPlan
from simcore.engine.pca import mean_of
from simcore.engine.plan import Plan
from simcore.execution.job import Job
from simcore.execution.pools import LocalPool
from simcore.kernels.layout import read_only
from simcore.strategies import Strategy
from simcore.strategies.default_plan import DefaultPlan
from simcore.strategies.simd import Simd
from simcore.workers import default_threads

_SAVED_FORMS = ("codes", "head", "sketch")


@dataclass(frozen=True)
class Segment:
    rows: Rows
    first: int
    """The id of its first row."""
    plan: Plan
    source: Source
    """Its distinct rows, with their notes and codes."""
    copies: Duplicates | None

    @staticmethod
    def source_of(rows: Rows, name: str = "queries") -> Source:
        return Source.of(rows, name, max(64, (1 << 20) // max(1, rows.dim)))

    @classmethod
    def fit(
        cls,
        rows: Rows,
        first: int,
        strategy: Strategy,
        k: int,
        sample: Rows | None,
        workers: Workers,
        plan: Plan | None,
    ) -> "Segment":
        """With `plan`, or else with one that is fitted to these rows."""
        corpus = cls.source_of(rows, "vectors")
        queries = cls.source_of(sample) if sample else corpus
        job = _job("query", max(1, min(k, len(rows) - 1)), queries, corpus, workers)

        def build() -> Segment:
            copies, distinct = routes.collapsed(strategy, job)
            fitted = plan or routes.fitted(strategy, distinct)
            notes = fitted.annotate(distinct.corpus, workers, False)
            return cls._kept(
                rows, first, fitted, replace(distinct.corpus, notes=notes), copies, workers
            )

        return routes.once(strategy, job, build)

    @classmethod
    def restore(
        cls, rows: Rows, first: int, plan: Plan, copies: Duplicates | None, notes: Any, forms: Any
    ) -> "Segment":
        source = cls.source_of(rows, "vectors")
        source = source if copies is None else source.select(copies.distinct).renumbered()
        return cls._kept(
            rows,
            first,
            plan,
            replace(source, notes=tuple(notes), cache=forms),
            copies,
            Workers(default_threads()),
        )

    @classmethod
    def _kept(
        cls,
        rows: Rows,
        first: int,
        plan: Plan,
        source: Source,
        copies: Duplicates | None,
        workers: Workers,
    ) -> "Segment":
        source.kept = True
        plan.encode(source, workers)
        return cls(rows, first, plan, source, copies)

    def state(self) -> tuple[Any, ...]:
        """The arguments of `restore`."""
        forms = {
            name: self.source.cache[name] for name in _SAVED_FORMS if name in self.source.cache
        }
        return self.rows, self.first, self.plan, self.copies, tuple(self.source.notes), forms

    def note_of_each_row(self, place: int) -> np.ndarray:
        note = self.source.notes[place]
        return note if self.copies is None else note[self.copies.group_of]

    def top_k(
        self, plan: Plan, strategy: Strategy, queries: Rows, k: int, workers: Workers
    ) -> keys.Ranked:
        """Up to k, under the index's ids."""
        k = min(k, len(self.rows))
        job = _job("top-k", min(k, len(self.source)), self.source_of(queries), self.source, workers)
        ((_, (ids, scores)),) = routes.guarded(
            strategy, job, routes.ranked(plan, job, self.copies, k, 0)
        )
        ids += self.first
        return ids, scores

    def pairs(self, strategy: Strategy, queries: Rows, threshold: float, workers: Workers) -> Pairs:
        """In no order, under the index's ids."""
        job = _job("pairs", threshold, self.source_of(queries), self.source, workers)
        plan = self.plan.for_pairs()
        if isinstance(plan, DefaultPlan) and plan.strategy != strategy:
            plan = ExactPlan(mean=mean_of(self.source, workers), **Simd().labels)
        answer = routes.all_pairs(strategy, job, plan)
        left, right, scores = answer.left, answer.right, answer.scores
        if self.copies is not None:
            counts = self.copies.counts[right]
            found.require_room(counts.sum(), np.inf)
            right = self.copies.members[ragged.ranges(self.copies.bounds[right], counts)]
            left, scores = np.repeat(left, counts), np.repeat(scores, counts)
        return replace(answer, left=left, right=right + self.first, scores=scores)

    def naming(self) -> Any:
        starts = members = np.empty(0, np.int32)
        if self.copies is not None:
            starts, members = self.copies.bounds, self.copies.members
        return kernels.single.Naming(self.first, read_only(starts), read_only(members))


def _job(kind: str, goal: Any, queries: Source, corpus: Source, workers: Workers) -> Job:
    return Job(kind, goal, queries, corpus, queries is corpus, workers, np.inf, LocalPool())
