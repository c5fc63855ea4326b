"""What is worth learning about the whole corpus before its blocks meet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.rows import Ints, Rows, read_rows
from simcore.core.threads import Workers, spans
from simcore.execution.cutting import row_bytes
from simcore.execution.job import Job
from simcore.execution.reading import Piece, Reader, Result
from simcore.strategies.copies import Copies, first_copies, glance, too_few_to_leave_out
from simcore.strategies.moments import Frame

_COPIES_ROW_BYTES = 48
_SAMPLE_ROWS, _SAMPLE_RUNS = 4096, 32
_CHUNK_ROWS = 4096
_FEWEST_QUERIES = 1000


@contextmanager
def naming_the_first_fault(job: Job) -> Iterator[None]:
    """Blocks are not read in order, so on meeting a bad row, look for an earlier one."""
    try:
        yield
    except ValueError:
        in_order = replace(job, workers=Workers())
        try:
            for side in job.readers()[job.symmetric :][::-1]:
                map_rows(in_order, side, None, lambda *_: None)
        except ValueError as first:
            raise first from None
        raise


def find_frame(job: Job, room: int) -> Frame | None:
    """From runs of rows all over the corpus. A few queries would not repay the reading."""
    queries, corpus = job.shape
    if not job.is_simd or queries < _FEWEST_QUERIES:
        return None
    from simcore.strategies.engine.planning import job_frame

    length = max(1, min(_SAMPLE_ROWS, room // 2, corpus) // _SAMPLE_RUNS)
    starts = np.unique(np.linspace(0, corpus - length, _SAMPLE_RUNS, dtype=np.int64)).tolist()
    runs = [slice(start, start + length) for start in starts]
    sample = np.concatenate(job.readers()[1].map(lambda _, rows: rows.unit(), runs, job.workers))
    with blas_threads(1):
        return job_frame(read_rows(sample, job.workers), job.pair_count, job.workers.threads)


def find_copies(job: Job, start: int) -> Copies | None:
    """Identical rows among those from `start` on, if there are enough to be worth leaving out.

    A group too large to hold at once stays as a few groups, which tie with each other.
    """
    count = job.shape[1]
    affordable = _COPIES_ROW_BYTES * count <= job.budget / 5
    if not (job.is_simd or job.route) or not affordable or start >= count:
        return None
    room = int(job.budget / 3 / row_bytes(job.corpus, 0))
    glances, nonzero = np.empty(count, np.uint64), np.ones(count, bool)
    corpus = job.readers()[1]

    def look(piece: Piece, rows: Rows) -> None:
        glances[piece.span], nonzero[piece.span] = glance(rows), rows.inverse_norms > 0

    map_rows(job, corpus, None, look, start)
    suspects = start + _alike_together(glances[start:])
    if too_few_to_leave_out(len(suspects) // 2, nonzero):
        return None
    first = np.arange(count)
    for batch in spans(len(suspects), max(2, room)):
        ids = np.sort(suspects[batch])
        if (among := first_copies(gather(job, corpus, ids), job.workers)) is not None:
            first[ids] = ids[among]
    return Copies.of(first, nonzero) if (first[suspects] != suspects).any() else None


def copies_bytes(copies: Copies | None) -> int:
    return 0 if copies is None else _COPIES_ROW_BYTES * len(copies.group_of)


def _alike_together(glances: np.ndarray) -> Ints:
    """The places of the values that repeat, in order of value."""
    order = np.argsort(glances)
    repeats = np.diff(glances[order]) == 0
    return order[np.r_[repeats, False] | np.r_[False, repeats]]


def gather(job: Job, side: Reader, ids: Ints) -> Rows:
    """These rows, whose ids ascend, in one pass."""
    values = np.empty((len(ids), job.corpus.shape[1]), np.float32)

    def keep(piece: Piece, rows: Rows) -> None:
        values[piece.first_id : piece.first_id + len(piece)] = rows.values()

    map_rows(job, side, ids, keep)
    return read_rows(values, job.workers)


def map_rows(
    job: Job, side: Reader, ids: Ints | None, work: Callable[[Piece, Rows], Result], start: int = 0
) -> list[Result]:
    """Work on the rows from `start`, or on those with these ids, a few at a time."""
    room = int(job.budget / 3 / row_bytes(side.block, 0) / job.workers.threads)
    chunks = spans(len(side.piece), max(1, min(_CHUNK_ROWS, room)), start)
    return Reader(replace(side.piece, distinct=ids), side.block).map(work, chunks, job.workers)
