"""Cutting a job into blocks that fit in memory, and into tasks of a sensible length."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from simcore.core import memory
from simcore.core.threads import spans
from simcore.execution.job import Job, code_bytes, list_bytes
from simcore.execution.reading import Piece

LONGEST_EXACT_BLOCK = 200_000
"""Keeps batches coming, so that a long job that is stopped has little to redo."""
_FEWEST_BLOCK_ROWS = 256
_PASSING_SHARE = 0.15
_TASK_PAIRS = 20_000_000_000


@dataclass(frozen=True)
class Cut:
    job: Job
    width: int
    """How many tasks run at once."""
    block_rows: int
    room: int
    """How many right rows may be in memory beside a left block."""

    @classmethod
    def of(cls, job: Job, k: int, budget: float, width: int) -> "Cut":
        rows = paired_rows(job, k, budget)
        longest = LONGEST_EXACT_BLOCK if job.strategy.exact else rows
        if not job.streams:
            return cls(job, width, min(rows, longest), min(rows, longest))
        # Each right row is read and encoded again for each left block, so those are made large.
        left, right = row_bytes(job.queries, k), row_bytes(job.corpus, k)
        rows = min(int(budget * (1 - _PASSING_SHARE) / left), longest, job.shape[0])
        return cls(job, width, rows, min(max(1, int((budget - left * rows) / right)), longest))

    def blocks(self, whole: Piece) -> list[Piece]:
        """Enough of them to keep every worker busy."""
        count = round(self.width * len(whole.rows) / max(self.job.shape))
        return [
            whole.part(span).as_block()
            for share in _parts(whole, count)
            for span in even_spans(share.rows.stop, self.block_rows, share.rows.start)
        ]

    def partners(
        self, left: Piece, whole: Piece, blocks: list[Piece], span: slice, met: int | None = None
    ) -> Iterator[Piece]:
        """A span of the right side, which is `whole` or its `blocks`, as a piece for each task.

        A task is planned by the floors that it starts with. So if those come from having `met`
        only a few rows, the first tasks are short.
        """
        if self.job.streams:
            pieces = self._stretches(left, whole.part(span), met)
        else:
            # Two blocks are twice the work of one with itself, so a cluster takes them in halves.
            halves = 2 if self.width > 1 and self.job.symmetric else 1
            pieces = (half for block in blocks for half in _parts(block.part(span), halves))
        return filter(len, pieces)

    def _stretches(self, left: Piece, right: Piece, met: int | None) -> Iterator[Piece]:
        longest = max(4 * len(left.rows), _TASK_PAIRS // len(left.rows))
        start = right.rows.start
        while start < right.rows.stop:
            length = longest if met is None else min(longest, max(self.room, 3 * met))
            yield right.part(slice(start, start + length))
            start += length
            met = None if met is None else met + length


def row_bytes(vectors: Any, k: int) -> float:
    converted = 4 * (vectors.dtype != np.float32)
    floats = vectors.shape[1] * (vectors.dtype.itemsize + converted)
    return floats + code_bytes(vectors) + list_bytes(k)


def paired_rows(job: Job, k: int, budget: float) -> int:
    """The rows in a block, if one from each side must fit."""
    each = row_bytes(job.queries, k) + row_bytes(job.corpus, k)
    if budget < _FEWEST_BLOCK_ROWS * each:
        raise MemoryError(
            f"the smallest blocks need {memory.format_size(_FEWEST_BLOCK_ROWS * each)}, and "
            f"{memory.format_size(max(0, budget))} is left for them; allow more memory"
        )
    return int(budget / each)


def even_spans(stop: int, most: int, start: int = 0) -> list[slice]:
    """Like `spans`, but with no short one at the end."""
    count = max(1, -(-(stop - start) // most))
    return spans(stop, max(1, -(-(stop - start) // count)), start)


def _parts(piece: Piece, count: int) -> list[Piece]:
    """Up to `count` parts that cover it, among which its distinct rows are shared evenly."""
    if not piece.rows:
        return []
    rows = piece.rows if piece.distinct is None else piece.distinct
    inner = {int(rows[len(rows) * part // count]) for part in range(1, count) if len(rows)}
    cuts = sorted({piece.rows.start, *inner, piece.rows.stop})
    return [piece.part(slice(*bounds)) for bounds in pairwise(cuts)]
