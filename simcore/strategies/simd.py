from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from simcore.core import work
from simcore.core.rows import Floats, Ints, as_rows
from simcore.engine import costs
from simcore.engine.exact import ExactPlan
from simcore.engine.kmeans import usual_cell_count
from simcore.engine.lists import LONGEST_RANKED_LIST, Lists
from simcore.engine.pca import mean_of
from simcore.engine.plan import Finished, Plan
from simcore.engine.pruning import PairSample, best_head, head_for_threshold, screen_pays
from simcore.engine.quantizer import Quantizer
from simcore.execution.job import Job
from simcore.strategies.base import METHODS, Strategy
from simcore.strategies.cells import Cells

_WARM_FROM_ROWS = 5_000
_WARM_PROBES = 4


@dataclass(frozen=True)
class Simd(Strategy):
    """An int8 screen with a proven error bound; the pairs that pass it are rescored in float."""

    name: ClassVar[str] = "simd"
    exact: ClassVar[bool] = True
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True
    jobs: ClassVar[tuple[str, ...]] = tuple(METHODS)
    warm_up_rows: ClassVar[int] = 4096

    def fit(self, job: Job) -> Plan:
        plan = SimdPlan(spare=job.spare, **self.labels)
        if job.kind == "matrix":
            return plan
        if job.kind == "query":
            return kept_exact_plan(job)
        sample = PairSample.of(job.queries, job.corpus, job.workers)
        mean = mean_of(job.corpus, job.workers)
        threshold, k = (job.goal, 0) if job.kind == "pairs" else (None, job.goal)
        if not screen_pays(sample, mean, threshold, k):
            return plan
        if threshold is None:
            return replace(plan, mean=mean)
        axes = head_for_threshold(sample, mean, threshold, job.workers)
        return replace(plan, mean=mean, axes=axes)

    def duplicates_to_leave_in(self, k: int) -> float:
        # Its ties are right either way, and long lists cost more to expand than a few copies do.
        return 0.01 if k <= LONGEST_RANKED_LIST else 0.03

    def index_facts(self, vectors: Any) -> dict[str, float]:
        count, dim = as_rows(vectors).shape
        return {"index_bytes": count * (dim + 16)}


@dataclass(frozen=True, kw_only=True)
class SimdPlan(ExactPlan):
    def top_k(self, job: Job, k: int, start: int) -> Finished:
        """A long scan starts from what a quick pass finds, so that it can prune."""
        long = job.pair_count * costs.screen_ns(job.corpus.dim) >= costs.WORTH_A_WARM_START_NS
        worth_it = long and min(job.shape) >= _WARM_FROM_ROWS and k <= LONGEST_RANKED_LIST
        if not worth_it or self.mean is None or self.axes is not None:
            return job.top_k(self, k, start)
        sample, known = PairSample.of(job.queries, job.corpus, job.workers), None
        # That pass reads the input many times over, which only memory or a mapped file makes cheap.
        if job.corpus.in_memory or job.corpus.inverse_norms is not None:
            with suppress(MemoryError):
                known = _warm_start(job := replace(job), k)
        cutoffs_of = partial(sample.likely_cutoffs, k) if known is None else known.cutoffs_of
        axes = best_head(sample, self.mean, cutoffs_of, job.workers)
        return job.top_k(replace(self, axes=axes), k, start, known)


def kept_exact_plan(job: Job) -> ExactPlan:
    """For an index, whose axes are chosen once, by the k-th scores of some of its queries."""
    plan = ExactPlan(mean=mean_of(job.corpus, job.workers), **Simd().labels)
    assert plan.mean is not None

    def cutoffs_of(rows: Ints) -> Floats:
        some, places = np.unique(rows, return_inverse=True)
        ((_, lists),) = job.asking(job.queries.select(some)).top_k(plan, job.goal)
        return lists.cutoffs[places]

    # Each row will in the end have met about as many queries as there are rows.
    sample = PairSample.of(replace(job.queries), job.corpus, job.workers)
    sample = replace(sample, pairs=len(job.corpus) ** 2)
    return replace(plan, axes=best_head(sample, plan.mean, cutoffs_of, job.workers))


def _warm_start(job: Job, k: int) -> Lists:
    """Good lists with true scores. The job is left with the memory that they do not take."""
    cells = Cells(max(1, usual_cell_count(min(job.shape)) // 2), _WARM_PROBES, rerank=k)
    quantizer, quick = Quantizer.quickest(job.corpus, job.shape[0], job.workers), job.for_probing()
    with work.phase("warm start"):
        try:
            quick.sketch(quantizer)
            known = cells.trained(quick, quantizer).best_met(quick, k)
        finally:
            job.corpus.forget_sketch()
    job.budget -= known.slots.nbytes * known.in_memory
    return known
