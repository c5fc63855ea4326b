from dataclasses import dataclass
from typing import ClassVar

from simcore.strategies.base import Choice, Search, Strategy
from simcore.strategies.chunked import Chunked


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
        return Choice(Chunked(), 1.0)
