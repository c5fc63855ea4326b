from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.strategies import Search
from simcore.strategies.peers.base import Peer


@dataclass(frozen=True)
class SemanticSearch(Peer):
    """sentence-transformers' `semantic_search` and `dot_score`, on the CPU."""

    name: ClassVar[str] = "sentence-transformers"
    exact: ClassVar[bool] = True
    requires: ClassVar[tuple[str, str]] = ("sentence_transformers", "text")

    def matrix(self, search: Search, out: Floats) -> Floats:
        """As the library returns it: another pass over the matrix would count against its time."""
        from sentence_transformers import util

        return util.dot_score(
            *_tensors(search.workers.threads, search.queries, search.corpus)
        ).numpy()

    def build(self, corpus: Floats, threads: int) -> Floats:
        return corpus

    def ask(self, index: Floats, queries: Floats, count: int, threads: int) -> Ranked:
        from sentence_transformers import util

        hits = util.semantic_search(
            *_tensors(threads, queries, index),
            query_chunk_size=1000,
            top_k=count,
            score_function=util.dot_score,
        )
        ids, scores = (
            [[hit[key] for hit in row] for row in hits] for key in ("corpus_id", "score")
        )
        return np.array(ids), np.array(scores, np.float32)


def _tensors(threads: int, queries: Floats, corpus: Floats) -> tuple[Any, Any]:
    import torch

    torch.set_num_threads(threads)
    return torch.from_numpy(queries), torch.from_numpy(corpus)
