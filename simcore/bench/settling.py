"""Waiting until the process is quiet enough to time."""

import time

_NAP_SECONDS, _MOST_NAPS = 0.01, 25


def let_threads_settle() -> None:
    """BLAS threads spin for a moment after they start or work, and would take a call's cores."""
    for _ in range(_MOST_NAPS):
        before = time.process_time()
        time.sleep(_NAP_SECONDS)
        if time.process_time() - before < _NAP_SECONDS / 4:
            return
