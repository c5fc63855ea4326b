from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.engine.found import Found
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer, pairs_by_batch


@dataclass(frozen=True)
class ScikitLearn(Peer):
    """scikit-learn's `cosine_similarity` and brute-force `NearestNeighbors`."""

    name: ClassVar[str] = "sklearn"
    exact: ClassVar[bool] = True
    requires: ClassVar[tuple[str, str]] = ("sklearn", "peers")

    def matrix(self, search: Search, out: Floats) -> Floats:
        """As the library returns it: another pass over the matrix would count against its time."""
        from sklearn.metrics.pairwise import cosine_similarity

        return cosine_similarity(search.queries, None if search.symmetric else search.corpus)

    def build(self, corpus: Floats, threads: int) -> Any:
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(algorithm="brute", metric="cosine").fit(corpus)

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        distances, ids = index.kneighbors(queries, count)
        return ids, 1 - distances

    def pairs(self, search: Search, threshold: float) -> Found:
        index = self.index_of(search)

        def within(queries: Floats, lowest: float) -> Found:
            distances, ids = index.radius_neighbors(queries, 1 - lowest)
            return np.array(list(map(len, ids))), np.concatenate(ids), 1 - np.concatenate(distances)

        return pairs_by_batch(search, threshold, 2048, within)
