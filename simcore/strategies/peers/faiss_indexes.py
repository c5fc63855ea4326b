import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats, as_rows, sample_ids
from simcore.core.threads import spans
from simcore.engine.found import Found
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer, padded, pairs_by_batch

_BATCH_QUERIES = 4096
"""faiss keeps tables for all the queries of a call at once."""


def _faiss(threads: int) -> Any:
    import faiss

    faiss.omp_set_num_threads(threads)
    return faiss


def _refining(rerank: int, count: int, threads: int) -> Any:
    return _faiss(threads).IndexRefineSearchParameters(k_factor=max(1, (rerank + 0.5) / count))


@dataclass(frozen=True)
class _Faiss(Peer):
    requires: ClassVar[tuple[str, str]] = ("faiss", "peers")

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        _faiss(threads)
        scores, ids = index.search(queries, count)
        return ids, scores


@dataclass(frozen=True)
class FaissFlat(_Faiss):
    """faiss `IndexFlatIP`."""

    name: ClassVar[str] = "faiss-flat"
    exact: ClassVar[bool] = True

    def build(self, corpus: Floats, threads: int) -> Any:
        index = _faiss(threads).IndexFlatIP(corpus.shape[1])
        index.add(corpus)
        return index

    def pairs(self, search: Search, threshold: float) -> Found:
        index = self.index_of(search)

        def within(queries: Floats, lowest: float) -> Found:
            bounds, scores, ids = index.range_search(queries, lowest)
            return np.diff(bounds.astype(np.int64)), ids, scores

        return pairs_by_batch(search, threshold, _BATCH_QUERIES, within)


@dataclass(frozen=True)
class FaissLsh(_Faiss):
    """faiss `IndexLSH` with rotation and trained thresholds, rescored by `IndexRefineFlat`."""

    name: ClassVar[str] = "faiss-lsh"

    nbits: int = 512
    rerank: int = 50

    def __post_init__(self) -> None:
        self.check_at_least(1, "nbits", "rerank")

    def build(self, corpus: Floats, threads: int) -> Any:
        faiss = _faiss(threads)
        index = faiss.IndexRefineFlat(faiss.IndexLSH(corpus.shape[1], self.nbits, True, True))
        index.train(corpus[sample_ids(len(corpus), 8192, 0)])
        index.add(corpus)
        return index

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        distances, ids = index.search(
            queries, count, params=_refining(self.rerank + 1, count, threads)
        )
        return ids, 1 - distances / 2

    def index_facts(self, vectors: Any) -> dict[str, float]:
        return {"index_bytes": as_rows(vectors).shape[0] * math.ceil(self.nbits / 8)}

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["faiss-lsh:nbits=128/256/512/1024"] if job in ("top-k", "query") else []


@dataclass(frozen=True)
class FaissIvfpq(_Faiss):
    """faiss inverted lists of 4-bit fast-scan codes, rescored: `IVF…,PQ…x4fs,RFlat`."""

    name: ClassVar[str] = "faiss-ivfpq"
    fewest_rows: ClassVar[int] = 64

    cells: int | None = None
    probes: int = 16
    rerank: int = 30

    def __post_init__(self) -> None:
        self.check_at_least(1, "cells", "probes", "rerank")

    def build(self, corpus: Floats, threads: int) -> Any:
        faiss, (rows, dim) = _faiss(threads), corpus.shape
        cells = min(rows, self.cells or max(1, min(rows // 40, round(0.8 * math.sqrt(rows)))))
        pieces = min(256, math.ceil(dim / 2))
        corpus = padded(corpus, dim + -dim % pieces)
        recipe = f"IVF{cells},PQ{pieces}x4fs,RFlat"
        index = faiss.index_factory(corpus.shape[1], recipe, faiss.METRIC_INNER_PRODUCT)
        lists = faiss.downcast_index(index.base_index)
        lists.nprobe = self.probes
        lists.cp.min_points_per_centroid = lists.pq.cp.min_points_per_centroid = 1
        index.train(corpus[sample_ids(rows, max(4096, 64 * cells), 0)])
        for span in spans(rows, _BATCH_QUERIES):
            index.add(corpus[span])
        return index

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        params = _refining(self.rerank, count, threads)
        batches = (padded(queries[span], index.d) for span in spans(len(queries), _BATCH_QUERIES))
        scores, ids = zip(
            *(index.search(batch, count, params=params) for batch in batches), strict=True
        )
        return np.concatenate(ids), np.concatenate(scores)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["faiss-ivfpq:probes=8/16/32/64"] if job in ("top-k", "query") else []


@dataclass(frozen=True)
class FaissHnsw(_Faiss):
    """faiss `IndexHNSWFlat`."""

    name: ClassVar[str] = "faiss-hnsw"

    links: int = 16
    build_width: int = 40
    width: int = 32

    def __post_init__(self) -> None:
        self.check_at_least(2, "links", "build_width", "width")

    def build(self, corpus: Floats, threads: int) -> Any:
        faiss = _faiss(threads)
        index = faiss.IndexHNSWFlat(corpus.shape[1], self.links, faiss.METRIC_INNER_PRODUCT)
        index.hnsw.efConstruction, index.hnsw.efSearch = self.build_width, self.width
        index.add(corpus)
        return index

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["faiss-hnsw:width=16/32/96"] if job in ("top-k", "query") else []
