from dataclasses import dataclass
from typing import ClassVar

from simcore.strategies import finishing
from simcore.strategies.base import Choice, Ranked, Search, Strategy
from simcore.strategies.chunked import Chunked


@dataclass(frozen=True)
class Peer(Strategy):
    """Define `neighbors`. The library gets unit rows, each distinct one once, as simcore's do."""

    peer: ClassVar[bool] = True
    collapses: ClassVar[bool] = True
    fewest_rows: ClassVar[int] = 1
    """Below this the library cannot build its index, and `chunked` answers in its place."""

    def neighbors(self, search: Search, count: int) -> Ranked:
        """Raw results: the row itself and -1 may appear, and a NaN score is worked out later."""
        raise NotImplementedError

    def choose(self, search: Search, job: str, goal: float) -> Choice:
        if search.shape[1] < self.fewest_rows:
            return Choice(Chunked(), 1.0)
        return super().choose(search, job, goal)

    def top_k(self, search: Search, k: int) -> Ranked:
        raw = self.neighbors(search, finishing.fetch_count(search, k, self.exact))
        return finishing.finish_top_k(search, k, raw, self.exact)
