"""Holding BLAS to a number of threads, while several jobs may be running.

BLAS rounds differently on different thread counts. So a strategy that promises the same answer
on any count runs BLAS serially, and spreads tiles over its own threads.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _libraries() -> tuple[list[Any], Any]:
    """Those with one count for the whole process; and a controller of those with one a thread."""
    blas = ThreadpoolController().select(user_api="blas")
    shared = blas.select(internal_api="openblas").select(threading_layer="pthreads").lib_controllers
    others = [library.filepath for library in blas.lib_controllers if library not in shared]
    return shared, blas.select(filepath=others) if others else None


def _on_this_thread(threads: int) -> AbstractContextManager[Any]:
    controller = _libraries()[1]
    return controller.limit(limits=threads) if controller else nullcontext()


def serial_on_this_thread() -> AbstractContextManager[Any]:
    return _on_this_thread(1)


class _SharedLimit:
    """The lowest count that a running job asks for holds, and the last job out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asked: list[int] = []
        self._original: list[int] = []

    @contextmanager
    def __call__(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._asked:
                self._original = [library.num_threads for library in _libraries()[0]]
            self._asked.append(threads)
            self._apply()
        try:
            with _on_this_thread(threads):
                yield
        finally:
            with self._lock:
                self._asked.remove(threads)
                self._apply()

    def forget_other_threads(self) -> None:
        interrupted, self._asked, self._lock = self._asked, [], threading.Lock()
        if interrupted:
            self._apply()

    def _apply(self) -> None:
        for library, original in zip(_libraries()[0], self._original, strict=True):
            library.set_num_threads(min(self._asked, default=original))
            # threadpoolctl would otherwise ignore the next job's thread.
            library.clear_controlling_thread()


blas_threads = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=blas_threads.forget_other_threads)
