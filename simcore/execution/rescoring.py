"""Rescoring lists of candidates where they lie. The corpus is held a block at a time."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from simcore import kernels
from simcore.core import keys, work
from simcore.core.mapping import release
from simcore.core.rows import Ints, Rows
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine import costs
from simcore.engine.encoding import as_floats
from simcore.engine.lists import Lists
from simcore.execution.cutting import float_blocks

if TYPE_CHECKING:
    from simcore.execution.job import Job

_MOST_WAITING = 1 << 16


def rescored(
    job: "Job", span: slice, lists: Lists, k: int, margin: float, labels: Ints | None = None
) -> Lists:
    """For a span of the queries, the k of their candidates that have the best cosines.

    A candidate whose value is more than `margin` below its row's k-th is passed over. Rows with
    one of the `labels` have candidates in common, which stay in the cache if they go together.
    """
    queries, workers, width = job.queries.select(span), job.workers, lists.k
    blocks = float_blocks(job)
    if len(queries) <= queries.chunk_rows:
        queries.read(workers)
    size = costs.LONGEST_TASK_NS * len(blocks) / (width * costs.rescore_ns(queries.dim))
    size = 1 + int(min(size, _MOST_WAITING / width, max(256, len(queries) / workers.threads / 2)))

    def against(held: Source) -> None:
        corpus = as_floats(held, workers)

        def rescore(rows: Source, slots: keys.Keys, order: Ints) -> None:
            sides = as_floats(rows, Workers()).side, corpus.side
            waiting = np.empty((width * len(order) + 1, 3), np.int32)
            count = kernels.rescore.rescore(*sides, order, slots, width, k, margin, waiting)
            work.count(pairs_rescored=count)
            if held.ids[-1] == len(job.corpus) - 1:
                slots[order, 1:] = np.sort(slots[order, 1:], axis=1)

        def streamed(part: slice, rows: Rows) -> None:
            rescore(Source.of(rows), lists.slots[part], np.arange(len(rows)))
            release(lists.slots[part])

        if labels is None or not queries.in_memory:
            replace(queries, chunk_rows=min(size, queries.chunk_rows)).map(streamed, workers)
        else:
            order = np.argsort(labels, kind="stable")
            parts = [order[part] for part in spans(len(order), size)]
            workers.map(partial(rescore, queries, lists.slots), parts, "Rescoring")

    with work.phase("rescoring"):
        for held in map(job.corpus.select, blocks):
            against(held)
            if not held.in_memory:
                held.close()
    return replace(lists, k=k)
