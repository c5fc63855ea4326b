"""What a strategy learns from a corpus, and how it then compares two blocks of rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from simcore.core.source import Source
from simcore.core.threads import Workers
from simcore.engine.encoding import Block, as_floats
from simcore.engine.lists import Lists
from simcore.engine.reducers import Reducer

if TYPE_CHECKING:
    from simcore.engine.single import QuerySearch
    from simcore.execution.job import Job

Finished = Iterator[tuple[slice, Lists]]
"""Consecutive spans of the queries, each with its final neighbor lists."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a pair of rows gets must not depend on which other rows share their blocks."""

    spec: str = ""
    estimated_recall: float | None = None
    spare: float = np.inf
    """The bytes that one search may take beside its blocks."""

    streams: ClassVar[bool] = False
    """Whether a few rows meet a large block efficiently, so that each thread can stream its own."""
    held_share: ClassVar[float] = 0.5
    """Of the memory for two blocks, the share of the one that is held while others are read."""
    ascending: ClassVar[bool] = False
    """Whether each query's pairs are found once, in the order of their ids."""
    grain: ClassVar[int] = 1
    """Blocks start at multiples of this."""

    def row_bytes(self, source: Source) -> float:
        """The memory for one row of a block."""
        return source.float_bytes + 4 * source.dim + 16

    def annotate(self, source: Source, workers: Workers, asks: bool) -> tuple[np.ndarray, ...]:
        """A few bytes for each row that are worked out once, and reach `encode` as `notes`.

        `asks` is whether these rows are queries.
        """
        return ()

    def encode(self, source: Source, workers: Workers) -> Block:
        return as_floats(source, workers)

    def search(self, queries: Block, corpus: Block, reducer: Reducer, workers: Workers) -> None:
        """Give the reducer the scores of two blocks. A block that meets itself is passed twice."""
        raise NotImplementedError

    def top_k(self, job: "Job", k: int, start: int) -> Finished:
        """The lists of at least the queries from `start`. A plan of several passes overrides it."""
        return job.top_k(self, k, start)

    def for_pairs(self) -> "Plan":
        """The form of this plan that finds pairs."""
        return self

    def for_batch(self, shape: tuple[int, int], k: int) -> "Plan":
        """The plan that an `Index` is to use for this many queries and rows."""
        return self

    def single_query(self, corpus: Block) -> "QuerySearch | None":
        """A search of a kept block for one query, if there is one quicker than a job."""
        return None
