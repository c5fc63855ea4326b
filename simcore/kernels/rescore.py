"""Exact scores for lists of candidates."""

import numpy as np

from simcore.kernels.compiler import kernel
from simcore.kernels.panels import Side, cosine_near_one, source_row, tile_cosine
from simcore.kernels.primitives import address, insert_key, make_key, prefetch

_AHEAD = 4


@kernel()
def rescore(
    queries: Side, corpus: Side, rows: np.ndarray, candidates: np.ndarray, lists: np.ndarray, k: int
) -> None:
    """Offer each row its candidates, of which any that are -1 come last."""
    row_bytes = corpus.source.strides[0]
    for place in range(len(rows)):
        i, ids = rows[place], candidates[place]
        for slot in range(-_AHEAD, len(ids)):
            if slot + _AHEAD < len(ids) and ids[slot + _AHEAD] >= 0:
                prefetch(source_row(corpus, ids[slot + _AHEAD]), row_bytes)
            if slot < 0 or ids[slot] < 0:
                continue
            score = tile_cosine(queries, i, corpus, ids[slot])
            if score == 1:
                score = cosine_near_one(queries, i, corpus, ids[slot])
            key = make_key(score, ids[slot])
            if key < lists[i, k]:
                insert_key(address(lists, i), lists.strides[0], key)
