"""The first rungs of the ladder. They are here to be compared with, and are never tuned."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simcore.core.rows import Floats
from simcore.strategies.default_plan import Search
from simcore.strategies.tiled import TiledStrategy


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    norms = np.linalg.norm(a) * np.linalg.norm(b)
    return float(np.dot(a, b) / norms) if norms else 0.0


@dataclass(frozen=True)
class Loops(TiledStrategy):
    """A Python double loop: one dot product and two norms for each ordered pair."""

    name: ClassVar[str] = "loops"
    triangular: ClassVar[bool] = False

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        queries = search.query_rows.values(rows).astype(np.float64)
        corpus = search.corpus_rows.values(columns).astype(np.float64)
        return np.array([[cosine(a, b) for b in corpus] for a in queries], np.float32)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return [cls.name] if n <= 1000 else []


@dataclass(frozen=True)
class Half(Loops):
    """The double loop over n(n-1)/2 pairs, mirrored."""

    name: ClassVar[str] = "half"
    triangular: ClassVar[bool] = True

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        if not search.symmetric or rows != columns:
            return super().tile(search, rows, columns)
        vectors = search.corpus_rows.values(rows).astype(np.float64)
        scores = np.zeros((len(vectors), len(vectors)), np.float32)
        for i, a in enumerate(vectors):
            for j in range(i + 1, len(vectors)):
                scores[i, j] = scores[j, i] = cosine(a, vectors[j])
        return scores


@dataclass(frozen=True)
class Matmul(TiledStrategy):
    """One `A @ A.T`, divided by the outer product of the norms.

    In float64, like the loops: a float32 product changes with the number of threads.
    """

    name: ClassVar[str] = "matmul"

    def tile_shape(self, search: Search) -> tuple[int, int]:
        """All the rows, if that fits."""
        side = int(
            min((search.memory / 32) ** 0.5, search.memory / 32 / search.dim, max(search.shape))
        )
        return max(1, side), max(1, side)

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        queries, corpus = search.query_rows, search.corpus_rows
        a = queries.values(rows).astype(np.float64)
        # A separate copy: OpenBLAS's routine for `a @ a.T` crashes on large float64 inputs.
        b = corpus.values(columns).astype(np.float64)
        a_norms, b_norms = (np.linalg.norm(side, axis=1).clip(min=1e-100) for side in (a, b))
        scores = a @ b.T
        scores /= np.outer(a_norms, b_norms)
        return scores.astype(np.float32)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return [cls.name] if n <= 10_000 else []
