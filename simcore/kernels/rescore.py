"""Exact scores for lists of candidates."""

import numpy as np

from simcore.kernels.compiler import kernel
from simcore.kernels.layout import Side
from simcore.kernels.panels import cosine, source_row
from simcore.kernels.primitives import address, insert_key, key_score, make_key, prefetch

_AHEAD = 4


@kernel()
def rescore(
    queries: Side,
    corpus: Side,
    rows: np.ndarray,
    candidates: np.ndarray,
    width: int,
    margin: float,
    lists: np.ndarray,
    k: int,
    waiting: np.ndarray,
) -> int:
    """Offer each of `rows` those of its candidates that are in `corpus`, whose ids are consecutive.

    Candidates are ranked lists of `width`. Those more than `margin` below the k-th are passed over.
    `waiting` is scratch for all the pairs. Returns how many were rescored.
    """
    count, first = 0, corpus.ids[0]
    for place in range(len(rows)):
        if place + _AHEAD < len(rows):
            prefetch(address(candidates, rows[place + _AHEAD]), candidates.strides[0])
        keys = candidates[rows[place], 1 : 1 + width]
        lowest = key_score(keys[min(k, len(keys)) - 1]) - margin
        for slot in range(len(keys)):
            j = np.int32(keys[slot]) - first
            waiting[count, 0], waiting[count, 1] = rows[place], j
            count += (j >= 0) & (j < len(corpus.ids)) & (key_score(keys[slot]) >= lowest)
    row_bytes = corpus.source.strides[0]
    for place in range(count):
        ahead = place + _AHEAD
        if ahead < count:
            prefetch(source_row(corpus, waiting[ahead, 1]), row_bytes)
            if waiting[ahead, 0] != waiting[ahead - 1, 0]:
                prefetch(source_row(queries, waiting[ahead, 0]), row_bytes)
                prefetch(address(lists, waiting[ahead, 0]), 8 * k + 8)
        i, j = waiting[place, 0], waiting[place, 1]
        key = make_key(cosine(queries, i, corpus, j), first + j)
        if key < lists[i, k]:
            insert_key(address(lists, i), lists.strides[0], key)
    return count
