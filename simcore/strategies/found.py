"""Gathering pairs within a memory limit, and putting them in order."""

import threading

import numpy as np

from simcore.core import memory
from simcore.strategies.base import Found, Search

# Two int64 ids and a score in the answer, and the parts that it is assembled from.
BYTES_PER_PAIR = 36
# A job this small is stopped soon enough by the running count.
_QUICK_PAIRS = 10_000_000
_INSTEAD = "raise the threshold, or take the pairs in batches from simcore.iter_pairs"


class TooManyPairs(MemoryError):
    """The answer would not fit; fewer rows at a time might."""


def require_room(count: float, limit: int | None) -> None:
    try:
        memory.require(count * BYTES_PER_PAIR, limit, f"an answer of {count:,.0f} pairs", _INSTEAD)
    except MemoryError as error:
        raise TooManyPairs(*error.args) from None


class PairCounter:
    """Stops a job as soon as the pairs found so far can no longer be assembled."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._count = 0
        self._lock = threading.Lock()

    def add(self, count: int) -> None:
        with self._lock:
            self._count += count
            if self._limit is None and self._count * BYTES_PER_PAIR > memory.NEGLIGIBLE:
                self._limit = memory.budget(None)
            require_room(self._count, self._limit)


def sampled_share(search: Search, threshold: float) -> float:
    """The share of pairs that reach the threshold, in a sample."""
    rows = search.query_rows.sample(min(256, 1 + search.shape[0] // 16), seed=1)
    columns = search.corpus_rows.sample(512, seed=2)
    reached = search.query_rows.unit(rows) @ search.corpus_rows.unit(columns).T >= threshold - 1e-6
    if search.symmetric:
        reached &= rows[:, None] != columns
    return float(reached.mean())


def refuse_hopeless(search: Search, threshold: float) -> None:
    """Raise before any work if a sample shows that the answer is far too large."""
    if search.pair_count < _QUICK_PAIRS:
        return
    if not memory.fits(search.pair_count * BYTES_PER_PAIR, search.memory):
        share = sampled_share(search, threshold)
        expected = share * search.pair_count
        # A few sampled hits say little, and a near miss is left to the running count.
        if share > 1e-3 and not memory.fits(0.7 * expected * BYTES_PER_PAIR, search.memory):
            require_room(expected, search.memory)


def join(parts: list[Found]) -> Found:
    if not parts:
        return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
    if len(parts) == 1:
        return parts[0]
    left, right, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    return left, right, scores


class Ordered(tuple):
    """Pairs already sorted by (left, right), each once."""


def in_order(found: Found) -> Found:
    """Sort by (left, right) and drop repeats."""
    left, right = (np.asarray(ids, np.int64) for ids in found[:2])
    scores = np.asarray(found[2], np.float32)
    if isinstance(found, Ordered):
        return left, right, scores
    codes = left << 32 | right
    if (codes[1:] > codes[:-1]).all():
        return left, right, scores
    # The parts are sorted runs, which the stable sort merges.
    order = np.argsort(codes, kind="stable")
    codes = codes[order]
    fresh = np.r_[True, codes[1:] != codes[:-1]]
    if not fresh.all():
        codes, order = codes[fresh], order[fresh]
    return codes >> 32, codes & 0xFFFF_FFFF, scores[order]
