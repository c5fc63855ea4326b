from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer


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

    def neighbors(self, search: Search, count: int) -> Ranked:
        from numba import config
        from pynndescent import NNDescent

        index = NNDescent(
            search.corpus,
            metric="dot",
            n_neighbors=min(max(count, self.degree), search.shape[1]),
            tree_init="leaders",
            random_state=self.seed,
            n_jobs=min(search.workers.threads, config.NUMBA_NUM_THREADS),
            parallel_batch_queries=True,
        )
        if search.symmetric:
            ids, distances = (part[:, :count] for part in index.neighbor_graph)
        else:
            ids, distances = index.query(search.queries, count)
        # It gives every pair with a negative score the same distance.
        return ids, np.where(distances < 1, 1 - distances, np.float32(np.nan))

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["pynndescent:degree=12/15/18/22/30/40"] if job == "top-k" else []
