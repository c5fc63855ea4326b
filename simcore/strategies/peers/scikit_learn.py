from dataclasses import dataclass
from typing import ClassVar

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

    def neighbors(self, search: Search, count: int) -> Ranked:
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(algorithm="brute", metric="cosine").fit(search.corpus)
        distances, ids = index.kneighbors(search.queries, count)
        return ids, 1 - distances

    def pairs(self, search: Search, threshold: float) -> Found:
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(algorithm="brute", metric="cosine").fit(search.corpus)

        def within(queries: Floats, lowest: float) -> Found:
            distances, ids = index.radius_neighbors(queries, 1 - lowest)
            return np.array(list(map(len, ids))), np.concatenate(ids), 1 - np.concatenate(distances)

        return pairs_by_batch(search, threshold, 2048, within)
