"""A job as the caller gave it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from simcore.core import memory
from simcore.core.mapping import mapped_root
from simcore.core.rows import Floats, Ints, is_native, read_rows
from simcore.core.threads import Workers
from simcore.execution.headroom import load_libraries, most_that_libraries_take
from simcore.execution.reading import Piece, Reader
from simcore.strategies import Search, Strategy
from simcore.strategies.auto import Auto, fastest_exact
from simcore.strategies.moments import Frame
from simcore.strategies.simd import Simd


class Route(NamedTuple):
    """Cells for the whole corpus, and how many of them each row visits."""

    frame: Frame
    centroids: Floats
    probes: int = 1
    estimated_recall: float | None = None

    @property
    def cells(self) -> int:
        return len(self.centroids)


@dataclass(frozen=True)
class Job:
    kind: str
    corpus: Any
    queries: Any
    """The corpus itself, in a symmetric job."""
    symmetric: bool
    strategy: Strategy
    workers: Workers
    memory: int | None
    executor: Any
    route: Route | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.queries.shape[0], self.corpus.shape[0]

    @property
    def pair_count(self) -> int:
        return self.shape[0] * self.shape[1] // (1 + self.symmetric)

    @property
    def expected_recall(self) -> float | None:
        """Before any task has given its own."""
        return self.route.estimated_recall if self.route else 1.0

    @cached_property
    def budget(self) -> int:
        threads, strategy = self.workers.threads, self.block_strategy
        large = self.memory is None and max(self.shape) > strategy.warm_up_rows
        # With plenty free, the share that is left over covers the libraries.
        if large and memory.available() < 5 * most_that_libraries_take(threads):
            load_libraries(strategy, self.kind, threads)
        return memory.budget(self.memory)

    @property
    def block_strategy(self) -> Strategy:
        """`auto` is settled for the whole job, so that every block rounds its scores alike."""
        if isinstance(self.strategy, Auto) and self.strategy.exact:
            return fastest_exact(self.shape)
        return self.strategy

    @property
    def is_simd(self) -> bool:
        return isinstance(self.block_strategy, Simd)

    @property
    def streams(self) -> bool:
        """Whether a task reads its right rows as it needs them, so that it can take any number."""
        return self.is_simd and self.executor is None

    def left_after(self, budget: float, kept: float) -> float:
        """A task's memory, once the caller has kept some. A cluster's tasks have their own."""
        return budget - kept if self.executor is None else budget

    @property
    def label(self) -> str | None:
        return "Comparing blocks" if self.workers.progress else None

    def sides(self, distinct: Ints | None = None) -> tuple[Piece, Piece]:
        """All of the queries and all of the corpus, of which only `distinct` rows take part."""
        corpus = Piece.of("vectors", self.shape[1], distinct)
        return corpus if self.symmetric else Piece.of("queries", self.shape[0]), corpus

    def readers(self) -> tuple[Reader, Reader]:
        queries, corpus = self.sides()
        return Reader(queries, self.queries), Reader(corpus, self.corpus)

    def whole(self) -> Search:
        corpus = read_rows(self.corpus, self.workers)
        queries = corpus if self.symmetric else read_rows(self.queries, self.workers, "queries")
        return Search(corpus, queries, self.workers, self.memory)

    def runs_whole(self, k: int = 0) -> bool:
        """Whether the job can run here, in one piece."""
        size = self.shape[0] * list_bytes(k)
        for vectors in (self.corpus,) if self.symmetric else (self.corpus, self.queries):
            in_place = is_native(vectors) and mapped_root(vectors) is None
            size += vectors.shape[0] * (code_bytes(vectors) + 4 * vectors.shape[1] * (not in_place))
        if self.memory is None and size <= memory.NEGLIGIBLE:
            return self.executor is None
        return self.executor is None and size <= self.budget


def code_bytes(vectors: Any) -> float:
    """The working memory for a row, beside its floats."""
    return 1.5 * vectors.shape[1] + 128


def list_bytes(k: int) -> int:
    return 64 + 36 * k if k else 0
