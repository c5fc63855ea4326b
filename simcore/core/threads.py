"""Threads for one job: short tasks, so that progress shows and Ctrl-C is heard."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from simcore.core.blas import serial_on_this_thread

Item = TypeVar("Item")
Result = TypeVar("Result")


def spans(stop: int, size: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most `size` that cover start..stop."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def per_thread(make: Callable[[], Result]) -> Callable[[], Result]:
    """A function that gives each thread its own working memory, made on first use."""
    own = threading.local()

    def get() -> Result:
        if not hasattr(own, "memory"):
            own.memory = make()
        return own.memory

    return get


@dataclass(frozen=True)
class Workers:
    threads: int = 1
    progress: bool = False

    def shares(self, count: int, most: float, least: int = 1) -> list[slice]:
        """Spans of one length, as many for each thread, unless they would be under `least`."""
        tasks = self.threads * math.ceil(max(1, count) / max(1, most) / self.threads)
        return spans(count, max(int(min(least, most)), -(-count // tasks), 1))

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
    ) -> list[Result]:
        """Run `task` on each item. Threads last for this call only, so a fork inherits none."""
        if len(items) <= 1 and not (label and self.progress):
            return [task(item) for item in items]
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

        def help_out(advance: Callable[[], None]) -> None:
            with serial_on_this_thread():
                work(advance)

        with progress_bar(label if self.progress else None, len(items)) as advance:
            others = [
                threading.Thread(target=help_out, args=(advance,), daemon=True)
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
