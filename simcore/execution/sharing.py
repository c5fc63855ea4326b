"""Letting a cluster's workers map rows from storage that they share, so that none are sent."""

import os
import weakref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simcore.core.mapping import mapped_root


@dataclass(frozen=True)
class SharedRows:
    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def part(self, rows: range) -> "SharedRows":
        skipped = rows.start * self.shape[1] * self.dtype.itemsize
        return replace(self, offset=self.offset + skipped, shape=(len(rows), self.shape[1]))

    def open(self) -> np.ndarray:
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)


def shared_file(vectors: Any, client: Any) -> SharedRows | None:
    """The file that these rows are mapped from, if every worker sees it."""
    root = mapped_root(vectors)
    if not isinstance(root, np.memmap) or not root.filename or not vectors.flags.c_contiguous:
        return None
    path, offset = str(root.filename), root.offset + vectors.ctypes.data - root.ctypes.data
    seen = _workers_see(path, client)
    return SharedRows(path, offset, vectors.shape, vectors.dtype) if seen else None


class MemoryFiles:
    """Files in this process's memory, which last as long as this object does."""

    @classmethod
    def seen_by(cls, client: Any) -> "MemoryFiles | None":
        """None unless every worker can open them, which takes the same Linux machine and user."""
        files = cls()
        return files if hasattr(os, "memfd_create") and _workers_see(files._new(), client) else None

    def copy(self, block: np.ndarray) -> SharedRows:
        path = self._new()
        Path(path).write_bytes(np.ascontiguousarray(block).view(np.uint8).data)
        return SharedRows(path, 0, block.shape, block.dtype)

    def _new(self) -> str:
        descriptor = os.memfd_create("simcore")
        weakref.finalize(self, os.close, descriptor)
        return f"/proc/{os.getpid()}/fd/{descriptor}"


def _workers_see(path: str, client: Any) -> bool:
    stamp = _stamp(path)
    return stamp is not None and set(client.run(_stamp, path).values()) == {stamp}


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if os.access(path, os.R_OK) else None
