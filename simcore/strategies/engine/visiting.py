"""The jobs over a chosen part of the pairs, as cells and buckets do them."""

from collections.abc import Iterable

import numpy as np

from simcore.strategies import found, keys
from simcore.strategies.base import Found, Ranked
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Meetings
from simcore.strategies.engine.ranking import nearest_of
from simcore.strategies.engine.scanning import Scan


def best_met(scan: Scan, visits: Iterable[Meetings], k: int) -> Lists:
    """Each row's k best among those it meets, and empty keys if it meets too few."""
    lists = Lists.ranked(scan.shape[0], k)
    for turn, meetings in enumerate(visits):
        (scan.fill if turn else scan.fill_empty)(meetings, lists)
    return lists


def top_k(scan: Scan, visits: Iterable[Meetings], k: int) -> Ranked:
    """A row that meets fewer than k others is compared with them all."""
    best = best_met(scan, visits, k).keys
    if len(short := np.flatnonzero(best[:, -1] == keys.EMPTY)):
        best[short] = nearest_of(scan, k, short)
    return keys.unpack(best, scan.workers)


def pairs(scan: Scan, visits: Iterable[Meetings], threshold: float, memory: int | None) -> Found:
    floors = Lists.fixed(np.full(scan.shape[0], threshold, np.float32))
    counter = found.PairCounter(memory)
    return found.join(
        [part for met in visits for part in scan.find(met, floors, threshold, counter)]
    )
