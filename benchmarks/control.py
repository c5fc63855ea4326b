"""Fixed work that no commit can change. `simcore history` judges times against it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from simcore.workers import default_threads

from .profiles import PROFILE


def as_control(function):
    vars(function).update(
        control=True, version="1", params=[], warmup_time=0.005, rounds=PROFILE.rounds, repeat=5
    )
    return function


@as_control
def time_one_core():
    sum(number * number for number in range(100_000))


@as_control
def time_every_core():
    # Hashing releases the interpreter's lock.
    _on_every_core(lambda: hashlib.pbkdf2_hmac("sha256", b"control", b"case", 25_000))


def share_data():
    """One core writes and all read. Each suite times this just before its own cases.

    A virtual machine's cores move, for seconds at a time, to where they share no cache. That
    doubles this time, and slows threaded strategies by up to a quarter.
    """
    block = np.zeros(1 << 18, np.float32)
    _on_every_core(block.max, before=block.fill, turns=30)


def _on_every_core(work, before=int, turns=1):
    with ThreadPoolExecutor(default_threads()) as pool:
        for turn in range(turns):
            before(turn)
            for future in [pool.submit(work) for _ in range(default_threads())]:
                future.result()
