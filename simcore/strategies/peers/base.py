from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simcore.core.rows import Floats
from simcore.core.threads import spans
from simcore.strategies import finishing, found
from simcore.strategies.base import Choice, Found, Ranked, Search, Strategy
from simcore.strategies.chunked import Chunked


@dataclass(frozen=True)
class Peer(Strategy):
    """Define `neighbors`. The library gets unit rows, each distinct one once, as simcore's do."""

    peer: ClassVar[bool] = True
    collapses: ClassVar[bool] = True
    fewest_rows: ClassVar[int] = 1
    """Below this the library cannot build its index, and `chunked` answers in its place."""

    def neighbors(self, search: Search, count: int) -> Ranked:
        """Raw results: the row itself and -1 may appear, and a NaN score is worked out later."""
        raise NotImplementedError

    def choose(self, search: Search, job: str, goal: float) -> Choice:
        if search.shape[1] < self.fewest_rows:
            return Choice(Chunked(), 1.0)
        return super().choose(search, job, goal)

    def top_k(self, search: Search, k: int) -> Ranked:
        raw = self.neighbors(search, finishing.fetch_count(search, k, self.exact))
        return finishing.finish_top_k(search, k, raw, self.exact)


def pairs_by_batch(
    search: Search, threshold: float, size: int, within: Callable[[Floats, float], Found]
) -> Found:
    """`within(queries, threshold)` gives how many rows each query reaches, their ids and scores."""
    counter, parts = found.PairCounter(search.memory), []
    for rows in spans(search.shape[0], size):
        counts, right, scores = within(search.queries[rows], finishing.loosened(threshold))
        left = np.repeat(np.arange(rows.start, rows.stop), counts)
        parts.append(finishing.finish_pairs(search, (left, right, scores), threshold))
        counter.add(len(parts[-1][0]))
    return found.join(parts)
