"""What is worth learning about the whole corpus before its blocks meet."""

import numpy as np

from simcore.blas import blas_threads
from simcore.blocks.cutting import row_bytes
from simcore.blocks.job import Job
from simcore.blocks.reading import Piece, Reader
from simcore.strategies.copies import Copies, first_copies, glance, too_few_to_leave_out
from simcore.strategies.moments import Frame
from simcore.vectors import Ints, Rows, read_rows
from simcore.workers import spans

_COPIES_ROW_BYTES = 48
_SAMPLE_ROWS, _SAMPLE_RUNS = 4096, 32
_CHUNK_ROWS = 4096
_FEWEST_QUERIES = 1000


def find_frame(job: Job, room: int) -> Frame | None:
    """From runs of rows all over the corpus. A few queries would not repay the reading."""
    queries, corpus = job.shape
    if not job.is_simd or queries < _FEWEST_QUERIES:
        return None
    from simcore.strategies.engine.planning import job_frame

    length = max(1, min(_SAMPLE_ROWS, room // 2, corpus) // _SAMPLE_RUNS)
    starts = np.unique(np.linspace(0, corpus - length, _SAMPLE_RUNS, dtype=np.int64)).tolist()
    runs = [slice(start, start + length) for start in starts]
    sample = np.concatenate(_reader(job).map(lambda _, rows: rows.unit(), runs, job.workers))
    with blas_threads(1):
        pairs = queries * corpus // (1 + job.symmetric)
        return job_frame(read_rows(sample, job.workers), pairs, job.workers.threads)


def find_copies(job: Job, start: int) -> Copies | None:
    """Identical rows among those from `start` on, if there are enough to be worth leaving out.

    A group too large to hold at once stays as a few groups, which tie with each other.
    """
    count = job.shape[1]
    if not job.is_simd or start >= count or _COPIES_ROW_BYTES * count > job.budget / 5:
        return None
    room = int(job.budget / 3 / row_bytes(job.corpus, 0))
    glances, nonzero = np.empty(count, np.uint64), np.ones(count, bool)
    chunks = spans(count, max(1, min(_CHUNK_ROWS, room // job.workers.threads)), start)

    def look(piece: Piece, rows: Rows) -> None:
        glances[piece.span], nonzero[piece.span] = glance(rows), rows.inverse_norms > 0

    _reader(job).map(look, chunks, job.workers)
    suspects = start + _alike_together(glances[start:])
    if too_few_to_leave_out(len(suspects) // 2, nonzero):
        return None
    first = np.arange(count)
    for batch in spans(len(suspects), max(2, room)):
        ids = np.sort(suspects[batch])
        if (among := first_copies(_gather(job, ids, chunks), job.workers)) is not None:
            first[ids] = ids[among]
    return Copies.of(first, nonzero) if (first[suspects] != suspects).any() else None


def copies_bytes(copies: Copies | None) -> int:
    return 0 if copies is None else _COPIES_ROW_BYTES * len(copies.group_of)


def _alike_together(glances: np.ndarray) -> Ints:
    """The places of the values that repeat, in order of value."""
    order = np.argsort(glances)
    repeats = np.diff(glances[order]) == 0
    return order[np.r_[repeats, False] | np.r_[False, repeats]]


def _gather(job: Job, ids: Ints, chunks: list[slice]) -> Rows:
    reader = _reader(job, ids)
    values = np.empty((len(ids), job.corpus.shape[1]), np.float32)

    def keep(piece: Piece, rows: Rows) -> None:
        values[piece.ids_in(reader.piece)] = rows.values()

    reader.map(keep, chunks, job.workers)
    return read_rows(values, job.workers)


def _reader(job: Job, distinct: Ints | None = None) -> Reader:
    return Reader(Piece.of("vectors", job.shape[1], distinct), job.corpus)
