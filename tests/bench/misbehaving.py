"""Strategies that stall, crash, hoard and cheat. The tests install this file as a plug-in."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from simcore.strategies import Strategy


def best(search, k):
    scores = search.queries @ search.corpus.T
    if search.symmetric:
        np.fill_diagonal(scores, -2)
    ids = np.argsort(-scores, axis=1)[:, :k]
    return ids, np.take_along_axis(scores, ids, axis=1)


@dataclass(frozen=True)
class Logged(Strategy):
    """Notes each full call in $CALL_LOG, and stalls while the file calls.stall holds its tag."""

    name = "logged"
    warm_up_rows = 20
    tag: str = "a"
    seed: int = 0

    def top_k(self, search, k):
        log = Path(os.environ["CALL_LOG"])
        if len(search.corpus) > self.warm_up_rows:
            with log.open("a") as file:
                print(self.tag, self.seed, os.getpid(), search.workers.threads, file=file)
            stall = log.with_suffix(".stall")
            while stall.exists() and stall.read_text() == self.tag:
                time.sleep(0.05)
        return best(search, k)


@dataclass(frozen=True)
class Faulty(Strategy):
    name = "faulty"
    warm_up_rows = 20
    how: str = "stall"
    above: int = 20
    megabytes: int = 0

    def top_k(self, search, k):
        if len(search.corpus) > self.above:
            getattr(self, self.how)()
        return best(search, k)

    def stall(self):
        time.sleep(600)

    def dawdle(self):
        time.sleep(0.6)

    def segfault(self):
        os.kill(os.getpid(), signal.SIGSEGV)

    def leave(self):
        print("goodbye", file=sys.stderr, flush=True)
        os._exit(3)

    def complain(self):
        raise RuntimeError("no good")

    def allocate(self):
        np.ones(self.megabytes * 1_000_000, np.uint8)

    def malloc(self):
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        block = ctypes.c_void_p(libc.malloc(self.megabytes * 1_000_000))
        ctypes.memset(block, 1, self.megabytes * 1_000_000)
        libc.free(block)

    def hoard(self):
        held = np.ones(self.megabytes * 1_000_000, np.uint8)
        time.sleep(600)
        return held

    def spawn(self):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path(os.environ["CALL_LOG"]).write_text(str(child.pid))
        child.wait()


@dataclass(frozen=True)
class Cheat(Strategy):
    name = "cheat"
    exact = True
    how: str = "repeat"

    def top_k(self, search, k):
        ids, scores = best(search, k)
        rows = np.arange(len(ids))[:, None]
        if self.how == "repeat":
            return ids[:, :1].repeat(k, axis=1), scores[:, :1].repeat(k, axis=1)
        if self.how == "self":
            return rows.repeat(k, axis=1), np.ones_like(scores)
        if self.how == "flatter":
            return ids, np.ones_like(scores)
        if self.how == "write":
            # If every row were the same, any ids would be right.
            source = search.corpus_rows.source
            ctypes.memset(source.ctypes.data, 1, source.nbytes)
        if self.how == "write-copy":
            search.corpus[:] = search.corpus[0]
        return (rows + 1 + np.arange(k)) % len(ids), np.ones_like(scores)


@dataclass(frozen=True)
class SlowToLoad(Strategy):
    name = "slow-to-load"
    variant: int = 0

    def top_k(self, search, k):
        import slow_module  # noqa: F401

        return best(search, k)


@cache
def private_pool():
    pool = ThreadPoolExecutor(1)
    pool.submit(threading.get_ident).result()
    return pool


@dataclass(frozen=True)
class Pooled(Strategy):
    """Its pool's thread does not exist in a forked copy, which would wait for ever."""

    name = "pooled"

    def top_k(self, search, k):
        return private_pool().submit(best, search, k).result()


@dataclass(frozen=True)
class Absent(Strategy):
    name = "absent"
    requires = ("a_module_that_is_not_installed", "peers")

    def top_k(self, search, k):
        raise AssertionError("an absent strategy must not run")
