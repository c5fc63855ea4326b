import threading
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.core.threads import Workers, spans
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

    def build(self, corpus: Floats, threads: int) -> Any:
        from usearch.index import Index

        index = Index(
            ndim=corpus.shape[1],
            metric="cos",
            dtype=self.dtype,
            connectivity=self.links,
            expansion_add=self.build_width,
            expansion_search=self.width,
        )
        index.add(np.arange(len(corpus)), corpus, threads=threads)
        return index, corpus, threading.Lock()

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        graph, corpus, lock = index
        count = min(len(corpus), count + _SPARE_CANDIDATES)
        with lock:  # a search borrows the graph's own working memory
            matches = graph.search(queries, count, threads=threads)
        # One query gets a flat list of just its hits; a batch gets padded rows and their lengths.
        hits = np.atleast_2d(matches.keys)
        lengths = np.array(getattr(matches, "counts", [hits.shape[1]]))
        ids = np.full((len(hits), count), -1)
        ids[:, : hits.shape[1]] = hits
        ids[np.arange(count) >= lengths[:, None]] = -1

        def score(chunk: slice) -> np.ndarray:
            return np.vecdot(corpus[ids[chunk]], queries[chunk, None])

        chunks = spans(len(ids), 1 + (1 << 18) // (count * corpus.shape[1]))
        return ids, np.concatenate(Workers(threads).map(score, chunks))

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["usearch:width=16/32/96"] if job in ("top-k", "query") else []
