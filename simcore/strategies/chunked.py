from dataclasses import dataclass
from typing import ClassVar

from simcore.core.rows import Floats
from simcore.strategies.base import Search
from simcore.strategies.tiled import TiledStrategy, products


@dataclass(frozen=True)
class Chunked(TiledStrategy):
    """BLAS tiles over the upper triangle, so that memory does not grow with n²."""

    name: ClassVar[str] = "chunked"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True

    size: int = 1024

    def __post_init__(self) -> None:
        self.check_at_least(1, "size")

    def tile_shape(self, search: Search) -> tuple[int, int]:
        queries, corpus = search.shape
        if search.symmetric:
            # Small inputs are cut in two, to give a second thread something to do.
            return (min(self.size, max(256, -(-corpus // 2))),) * 2
        # A thin tile is made longer, so that its fixed costs stay small.
        height = min(queries, self.size * max(1, min(16, self.size // corpus)))
        return height, self.size * max(1, min(16, self.size // queries))

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        queries, corpus = search.query_rows, search.corpus_rows
        if search.symmetric and rows == columns:
            unit = corpus.unit(rows)
            return products(unit, unit)
        scores = products(queries.values(rows), corpus.values(columns))
        scores *= queries.inverse_norms[rows, None]
        scores *= corpus.inverse_norms[columns]
        return scores
