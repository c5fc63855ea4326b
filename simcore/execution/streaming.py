"""Tasks for `simd`: the left rows are held, encoded once, while the right rows pass in chunks.

`room` is how many right rows may be in memory at once.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.mapping import release
from simcore.core.rows import Floats, Rows
from simcore.core.threads import Workers, spans
from simcore.execution.reading import Piece, Reader, Result
from simcore.execution.tasks import Task
from simcore.strategies import found, keys
from simcore.strategies.base import Found
from simcore.strategies.engine import exact, planning
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.scanning import Scan, merge_ascending

_OPENING_ROWS = 960
# A short chunk stays in its core's cache, but it must be worth the Python around it.
_CHUNK_PAIRS = 20_000_000
_CHUNK_ROWS = (960, 16_320)


def improve_lists(
    task: Task, left: Reader, right: Reader, workers: Workers, room: int, *known: keys.Keys
) -> None:
    k, mutual = known[0].shape[1], len(known) > 1
    lists = Lists.ranked(len(task.left), k, known[0])

    def meet(piece: Piece, scan: Scan) -> None:
        scan = replace(scan, first_ids=(task.left.first_id, piece.first_id))
        if not mutual:
            scan.run(scan.everything(), lists, None)
            return
        theirs = known[1][piece.ids_in(task.right)]
        others = Lists.ranked(len(piece), k, theirs)
        scan.run(scan.everything(), lists, others)
        theirs[:] = others.keys
        release(theirs)

    right_floors = keys.scores_of(known[1][:_OPENING_ROWS, -1]) if mutual else None
    _stream(task, left, right, workers, room, lists.floors, right_floors, meet)
    known[0][:] = lists.keys


def passing_pairs(
    task: Task, left: Reader, right: Reader, workers: Workers, room: int, threshold: float
) -> tuple[Found, float]:
    floors = np.full(len(task.left), threshold, np.float32)
    lists, counter = Lists.fixed(floors), found.PairCounter(task.memory)

    def meet(piece: Piece, scan: Scan) -> list[Found]:
        parts = scan.find(scan.everything(), lists, threshold, counter)
        for _, rights, _ in parts:
            rights += piece.ids_in(task.right).start
        return parts

    met = _stream(task, left, right, workers, room, floors, None, meet)
    parts = [part for parts in met for part in parts]
    return task.placed(merge_ascending(parts, len(floors), workers)), 1.0


def _stream(
    task: Task,
    left: Reader,
    right: Reader,
    workers: Workers,
    room: int,
    floors: Floats,
    right_floors: Floats | None,
    meet: Callable[[Piece, Scan], Result],
) -> list[Result]:
    """Plan on the first of the right rows, and scan every chunk in that form."""
    rows = right.piece.rows
    first = rows.start if right.piece.distinct is None else int(right.piece.distinct[0])
    opening = right.part(slice(first, first + min(room, _OPENING_ROWS)))
    rounds = len(right.piece) / len(opening.piece)
    typical_floor = float(np.quantile(floors[:: 1 + len(floors) // 1024], 0.2, method="lower"))
    with blas_threads(1), task.search(left, opening, workers) as search:
        scan = exact.cheapest_scan(search, typical_floor, rounds=rounds)
        scan = planning.pruned(scan, floors, right_floors, rounds)
        results, held = [meet(opening.piece, scan)], scan.visitors

        def meet_chunk(piece: Piece, chunk: Rows) -> Result:
            return meet(piece, Scan(held, held.like(chunk, Workers()), Workers(), scan.rescore))

        size = int(np.clip(_CHUNK_PAIRS // len(floors) // 960 * 960, *_CHUNK_ROWS))
        size = max(1, min(size, min(room, len(rows)) // workers.threads))
        chunks = spans(rows.stop, size, opening.piece.rows.stop)
        return results + right.map(meet_chunk, chunks, workers)
