from dataclasses import dataclass
from typing import Any, ClassVar

from simcore.core.rows import Floats, as_rows
from simcore.strategies.base import Found, Ranked, Search, Strategy
from simcore.strategies.copies import too_few_to_leave_out


@dataclass(frozen=True)
class Simd(Strategy):
    """An int8 screen with a proven error bound; the pairs that pass it are rescored in float."""

    name: ClassVar[str] = "simd"
    exact: ClassVar[bool] = True
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True
    warm_up_rows: ClassVar[int] = 4096

    def matrix(self, search: Search, out: Floats) -> Floats:
        from simcore.strategies.engine import dense

        dense.matrix(search, out)
        return out

    def top_k(self, search: Search, k: int) -> Ranked:
        from simcore.strategies.engine import exact

        return exact.top_k(search, k)

    def pairs(self, search: Search, threshold: float) -> Found:
        from simcore.strategies.engine import exact

        return exact.pairs(exact.cheapest_scan(search, threshold), threshold, search.memory)

    def prefers_collapsed(self, search: Search, k: int, distinct: int) -> bool:
        # Its ties are right either way, and long lists cost more to expand than a few copies do.
        copies, nonzero = search.shape[1] - distinct, search.corpus_rows.inverse_norms > 0
        return not too_few_to_leave_out(copies, nonzero, 0.01 if k < 64 else 0.03)

    def index_facts(self, vectors: Any) -> dict[str, float]:
        count, dim = as_rows(vectors).shape
        return {"index_bytes": count * (dim + 16)}
