"""The memory that a job may take, counted after the libraries have taken theirs.

The compiler takes over 100 MB, and BLAS ends the process if a thread's buffer is refused.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from simcore.core import memory
from simcore.core.blas import blas_threads
from simcore.core.threads import Workers


def default_budget(threads: int, warm_up: Callable[[], object]) -> int:
    """`warm_up` runs the same kind of job on a few rows."""
    # With plenty free, the share that is left over covers the libraries.
    if (budget := memory.budget(None)) >= 4 * (400 + 100 * threads) << 20:
        return budget
    warm_up()
    _start_blas(threads)
    return memory.budget(None)


@cache
def _start_blas(threads: int) -> None:
    """On every thread at once, as each takes a buffer of its own."""
    square, calls = np.ones((256, 256), np.float32), [0] * threads

    def multiply(thread: int) -> None:
        while min(calls) < 4 and calls[thread] < 200:
            square @ square.T.copy()
            calls[thread] += 1

    with blas_threads(1):
        Workers(threads).map(multiply, range(threads))
