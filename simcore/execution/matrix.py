"""The matrix, a square at a time."""

from simcore.core.rows import Floats
from simcore.core.threads import progress_bar
from simcore.execution.cutting import even_spans, paired_rows
from simcore.execution.job import Job
from simcore.execution.pools import pool_for
from simcore.execution.tasks import Task, scores_task

_LONGEST_SIDE = 4096


def fill_matrix(job: Job, out: Floats) -> None:
    pool = pool_for(job)
    size = min(_LONGEST_SIDE, paired_rows(job, 0, pool.budget / 2), int((pool.budget / 16) ** 0.5))
    lefts, rights = (
        [side.part(span).as_block() for span in even_spans(len(side), size)] for side in job.sides()
    )
    tasks = [
        Task(scores_task, left, right, job.block_strategy)
        for left in lefts
        for right in rights
        if not job.symmetric or left.rows.start <= right.rows.start
    ]
    with progress_bar(job.label, len(tasks)) as advance:
        for task, scores in pool.results(tasks):
            out[task.left.span, task.right.span] = scores
            if job.symmetric and task.left != task.right:
                out[task.right.span, task.left.span] = scores.T
            advance()
