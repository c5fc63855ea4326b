"""A job as the caller gave it, and how it is cut to fit in memory."""

import mmap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simcore import memory
from simcore.strategies import Search, Strategy
from simcore.strategies.auto import Auto, fastest_exact
from simcore.vectors import is_native, read_rows
from simcore.workers import Workers, spans

_FEWEST_BLOCK_ROWS = 256
_READ_VALUES = 1 << 20


@dataclass(frozen=True)
class Job:
    corpus: Any
    queries: Any
    """The corpus itself, in a symmetric job."""
    symmetric: bool
    strategy: Strategy
    workers: Workers
    memory: int | None
    executor: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.queries.shape[0], self.corpus.shape[0]

    @cached_property
    def budget(self) -> int:
        return memory.budget(self.memory)

    @property
    def block_strategy(self) -> Strategy:
        """`auto` is settled for the whole job, so that every block rounds its scores alike."""
        if isinstance(self.strategy, Auto) and self.strategy.exact:
            return fastest_exact(self.shape)
        return self.strategy

    def whole(self) -> Search:
        corpus = read_rows(self.corpus, self.workers)
        queries = corpus if self.symmetric else read_rows(self.queries, self.workers, "queries")
        return Search(corpus, queries, self.workers, self.memory)

    def runs_whole(self, k: int = 0) -> bool:
        """Whether the job can run here, in one piece."""
        size = self.shape[0] * _list_bytes(k)
        for vectors in (self.corpus,) if self.symmetric else (self.corpus, self.queries):
            in_place = is_native(vectors) and mapped_root(vectors) is None
            size += vectors.shape[0] * (
                _code_bytes(vectors) + 4 * vectors.shape[1] * (not in_place)
            )
        return self.executor is None and memory.fits(size, self.memory)

    def block_rows(self, k: int, budget: float) -> int:
        """The rows in a block, when two blocks are worked on at a time."""

        def row_bytes(vectors: Any) -> float:
            converted = 4 * (vectors.dtype != np.float32)
            return _code_bytes(vectors) + vectors.shape[1] * (vectors.dtype.itemsize + converted)

        each = row_bytes(self.corpus) + row_bytes(self.queries) + 2 * _list_bytes(k)
        if budget < _FEWEST_BLOCK_ROWS * each:
            raise MemoryError(
                f"the smallest blocks need {memory.format_size(_FEWEST_BLOCK_ROWS * each)}, and "
                f"{memory.format_size(budget)} is left for them; allow more memory"
            )
        return int(budget / each)


def _code_bytes(vectors: Any) -> float:
    return 1.5 * vectors.shape[1] + 128


def _list_bytes(k: int) -> int:
    return 64 + 36 * k if k else 0


def even_spans(stop: int, most: int, start: int = 0) -> list[slice]:
    """Like `spans`, but with no short one at the end."""
    count = max(1, -(-(stop - start) // most))
    return spans(stop, max(1, -(-(stop - start) // count)), start)


def read_block(vectors: Any, rows: slice) -> np.ndarray:
    """The rows, in memory. A mapped file's pages are let go again, so that they do not pile up."""
    root = mapped_root(vectors)
    if isinstance(vectors, np.ndarray) and root is None:
        return vectors[rows]
    block = np.empty((rows.stop - rows.start, vectors.shape[1]), vectors.dtype)
    for chunk in spans(len(block), max(1, _READ_VALUES // block.shape[1])):
        block[chunk] = vectors[rows.start + chunk.start : rows.start + chunk.stop]
        if root is not None and hasattr(root.base, "madvise"):
            root.base.madvise(mmap.MADV_DONTNEED)
    return block


def mapped_root(vectors: Any) -> Any:
    """The array on a read-only file mapping that these vectors are a view of, if any."""
    while isinstance(vectors, np.ndarray):
        if isinstance(vectors.base, mmap.mmap):
            return vectors if memoryview(vectors.base).readonly else None
        vectors = vectors.base
    return None
