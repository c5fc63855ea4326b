"""Counting pairs against a memory limit, and putting them in order."""

import itertools

import numpy as np

from simcore import kernels
from simcore.core import memory, ragged
from simcore.core.rows import Floats, Ints
from simcore.core.threads import Workers, spans

Found = tuple[Ints, Ints, Floats]
"""Left rows, right rows and scores."""

# Two int64 ids and a score in the answer, and the parts that it is assembled from.
BYTES_PER_PAIR = 36
_INSTEAD = "raise the threshold, or take the pairs in batches from simcore.iter_pairs"


class TooManyPairs(MemoryError):
    """The answer would not fit; fewer rows at a time might."""


def require_room(count: float, limit: float) -> None:
    """An infinite limit stands for what the system has free."""
    try:
        memory.require(count * BYTES_PER_PAIR, limit, f"an answer of {count:,.0f} pairs", _INSTEAD)
    except MemoryError as error:
        raise TooManyPairs(*error.args) from None


class PairCounter:
    """Stops a job as soon as the pairs found so far can no longer be assembled."""

    def __init__(self, limit: float) -> None:
        self.limit, self._count = limit, np.zeros(1, np.int64)

    def add(self, count: int) -> None:
        self._count += count  # one step for numpy, so threads need no lock
        size = int(self._count[0]) * BYTES_PER_PAIR
        if self.limit == np.inf and size > memory.NEGLIGIBLE:
            self.limit = memory.budget(None)
        if size > self.limit:
            require_room(self._count[0], self.limit)


def join(parts: list[Found]) -> Found:
    if not parts:
        return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)
    if len(parts) == 1:
        return parts[0]
    left, right, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    return left, right, scores


def in_order(parts: list[Found], first: int = 0) -> Found:
    """Sorted by (left, right), each once, with `first` added to the left. It empties `parts`."""
    left, right, scores = join(parts)
    parts.clear()
    codes = (left.astype(np.int64) + first) << 32
    codes |= right
    del left, right
    if not (codes[1:] > codes[:-1]).all():
        # The parts are sorted runs, which the stable sort merges.
        order = np.argsort(codes, kind="stable")
        codes, scores = codes[order], scores[order]
        del order
        fresh = np.r_[True, codes[1:] != codes[:-1]]
        if not fresh.all():
            codes, scores = codes[fresh], scores[fresh]
    return codes >> 32, np.bitwise_and(codes, 0xFFFF_FFFF, out=codes), scores


def merge_ascending(parts: list[Found], rows: range, workers: Workers) -> Found:
    """`in_order` by a counting sort, for parts that hold each row's partners in id order."""
    counts = np.zeros(len(rows), np.int64)
    for left, _, _ in parts:
        kernels.grouping.count_labels(left, counts)
    cursors, total = ragged.starts(counts), counts.sum()
    columns = np.empty(total, np.int64), np.empty(total, np.int64), np.empty(total, np.float32)
    # Each thread takes the rows that hold one share of the pairs, and some of the parts at a time.
    shares = workers.threads if total > 100_000 else 1
    inner = np.searchsorted(cursors, np.arange(1, shares) * total // shares).tolist()
    for batch in spans(len(parts), 64):

        def place(share: tuple[int, int], some: list[Found] = parts[batch]) -> None:
            for part in some:
                kernels.grouping.place_pairs(*part, *share, rows.start, cursors, *columns)

        workers.map(place, list(itertools.pairwise([0, *inner, len(rows)])))
    parts.clear()
    return columns
