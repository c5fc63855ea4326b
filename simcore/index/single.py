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
    dim, searches, best = segments[0].rows.dim, [], Lists.ranked(1, k).slots
    values, inverse_norm = np.ones(dim, np.float32), np.ones(1, np.float32)
    block = as_floats(Source.of(Rows(values[None], np.zeros(1, np.int32), inverse_norm)), Workers())
    for segment in segments:
        if not (make := segment.plan.single_query(segment.plan.encode(segment.source, Workers()))):
            return None
        searches.append(make(block, best, k, segment.naming()))
    ids, scores = np.empty((1, k), np.int64), np.empty((1, k), np.float32)
    unpack = kernels.compiler.bound(kernels.single.unpack, best, ids, scores)
    shape = 1, sum(len(segment.rows) for segment in segments)
    fields = vars(Neighbors(ids, scores, shape, spec, recall, 0, True))
    shapes, (least, most) = ((dim,), (1, dim)), SAFE_SQUARES

    def search(query: np.ndarray) -> Neighbors | None:
        if query.shape not in shapes:
            return None
        if (kind := query.dtype.char) != "f" and not (
            kind in "ed" and float(np.abs(query).max()) < 1e30
        ):
            return None
        values[...] = query
        square = float(np.vdot(values, values) if dim <= 512 else squared_norms(values[None])[0])
        if not least <= square <= most:
            return None
        inverse_norm[0] = 1 / math.sqrt(square)
        try:
            for each in searches:
                each()
        finally:  # which empties the list for the next query
            full = unpack()
        # A frozen dataclass takes a microsecond to make in the usual way.
        answer = object.__new__(Neighbors)
        answer.__dict__.update(fields, ids=ids.copy(), scores=scores.copy())
        return answer if full else None

    return search
