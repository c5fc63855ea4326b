import math
from dataclasses import dataclass
from typing import Any, ClassVar

from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.strategies.peers.base import Peer, padded

_FEWEST_DIMENSIONS = 64


@dataclass(frozen=True)
class _Rabitq(Peer):
    requires: ClassVar[tuple[str, str]] = ("rabitqlib", "peers")

    def search(self, index: Any, queries: Floats, count: int, effort: int, threads: int) -> Ranked:
        queries = padded(queries, _FEWEST_DIMENSIONS)
        ids, distances = index.search(queries, count, effort, num_threads=threads)
        return ids, 1 - distances


@dataclass(frozen=True)
class SymphonyQG(_Rabitq):
    """rabitqlib's SymphonyQG: a graph whose edges carry 1-bit codes of their rows."""

    name: ClassVar[str] = "rabitq-symqg"
    fewest_rows: ClassVar[int] = 65

    degree: int = 32
    build_width: int = 200
    width: int = 50

    def __post_init__(self) -> None:
        self.check_at_least(1, "build_width", "width")
        if self.degree not in (32, 64):
            raise ValueError(f"{self.name}: degree must be 32 or 64, not {self.degree}")

    def build(self, corpus: Floats, threads: int) -> Any:
        from rabitqlib import SymqgIndex

        rows = padded(corpus, _FEWEST_DIMENSIONS)
        settings: Any = {"max_degree": self.degree, "ef_construction": self.build_width}
        index = SymqgIndex(rows.shape[1], metric="ip", seed=0, **settings)
        index.add(rows, num_threads=threads)
        return index

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        return self.search(index, queries, count, self.width, threads)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["rabitq-symqg:width=12/16/20/26/32/50/80/120"] if job == "query" else []


@dataclass(frozen=True)
class RabitqIvf(_Rabitq):
    """rabitqlib's inverted lists of 1-bit codes, rescored from the floats."""

    name: ClassVar[str] = "rabitq-ivf"
    fewest_rows: ClassVar[int] = 64

    cells: int | None = None
    probes: int = 32

    def __post_init__(self) -> None:
        self.check_at_least(1, "cells", "probes")

    def build(self, corpus: Floats, threads: int) -> Any:
        from rabitqlib import IvfIndex

        rows, count = padded(corpus, _FEWEST_DIMENSIONS), len(corpus)
        cells = min(count, self.cells or max(1, min(count // 40, round(2 * math.sqrt(count)))))
        index = IvfIndex(rows.shape[1], cells, nbits=32, metric="ip", seed=0)
        index.add(rows, num_threads=threads)
        return index

    def ask(self, index: Any, queries: Floats, count: int, threads: int) -> Ranked:
        return self.search(index, queries, count, self.probes, threads)

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        return ["rabitq-ivf:probes=16/40/128"] if job in ("top-k", "query") else []
