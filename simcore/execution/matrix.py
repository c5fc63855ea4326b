"""The matrix, a square at a time."""

from typing import Any

import numpy as np

from simcore.core.rows import is_native
from simcore.engine.plan import Plan
from simcore.engine.reducers import Dense
from simcore.execution.cutting import Cut
from simcore.execution.job import Job
from simcore.execution.pools import Round

_LONGEST_SIDE = 4096


def fill_matrix(job: Job, plan: Plan, out: Any, bounded: bool) -> Any:
    """Returns `out`; or, if that is None, a new array. `bounded` keeps it to squares that fit."""
    job = job.annotated(plan)
    cut = Cut.of(job, plan, 0)
    whole = (cut.held_rows, cut.streamed_rows) == job.shape and job.pool.is_local
    if not whole or (out is not None and (bounded or not is_native(out))):
        side = int(min(_LONGEST_SIDE, (min(job.budget, job.pool.budget) / 24) ** 0.5))
        cut = Cut.of(job, plan, 4 * side * job.workers.threads, side)
        out = np.empty(job.shape, np.float32) if out is None else out

    def round_of(rows: slice) -> Round:
        held = job.queries.select(rows)
        later = cut.partners(rows.stop * job.self_join, job.shape[1])
        partners = [(held, rows)] * job.self_join + [
            (job.corpus.select(part), part) for part in later
        ]
        return Round(
            held, [(part, Dense(job.self_join, out, (rows, span))) for part, span in partners]
        )

    for done in job.pool.walk(
        job, plan, cut, map(round_of, cut.blocks(job.queries)), job.pair_count
    ):
        made = done.tasks[0][1]
    assert isinstance(made, Dense)
    return made.out if out is None else out
