"""Holding another library's raw results to simcore's promises."""

import numpy as np

from simcore.core import keys
from simcore.core.keys import Ranked
from simcore.core.rows import NEAR_ONE, Floats, Ints
from simcore.engine.found import Found
from simcore.engine.lists import Lists
from simcore.engine.reducers import TopK
from simcore.strategies.chunked import Chunked
from simcore.strategies.default_plan import Search
from simcore.strategies.tiled import TiledPlan

# On wider rows, one long float32 sum can be off by more than 1e-5.
WIDEST_TRUSTED = 4096


def fetch_count(search: Search, k: int, exact: bool) -> int:
    """One more for the row itself, and one more to see whether the k-th is tied."""
    return min(search.shape[1], k + search.symmetric + exact)


def refine(search: Search, left: Ints, right: Ints, scores: Floats) -> Floats:
    """Zero the scores of zero rows, and work out again those that are NaN or near 1."""
    queries, corpus = search.query_rows, search.corpus_rows
    scores = np.maximum(scores, -1, dtype=np.float32)
    if search.dim > WIDEST_TRUSTED:
        scores[:] = np.nan
    if not (queries.inverse_norms.all() and corpus.inverse_norms.all()):
        scores[(queries.inverse_norms[left] == 0) | (corpus.inverse_norms[right] == 0)] = 0
    doubtful = np.flatnonzero(~(scores <= NEAR_ONE))
    scores[doubtful] = search.cosines(left[doubtful], right[doubtful])
    return scores


def finish_top_k(search: Search, k: int, raw: Ranked, exact: bool) -> Ranked:
    """Sort raw neighbors without the row itself; redo rows that are short, or cut within a tie."""
    ids, scores = np.asarray(raw[0], np.int64), raw[1]
    rows = np.broadcast_to(np.arange(len(ids))[:, None], ids.shape)
    real = (ids >= 0) & (ids < search.shape[1])
    if search.symmetric:
        real &= ids != rows
    lists = keys.empty(*ids.shape)
    lists[real] = keys.pack(ids[real], refine(search, rows[real], ids[real], scores[real]))
    lists.sort(axis=1)
    again = (lists[:, k - 1] == keys.EMPTY) | (lists[:, 1:k] == lists[:, : k - 1]).any(axis=1)
    if exact and ids.shape[1] < search.shape[1]:
        last, next_best = keys.scores_of(lists[:, k - 1 : k + 1]).T
        # Near 1, rounding may have put the library's own ranking out of order.
        again |= (last == next_best) | (last > NEAR_ONE)
    lists = lists[:, :k]
    if len(redone := np.flatnonzero(again)):
        lists[redone] = exact_keys(search, redone, k)
    return keys.unpack(lists)


def exact_keys(search: Search, rows: Ints, k: int) -> keys.Keys:
    """The k best of some of the queries, by BLAS."""
    reducer, corpus = TopK.of(Lists.ranked(len(rows), k + search.symmetric)), search.corpus_block
    plan = TiledPlan(strategy=Chunked(), spare=search.memory)
    plan.search(search.query_block.select(rows), corpus, reducer, search.workers)
    found = reducer.lists.keys - corpus.ids[0]
    return keys.without_self(found, rows) if search.symmetric else found


def loosened(threshold: float) -> float:
    """A threshold to give a library, so that rounding and `>` lose no pair."""
    return threshold - 2e-5


def finish_pairs(search: Search, raw: Found, threshold: float) -> Found:
    left, right, scores = raw
    if search.symmetric:
        once = left < right
        left, right, scores = left[once], right[once], scores[once]
    scores = refine(search, left, right, scores)
    reached = scores >= threshold
    return left[reached], right[reached], scores[reached]
