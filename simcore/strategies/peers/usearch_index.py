from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.threads import spans
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer

_SPARE_CANDIDATES = 6


@dataclass(frozen=True)
class Usearch(Peer):
    """usearch's HNSW graph over rounded rows, with the results rescored."""

    name: ClassVar[str] = "usearch"
    requires: ClassVar[tuple[str, str]] = ("usearch", "peers")

    dtype: Literal["i8", "bf16", "f32"] = "i8"
    links: int = 16
    build_width: int = 48
    width: int = 32

    def __post_init__(self) -> None:
        self.check_at_least(2, "links", "build_width", "width")

    def neighbors(self, search: Search, count: int) -> Ranked:
        from usearch.index import Index

        rows, threads = search.shape[1], search.workers.threads
        index = Index(
            ndim=search.dim,
            metric="cos",
            dtype=self.dtype,
            connectivity=self.links,
            expansion_add=self.build_width,
            expansion_search=self.width,
        )
        index.add(np.arange(rows), search.corpus, threads=threads)
        count = min(rows, count + _SPARE_CANDIDATES)
        matches = index.search(search.queries, count, threads=threads)
        # One query gets a flat list of just its hits; a batch gets padded rows and their lengths.
        hits = np.atleast_2d(matches.keys)
        lengths = np.array(getattr(matches, "counts", [hits.shape[1]]))
        ids = np.full((len(hits), count), -1)
        ids[:, : hits.shape[1]] = hits
        ids[np.arange(count) >= lengths[:, None]] = -1

        def score(chunk: slice) -> np.ndarray:
            return np.vecdot(search.corpus[ids[chunk]], search.queries[chunk, None])

        chunks = spans(len(ids), 1 + (1 << 18) // (count * search.dim))
        return ids, np.concatenate(search.workers.map(score, chunks))

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["usearch:width=16/32/96"] if job == "top-k" else []
