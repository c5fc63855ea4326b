"""Each row's k best under a scan over everything."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simcore.core.rows import Floats, Ints
from simcore.core.threads import spans
from simcore.strategies import keys
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Meetings, one_group
from simcore.strategies.engine.scanning import Scan

LONGEST_RANKED_LIST = 63

# The 23rd best of a sample that holds 14.5 of a row's k best, on average, lies below the k-th
# best for 98 rows in 100, and lets about 1.6·k rows through.
_SAMPLE_RANK = 23
_EXPECTED_IN_SAMPLE = 14.5
_BIN_ROOM = 2.6


def nearest_of(scan: Scan, k: int, visitors: Ints) -> keys.Keys:
    """The k best keys of some of the visitors, among all the members."""
    extra = int(scan.same_rows)
    some = replace(scan, visitors=scan.visitors.select(visitors))
    lists = Lists.ranked(len(visitors), k + extra)
    some.fill_empty(some.everything(), lists)
    return keys.without_self(lists.keys, visitors) if extra else lists.keys


def rank_by_counting(
    scan: Scan, k: int, speed_up: Callable[[Scan, Floats], Scan] = lambda scan, floors: scan
) -> keys.Keys:
    """For a large k, where keeping lists in order would cost more than the scan.

    A sample gives each row a floor, the scan gathers all above it, and one sort finishes. The
    few rows that gather too little or too much are done again with ordered lists.
    """
    visitors, members = scan.shape
    capacity = min(members, int(_BIN_ROOM * k))
    floors = np.full(visitors, -np.inf, np.float32)
    if capacity < members:
        sample = scan.members.rows.sample(round(members * _EXPECTED_IN_SAMPLE / k), seed=3)
        lists = Lists.ranked(visitors, _SAMPLE_RANK)
        scan.run(Meetings(one_group(visitors), one_group(sample)), lists, None)
        floors = lists.floors
    bins = Lists.bins(floors, capacity)
    speed_up(scan, floors).fill(scan.everything(), bins)

    counts, gathered = bins.slots[:, 0], bins.slots[:, 2:]

    def sort(chunk: slice) -> None:
        for row, count in enumerate(counts[chunk].tolist(), chunk.start):
            gathered[row, count:] = keys.EMPTY
        used = gathered[chunk, : max(k, counts[chunk].max())]
        used.partition(k - 1, axis=1)
        used[:, :k].sort(axis=1)

    scan.workers.map(sort, spans(visitors, max(1, (1 << 17) // capacity)))
    best = gathered[:, :k]
    if len(again := np.flatnonzero((counts < k) | (counts > capacity))):
        best[again] = nearest_of(scan, k, again)
    return best
