"""Finding the fastest way to a recall, for a search that is in memory."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simcore.core.rows import Ints
from simcore.kernels.tile import BYTES
from simcore.strategies import found, keys
from simcore.strategies.base import Choice, Found, Ranked, Search
from simcore.strategies.cells import Cells
from simcore.strategies.engine import exact, ranking, visiting
from simcore.strategies.engine.estimating import (
    Sample,
    cells_to_try,
    sample_size,
    visits_pay,
    worth_trying,
)
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.partition import Partition
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.simd import Simd


@dataclass(frozen=True)
class _Prepared:
    """Does the job with the codes and cells that choosing has already made."""

    scan: Scan
    partition: Partition | None = None
    probes: int | None = None

    def top_k(self, search: Search, k: int) -> Ranked:
        if self.partition and self.probes:
            return visiting.top_k(self.scan, self.partition.visits(self.probes), k)
        return keys.unpack(exact.best_keys(self.scan, k, self.partition), search.workers)

    def pairs(self, search: Search, threshold: float) -> Found:
        if self.partition and self.probes:
            visits = self.partition.visits(self.probes)
            return visiting.pairs(self.scan, visits, threshold, search.memory)
        return exact.pairs(self.scan, threshold, search.memory)


def choose(search: Search, job: str, goal: float, recall: float) -> Choice:
    k = int(goal) if job == "top-k" else 0
    cells = cells_to_try(*search.shape)
    if not worth_trying(search.shape[0], search.pair_count, search.dim, k, cells):
        return Choice(Simd(), 1.0)
    scan = exact.cheapest_scan(search, None if k else goal, k)
    if scan.members.kind != BYTES:
        if not k:  # so many pairs are wanted that finding them is not the cost
            return Choice(Simd(), 1.0, _Prepared(scan))
        scan = Scan.of_bytes(search)
    sample = _true_neighbors(search, scan, k) if k else _true_pairs(search, scan, goal)
    if not sample.could_show(recall):
        return Choice(Simd(), 1.0, _Prepared(scan))

    partition = Partition.train(scan, cells, seed=0)
    nearest = (partial(partition.nearest_cells, side) for side in (scan.visitors, scan.members))
    reached = sample.fewest_probes(recall, cells, search.symmetric, *nearest)
    if reached is None or not visits_pay(reached[0], cells, search.symmetric, k):
        return Choice(Simd(), 1.0, _Prepared(scan, partition))
    probes, estimate = reached
    return Choice(Cells(cells, probes), estimate, _Prepared(scan, partition, probes))


def _true_neighbors(search: Search, scan: Scan, k: int) -> Sample:
    copies = np.ones(search.shape[1], np.int64) if search.copies is None else search.copies
    size = sample_size(search.shape[0])
    rows: Ints
    if search.symmetric:
        draws = np.random.default_rng(4).choice(copies.sum(), size, replace=False)
        rows = np.searchsorted(np.cumsum(copies), draws, side="right")
    else:
        rows = search.query_rows.sample(size, seed=4)
    partners = keys.ids_of(ranking.nearest_of(replace(scan, label=None), k, rows))
    own_copies = (copies[rows, None] - 1) if search.symmetric else 0
    before = own_copies + np.cumsum(copies[partners], axis=1) - copies[partners]
    return Sample.of_neighbors(rows, partners, np.clip(k - before, 0, copies[partners]), k)


def _true_pairs(search: Search, scan: Scan, threshold: float) -> Sample:
    rows = search.query_rows.sample(2 * sample_size(search.shape[0]), seed=4)
    some = replace(scan, visitors=scan.visitors.select(rows), label=None)
    floors = Lists.fixed(np.full(len(rows), threshold, np.float32))
    parts = some.find(some.everything(), floors, threshold, found.PairCounter(search.memory))
    owners, partners, _ = found.in_order(found.join(parts))
    return Sample.of_pairs(rows, owners, partners, search.symmetric)
