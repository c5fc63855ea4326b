"""Settling `recall=` or `cells` for a job in blocks: one set of cells serves every block."""

from dataclasses import replace
from functools import partial

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.rows import Ints, sample_ids
from simcore.core.threads import Workers
from simcore.execution import survey
from simcore.execution.cutting import paired_rows
from simcore.execution.job import Job, Route
from simcore.execution.neighbors import all_neighbors
from simcore.execution.pairs import pair_batches
from simcore.execution.pools import pool_for
from simcore.execution.reading import Reader
from simcore.strategies import Search, found, keys
from simcore.strategies.auto import Auto
from simcore.strategies.cells import Cells
from simcore.strategies.engine.estimating import (
    Sample,
    cells_to_try,
    sample_size,
    visits_pay,
    worth_trying,
)
from simcore.strategies.engine.partition import (
    TRAINING_ROWS_PER_CELL,
    Partition,
    cell_finder,
)
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.simd import Simd

# With fewer of a block's rows in a cell, most of each tile would be padding.
_FEWEST_IN_CELL = 48
_MOST_CELLS = 2**16


def routed(job: Job, goal: float) -> Job:
    """The job with its cells; or made exact, if that is the quicker way to its recall."""
    k = int(goal) if job.kind == "top-k" else 0
    pool, strategy = pool_for(job), job.strategy
    rows = min(paired_rows(job, k, 0.7 * pool.budget), -(-max(job.shape) // pool.width))
    cells = max(1, min(cells_to_try(*job.shape), rows // _FEWEST_IN_CELL, _MOST_CELLS))
    if isinstance(strategy, Cells):
        route = _train(job, min(strategy.cells or cells, _MOST_CELLS), strategy.seed, rows)
        return replace(job, route=route._replace(probes=min(strategy.probes, route.cells)))

    assert isinstance(strategy, Auto) and strategy.recall
    exact = replace(job, strategy=Auto())
    if not worth_trying(job.shape[0], job.pair_count, job.corpus.shape[1], k, cells):
        return exact
    sample = _true_neighbors(job, k) if k else _true_pairs(job, goal)
    if sample is None or not sample.could_show(strategy.recall):
        return exact
    route = _train(job, cells, 0, rows)
    nearest = [partial(_nearest_cells, job, route, side) for side in job.readers()]
    reached = sample.fewest_probes(strategy.recall, route.cells, job.symmetric, *nearest)
    if reached is None or not visits_pay(reached[0], route.cells, job.symmetric, k, rows):
        return exact
    route = route._replace(probes=reached[0], estimated_recall=reached[1])
    return replace(job, strategy=Cells(route.cells, route.probes), route=route)


def _train(job: Job, cells: int, seed: int, room: int) -> Route:
    ids = sample_ids(job.shape[1], min(cells * TRAINING_ROWS_PER_CELL, max(cells, room)), seed)
    sample = survey.gather(job, job.readers()[1], np.sort(ids))
    search = Search(sample, sample, replace(job.workers, progress=False))
    with blas_threads(1):
        centroids = Partition.train(Scan.of_bytes(search), cells, seed).centroids
    return Route(search.frame, centroids.rows.source)


def _nearest_cells(job: Job, route: Route, side: Reader, count: int, ids: Ints) -> Ints:
    distinct, places = np.unique(ids, return_inverse=True)
    find = cell_finder(route.centroids, route.frame, Workers())
    parts = survey.map_rows(job, side, distinct, lambda _, rows: find(rows, count))
    return np.concatenate(parts)[places]


def _sampled(job: Job, count: int) -> tuple[Ints, Job]:
    """Some of the left rows, and the exact job of comparing them with the corpus, here."""
    rows = np.sort(sample_ids(job.shape[0], count, seed=4))
    queries = survey.gather(job, job.readers()[0], rows).source
    workers, memory = replace(job.workers, progress=False), job.budget - queries.nbytes
    return rows, Job(job.kind, job.corpus, queries, False, Simd(), workers, memory, None)


def _true_neighbors(job: Job, k: int) -> Sample:
    rows, asking = _sampled(job, sample_size(job.shape[0]))
    best = all_neighbors(asking, k + job.symmetric)
    partners: Ints = best.ids
    if job.symmetric:
        partners = keys.ids_of(keys.without_self(keys.pack(best.ids, best.scores), rows))
    return Sample.of_neighbors(rows, partners, np.ones(partners.shape), k)


def _true_pairs(job: Job, threshold: float) -> Sample | None:
    """None if there are so many that finding them is not the cost."""
    rows, asking = _sampled(job, 2 * sample_size(job.shape[0]))
    counter, parts = found.PairCounter(job.budget // 2), []
    try:
        for batch in pair_batches(asking, threshold, 0):
            counter.add(len(batch))
            parts.append((batch.left, batch.right, batch.scores))
    except found.TooManyPairs:
        return None
    return Sample.of_pairs(rows, *found.join(parts)[:2], job.symmetric)
