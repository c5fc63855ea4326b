"""Jobs that need most of the matrix, so that no screen would help."""

import numpy as np

from simcore.core import memory
from simcore.core.rows import Floats, Ints
from simcore.core.threads import Workers, per_thread, spans
from simcore.kernels.matrix import fill_matrix
from simcore.kernels.panels import ROWS, member_capacity, new_stage
from simcore.kernels.select import select_best
from simcore.kernels.tile import FLOATS
from simcore.strategies import keys
from simcore.strategies.base import Ranked, Search
from simcore.strategies.engine.encoding import as_floats

_TASK_PRODUCTS = 2_000_000_000
_STRIP_SCORES = 1 << 21
# Below this many dimensions a score is quicker to work out twice than to store and fetch.
_MIRROR_FROM_DIM = 256
_LARGEST_MIRRORED = 1 << 29


def matrix(search: Search, out: Floats) -> None:
    queries, corpus = as_floats(search.query_rows).side(), as_floats(search.corpus_rows).side()
    capacity = member_capacity(search.dim)
    height = _TASK_PRODUCTS // (capacity * (100 + search.dim))
    if search.workers.threads > 1:
        height = min(height, max(128, search.shape[0] // 4))
    groups = [
        np.array([rows.start, rows.stop, columns.start, columns.stop])
        for columns in spans(search.shape[1], capacity)
        for rows in spans(
            columns.stop if search.symmetric else search.shape[0], -(-height // ROWS) * ROWS
        )
    ]
    stage = per_thread(lambda: new_stage(FLOATS, search.dim))

    def fill(group: Ints) -> None:
        fill_matrix(queries, corpus, group, search.symmetric, stage(), out)

    search.workers.map(fill, groups[::-1], "Comparing")


def top_k(search: Search, k: int) -> Ranked:
    """For a k that is a large share of the rows."""
    queries, corpus = search.shape
    ids, scores = np.empty((queries, k), np.int64), np.empty((queries, k), np.float32)
    size, whole = 4 * queries * corpus, None
    worth_mirroring = (
        search.symmetric and search.dim >= _MIRROR_FROM_DIM and size <= _LARGEST_MIRRORED
    )
    if worth_mirroring and memory.fits(2 * size, search.memory):
        whole = np.empty(search.shape, np.float32)
        matrix(search, whole)

    def rank(rows: slice) -> None:
        if whole is None:
            strip = np.empty((rows.stop - rows.start, corpus), np.float32)
            matrix(Search(search.corpus_rows, search.query_rows.select(rows), Workers()), strip)
        else:
            strip = whole[rows]
        if search.symmetric:
            np.fill_diagonal(strip[:, rows], -2)
        for part in spans(len(strip), 1 + (1 << 15) // k):
            best = keys.empty(part.stop - part.start, min(corpus, k + k // 8))
            select_best(strip[part], k, np.empty(corpus + 1, np.int32), best)
            best.sort(axis=1)
            ids[rows][part], scores[rows][part] = (
                keys.ids_of(best[:, :k]),
                keys.scores_of(best[:, :k]),
            )

    # A taller strip spends less of its time packing the corpus.
    height = max(
        ROWS, min(queries // 8, max(192, _STRIP_SCORES // corpus), 16 * _STRIP_SCORES // corpus)
    )
    search.workers.map(rank, spans(queries, height), "Ranking")
    return ids, scores
