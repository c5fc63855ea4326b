from dataclasses import dataclass
from typing import ClassVar

from simcore.strategies.base import Choice, Search, Strategy
from simcore.strategies.chunked import Chunked
from simcore.strategies.simd import Simd

# Smaller jobs take BLAS a few milliseconds, far less than loading the kernels would.
_KERNEL_FROM_PAIRS = 2048**2
_KERNEL_FROM_ROWS = 16


@dataclass(frozen=True)
class Auto(Strategy):
    """The fastest exact strategy for the input or, given `recall`, the fastest way to reach it."""

    name: ClassVar[str] = "auto"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True
    jobs: ClassVar[tuple[str, ...]] = ("matrix", "top-k", "pairs")
    warm_up_rows: ClassVar[int] = 4096

    recall: float | None = None

    def __post_init__(self) -> None:
        if self.recall is not None and not 0 < self.recall <= 1:
            raise ValueError(f"recall must be above 0 and at most 1, not {self.recall}")

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.recall in (None, 1)

    def choose(self, search: Search, job: str, goal: float) -> Choice:
        # By the size before collapsing, as a job in blocks would choose.
        rows = search.shape[1] if search.copies is None else int(search.copies.sum())
        exact = fastest_exact((rows if search.symmetric else search.shape[0], rows))
        if self.exact or job == "matrix" or isinstance(exact, Chunked):
            return Choice(exact, 1.0)
        from simcore.strategies.engine import tuning

        assert self.recall is not None
        return tuning.choose(search, job, goal, self.recall)

    def prefers_collapsed(self, search: Search, k: int, distinct: int) -> bool:
        return not self.exact or fastest_exact(search.shape).prefers_collapsed(search, k, distinct)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["auto:recall=0.9/0.95/0.99"] if job != "matrix" and n >= 20_000 else []


def fastest_exact(shape: tuple[int, int]) -> Strategy:
    """Decided by size alone, so that an answer never depends on what the process ran before."""
    large = shape[0] * shape[1] >= _KERNEL_FROM_PAIRS and min(shape) >= _KERNEL_FROM_ROWS
    return Simd() if large else Chunked()
