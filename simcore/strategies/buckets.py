import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from simcore.core.rows import as_rows
from simcore.strategies import keys
from simcore.strategies.base import Found, Ranked, Search
from simcore.strategies.hashing import Hashing

if TYPE_CHECKING:
    from simcore.strategies.engine.hamming import Hashed
    from simcore.strategies.engine.meetings import Meetings

_BUCKET_ROWS = 128


@dataclass(frozen=True)
class Buckets(Hashing):
    """Hash tables keyed by sign bits; a row searches its bucket and those within `radius` bits.

    With `probes`, only that many of a row's least sure bits may differ. `rerank=auto` compares a
    row exactly with all that it meets; a number rescores only that many of the nearest codes.
    """

    name: ClassVar[str] = "buckets"

    tables: int = 16
    radius: int = 1
    probes: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_at_least(1, "tables", "probes")
        self.check_at_least(0, "radius")

    def top_k(self, search: Search, k: int) -> Ranked:
        from simcore.strategies.engine import ranking, visiting
        from simcore.strategies.engine.scanning import Scan

        count = self.candidate_count(search, k)
        hashed, visits = self._visits(search)
        if self.rerank is None:
            lists = visiting.best_met(Scan.of_bytes(search), visits, k)
        else:
            lists = visiting.best_met(hashed.scan(), visits, count)
        short = np.flatnonzero(lists.keys[:, k - 1] == keys.EMPTY)
        if len(short):
            nearest = ranking.nearest_of(hashed.scan(), count, short)
            if self.rerank is None:
                hashed.rescore_into(lists, short, nearest)
            else:
                lists.keys[short] = nearest
        if self.rerank is None:
            return keys.unpack(lists.keys, search.workers)
        return hashed.top_k(lists.keys, k, rescored=self.rerank > 0)

    def pairs(self, search: Search, threshold: float) -> Found:
        from simcore.strategies.engine import visiting
        from simcore.strategies.engine.scanning import Scan

        hashed, visits = self._visits(search)
        if self.rerank is not None:
            return hashed.pairs(visits, threshold, rescored=self.rerank > 0)
        scan = Scan.of_bytes(search)
        return visiting.pairs(scan, visits, threshold, search.memory)

    def index_facts(self, vectors: Any) -> dict[str, float]:
        return self.table_facts(vectors, self._bits(as_rows(vectors).shape[0]), self.tables)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return {"top-k": ["buckets:tables=4/16/32"], "pairs": ["buckets:tables=1/2/4"]}.get(job, [])

    def _bits(self, rows: int) -> int:
        return self.nbits or max(1, round(math.log2(max(1, rows) / _BUCKET_ROWS)))

    def _visits(self, search: Search) -> "tuple[Hashed, Iterator[Meetings]]":
        from simcore.strategies.engine.tables import bucket_visits

        nbits = self._bits(search.shape[1])
        unsure = self.probes if self.probes and self.probes < nbits else 0
        hashed = self.hashed(search, nbits * self.tables, self.tables, unsure)
        return hashed, bucket_visits(hashed, self.radius)
