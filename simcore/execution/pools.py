"""Where tasks run: in this process, or on a Dask cluster."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np

from simcore.core.mapping import release
from simcore.execution.job import Job
from simcore.execution.reading import Piece
from simcore.execution.sharing import MemoryFiles, SharedRows, shared_file
from simcore.execution.tasks import Task

_ATTEMPTS = 4
_MOST_OPEN_FILES = 128


class LocalPool:
    """One task at a time on all the job's threads, holding only the two blocks it needs."""

    width = 1

    def __init__(self, job: Job) -> None:
        self.job = job
        self.budget: float = job.budget
        self._blocks: dict[tuple[str, range], Any] = {}

    def results(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        """Each task with its result, in order. Tasks are drawn only as they can start."""
        for task in tasks:
            needed = task.left.key, task.right.key
            self._blocks = {key: block for key, block in self._blocks.items() if key in needed}
            threads = self.job.workers.threads
            yield task, task.run(self._block(task.left), self._block(task.right), threads)

    def _block(self, piece: Piece) -> Any:
        if piece.key not in self._blocks:
            self._blocks[piece.key] = self._load(piece)
        return self._blocks[piece.key]

    def _load(self, piece: Piece) -> Any:
        vectors = self.job.queries if piece.name == "queries" else self.job.corpus
        # The whole input is not read here, so that a task can stream it.
        whole = len(piece.block) == vectors.shape[0]
        return vectors if whole else vectors[piece.block.start : piece.block.stop]


class ClusterPool(LocalPool):
    """A task for each worker thread. A block that is not shared is sent once, unless it is lost."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.client = job.executor
        self.client.wait_for_workers(1, timeout=60)
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        self.width = sum(worker["nthreads"] for worker in workers)
        # The other half of a worker's memory is for the blocks that it keeps.
        limits = [w["memory_limit"] / w["nthreads"] / 2 for w in workers if w["memory_limit"]]
        self.budget = min([job.budget, *limits])
        inputs = {"vectors": job.corpus} | ({} if job.symmetric else {"queries": job.queries})
        self._files = {name: shared_file(rows, self.client) for name, rows in inputs.items()}
        unshared = [rows for name, rows in inputs.items() if not self._files[name]]
        size = sum(math.prod(rows.shape) * rows.dtype.itemsize for rows in unshared)
        self._memory_files = (
            MemoryFiles.seen_by(self.client) if 0 < size <= job.budget / 4 else None
        )

    def results(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Any]]:
        running: deque[tuple[Task, Any]] = deque()
        tasks = iter(tasks)
        first = list(islice(tasks, self.width))
        if self._memory_files:
            # The workers are idle until these are copied, so every thread helps.
            pieces = {piece.key: piece for task in first for piece in (task.left, task.right)}
            self.job.workers.map(self._block, list(pieces.values()))
        for task in chain(first, tasks):
            running.append((task, self._submit(task)))
            if len(running) >= 2 * self.width:
                yield self._wait(*running.popleft())
        while running:
            yield self._wait(*running.popleft())

    def _submit(self, task: Task) -> Any:
        for piece in (task.left, task.right):
            if getattr(self._blocks.get(piece.key), "status", "finished") != "finished":
                del self._blocks[piece.key]
        blocks = self._block(task.left), self._block(task.right)
        return self.client.submit(_run, task, *blocks, pure=False)

    def _wait(self, task: Task, future: Any) -> tuple[Task, Any]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        for _ in range(_ATTEMPTS - 1):
            try:
                return task, future.result()
            except (CancelledError, KilledWorker):  # a worker died, and took a block with it
                future = self._submit(task)
        return task, future.result()

    def _load(self, piece: Piece) -> Any:
        if file := self._files[piece.name]:
            return file.part(piece.block)
        block = np.asarray(super()._load(piece)[:])
        try:
            if self._memory_files and len(self._blocks) < _MOST_OPEN_FILES:
                return self._memory_files.copy(block)
            for _ in range(_ATTEMPTS - 1):
                with suppress(OSError):  # the worker died while it was receiving
                    return self.client.scatter(block, hash=False, direct=True)
            return self.client.scatter(block, hash=False)
        finally:
            release(block)


def _run(task: Task, *blocks: Any) -> Any:
    left, right = (block.open() if isinstance(block, SharedRows) else block for block in blocks)
    return task.run(left, right, threads=1)


def pool_for(job: Job) -> LocalPool:
    return LocalPool(job) if job.executor is None else ClusterPool(job)
