"""Graphs whose edges come from neighbor lists, and walks over them from their own rows."""

import numpy as np

from simcore import kernels
from simcore.core import work
from simcore.core.rows import Floats, Ints
from simcore.core.threads import Workers, per_thread, spans
from simcore.engine import costs
from simcore.engine.encoding import Block
from simcore.engine.lists import Lists
from simcore.kernels.layout import aligned, read_only

_NO_SLACKS = np.empty(0, np.float32)


def link(
    lists: Lists,
    codes: Block,
    order: Ints,
    degree: int,
    kept: int,
    workers: Workers,
    slacks: Floats = _NO_SLACKS,
) -> Ints:
    """Edges to up to `kept` of each row's neighbors, and back from them, up to `degree` a row.

    Rows are taken in an `order` that keeps like ones together, and so their neighbors in the cache.
    """
    rows, edges = len(lists), aligned((len(lists), degree), np.int32)
    degrees = np.empty(rows, np.int32)
    workers.map(
        lambda span: kernels.graph.prune(
            codes.side,
            lists.slots,
            order[span],
            slacks,
            kept,
            np.empty(degree + kernels.dots.ROWS_AT_ONCE, "f4"),
            degrees,
            edges,
        ),
        spans(rows, 4096),
    )
    forward, shares = degrees.copy(), spans(rows, -(-rows // workers.threads))

    def add_reverse(share: slice) -> None:
        # The nearest first, since a row that many lead to has room for only some.
        for ranks in (0, kept // 3), (kept // 3, kept):
            kernels.graph.add_reverse(
                order, *ranks, share.start, share.stop, forward, degrees, edges
            )

    workers.map(add_reverse, shares)
    return read_only(edges)


def refine(
    edges: Ints, codes: Block, rows: Ints, places: Ints, width: int, lists: Lists, workers: Workers
) -> None:
    """Walk from each of `rows`, and put the best that it meets at its place in the lists."""
    size = codes.side.words.strides[0]
    walker = per_thread(lambda: kernels.graph.new_walker(edges, size, width, lists.k))

    def walk(span: slice) -> None:
        met = kernels.graph.refine(
            edges, codes.side, walker(), rows[span], places[span], width, lists.slots
        )
        work.count(pairs_screened=met, words_screened=met * codes.width)

    step = costs.LONGEST_TASK_NS / costs.graph_ns(width, size)
    workers.map(walk, workers.shares(len(rows), step), "Refining")
