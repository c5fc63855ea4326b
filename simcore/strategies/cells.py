from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from simcore.core.rows import as_rows
from simcore.strategies.base import Found, Ranked, Search, Strategy

if TYPE_CHECKING:
    from simcore.strategies.engine.meetings import Meetings
    from simcore.strategies.engine.scanning import Scan


@dataclass(frozen=True)
class Cells(Strategy):
    """k-means cells; each row is compared exactly with the rows of its nearest few."""

    name: ClassVar[str] = "cells"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True

    cells: int | None = None
    probes: int = 16
    seed: int = 0

    def __post_init__(self) -> None:
        self.check_at_least(1, "cells", "probes")
        self.check_at_least(0, "seed")

    def top_k(self, search: Search, k: int) -> Ranked:
        from simcore.strategies.engine import visiting

        return visiting.top_k(*self._visits(search), k)

    def pairs(self, search: Search, threshold: float) -> Found:
        from simcore.strategies.engine import visiting

        return visiting.pairs(*self._visits(search), threshold, search.memory)

    def index_facts(self, vectors: Any) -> dict[str, float]:
        count, dim = as_rows(vectors).shape
        return {"index_bytes": count * (dim + 16 + 4 * self.probes)}

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        probes = {"top-k": (2, 4, 8, 16, 32, 64), "pairs": (1, 2, 4)}.get(job, ())
        return [
            f"cells:probes={count}" for count in probes if count == probes[0] or 256 * count < n
        ]

    def _visits(self, search: Search) -> "tuple[Scan, Iterator[Meetings]]":
        from simcore.strategies.engine.partition import Partition, usual_cell_count
        from simcore.strategies.engine.scanning import Scan

        scan = Scan.of_bytes(search)
        cells = self.cells or usual_cell_count(search.shape[1])
        return scan, Partition.train(scan, cells, self.seed).visits(self.probes)
