"""Cutting a job into blocks that fit in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from simcore.core import memory, work
from simcore.core.rows import MAX_ROWS
from simcore.core.source import Source
from simcore.core.threads import spans
from simcore.engine.plan import Plan

if TYPE_CHECKING:
    from simcore.execution.job import Job

_FEWEST_ROWS = 128
_THREAD_BYTES = 1_500_000
"""A thread's panels, and the pages that are mapped beside those that it reads."""
# A short chunk stays in its core's cache, but it must be worth the Python around it.
_CHUNK_PAIRS = 20_000_000
_CHUNK_ROWS = (960, 16_320)

_most_rows: ContextVar[float] = ContextVar("most rows in a block", default=float("inf"))


@contextmanager
def blocks_of(rows: int) -> Iterator[None]:
    """Cut even small jobs, so that checks can reach every path on a few rows."""
    token = _most_rows.set(rows)
    try:
        yield
    finally:
        _most_rows.reset(token)


@dataclass(frozen=True)
class Cut:
    """One block is held, encoded, while other rows stream past it."""

    held_rows: int
    streamed_rows: int
    corpus_rows: int
    grain: int
    width: int
    """How many tasks run at once, each with blocks of its own."""
    left_over: float
    """The bytes of the budget that blocks do not take."""

    @classmethod
    def of(cls, job: "Job", plan: Plan, list_bytes: int, longest: float = float("inf")) -> "Cut":
        """`list_bytes` is what the reducer takes for a row, and `longest` caps a block."""
        (queries, corpus), threads, width = job.shape, job.workers.threads, job.pool.width
        held, streamed = (plan.row_bytes(side) + list_bytes for side in (job.queries, job.corpus))
        budget, longest = min(job.budget, job.pool.budget), min(longest, _most_rows.get())
        whole = held * queries + streamed * corpus * (job.queries is not job.corpus)
        if whole <= 0.85 * budget and width == 1 and max(queries, corpus) <= longest:
            return cls(queries, corpus, corpus, plan.grain, 1, budget - whole)
        if budget < (least := max(_FEWEST_ROWS, plan.grain) * (held + streamed)):
            raise MemoryError(
                f"the smallest blocks need {memory.format_size(least)}, and "
                f"{memory.format_size(max(0, budget))} is left for them; allow more memory"
            )
        room = budget - min(0.3 * budget, threads * _THREAD_BYTES)
        room -= plan.spare if plan.spare < budget and not plan.streams else 0
        share = plan.held_share if job.pool.is_local else 0.5
        rows = max(
            1, int(min(max(room * share, room - streamed * corpus) / held, longest, queries))
        )
        others = int(min((room - held * rows) / streamed, longest, corpus))
        if plan.streams and job.pool.is_local:
            chunk = min(max(_CHUNK_PAIRS // rows // 960 * 960, _CHUNK_ROWS[0]), _CHUNK_ROWS[1])
            others = max(1, min(chunk, others // threads))
        work.note("blocks", "%d rows held, %d streamed", rows, others)
        return cls(rows, others, corpus, plan.grain, width, budget - room)

    def blocks(self, source: Source, start: int = 0) -> list[slice]:
        """Spans to hold, enough to keep every worker busy."""
        return self.even(start, len(source), min(self.held_rows, -(-len(source) // self.width)))

    def even(self, start: int, stop: int, most: int) -> list[slice]:
        """Spans of about one length, at multiples of the grain."""
        if stop - start <= most:
            return [slice(start, stop)] * (start < stop)
        count = -(-(stop - start) // max(self.grain, most - most % self.grain))
        return spans(stop, -(-(stop - start) // (count * self.grain)) * self.grain, start)

    def partners(self, start: int, stop: int) -> list[slice]:
        """Spans to stream. A cluster's lie on one grid, so that each is sent to it only once."""
        if self.width == 1:
            return self.even(start, stop, self.streamed_rows)
        # Halves of its blocks, which its workers can share out evenly.
        most = min(self.streamed_rows, -(-self.corpus_rows // self.width))
        blocks = self.even(0, self.corpus_rows, most)
        halves = (
            half for b in blocks for half in self.even(b.start, b.stop, (b.stop - b.start + 1) // 2)
        )
        parts = (slice(max(start, half.start), min(stop, half.stop)) for half in halves)
        return [part for part in parts if part.start < part.stop]


def float_block_rows(job: "Job", list_bytes: int) -> int:
    """How many rows' floats to hold, while as many queries stream past with their lists."""
    corpus, queries = job.corpus, job.queries
    streamed = job.workers.threads * (queries.chunk_rows * queries.float_bytes + _THREAD_BYTES)
    room = max(job.budget / 2, job.budget - streamed)
    most = max(
        1, int(min(room / (corpus.float_bytes + list_bytes + 24), _most_rows.get(), MAX_ROWS))
    )
    return most if most >= len(corpus) else -(-len(corpus) // -(-len(corpus) // most))
