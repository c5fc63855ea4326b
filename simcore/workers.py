"""Threads for one job: short tasks, so that progress shows and Ctrl-C is heard."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_threads() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(stop: int, size: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most `size` that cover start..stop."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


@dataclass(frozen=True)
class Workers:
    threads: int = 1
    progress: bool = False

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
    ) -> list[Result]:
        """Run `task` on each item. Threads last for this call only, so a fork inherits none."""
        results: list[Any] = [None] * len(items)
        pending = iter(range(len(items)))
        failures: list[BaseException] = []
        turn = threading.Lock()

        def work(advance: Callable[[], None]) -> None:
            try:
                while not failures:
                    with turn:
                        index = next(pending, None)
                    if index is None:
                        return
                    results[index] = task(items[index])
                    advance()
            except BaseException as failure:
                failures.append(failure)

        with progress_bar(label if self.progress else None, len(items)) as advance:
            others = [
                threading.Thread(target=work, args=(advance,), daemon=True)
                for _ in range(min(self.threads, len(items)) - 1)
            ]
            try:
                for thread in others:
                    thread.start()
                work(advance)
                # After Ctrl-C, do not sit out a compilation on another thread.
                interrupted = any(isinstance(failure, KeyboardInterrupt) for failure in failures)
                for thread in others:
                    thread.join(0.3 / len(others) if interrupted else None)
            except BaseException as failure:
                failures.append(failure)
        if failures:
            raise failures[0]
        return results


@contextmanager
def progress_bar(label: str | None, total: int) -> Iterator[Callable[..., None]]:
    """Yield a function that counts steps on standard error; without a label it is silent."""
    if label is None:
        yield lambda steps=1: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps=1: bar.advance(task, steps)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """BLAS has one thread count for the process: the first job in sets it, the last resets it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs = 0
        self._limiter: Any = None

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        with self._lock:
            if self._jobs == 0:
                self._limiter = _blas().limit(limits=threads)
            self._jobs += 1
        try:
            yield
        finally:
            with self._lock:
                self._jobs -= 1
                if self._jobs == 0:
                    self._limiter.restore_original_limits()

    def forget_other_threads(self) -> None:
        if self._jobs:
            self._limiter.restore_original_limits()
        self._lock, self._jobs = threading.Lock(), 0


blas_threads = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas_threads.forget_other_threads)
