"""The true neighbors or pairs of a sample of a job's rows, which `recall=` is tuned on."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from simcore.core import keys
from simcore.core.rows import Floats, Ints, sample_ids
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import found
from simcore.engine.encoding import Block, as_bytes, code_bytes
from simcore.engine.exact import ExactPlan, rescored
from simcore.engine.lists import slot_count
from simcore.engine.pca import mean_of
from simcore.engine.plan import Finished, Plan
from simcore.engine.pruning import PairSample, head_for_threshold
from simcore.engine.reducers import Reducer
from simcore.engine.sampling import TruePairs
from simcore.engine.scan import Scan
from simcore.execution.job import Job
from simcore.execution.pairs import pair_batches
from simcore.strategies.cells import RESCORE_MARGIN


@dataclass(frozen=True, kw_only=True)
class _EstimatePlan(Plan):
    """Every pair, ranked on int8 scores."""

    mean: Floats

    streams: ClassVar[bool] = True

    def row_bytes(self, source: Source) -> float:
        return code_bytes(source.dim) + 24

    def encode(self, source: Source, workers: Workers) -> Block:
        return as_bytes(source, self.mean, workers, floats=False).estimating()

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        Scan(queries, corpus, workers, False, reducer.self_join).reduce(reducer)


def widest_rerank(k: int) -> int:
    return slot_count(max(k + 24, 3 * k // 2)) - 1


def true_neighbors(job: Job, size: int) -> tuple[TruePairs, Ints]:
    """Those of some of the queries; and each one's rank by int8 score, if that would keep it."""
    k, mean = job.goal, mean_of(job.corpus, job.workers)
    copies = np.ones(job.shape[1], np.int32) if job.copies is None else job.copies
    drawn: Any
    if job.self_join:  # a row is drawn as often as the rows that it stands for would be
        drawn = np.searchsorted(np.cumsum(copies), sample_ids(copies.sum(), size, 4), side="right")
    else:
        drawn = sample_ids(job.shape[0], size, 4)
    rows, places = np.unique(drawn, return_inverse=True)
    asking = job.asking(job.queries.select(rows))
    wide = min(widest_rerank(k), job.shape[1] - job.self_join)

    def gathered(batches: Finished) -> keys.Keys:
        return np.concatenate([lists.keys for _, lists in batches])

    rough, best = [], []
    for span, lists in asking.top_k(_EstimatePlan(mean=mean), wide):
        rough.append(lists.keys)
        best.append(gathered(rescored(asking, span, lists, k, np.inf)))
    (rough_ids, estimates), truth = keys.unpack(np.concatenate(rough)), np.concatenate(best)
    # Where even the end of the rough list is within the rounding, a neighbor may lie past it.
    rounding = np.abs(estimates[:, :k] - keys.scores_of(truth)).max(axis=1)
    doubtful = keys.scores_of(truth[:, -1]) - estimates[:, -1] < 3 * np.maximum(
        rounding, rounding.mean()
    )
    if len(again := np.flatnonzero(doubtful)):
        truth[again] = gathered(
            job.asking(job.queries.select(rows[again])).top_k(ExactPlan(mean=mean), k)
        )
    partners = keys.ids_of(truth)
    rough_ids[estimates < estimates[:, k - 1 : k] - RESCORE_MARGIN] = -1
    ranks = np.array([_places(*row, wide) for row in zip(partners, rough_ids, strict=True)])
    own_copies = (copies[rows, None] - 1) if job.self_join else 0
    before = own_copies + np.cumsum(copies[partners], axis=1) - copies[partners]
    weights = np.clip(k - before, 0, copies[partners])
    return TruePairs.of_neighbors(drawn, partners[places], weights[places]), ranks[places].ravel()


def _places(wanted: Ints, among: Ints, absent: int) -> Ints:
    same = wanted[:, None] == among
    return np.where(same.any(axis=1), same.argmax(axis=1), absent)


def true_pairs(job: Job, flip: bool, size: int) -> TruePairs:
    """Those of a sample of the queries or, with `flip`, of the corpus. A few rows may have most."""
    side, other = (job.corpus, job.queries) if flip else (job.queries, job.corpus)
    rows = np.sort(sample_ids(len(side), size, 4))
    asking = replace(job.asking(side.select(rows)), corpus=other, self_join=False)
    mean = mean_of(job.corpus, job.workers)
    sample = PairSample.of(asking.queries, other, job.workers)
    plan = ExactPlan(mean=mean, axes=head_for_threshold(sample, mean, job.goal, job.workers))
    counter, parts = found.PairCounter(min(job.budget / 5, 1 << 27)), []
    for _, part in pair_batches(asking, plan, 0, True):
        counter.add(len(part[0]))
        parts.append(part)
    draws, partners, _ = found.join(parts)
    if job.self_join:
        draws, partners = (column[rows[draws] != partners] for column in (draws, partners))
    queries, partners = (partners, rows[draws]) if flip else (rows[draws], partners)
    return TruePairs.of_pairs(queries, partners, draws, len(rows), len(side))
