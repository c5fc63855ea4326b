"""Letting a cluster's workers map rows from storage that they share, so that none are sent."""

import os
import weakref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from simcore.blocks.reading import mapped_root


@dataclass(frozen=True)
class SharedRows:
    path: str
    offset: int
    shape: tuple[int, int]
    dtype: np.dtype

    def part(self, rows: range) -> "SharedRows":
        skipped = rows.start * self.shape[1] * self.dtype.itemsize
        return replace(self, offset=self.offset + skipped, shape=(len(rows), self.shape[1]))

    def open(self) -> np.ndarray:
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)


def share(vectors: Any, client: Any, budget: float, owner: object) -> SharedRows | None:
    """The rows as a file that every worker can map, if there can be one.

    A mapped file is shared as it is. An array is copied to a file in memory, which workers on this
    machine can reach, and which lasts as long as `owner`.
    """
    if not isinstance(vectors, np.ndarray) or not vectors.flags.c_contiguous:
        return None

    def workers_see(path: str) -> bool:
        stamp = _stamp(path)
        return stamp is not None and set(client.run(_stamp, path).values()) == {stamp}

    root = mapped_root(vectors)
    if isinstance(root, np.memmap) and root.filename:
        path, offset = str(root.filename), root.offset + vectors.ctypes.data - root.ctypes.data
        return SharedRows(path, offset, vectors.shape, vectors.dtype) if workers_see(path) else None
    if not hasattr(os, "memfd_create") or vectors.nbytes > budget / 4:
        return None
    descriptor = os.memfd_create("simcore")
    weakref.finalize(owner, os.close, descriptor)
    path = f"/proc/{os.getpid()}/fd/{descriptor}"
    if not workers_see(path):
        return None
    with Path(path).open("wb") as file:
        file.write(vectors.view(np.uint8).data)
    return SharedRows(path, 0, vectors.shape, vectors.dtype)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        with Path(path).open("rb") as file:
            status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
