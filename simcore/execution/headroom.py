"""Where memory is short, letting libraries take theirs before a job counts what is free.

The compiler takes over 100 MB, and BLAS ends the process if a thread's buffer is refused.
"""

from functools import cache

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.rows import read_rows
from simcore.core.threads import Workers
from simcore.strategies import Search, Strategy
from simcore.strategies.running import run_matrix, run_pairs, run_top_k

_MATRIX_ROWS = 256


def most_that_libraries_take(threads: int) -> int:
    return (400 + 100 * threads) << 20


@cache
def load_libraries(strategy: Strategy, kind: str, threads: int) -> None:
    """Run the same kind of job on a few rows, and BLAS on every thread at once."""
    workers = Workers(threads)
    count = _MATRIX_ROWS if kind == "matrix" else strategy.warm_up_rows
    rows = read_rows(np.random.default_rng(0).standard_normal((count, 64), np.float32), workers)
    search = Search(rows, rows, workers)
    if kind == "matrix":
        run_matrix(strategy, search, np.empty(search.shape, np.float32))
    elif kind == "pairs":
        run_pairs(strategy, search, 0.9)
    else:
        run_top_k(strategy, search, 1)

    square, calls = np.ones((256, 256), np.float32), [0] * threads

    def multiply(thread: int) -> None:
        while min(calls) < 4 and calls[thread] < 200:
            square @ square.T.copy()
            calls[thread] += 1

    with blas_threads(1):
        workers.map(multiply, range(threads))
