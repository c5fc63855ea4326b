"""Jobs that need most of the matrix, so that no screen would help."""

import numpy as np

from simcore import kernels
from simcore.core import keys, work
from simcore.core.rows import Floats, Ints
from simcore.core.threads import Workers, per_thread, spans
from simcore.engine.encoding import Block
from simcore.engine.lists import Lists
from simcore.engine.scan import Scan

_TASK_PRODUCTS = 2_000_000_000
_STRIP_SCORES = 1 << 21
# Below this many dimensions a score is quicker to work out twice than to store and fetch.
_MIRROR_FROM_DIM = 256
_LARGEST_MIRRORED = 1 << 29


def matrix(queries: Block, corpus: Block, out: Floats, workers: Workers) -> None:
    """The tile's value for every pair of two blocks: for floats, the cosine."""
    mirror, strip = queries is corpus, kernels.panels.ROWS
    capacity, places = kernels.panels.panel_capacity(corpus.width), np.arange(len(corpus))
    height = _TASK_PRODUCTS // (capacity * (100 + corpus.width))
    if workers.threads > 1:
        height = min(height, max(128, len(queries) // 4))
    groups = [
        np.array([rows.start, rows.stop, columns.start, columns.stop])
        for columns in spans(len(corpus), capacity)
        for rows in spans(columns.stop if mirror else len(queries), -(-height // strip) * strip)
    ]
    stage = per_thread(
        lambda: kernels.panels.new_stage(corpus.kind, corpus.width, min(capacity, len(corpus)))
    )

    def fill(group: Ints) -> None:
        sides = queries.side, corpus.side
        kernels.matrix.fill_matrix(*sides, corpus.kind, places, group, mirror, stage(), out)

    workers.map(fill, groups[::-1], "Comparing")


def top_k(scan: Scan, lists: Lists, spare: float) -> None:
    """For a k that is a large share of the rows: select from strips of the matrix."""
    queries, corpus, k, first_id = scan.queries, scan.corpus, lists.k, scan.corpus.ids[0]
    work.note("dense", "k = %d", k)
    whole, size = None, 4 * len(queries) * len(corpus)
    if (
        scan.one_block
        and corpus.width >= _MIRROR_FROM_DIM
        and size <= min(spare, _LARGEST_MIRRORED)
    ):
        matrix(queries, corpus, whole := np.empty((len(corpus),) * 2, np.float32), scan.workers)

    def rank(rows: slice) -> None:
        if whole is None:
            strip = np.empty((rows.stop - rows.start, len(corpus)), np.float32)
            matrix(queries.select(rows), corpus, strip, Workers())
        else:
            strip = whole[rows]
        if scan.self_join:
            own = queries.ids[rows] - first_id
            inside = np.flatnonzero((own >= 0) & (own < len(corpus)))
            strip[inside, own[inside]] = -2
        for part in spans(len(strip), 1 + (1 << 15) // k):
            best = keys.empty(part.stop - part.start, min(len(corpus), k + k // 8))
            kernels.select.select_best(strip[part], k, np.empty(len(corpus) + 1, np.int32), best)
            best.sort(axis=1)
            np.add(best[:, :k], first_id, out=lists.keys[rows][part])

    # A taller strip spends less of its time packing the corpus.
    most = int(min(16 * _STRIP_SCORES, spare / 4 / scan.workers.threads)) // len(corpus)
    height = min(len(queries) // 8, max(192, _STRIP_SCORES // len(corpus)), most)
    scan.workers.map(rank, spans(len(queries), max(kernels.panels.ROWS, height)), "Ranking")
