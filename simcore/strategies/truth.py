"""The true neighbors or pairs of a sample of a job's rows, which `recall=` is tuned on."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from simcore.core import keys
from simcore.core.rows import Ints, sample_ids
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import found
from simcore.engine.encoding import Block
from simcore.engine.exact import ExactPlan
from simcore.engine.lists import Lists, slot_count
from simcore.engine.pca import mean_of
from simcore.engine.plan import Plan
from simcore.engine.pruning import PairSample, head_for_threshold
from simcore.engine.quantizer import Quantizer
from simcore.engine.reducers import Reducer
from simcore.engine.sampling import TruePairs
from simcore.engine.scan import Scan
from simcore.execution.job import Job
from simcore.execution.pairs import pair_batches
from simcore.execution.rescoring import rescored
from simcore.kernels.layout import RANK


@dataclass(frozen=True, kw_only=True)
class _EstimatePlan(Plan):
    """Every pair, ranked on int8 scores."""

    quantizer: Quantizer

    streams: ClassVar[bool] = True

    def row_bytes(self, source: Source) -> float:
        return self.quantizer.row_bytes + 24

    def encode(self, source: Source, workers: Workers) -> Block:
        return self.quantizer.encode(source, workers)

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        Scan(queries, corpus, workers, False, reducer.self_join).reduce(reducer)


def widest_rerank(k: int) -> int:
    return slot_count(max(k + 24, 3 * k // 2)) - 1


def true_neighbors(job: Job, size: int, quantizer: Quantizer | None) -> tuple[TruePairs, Ints]:
    """Those of some of the queries; and each one's rank by its estimate, if that would keep it.

    With a quantizer they are the best of a long list of estimates. Where one of them is near the
    list's end, others may lie past it, so all of that row's rank last.
    """
    k = job.goal
    copies = np.ones(job.shape[1], np.int32) if job.copies is None else job.copies
    drawn: Any
    if job.self_join:  # a row is drawn as often as the rows that it stands for would be
        drawn = np.searchsorted(np.cumsum(copies), sample_ids(copies.sum(), size, 4), side="right")
    else:
        drawn = sample_ids(job.shape[0], size, 4)
    rows, places = np.unique(drawn, return_inverse=True)
    asking = job.asking(job.queries.select(rows))
    wide = min(widest_rerank(k), job.shape[1] - job.self_join)

    if quantizer is None:
        found = asking.top_k(ExactPlan(mean=mean_of(job.corpus, job.workers)), k)
        partners = np.concatenate([keys.ids_of(lists.keys) for _, lists in found])
        ranks = np.zeros_like(partners)
    else:
        found = asking.top_k(_EstimatePlan(quantizer=quantizer), wide)
        rough = Lists(np.concatenate([lists.slots for _, lists in found]), RANK, wide)
        rough_ids, estimates = keys.unpack(rough.keys)
        partners = keys.ids_of(rescored(asking, slice(None), rough, k, np.inf).keys)
        ranks = _places(partners, rough_ids)
        spilled = (ranks >= wide - (wide - k) // 3).any(axis=1, keepdims=True)
        lowest = estimates[:, k - 1 : k] - quantizer.margin
        ranks[spilled | (np.take_along_axis(estimates, ranks, 1) < lowest)] = wide
    own_copies = (copies[rows, None] - 1) if job.self_join else 0
    before = own_copies + np.cumsum(copies[partners], axis=1) - copies[partners]
    weights = np.clip(k - before, 0, copies[partners])
    return TruePairs.of_neighbors(drawn, partners[places], weights[places]), ranks[places].ravel()


def _places(wanted: Ints, among: Ints) -> Ints:
    """Row by row, where each wanted id is among the others."""
    tags = np.arange(len(among))[:, None] << 32
    order = np.argsort((tags | among).ravel())
    return order[np.searchsorted((tags | among).ravel()[order], tags | wanted)] % among.shape[1]


def true_pairs(job: Job, flip: bool, size: int) -> TruePairs:
    """Those of a sample of the queries or, with `flip`, of the corpus. A few rows may have most."""
    side, other = (job.corpus, job.queries) if flip else (job.queries, job.corpus)
    rows = np.sort(sample_ids(len(side), size, 4))
    asking = replace(job.asking(side.select(rows)), corpus=other, self_join=False)
    mean = mean_of(job.corpus, job.workers)
    sample = PairSample.of(asking.queries, other, job.workers)
    plan = ExactPlan(mean=mean, axes=head_for_threshold(sample, mean, job.goal, job.workers))
    counter, parts = found.PairCounter(min(job.budget / 5, 1 << 27)), []
    for _, part in pair_batches(replace(asking, streaming=True), plan, 0):
        counter.add(len(part[0]))
        parts.append(part)
    draws, partners, _ = found.join(parts)
    if job.self_join:
        draws, partners = (column[rows[draws] != partners] for column in (draws, partners))
    queries, partners = (partners, rows[draws]) if flip else (rows[draws], partners)
    return TruePairs.of_pairs(queries, partners, draws, len(rows), len(side))
