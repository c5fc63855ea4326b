"""One thread's search for one query at a time. Each microsecond here is a tenth of the work."""

import math
import threading
from collections.abc import Callable

import numpy as np

from simcore import kernels
from simcore.core.answers import Neighbors
from simcore.core.rows import SAFE_SQUARES, Rows, squared_norms
from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine.encoding import as_floats
from simcore.engine.lists import Lists
from simcore.index.segment import Segment

SingleSearch = Callable[[np.ndarray], Neighbors | None]
"""Gives None for anything but one ordinary vector, or if too few rows were reached."""


class SingleSearches(threading.local):
    def __init__(self) -> None:
        self.by_k: dict[int, SingleSearch | None] = {}


def single_search(
    segments: tuple[Segment, ...], k: int, spec: str, recall: float | None
) -> SingleSearch | None:
    """None unless every segment's plan has such a search."""
    dim, searches = segments[0].rows.dim, []
    values, inverse_norm = np.ones(dim, np.float32), np.ones(1, np.float32)
    block = as_floats(Source.of(Rows(values[None], np.zeros(1, np.int32), inverse_norm)), Workers())
    for segment in segments:
        if not (make := segment.plan.single_query(segment.plan.encode(segment.source, Workers()))):
            return None
        searches.append(make(block, k, segment.naming()))
    empty, shapes, size = Lists.ranked(1, k).slots, ((dim,), (1, dim)), (1, k)
    unpack = kernels.compiler.bound(
        kernels.single.unpack, empty, np.empty(size, "i8"), np.empty(size, "f4")
    )
    shape, (least, most) = (1, sum(len(segment.rows) for segment in segments)), SAFE_SQUARES

    def search(query: np.ndarray) -> Neighbors | None:
        if query.shape not in shapes:
            return None
        if (kind := query.dtype.char) != "f" and not (
            kind in "ed" and float(np.abs(query).max()) < 1e30
        ):
            return None
        values[:] = query
        square = float(np.vdot(values, values) if dim <= 512 else squared_norms(values[None])[0])
        if not least <= square <= most:
            return None
        inverse_norm[0] = 1 / math.sqrt(square)
        best, ids, scores = empty.copy(), np.empty(size, np.int64), np.empty(size, np.float32)
        for each in searches:
            each(best)
        return (
            Neighbors(ids, scores, shape, spec, recall, 0, True)
            if unpack(best, ids, scores)
            else None
        )

    return search
