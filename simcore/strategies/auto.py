from dataclasses import dataclass
from typing import ClassVar

from simcore.engine import costs
from simcore.engine.plan import Plan
from simcore.execution.job import Job
from simcore.strategies.base import METHODS, Strategy
from simcore.strategies.chunked import Chunked
from simcore.strategies.graph import cheapest_index
from simcore.strategies.simd import Simd
from simcore.strategies.tuning import cheapest_plan


@dataclass(frozen=True)
class Auto(Strategy):
    """The fastest exact strategy for the input or, given `recall`, the fastest way to reach it."""

    name: ClassVar[str] = "auto"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True
    jobs: ClassVar[tuple[str, ...]] = tuple(METHODS)
    warm_up_rows: ClassVar[int] = 4096

    recall: float | None = None

    def __post_init__(self) -> None:
        if self.recall is not None and not 0 < self.recall <= 1:
            raise ValueError(f"recall must be above 0 and at most 1, not {self.recall}")

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.recall in (None, 1)

    def for_shape(self, shape: tuple[int, int]) -> Strategy:
        if not costs.kernels_pay(shape):
            return _CHUNKED.for_shape(shape)
        return Simd() if self.exact else self

    def fit(self, job: Job) -> Plan:
        if self.recall is None or self.exact or job.kind == "matrix":
            return Simd().fit(job)
        return (cheapest_index if job.kind == "query" else cheapest_plan)(job, self.recall)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        if job == "query":
            return ["auto", "auto:recall=0.9/0.95/0.99"]
        return ["auto:recall=0.9/0.95/0.99"] if job != "matrix" and n >= 20_000 else []


_CHUNKED = Chunked()
