from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simcore.core import keys
from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.core.threads import spans
from simcore.engine import found
from simcore.engine.found import Found
from simcore.engine.plan import Plan
from simcore.execution.job import Job
from simcore.strategies import Search, Strategy, finishing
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

    def fit(self, job: Job) -> Plan:
        return Chunked().fit(job) if job.shape[1] < self.fewest_rows else super().fit(job)

    def top_k(self, search: Search, k: int) -> Ranked:
        if search.shape[1] < self.fewest_rows:  # a short block
            return keys.unpack(finishing.exact_keys(search, np.arange(search.shape[0]), k))
        raw = self.neighbors(search, finishing.fetch_count(search, k, self.exact))
        return finishing.finish_top_k(search, k, raw, self.exact)


def pairs_by_batch(
    search: Search, threshold: float, size: int, within: Callable[[Floats, float], Found]
) -> Found:
    """`within(queries, threshold)` gives how many rows each query reaches, their ids and scores."""
    parts = []
    for rows in spans(search.shape[0], size):
        counts, right, scores = within(search.queries[rows], finishing.loosened(threshold))
        left = np.repeat(np.arange(rows.start, rows.stop), counts)
        parts.append(finishing.finish_pairs(search, (left, right, scores), threshold))
        search.counter.add(len(parts[-1][0]))
    return found.join(parts)
