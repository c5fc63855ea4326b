"""A job: its rows, its question, and the memory, threads and cluster that it may use."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simcore.core import memory, work
from simcore.core.mapping import mapped_root, release, trim_heap
from simcore.core.rows import MAX_ROWS, Ints, is_native, read_rows
from simcore.core.source import Source, float_bytes
from simcore.core.threads import Workers
from simcore.engine import costs
from simcore.engine.lists import Lists
from simcore.engine.plan import Finished, Plan
from simcore.engine.quantizer import Quantizer
from simcore.execution import neighbors, spilling
from simcore.execution.cutting import Cut
from simcore.execution.pools import LocalPool
from simcore.kernels.layout import aligned

# Up to the first share of a job's memory, an array costs it little; past the second, too much.
_SMALL_SHARE, _LARGEST_SHARE = 0.25, 0.6
_LITTLE_MEMORY = 1 << 30


@dataclass
class Job:
    kind: str
    goal: Any
    """k, or the threshold."""
    queries: Source
    corpus: Source
    self_join: bool
    """Whether the queries are rows of the corpus, under the same ids."""
    workers: Workers
    budget: float
    """The bytes that are still free. Infinite for a job too small to be worth counting."""
    pool: LocalPool
    streaming: bool = False
    """Whether the caller takes the answer in batches."""
    answer_bytes: int = 0
    """What the caller needs for the answer, once the lists are finished."""
    copies: Ints | None = None
    """How many identical rows each corpus row stands for, where they were collapsed."""

    @classmethod
    def open(
        cls,
        kind: str,
        goal: Any,
        inputs: dict[str, Any],
        workers: Workers,
        budget: float,
        pool: LocalPool,
        page_room: float = 0,
    ) -> "Job":
        """From checked "vectors" and maybe "queries". Each is read at once if there is room.

        `page_room` is what the pages of mapped files may take beside the budget.
        """
        sources = []
        for name, vectors in inputs.items():
            count, dim = vectors.shape
            pages = 4 * count * dim * (mapped_root(vectors) is not None)
            in_place = is_native(vectors) and pages <= page_room
            page_room -= pages * in_place
            size = count * (8 + 4 * dim * (not in_place))
            share = budget / 12 / workers.threads / max(1, float_bytes(vectors))
            chunk_rows = max(64, int(min(share, (1 << 20) / max(1, dim), 1 << 16)))
            if size + count * (40 if in_place else 1.5 * dim + 600) <= budget:
                vectors, budget = read_rows(vectors, workers, name), budget - size
            source = Source.of(vectors, name, chunk_rows)
            if is_native(vectors) and not in_place and 40 * count <= budget:
                source, budget = source.measured(workers), budget - 12 * count
            sources.append(source)
        return cls(kind, goal, sources[-1], sources[0], len(sources) == 1, workers, budget, pool)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.queries.ids), len(self.corpus.ids)

    @property
    def pair_count(self) -> int:
        queries, corpus = self.shape
        return corpus * (corpus - 1) // 2 if self.queries is self.corpus else queries * corpus

    @property
    def spare(self) -> float:
        """What a plan may take beside the blocks."""
        return 0.15 * min(self.budget, self.pool.budget)

    def over(self, corpus: Source) -> "Job":
        """The same job with another form of its corpus."""
        queries = corpus if self.queries is self.corpus else self.queries
        return replace(self, queries=queries, corpus=corpus)

    def asking(self, queries: Source) -> "Job":
        """The same job for other queries, run in this process."""
        return replace(self, queries=queries, pool=LocalPool())

    def for_probing(self) -> "Job":
        """The job, run in this process if a pass over cells is too short for a cluster."""
        quick = costs.probing_ns(sum(self.shape) / 2, self.corpus.dim) < costs.WORTH_A_CLUSTER_NS
        return replace(self, pool=LocalPool() if quick else self.pool)

    def tidy(self) -> None:
        """In little memory, give back what earlier steps have freed."""
        if self.budget < _LITTLE_MEMORY:
            trim_heap()

    def require(self, size: float, what: str, instead: str) -> None:
        """Refuse a plan that cannot be cut down to fit."""
        memory.require(size, self.budget, what, instead)

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        """An array with a row for each of the job's: in memory if that costs little, or on disk."""
        size, room = math.prod(shape) * np.dtype(dtype).itemsize, self.budget - self.answer_bytes
        if (
            size > max(0, _SMALL_SHARE * room)
            and (spilled := spilling.on_disk(shape, dtype)) is not None
        ):
            work.note("spilling", "%s", memory.format_size(size))
            return spilled
        if size > max(0, _LARGEST_SHARE * room):
            raise MemoryError(
                f"what is kept for each row needs {memory.format_size(size)}, which fits "
                "neither in memory nor in TMPDIR; allow more memory"
            )
        self.budget -= size
        return aligned(shape, dtype)

    def sketch(self, quantizer: Quantizer) -> None:
        """Keep the corpus's codes, where there is room, in place of any others."""
        with work.phase("encoding"), suppress(MemoryError):
            quantizer.keep(self.corpus, self.workers, self.allocate)
        self.tidy()

    def batch_rows(self, k: int) -> int:
        """How many rows' neighbors to hand over at once."""
        return int(
            min(MAX_ROWS, max(256, self.budget / 8 / (12 * k)) if self.streaming else np.inf)
        )

    def annotated(self, plan: Plan) -> "Job":
        """The job with the plan's notes on every row."""
        if type(plan).annotate is Plan.annotate or self.queries.notes:
            return self
        job = self.over(self.corpus)
        if not self.corpus.notes:
            corpus = job._annotated(plan, self.corpus, self.self_join)
            job = job.over(corpus)
        if not self.self_join:
            job.queries = job._annotated(plan, self.queries, True)
        return job

    def _annotated(self, plan: Plan, source: Source, asks: bool) -> Source:
        notes: list[np.ndarray] = []
        blocks = Cut.of(replace(self, queries=source, corpus=source), plan, 0).blocks(source)
        with work.phase("annotating"):
            for span, found in self.pool.annotations(plan, source, blocks, self.workers, asks):
                size = sum(note.nbytes for note in found)
                if len(blocks) == 1 and size <= _SMALL_SHARE * (self.budget - self.answer_bytes):
                    self.budget -= size
                    return replace(source, notes=found)
                notes = notes or [
                    self.allocate((len(source), *n.shape[1:]), n.dtype) for n in found
                ]
                for whole, part in zip(notes, found, strict=True):
                    whole[span] = part
                    release(whole[span])
        return replace(source, notes=tuple(notes))

    def top_k(self, plan: Plan, k: int, start: int = 0, known: Lists | None = None) -> Finished:
        """One pass of a plan over every pair of blocks, improving on `known` if it is given."""
        return neighbors.in_id_order(self.annotated(plan), plan, k, start, known)

    def top_k_by_label(self, plan: Plan, lists: Lists, labels: Ints) -> None:
        """The same into `lists`, where blocks of the corpus hold rows with like `labels`."""
        neighbors.by_label(self, plan, lists, labels)
