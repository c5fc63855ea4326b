"""The most memory that one call takes, apart from what the process held before it."""

import gc
import re
import threading
from pathlib import Path
from typing import Self

import psutil

from simcore.core.mapping import trim_heap

MEGABYTE = 1_000_000
_SAMPLE_SECONDS = 0.001


class PeakMemory:
    """`with PeakMemory() as peak: call()`, then `peak.bytes`.

    It counts resident pages, so it sees C libraries as well as numpy. Pages of a mapped file count
    when first read: read a mapped input beforehand. `children` adds the peak of each process that
    this one has already started.
    """

    def __init__(self, *, children: bool = False) -> None:
        own = psutil.Process()
        self._processes = [own, *(own.children(recursive=True) if children else [])]
        self._finished = threading.Event()
        self._sampler: threading.Thread | None = None
        self.bytes = 0

    def __enter__(self) -> Self:
        release_free_memory()
        try:
            for process in self._processes:
                # Linux keeps an exact high-water mark, and this restarts it.
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
        except OSError:
            self._sampler = threading.Thread(target=self._sample, daemon=True)
        self._start = self._highest = self._resident()
        if self._sampler:
            self._sampler.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._sampler:
            self._finished.set()
            self._sampler.join()
            highest = max(self._highest, self._resident())
        else:
            highest = sum(_high_water_mark(process.pid) for process in self._processes)
        self.bytes = max(0, highest - self._start)

    def _resident(self) -> int:
        return sum(process.memory_info().rss for process in self._processes)

    def _sample(self) -> None:
        while not self._finished.wait(_SAMPLE_SECONDS):
            self._highest = max(self._highest, self._resident())


def release_free_memory() -> None:
    """Give freed memory back to the system, or the next call would reuse it unseen."""
    gc.collect()
    trim_heap()


def _high_water_mark(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024
