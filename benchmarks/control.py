"""Fixed work that no commit can change. `simcore history` judges times against it."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

from simcore.workers import default_threads


class Control:
    version = "1"
    warmup_time = 0.02
    repeat = (5, 20, 0.1)

    def time_one_core(self):
        sum(number * number for number in range(200_000))

    def time_every_core(self):
        # Hashing releases the interpreter's lock.
        with ThreadPoolExecutor(default_threads()) as pool:
            list(pool.map(_stretch, range(default_threads())))


def _stretch(_):
    return hashlib.pbkdf2_hmac("sha256", b"control", b"case", 50_000)
