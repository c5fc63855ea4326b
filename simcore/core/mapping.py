"""Arrays on mapped files, whose pages can be let go without losing anything."""

import ctypes
import mmap
from functools import cache
from typing import Any

import numpy as np
import psutil
from numpy.lib.array_utils import byte_bounds

# Touching a page of a file maps its neighbors too, up to a huge page of them.
_MAPPED_TOGETHER = 2 << 20


class Scratch(np.memmap):
    """A job's own writable mapping. A caller's might be private, and lose what was written."""


def mapped_root(vectors: Any) -> Any:
    """The array on a read-only or `Scratch` mapping that these vectors are a view of, if any."""
    while isinstance(vectors, np.ndarray):
        if isinstance(vectors.base, mmap.mmap):
            safe = isinstance(vectors, Scratch) or memoryview(vectors.base).readonly
            return vectors if safe else None
        vectors = vectors.base
    return None


def release(vectors: np.ndarray) -> None:
    """Let go of any pages of a mapped file that these rows lie in, so that they do not pile up."""
    root = mapped_root(vectors)
    if root is None or not vectors.size or not hasattr(root.base, "madvise"):
        return
    origin = np.frombuffer(root.base, np.uint8).ctypes.data
    low, high = (bound - origin for bound in byte_bounds(vectors))
    low -= low % _MAPPED_TOGETHER
    size = min(high + -high % _MAPPED_TOGETHER, len(root.base)) - low
    # mmap's own method would hold the GIL.
    _libc().madvise(ctypes.c_void_p(origin + low), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def trim_heap() -> None:
    """glibc keeps freed memory for later, where it would count beside the pages of mapped files."""
    if psutil.LINUX and (trim := getattr(_libc(), "malloc_trim", None)):
        trim(0)
