"""Each query's k best among all of a block, by the route that suits k."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simcore.core import keys, work
from simcore.core.rows import Floats, sample_ids
from simcore.core.threads import spans
from simcore.engine.groups import Candidates, one_group
from simcore.engine.lists import LONGEST_RANKED_LIST, Lists
from simcore.engine.reducers import Reducer, TopK
from simcore.engine.scan import Scan

# The 23rd best of a sample that holds 14.5 of a row's k best, on average, lies below the k-th
# best for 98 rows in 100, and lets about 1.6·k rows through.
_SAMPLE_RANK = 23
_EXPECTED_IN_SAMPLE = 14.5
_BIN_ROOM = 2.6


def wants_counting(scan: Scan, reducer: Reducer) -> bool:
    """Whether it has long lists to fill from scratch, where keeping order would cost too much."""
    return (
        isinstance(reducer, TopK)
        and LONGEST_RANKED_LIST < reducer.lists.k < len(scan.corpus)
        and reducer.fresh
    )


def rank_by_counting(
    scan: Scan, lists: Lists, speed_up: Callable[[Scan, Floats], Scan] = lambda scan, _: scan
) -> None:
    """A sample gives each row a cutoff, the scan gathers all above it, and one sort finishes.

    The few rows that gather too little or too much are done again with ordered lists.
    """
    queries, corpus, k = len(scan.queries), len(scan.corpus), lists.k
    capacity = min(corpus, int(_BIN_ROOM * k))
    work.note("counting", "bins of %d", capacity)
    cutoffs = np.full(queries, -np.inf, np.float32)
    if capacity < corpus:
        sample = sample_ids(corpus, round(corpus * _EXPECTED_IN_SAMPLE / k), seed=3)
        sampled = Lists.ranked(queries, _SAMPLE_RANK)
        scan.run(Candidates(one_group(queries), one_group(sample)), sampled, None)
        cutoffs = sampled.cutoffs
    bins = Lists.bins(cutoffs, capacity)
    speed_up(scan, cutoffs).run(scan.everything(), bins, bins if scan.one_block else None)
    counts, gathered = bins.slots[:, 0], bins.slots[:, 2:]

    def sort(chunk: slice) -> None:
        for row, count in enumerate(counts[chunk].tolist(), chunk.start):
            gathered[row, count:] = keys.EMPTY
        used = gathered[chunk, : max(k, counts[chunk].max())]
        used.partition(k - 1, axis=1)
        used[:, :k].sort(axis=1)
        lists.keys[chunk] = used[:, :k]

    scan.workers.map(sort, spans(queries, max(1, (1 << 17) // capacity)))
    if len(again := np.flatnonzero((counts < k) | (counts > capacity))):
        redone = TopK.of(Lists.ranked(len(again), k))
        replace(scan, queries=scan.queries.select(again)).reduce(redone)
        lists.store(again, redone.lists)
