"""`recall=`: the cheapest plan that reaches a recall, judged on a sample of the job's own rows.

`cells` finds a pair exactly when one of its rows probes the other's cell. So once a sample's true
pairs are known, the recall at every number of probes can be read off without running any.
"""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simcore.core import keys, work
from simcore.core.rows import Ints
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine import costs, found, linking
from simcore.engine.kmeans import CELLS_PER_BRANCH, MOST_FLAT_CELLS, cells_for_tuning
from simcore.engine.lists import Lists
from simcore.engine.pca import mean_of
from simcore.engine.plan import Plan
from simcore.engine.quantizer import Quantizer
from simcore.engine.sampling import TruePairs
from simcore.execution.job import Job
from simcore.strategies.buckets import guaranteed
from simcore.strategies.cells import (
    Cells,
    CellsPlan,
    refining_bytes,
    shortest_rerank,
)
from simcore.strategies.simd import Simd
from simcore.strategies.truth import true_neighbors, true_pairs, widest_rerank

_SAMPLE_ROWS = 640


def cheapest_plan(job: Job, recall: float) -> Plan:
    """Exact search, unless another plan is expected to reach the recall in less time."""
    to_beat = costs.exact_ns(job.kind, job.shape[0], job.pair_count, job.corpus.dim)
    enough_rows = job.shape[0] >= 8 * _SAMPLE_ROWS and job.shape[1] >= 2048
    if enough_rows and to_beat >= costs.WORTH_TUNING_NS:
        with work.phase("tuning"):
            silent = Workers(job.workers.threads)
            quiet = replace(job.for_probing(), workers=silent, streaming=False)
            plan = (_for_pairs if job.kind == "pairs" else _for_top_k)(quiet, recall, to_beat)
        if plan:
            job.pool = quiet.pool
            return plan
        job.corpus.forget_sketch()
    return Simd().fit(job)


