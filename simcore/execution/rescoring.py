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
from simcore.engine.encoding import Block, as_floats
from simcore.engine.lists import Lists
from simcore.execution.cutting import float_block_rows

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
    block_rows = float_block_rows(job, lists.slots[0].nbytes * (not lists.in_memory))
    most = min(_MOST_WAITING, costs.LONGEST_TASK_NS / costs.rescore_ns(queries.dim)) / width
    if len(queries) <= queries.chunk_rows:
        queries = queries.loaded(workers)

    def rescore(corpus: Block, rows: Rows, slots: keys.Keys, order: Ints) -> None:
        sides = as_floats(Source.of(rows), Workers()).side, corpus.side
        waiting = np.empty((width * len(order) + 1, 3), np.int32)
        count = kernels.rescore.rescore(*sides, order, slots, width, k, margin, waiting)
        work.count(pairs_rescored=count)
        if corpus.ids[-1] == len(job.corpus) - 1:
            slots[order, 1:] = np.sort(slots[order, 1:], axis=1)

    def meet(corpus: Block, part: slice) -> None:
        asking, slots = queries.select(part), lists.slots[part]
        held = job.self_join and isinstance(asking.ids, range)
        held = held and (asking.ids[0], len(asking)) == (corpus.ids[0], len(corpus))
        if held or asking.in_memory:
            order = np.arange(len(slots)) if labels is None else labels[part].argsort(kind="stable")
            task = partial(rescore, corpus, corpus.rows if held else asking.read(workers), slots)
            parts = [order[some] for some in workers.shares(len(order), most, 256)]
            workers.map(task, parts, "Rescoring" if len(corpus) == len(job.corpus) else None)
        else:
            replace(asking, chunk_rows=min(asking.chunk_rows, 1 + int(most))).map(
                lambda some, rows: rescore(corpus, rows, slots[some], np.arange(len(rows))), workers
            )
        release(slots)

    job.tidy()
    with work.phase("rescoring"):
        for block in map(job.corpus.select, spans(len(job.corpus), block_rows)):
            for part in spans(len(queries), block_rows):
                meet(as_floats(block, workers), part)
            if not block.in_memory:
                block.close()
    return replace(lists, k=k)
