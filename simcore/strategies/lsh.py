from dataclasses import dataclass
from typing import Any, ClassVar

from simcore.core.rows import Floats
from simcore.strategies.base import Found, Ranked, Search
from simcore.strategies.hashing import Hashing
from simcore.strategies.simd import Simd


@dataclass(frozen=True)
class Lsh(Hashing):
    """Sign bits of random hyperplanes, ranked by Hamming distance; the nearest are rescored."""

    name: ClassVar[str] = "lsh"

    nbits: int = 512

    def matrix(self, search: Search, out: Floats) -> Floats:
        if self.rerank != 0:  # every pair is wanted, so every pair is rescored
            return Simd().matrix(search, out)
        self.hashed(search, self.nbits).matrix(out)
        return out

    def top_k(self, search: Search, k: int) -> Ranked:
        count = self.candidate_count(search, k)
        hashed = self.hashed(search, self.nbits)
        return hashed.top_k(hashed.nearest(count), k, rescored=self.rerank != 0)

    def pairs(self, search: Search, threshold: float) -> Found:
        return self.hashed(search, self.nbits).pairs(None, threshold, rescored=self.rerank != 0)

    def index_facts(self, vectors: Any) -> dict[str, float]:
        return self.table_facts(vectors, self.nbits, tables=1)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        if job == "matrix":
            return ["lsh:nbits=64/256/1024,rerank=0"]
        return ["lsh:nbits=16/64/128/256/512/1024"]
