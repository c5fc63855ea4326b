from dataclasses import dataclass, replace
from typing import Any, ClassVar

from simcore.engine.plan import Plan
from simcore.execution.job import Job
from simcore.strategies.base import METHODS
from simcore.strategies.hashing import HammingPlan, Hashing
from simcore.strategies.simd import Simd


@dataclass(frozen=True)
class Lsh(Hashing):
    """Sign bits of random hyperplanes, ranked by Hamming distance; the nearest are rescored."""

    name: ClassVar[str] = "lsh"
    jobs: ClassVar[tuple[str, ...]] = tuple(METHODS)

    nbits: int = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.planes == "cross-polytope":
            raise ValueError("lsh ranks sign bits; planes=cross-polytope is for buckets")

    def fit(self, job: Job) -> Plan:
        if job.kind == "matrix" and self.rerank != 0:  # every pair is wanted, so all are rescored
            return replace(Simd().fit(job), spec=self.spec)
        planes = self.draw_for(job, self.nbits, 1)
        return HammingPlan(planes=planes, rerank=self.rerank, **self.labels)

    def index_facts(self, vectors: Any) -> dict[str, float]:
        return self.table_facts(vectors, self.nbits, tables=1)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        if job == "matrix":
            return ["lsh:nbits=64/256/1024,rerank=0"]
        return ["lsh:nbits=16/64/128/256/512/1024"]