def _for_top_k(job: Job, recall: float, to_beat: float) -> Plan | None:
    size = min(max(_SAMPLE_ROWS, job.shape[0] // 700), 4 * _SAMPLE_ROWS)
    first = Quantizer.quickest(job.corpus, job.shape[0], job.workers)
    for quantizer in [first] if first.axes is None else [first, Quantizer(first.mean)]:
        job.sketch(quantizer)
        sample, ranks = true_neighbors(job, size, quantizer)
        # The shortest list in which estimates lose only a small part of what may be lost.
        for rerank in range(shortest_rerank(job.goal), widest_rerank(job.goal) + 1, 8):
            lost = ranks >= rerank
            if sample.weights @ lost <= (1 - recall) / 4 * sample.totals.sum():
                base = Cells(rerank=rerank)
                return _tuned_cells(job, recall, [sample], base, quantizer, lost, to_beat)
    # Near-ties all around: rows must be compared exactly, which costs more the more of them tie.
    crowded, dim = np.mean(ranks >= widest_rerank(job.goal)), job.corpus.dim
    to_beat /= 1.5 + 4 * crowded * costs.rescore_ns(dim) / costs.screen_ns(dim)
    if _cells_ns(job, _least_probing(job, Cells())) >= to_beat:
        return None
    sample, _ = true_neighbors(job, size, None)
    return _tuned_cells(job, recall, [sample], Cells(), quantizer, False, to_beat)


def _least_probing(job: Job, base: Cells) -> Cells:
    return replace(base, cells=cells_for_tuning(min(job.shape[1], 4 * job.shape[0])), probes=1)


def _for_pairs(job: Job, recall: float, to_beat: float) -> Plan | None:
    """Cells, where samples of both sides can vouch for them; or else hash tables."""
    # Pairs in a clique are missed together, so each is given a better chance than was asked.
    tables, chance, cost = guaranteed(job, 1 - (1 - recall) / 3)
    with suppress(found.TooManyPairs):  # so many that finding them is not the cost
        flips = (False,) if job.self_join else (False, True)
        samples = [true_pairs(job, flip, 2 * _SAMPLE_ROWS) for flip in flips]
        # Such a sample may show how large one must be; it is taken if that costs little.
        sizes = [int(1.8 * sample.size_to_show(recall)) for sample in samples]
        if all(size < rows / 40 for size, rows in zip(sizes, job.shape, strict=False)):
            samples = [
                true_pairs(job, flip, size) if size > len(s.totals) else s
                for flip, size, s in zip(flips, sizes, samples, strict=True)
            ]
        if all(sample.could_show(recall) for sample in samples):
            whole, to_beat = Quantizer(mean_of(job.corpus, job.workers)), min(cost, to_beat)
            if plan := _tuned_cells(job, recall, samples, Cells(), whole, False, to_beat):
                return plan
        if cost <= to_beat and 12 * tables.tables * sum(job.shape) < job.budget:
            return replace(tables.fit(job), estimated_recall=chance)
    return None


def _tuned_cells(
    job: Job,
    recall: float,
    samples: list[TruePairs],
    base: Cells,
    quantizer: Quantizer,
    lost: Any,
    to_beat: float,
) -> CellsPlan | None:
    """The cheapest probing that satisfies every sample. `lost` marks pairs that none would find."""
    base = replace(_least_probing(job, base), dims=quantizer.dims)
    if _cells_ns(job, base) >= to_beat:
        return None
    centroids, options = base.trained(job, quantizer).centroids, {}
    cells = len(centroids)
    # The recalls that probing may stop at, each with the way to go on from there.
    goals = {recall: base}
    if base.rerank and job.self_join and refining_bytes(job, quantizer, base.rerank) < job.budget:
        # How much a walk gains shows only after probing, so a second way counts on less.
        for gain in (usual := costs.refining_gain(recall)), usual**0.4:
            goals[1 - gain * (1 - recall)] = replace(base, refine=base.rerank // 2 + 1)
    for most in 15, 31, 63, 127, 255:
        branches = None if cells <= MOST_FLAT_CELLS else 6 + most // 4
        trial = replace(base, probes=min(most, cells), branches=branches)
        plan = trial.with_centroids(centroids)
        firsts = [np.where(lost, plan.probes, _first_probe(job, plan, each)) for each in samples]
        for goal, way in list(goals.items()):
            reached = [
                s.first_enough(goal, at, plan.probes) for s, at in zip(samples, firsts, strict=True)
            ]
            if all(reached):
                first, estimate = max(filter(None, reached))
                options[replace(way, probes=first + 1, branches=branches)] = estimate
                del goals[goal]
        best = min([to_beat, *(_cells_ns(job, option) for option in options)])
        if recall not in goals or _cells_ns(job, trial) >= best:
            break
    ranked = sorted(options, key=partial(_cells_ns, job))
    prices = [min(to_beat, _cells_ns(job, spec)) for spec in ranked]
    for spec, price, next_price in zip(ranked, prices, [*prices[1:], to_beat], strict=False):
        if price >= to_beat:
            break
        tuned: CellsPlan | None = replace(
            spec.with_centroids(centroids), estimated_recall=options[spec]
        )
        if tuned and spec.refine:
            tuned = _tuned_beam(job, recall, samples[0], lost, spec, tuned, next_price)
        if tuned:
            seconds = _cells_ns(job, replace(spec, refine=tuned.refine)) / 1e9
            work.note("cost model", "the search should take %.2f s of one core", seconds)
            return tuned
    return None


def _tuned_beam(
    job: Job,
    recall: float,
    sample: TruePairs,
    lost: Any,
    spec: Cells,
    plan: CellsPlan,
    to_beat: float,
) -> CellsPlan | None:
    """Probe, and then find the narrowest beam that takes the sample's walks to the recall."""
    linked = plan.link(job, job.goal)
    codes = plan.encode(linked.job.corpus, job.workers)
    rows, places = np.unique(sample.queries.astype(np.int64), return_inverse=True)
    for width in (round(plan.refine * 1.25**step) for step in range(14)):
        if job.shape[0] * costs.refine_ns(width, plan.quantizer.dims) > to_beat:
            break
        lists = Lists.ranked(len(rows), linked.lists.k)
        linking.refine(linked.edges, codes, rows, np.arange(len(rows)), width, lists, job.workers)
        missed = lost | ~(keys.ids_of(lists.keys)[places] == sample.partners[:, None]).any(axis=1)
        if reached := sample.first_enough(recall, missed.astype(np.int64), 1):
            plan = replace(plan, refine=width, linked=linked, estimated_recall=reached[1])
            return replace(plan, spec=replace(spec, refine=width).spec)
    return None


def _cells_ns(job: Job, spec: Cells) -> float:
    assert spec.cells
    (queries, corpus), dim = job.shape, spec.dims or job.corpus.dim
    centroids = min(spec.cells, spec.branches * CELLS_PER_BRANCH if spec.branches else spec.cells)
    assigning = costs.probe_ns(dim, centroids) + costs.list_ns(spec.probes, centroids)
    # Rows gather in the large cells.
    size = 1.25 * corpus / spec.cells
    each = assigning + spec.probes * costs.probe_ns(dim, size)
    if job.kind == "top-k":
        each += costs.list_ns(spec.rerank or job.goal, size * spec.probes)
        each += job.goal * costs.rescore_ns(job.corpus.dim)
    each += costs.refine_ns(spec.refine, dim) if spec.refine else 0
    return queries * each + (not job.self_join) * corpus * costs.probe_ns(dim, centroids)


def _first_probe(job: Job, plan: CellsPlan, sample: TruePairs) -> Ints:
    """For each pair, the first probe at which its rows meet; or the number of probes."""

    def nearest(source: Source, rows: Ints, asks: bool) -> Ints:
        distinct, places = np.unique(rows, return_inverse=True)
        return plan.annotate(source.select(distinct), job.workers, asks)[0][places]

    ours = nearest(job.queries, sample.queries, True)
    theirs = nearest(job.corpus, sample.partners, job.self_join)
    meets = ours == theirs[:, :1]
    if job.self_join:
        meets |= theirs == ours[:, :1]
    return np.where(meets.any(axis=1), meets.argmax(axis=1), plan.probes)
