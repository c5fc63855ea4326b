import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats, as_rows, sample_ids
from simcore.engine.found import Found
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer, pairs_by_batch


def _faiss(search: Search) -> Any:
    import faiss

    faiss.omp_set_num_threads(search.workers.threads)
    return faiss


@dataclass(frozen=True)
class FaissFlat(Peer):
    """faiss `IndexFlatIP`."""

    name: ClassVar[str] = "faiss-flat"
    exact: ClassVar[bool] = True
    requires: ClassVar[tuple[str, str]] = ("faiss", "peers")

    def neighbors(self, search: Search, count: int) -> Ranked:
        scores, ids = self._index(search).search(search.queries, count)
        return ids, scores

    def pairs(self, search: Search, threshold: float) -> Found:
        index = self._index(search)

        def within(queries: Floats, lowest: float) -> Found:
            bounds, scores, ids = index.range_search(queries, lowest)
            return np.diff(bounds.astype(np.int64)), ids, scores

        return pairs_by_batch(search, threshold, 4096, within)

    def _index(self, search: Search) -> Any:
        index = _faiss(search).IndexFlatIP(search.dim)
        index.add(search.corpus)
        return index


@dataclass(frozen=True)
class FaissLsh(Peer):
    """faiss `IndexLSH` with rotation and trained thresholds, rescored by `IndexRefineFlat`."""

    name: ClassVar[str] = "faiss-lsh"
    requires: ClassVar[tuple[str, str]] = ("faiss", "peers")

    nbits: int = 512
    rerank: int = 50

    def __post_init__(self) -> None:
        self.check_at_least(1, "nbits", "rerank")

    def neighbors(self, search: Search, count: int) -> Ranked:
        faiss = _faiss(search)
        index = faiss.IndexRefineFlat(faiss.IndexLSH(search.dim, self.nbits, True, True))
        index.k_factor = max(1, (self.rerank + search.symmetric + 0.5) / count)
        index.train(search.corpus[sample_ids(search.shape[1], 8192, 0)])
        index.add(search.corpus)
        distances, ids = index.search(search.queries, count)
        return ids, 1 - distances / 2

    def index_facts(self, vectors: Any) -> dict[str, float]:
        return {"index_bytes": as_rows(vectors).shape[0] * math.ceil(self.nbits / 8)}

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["faiss-lsh:nbits=128/256/512/1024"] if job == "top-k" else []


@dataclass(frozen=True)
class FaissIvfpq(Peer):
    """faiss inverted lists of 4-bit fast-scan codes, rescored: `IVF…,PQ…x4fs,RFlat`."""

    name: ClassVar[str] = "faiss-ivfpq"
    requires: ClassVar[tuple[str, str]] = ("faiss", "peers")
    fewest_rows: ClassVar[int] = 64

    cells: int | None = None
    probes: int = 16
    rerank: int = 30

    def __post_init__(self) -> None:
        self.check_at_least(1, "cells", "probes", "rerank")

    def neighbors(self, search: Search, count: int) -> Ranked:
        faiss, rows = _faiss(search), search.shape[1]
        cells = min(rows, self.cells or max(1, min(rows // 40, round(0.8 * math.sqrt(rows)))))
        pieces = min(256, math.ceil(search.dim / 2))
        corpus, queries = search.corpus, search.queries
        if padding := -search.dim % pieces:
            corpus, queries = (np.pad(side, ((0, 0), (0, padding))) for side in (corpus, queries))
        recipe = f"IVF{cells},PQ{pieces}x4fs,RFlat"
        index = faiss.index_factory(corpus.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
        lists = faiss.downcast_index(index.base_index)
        lists.nprobe = self.probes
        lists.cp.min_points_per_centroid = lists.pq.cp.min_points_per_centroid = 1
        index.k_factor = max(1, (self.rerank + 0.5) / count)
        index.train(corpus[sample_ids(rows, max(4096, 64 * cells), 0)])
        index.add(corpus)
        scores, ids = index.search(queries, count)
        return ids, scores

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["faiss-ivfpq:probes=8/16/32/64"] if job == "top-k" else []


@dataclass(frozen=True)
class FaissHnsw(Peer):
    """faiss `IndexHNSWFlat`."""

    name: ClassVar[str] = "faiss-hnsw"
    requires: ClassVar[tuple[str, str]] = ("faiss", "peers")

    links: int = 16
    build_width: int = 40
    width: int = 32

    def __post_init__(self) -> None:
        self.check_at_least(2, "links", "build_width", "width")

    def neighbors(self, search: Search, count: int) -> Ranked:
        faiss = _faiss(search)
        index = faiss.IndexHNSWFlat(search.dim, self.links, faiss.METRIC_INNER_PRODUCT)
        index.hnsw.efConstruction, index.hnsw.efSearch = self.build_width, self.width
        index.add(search.corpus)
        scores, ids = index.search(search.queries, count)
        return ids, scores

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["faiss-hnsw:width=16/32/96"] if job == "top-k" else []
