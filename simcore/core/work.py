"""Counts of the work that jobs do, and a log of their phases.

On one thread the counts repeat exactly, so they show a loss too small for any timer. A cluster's
workers are not counted.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

log = logging.getLogger("simcore")


@dataclass(eq=False)
class Work:
    pairs_screened: int = 0
    words_screened: int = 0
    """Pairs, each weighted by the 32-bit words of a row that its screening read."""
    pairs_rescored: int = 0
    bytes_read: int = 0
    """Of the input, each time that rows are fetched or encoded."""
    phases: list[str] = field(default_factory=list)


_open: list[Work] = []
_lock = threading.Lock()


@contextmanager
def counted() -> Iterator[Work]:
    """Count what every job in this process does inside the block."""
    _open.append(work := Work())
    try:
        yield work
    finally:
        _open.remove(work)


def count(**amounts: int) -> None:
    for work in _open:
        with _lock:
            for name, amount in amounts.items():
                setattr(work, name, getattr(work, name) + int(amount))


def note(phase: str, detail: str = "", *values: object) -> None:
    """Record that a path was taken. `detail` is a logging format for the values."""
    for work in _open:
        work.phases.append(phase)
    log.info(f"{phase}: {detail}", *values)


@contextmanager
def phase(name: str) -> Iterator[None]:
    """Record a step, with its time."""
    start = time.perf_counter()
    yield
    note(name, "%.3f s", time.perf_counter() - start)
