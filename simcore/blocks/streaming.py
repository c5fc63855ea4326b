"""Tasks for `simd`: the left rows are held, encoded once, while the right rows pass in chunks.

`room` is how many right rows may be in memory at once.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from simcore.blas import blas_threads
from simcore.blocks.reading import Piece, Reader, Result
from simcore.blocks.tasks import Task
from simcore.strategies import found, keys
from simcore.strategies.base import Found
from simcore.strategies.engine import exact, planning
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.scanning import Scan, merge_ascending
from simcore.vectors import Floats, Rows
from simcore.workers import Workers, spans

_OPENING_ROWS = 960
# A short chunk stays in its core's cache, but it must be worth the Python around it.
_CHUNK_PAIRS = 20_000_000
_CHUNK_ROWS = (960, 16_320)


def improve_lists(
    task: Task, left: Reader, right: Reader, workers: Workers, room: int, *known: keys.Keys
) -> tuple[list[keys.Keys], float]:
    """Offer each score to the left rows' lists and, if they are given too, to the right rows'.

    The lists are changed in place, so there is nothing new to return.
    """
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

    right_floors = keys.scores_of(known[1][:_OPENING_ROWS, -1]) if mutual else None
    _stream(task, left, right, workers, room, lists.floors, right_floors, meet)
    known[0][:] = lists.keys
    return [], 1.0


def better_than(
    task: Task, left: Reader, right: Reader, workers: Workers, room: int, k: int, *last: keys.Keys
) -> tuple[list[keys.Keys], float]:
    """For a worker, which is sent only each list's last key: the neighbors that might enter."""
    # With the id blanked, what is new stands out.
    sides = [np.repeat(side[:, None] | 0xFFFF_FFFF, k, axis=1) for side in last]
    improve_lists(task, left, right, workers, room, *sides)
    for side in sides:
        side[keys.ids_of(side) < 0] = keys.EMPTY
    return sides, 1.0


def passing_pairs(
    task: Task, left: Reader, right: Reader, workers: Workers, room: int, threshold: float
) -> tuple[Found, float]:
    floors = np.full(len(task.left), threshold, np.float32)
    lists, counter = Lists.fixed(floors), found.PairCounter(task.memory)

    def meet(piece: Piece, scan: Scan) -> list[Found]:
        parts = scan.find(scan.everything(), lists, threshold, counter)
        for _, rights, _ in parts:
            rights += piece.first_id
        return parts

    met = _stream(task, left, right, workers, room, floors, None, meet)
    lefts, *rest = merge_ascending([part for parts in met for part in parts], len(floors), workers)
    lefts += task.left.first_id
    return (lefts, *rest), 1.0  # type: ignore[return-value]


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
