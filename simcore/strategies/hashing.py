"""What `lsh` and `buckets` share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, get_args

import numpy as np

from simcore.core import memory
from simcore.core.rows import as_rows, read_rows
from simcore.core.threads import Workers
from simcore.strategies.base import Search, Strategy
from simcore.strategies.planes import Codes, PlaneKind, Planes, code_bytes
from simcore.workers import default_threads

if TYPE_CHECKING:
    from simcore.strategies.engine.hamming import Hashed


@dataclass(frozen=True)
class Hashing(Strategy):
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True

    nbits: int | None = None
    rerank: int | None = None
    planes: PlaneKind = "orthogonal"
    center: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        self.check_at_least(1, "nbits")
        self.check_at_least(0, "rerank", "seed")
        if self.planes not in get_args(PlaneKind):
            raise ValueError(f"{self.name}: planes must be one of {', '.join(get_args(PlaneKind))}")

    def candidate_count(self, search: Search, k: int) -> int:
        count = max(32, 5 * k) if self.rerank is None else max(k, self.rerank)
        count = min(count, search.shape[1] - search.symmetric)
        what = f"{count:,} candidates for each of {search.shape[0]:,} rows"
        memory.require(24 * count * search.shape[0], search.memory, what, "lower rerank")
        return count

    def draw(self, search: Search, nbits: int) -> Planes:
        size = nbits * (4 * search.dim + sum(search.shape) / 2 + 1024)
        memory.require(size, search.memory, f"hashing to {nbits:,} bits", "use fewer")
        return Planes.draw(search.corpus_rows, nbits, self.planes, self.center, self.seed)

    def hashed(self, search: Search, nbits: int, tables: int = 0, unsure: int = 0) -> "Hashed":
        from simcore.strategies.engine.hamming import Hashed

        return Hashed.of(search, self.draw(search, nbits), tables, unsure)

    def table_facts(self, vectors: Any, nbits: int, tables: int) -> dict[str, float]:
        """The codes' size, and how rows fall into buckets of equal code, per table."""
        workers = Workers(default_threads())
        rows = read_rows(as_rows(vectors), workers)
        signs = self.draw(Search(rows, rows), nbits * tables).signs(rows, workers, tables)
        sizes = [np.bincount(distinct_codes(codes)[1]) for codes in signs.tables]
        used = sum(map(len, sizes)) / tables
        return {
            "nbits": nbits,
            "index_bytes": len(rows) * tables * code_bytes(nbits),
            "buckets_used": used,
            "bucket_mean": len(rows) / used,
            "bucket_largest": max(int(table.max()) for table in sizes),
        }


def distinct_codes(codes: Codes) -> tuple[Codes, np.ndarray]:
    """The distinct codes, and which of them each row has."""
    width = codes.shape[1]
    whole = codes.view(f"u{width}" if width <= 8 else f"V{width}").ravel()
    distinct, labels = np.unique(whole, return_inverse=True)
    return distinct.view(np.uint8).reshape(-1, width), labels
