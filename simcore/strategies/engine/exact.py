"""Exact top-k and pairs, on whichever form of the scan is cheapest."""

import numpy as np

from simcore.core.rows import Floats
from simcore.kernels.tile import BYTES, FLOATS
from simcore.strategies import found, keys
from simcore.strategies.base import Found, Ranked, Search
from simcore.strategies.engine import dense, planning, ranking
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.partition import Partition, usual_cell_count
from simcore.strategies.engine.scanning import Scan, merge_ascending
from simcore.strategies.engine.visiting import best_met

_WARM_FROM_PAIRS = 100_000_000
_WARM_FROM_ROWS = 5_000
_WARM_PROBES = 4


def cheapest_scan(search: Search, threshold: float | None, k: int = 0, rounds: float = 1) -> Scan:
    """A scan of int8 codes if screening pays, and else of floats."""
    screens = planning.screen_pays(search, threshold, k, rounds)
    return Scan.of_bytes(search) if screens else Scan.of_floats(search)


def top_k(search: Search, k: int) -> Ranked:
    scan = cheapest_scan(search, None, k)
    if k > ranking.LONGEST_RANKED_LIST and scan.members.kind == FLOATS:
        return dense.top_k(search, k)
    return keys.unpack(best_keys(scan, k), search.workers)


def best_keys(scan: Scan, k: int, partition: Partition | None = None) -> keys.Keys:
    """A large scan starts from what a quick pass over cells finds, so that it can prune."""

    def prune(scan: Scan, floors: Floats) -> Scan:
        return planning.pruned(scan, floors, floors if scan.same_rows else None)

    if k > ranking.LONGEST_RANKED_LIST:
        return ranking.rank_by_counting(scan, k, prune)
    large = scan.everything().pair_count >= _WARM_FROM_PAIRS and min(scan.shape) >= _WARM_FROM_ROWS
    if not large or scan.members.kind != BYTES:
        return best_met(scan, [scan.everything()], k).keys
    partition = partition or Partition.train(scan, usual_cell_count(min(scan.shape)) // 2, 0)
    lists = best_met(scan, partition.visits(_WARM_PROBES), k)
    scan = prune(scan, lists.floors)
    scan.fill(scan.everything(), lists)
    return lists.keys


def pairs(scan: Scan, threshold: float, memory: int | None) -> Found:
    floors = np.full(scan.shape[0], threshold, np.float32)
    scan = planning.pruned(scan, floors, None)
    parts = scan.find(scan.everything(), Lists.fixed(floors), threshold, found.PairCounter(memory))
    return merge_ascending(parts, scan.shape[0], scan.workers)
