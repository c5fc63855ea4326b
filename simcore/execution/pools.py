"""Running pairs of blocks in this process."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from simcore.core.mapping import trim_heap
from simcore.core.source import Source
from simcore.core.threads import Workers, progress_bar
from simcore.engine.encoding import Block
from simcore.engine.plan import Plan
from simcore.engine.reducers import Reducer

if TYPE_CHECKING:
    from simcore.execution.cutting import Cut
    from simcore.execution.job import Job

Advance = Callable[[Source, Source], None]
Annotations = Iterator[tuple[slice, tuple[np.ndarray, ...]]]


class Round(NamedTuple):
    """A block that is held, and the rows that meet it, each with a reducer."""

    held: Source
    tasks: list[tuple[Source, Reducer]]
    tag: Any = None
    holds_corpus: bool = False


def meet(
    plan: Plan, held: Block, rows: Source | None, reducer: Reducer, workers: Workers, flip: bool
) -> None:
    """Search a held block against other rows, or against itself. `flip` makes it the corpus."""
    other = held if rows is None else plan.encode(rows, workers)
    with reducer:
        plan.search(*((other, held) if flip else (held, other)), reducer, workers)


class LocalPool:
    width = 1
    budget = np.inf
    """The memory that one task has, if that is less than the job's."""
    is_local: ClassVar[bool] = True

    def walk(
        self, job: "Job", plan: Plan, cut: "Cut", rounds: Iterable[Round], pairs: float
    ) -> Iterator[Round]:
        """Each round, in order, once its tasks are done. They compare about this many pairs."""
        if (cut.held_rows, cut.streamed_rows) == job.shape and self.is_local:
            job.tidy()
            yield from self._run(plan, rounds, job.workers, lambda *_: None, close=False)
            return
        job.queries.close()
        job.corpus.close()
        trim_heap()
        with progress_bar("Comparing blocks" if job.workers.progress else None, int(pairs)) as bar:

            def advance(held: Source, rows: Source) -> None:
                bar(len(held) * len(rows) / (1 + (rows is held)))

            yield from self._run(plan, rounds, Workers(job.workers.threads), advance, close=True)

    def annotations(
        self, plan: Plan, source: Source, blocks: list[slice], workers: Workers, asks: bool
    ) -> Annotations:
        for span in blocks:
            rows = source.select(span)
            notes = plan.annotate(rows, workers, asks)
            if len(blocks) > 1:
                rows.close()
            yield span, notes

    def _run(
        self, plan: Plan, rounds: Iterable[Round], workers: Workers, advance: Advance, close: bool
    ) -> Iterator[Round]:
        for each in rounds:
            self._run_round(plan, each, workers, advance, close)
            yield each

    def _run_round(
        self, plan: Plan, each: Round, workers: Workers, advance: Advance, close: bool
    ) -> None:
        held = plan.encode(each.held, workers)

        def run(task: tuple[Source, Reducer], workers: Workers = workers) -> None:
            rows, reducer = task
            meet(
                plan, held, None if rows is each.held else rows, reducer, workers, each.holds_corpus
            )
            advance(each.held, rows)
            if rows is not each.held and (close or not rows.in_memory):
                rows.close()

        # After the first, each thread streams short chunks of its own, and none waits for another.
        alone = 1 if plan.streams else len(each.tasks)
        for task in each.tasks[:alone]:
            run(task)
        for _, reducer in each.tasks[alone:]:
            reducer.concurrent = True
        workers.map(lambda task: run(task, Workers()), each.tasks[alone:])
        if close or not each.held.in_memory:
            each.held.close()
