"""Letting a cluster's workers map rows from storage that they share, so that none are sent."""

import math
import os
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from simcore.core.mapping import mapped_root
from simcore.core.source import row_chunks


@dataclass(frozen=True)
class SharedRows:
    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    @classmethod
    def of(cls, vectors: Any, client: Any, room: float) -> "SharedRows | None":
        """The file that the rows are mapped from, or a copy of up to `room` bytes in memory.

        None unless every worker can open it, which for a copy takes this Linux machine and user.
        """
        root, shape, dtype = mapped_root(vectors), tuple(vectors.shape), vectors.dtype
        if isinstance(root, np.memmap) and root.filename and vectors.flags.c_contiguous:
            offset = root.offset + vectors.ctypes.data - root.ctypes.data
            if _workers_see(str(root.filename), client):
                return cls(str(root.filename), offset, shape, dtype)
        row_bytes = math.prod(shape[1:]) * dtype.itemsize
        if not hasattr(os, "memfd_create") or shape[0] * row_bytes > room:
            return None
        descriptor = os.memfd_create("simcore")
        copy = cls(f"/proc/{os.getpid()}/fd/{descriptor}", 0, shape, dtype)
        weakref.finalize(copy, os.close, descriptor)
        if not _workers_see(copy.path, client):
            return None
        for span in row_chunks(np.asarray(vectors[:1]), shape[0]):
            os.pwrite(
                descriptor,
                np.ascontiguousarray(vectors[span]).view("u1").data,
                span.start * row_bytes,
            )
        return copy

    def open(self) -> np.ndarray:
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)


def _workers_see(path: str, client: Any) -> bool:
    stamp = _stamp(path)
    return stamp is not None and set(client.run(_stamp, path).values()) == {stamp}


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return (status.st_size, status.st_mtime_ns) if os.access(path, os.R_OK) else None
