"""Finding the fastest way to a recall, from a sample of the job's own rows.

`cells` finds a pair exactly when one of its rows visits the other's cell. So once a sample's true
neighbors are known, the recall at every number of probes can be read off without running any.
"""

from dataclasses import dataclass, replace

import numpy as np

from simcore.kernels.tile import BYTES
from simcore.strategies import found, keys
from simcore.strategies.base import Choice, Found, Ranked, Search
from simcore.strategies.cells import Cells
from simcore.strategies.engine import exact, ranking, visiting
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.partition import Partition, usual_cell_count
from simcore.strategies.engine.scanning import Scan, pair_ns
from simcore.strategies.simd import Simd
from simcore.vectors import Ints

_WORTH_TUNING_NS = 1e8
_SAMPLE_ROWS = 640
_MOST_TRACED = 20_000
# The target should be met nine times in ten, and missed by more than the tolerance almost never.
_LIKELY_ERRORS, _STANDARD_ERRORS = 1.3, 3.5
_TOLERANCE = 0.005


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
    each_ns = pair_ns(BYTES, -(-search.dim // 4))
    cells = usual_cell_count(min(search.shape[1], 4 * search.shape[0]))
    small = search.pair_count * each_ns < _WORTH_TUNING_NS or search.shape[0] < 8 * _SAMPLE_ROWS
    if small or cells < 16 or k > ranking.LONGEST_RANKED_LIST:
        return Choice(Simd(), 1.0)
    scan = exact.cheapest_scan(search, None if k else goal, k)
    if scan.members.kind != BYTES:
        if not k:  # so many pairs are wanted that finding them is not the cost
            return Choice(Simd(), 1.0, _Prepared(scan))
        scan = Scan.of_bytes(search)
    sample = _true_neighbors(search, scan, k) if k else _true_pairs(search, scan, goal)
    if not _could_show(sample, recall):
        return Choice(Simd(), 1.0, _Prepared(scan))

    partition = Partition.train(scan, cells, seed=0)
    most = min(max(1, cells // 5), 255)
    estimates, errors = _recalls(sample, partition, most)
    enough = estimates - _LIKELY_ERRORS * errors >= recall
    enough &= estimates - _STANDARD_ERRORS * errors >= recall - _TOLERANCE
    probes = int(np.argmax(enough)) + 1
    # A pruned exact scan costs at least a third of a plain one; visits cost twice their share.
    if not enough.any() or probes / cells * (1 + search.symmetric) * 2 > (0.6 if k else 0.2):
        return Choice(Simd(), 1.0, _Prepared(scan, partition))
    prepared = _Prepared(scan, partition, probes)
    return Choice(Cells(cells, probes), float(estimates[probes - 1]), prepared)


@dataclass(frozen=True)
class _Sample:
    """True pairs of some sampled rows."""

    rows: Ints
    owners: Ints
    """For each pair, which of `rows` it belongs to."""
    partners: Ints
    weights: np.ndarray
    """For each pair, how many entries of the answer it stands for."""
    totals: np.ndarray
    """For each row, all its entries, with those that cannot be missed."""


def _sample_size(search: Search) -> int:
    return min(max(_SAMPLE_ROWS, search.shape[0] // 1000), 4 * _SAMPLE_ROWS)


def _true_neighbors(search: Search, scan: Scan, k: int) -> _Sample:
    copies = np.ones(search.shape[1], np.int64) if search.copies is None else search.copies
    rows: Ints
    if search.symmetric:
        draws = np.random.default_rng(4).choice(copies.sum(), _sample_size(search), replace=False)
        rows = np.searchsorted(np.cumsum(copies), draws, side="right")
    else:
        rows = search.query_rows.sample(_sample_size(search), seed=4)
    partners = keys.ids_of(ranking.nearest_of(replace(scan, label=None), k, rows))
    own_copies = (copies[rows, None] - 1) if search.symmetric else 0
    before = own_copies + np.cumsum(copies[partners], axis=1) - copies[partners]
    weights = np.clip(k - before, 0, copies[partners])
    owners = np.repeat(np.arange(len(rows)), k)
    return _Sample(rows, owners, partners.ravel(), weights.ravel(), np.full(len(rows), k))


def _true_pairs(search: Search, scan: Scan, threshold: float) -> _Sample:
    rows = search.query_rows.sample(2 * _sample_size(search), seed=4)
    some = replace(scan, visitors=scan.visitors.select(rows), label=None)
    floors = Lists.fixed(np.full(len(rows), threshold, np.float32))
    parts = some.find(some.everything(), floors, threshold, found.PairCounter(search.memory))
    owners, partners, _ = found.in_order(found.join(parts))
    if search.symmetric:
        others = rows[owners] != partners
        owners, partners = owners[others], partners[others]
    # Of a row with very many pairs, a few stand for the rest.
    totals = np.bincount(owners, minlength=len(rows))
    chances = np.minimum(1, _MOST_TRACED / len(rows) / totals[owners])
    kept = np.random.default_rng(4).random(len(owners)) < chances
    owners, partners, weights = owners[kept], partners[kept], 1 / chances[kept]
    return _Sample(rows, owners, partners, weights, np.bincount(owners, weights, len(rows)))


def _unseen_misses(sample: _Sample) -> float:
    """A sample with no miss is not proof of none, so the error allows for one typical pair more."""
    return float(sample.weights.sum() / max(1, np.count_nonzero(sample.weights)) or 1)


def _could_show(sample: _Sample, recall: float) -> bool:
    allowed = (1 - recall + _TOLERANCE) * sample.totals.sum()
    return allowed > 2 * _STANDARD_ERRORS * _unseen_misses(sample)


def _recalls(sample: _Sample, partition: Partition, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The estimated recall and its standard error, at 1 to `most` probes."""
    scan = partition.scan
    rows_cells = partition.nearest_cells(scan.visitors, most, sample.rows)[sample.owners]
    partner_cells = partition.nearest_cells(
        scan.members, most if scan.same_rows else 1, sample.partners
    )
    meets = rows_cells == partner_cells[:, :1]
    if scan.same_rows:
        meets |= partner_cells == rows_cells[:, :1]
    first_met = np.where(meets.any(axis=1), meets.argmax(axis=1), most)
    met = np.bincount(
        sample.owners * (most + 1) + first_met, sample.weights, len(sample.rows) * (most + 1)
    )
    met = met.reshape(len(sample.rows), most + 1)
    missed = met.sum(axis=1, keepdims=True) - np.cumsum(met, axis=1)[:, :most]
    total = sample.totals.sum()
    share = missed.sum(axis=0) / total
    # Rows, not pairs, are the independent draws.
    spread = ((missed - share * sample.totals[:, None]) ** 2).sum(axis=0)
    return 1 - share, np.sqrt(spread + _unseen_misses(sample) ** 2) / total
