import threading
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats, Ints
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer

_one_search = threading.Lock()
"""An index has one table of visited rows."""


@dataclass(frozen=True)
class NnDescent(Peer):
    """pynndescent's neighbor graph, started from leaders."""

    name: ClassVar[str] = "pynndescent"
    requires: ClassVar[tuple[str, str]] = ("pynndescent", "peers")
    fewest_rows: ClassVar[int] = 64
    warm_up_rows: ClassVar[int] = 4096

    degree: int = 30
    seed: int = 0

    def __post_init__(self) -> None:
        self.check_at_least(2, "degree")

    def build(self, corpus: Floats, threads: int, count: int = 0) -> Any:
        from numba import config
        from pynndescent import NNDescent

        return NNDescent(
            corpus,
            metric="dot",
            n_neighbors=min(max(count, self.degree), len(corpus)),
            tree_init="leaders",
            random_state=self.seed,
            n_jobs=min(threads, config.NUMBA_NUM_THREADS),
            parallel_batch_queries=True,
        )

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        with _one_search:
            return _scored(*index.query(queries, count))

    def neighbors(self, search: Search, count: int) -> Ranked:
        if not search.symmetric:
            return super().neighbors(search, count)
        index = self.build(search.corpus, search.workers.threads, count)
        return _scored(*(part[:, :count] for part in index.neighbor_graph))

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["pynndescent:degree=11/12/15/18/22/30/40"] if job == "top-k" else []


def _scored(ids: Ints, distances: Floats) -> Ranked:
    # It gives every pair with a negative score the same distance.
    return ids, np.where(distances < 1, 1 - distances, np.float32(np.nan))
