"""Exact scores for lists of candidates."""

import numpy as np

from simcore.core.keys import EMPTY
from simcore.kernels.compiler import kernel
from simcore.kernels.intrinsics import address, prefetch
from simcore.kernels.layout import Side
from simcore.kernels.panels import cosine, source_row
from simcore.kernels.ranked import key_score, make_key

_AHEAD = 4


@kernel()
def rescore(
    queries: Side,
    corpus: Side,
    rows: np.ndarray,
    lists: np.ndarray,
    width: int,
    k: int,
    margin: float,
    waiting: np.ndarray,
) -> int:
    """In the lists of `rows`, put cosines in place of the values of those in `corpus`.

    The corpus's ids are consecutive. If they start at 0, candidates past `width`, or more than
    `margin` below the k-th, are first dropped. `waiting` is scratch for all the pairs.
    Returns how many were rescored.
    """
    count, first = 0, corpus.ids[0]
    for place in range(len(rows)):
        prefetch(address(lists, rows[min(place + _AHEAD, len(rows) - 1)]), lists.strides[0])
        keys = lists[rows[place]]
        lowest = key_score(keys[min(k, width)]) - margin
        for slot in range(1, len(keys) if first == 0 else 0):
            keys[slot] = (
                keys[slot] if (slot <= width) & (key_score(keys[slot]) >= lowest) else EMPTY
            )
        for slot in range(1, width + 1):
            j, entry = np.int32(keys[slot]) - first, waiting[np.uint64(count)]
            entry[0], entry[1], entry[2] = rows[place], j, slot
            count += (j >= 0) & (j < len(corpus.ids))
    row_bytes = corpus.source.strides[0]
    for place in range(count):
        if place + 4 * _AHEAD < count:
            prefetch(address(corpus.positions, waiting[place + 4 * _AHEAD, 1]), 1)
            prefetch(address(corpus.inverse_norms, waiting[place + 4 * _AHEAD, 1]), 1)
        ahead = place + _AHEAD
        if ahead < count:
            prefetch(source_row(corpus, waiting[ahead, 1]), row_bytes)
            if waiting[ahead, 0] != waiting[ahead - 1, 0]:
                prefetch(source_row(queries, waiting[ahead, 0]), row_bytes)
        i, j, slot = waiting[place, 0], waiting[place, 1], waiting[place, 2]
        lists[i, slot] = make_key(cosine(queries, i, corpus, j), first + j)
    return count
