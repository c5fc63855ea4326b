"""An array in a nameless file that worker processes map, and cannot write to."""

import mmap
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Mapped:
    """Valid in any process that inherited `descriptor`."""

    descriptor: int
    dtype: np.dtype
    rows: int
    dim: int

    def first(self, rows: int) -> Self:
        return replace(self, rows=min(rows, self.rows))

    def open(self) -> np.ndarray:
        size = self.rows * self.dim * self.dtype.itemsize
        pages = mmap.mmap(self.descriptor, size, access=mmap.ACCESS_READ)
        # Touch every page now, so that reading the input is charged to no strategy.
        np.frombuffer(pages, np.uint8)[:: mmap.PAGESIZE].max()
        return np.frombuffer(pages, self.dtype).reshape(self.rows, self.dim)


@contextmanager
def stage(blocks: Iterable[np.ndarray]) -> Iterator[Mapped]:
    """Write blocks of rows to a file that vanishes with this process, however that ends."""
    rows = 0
    with tempfile.NamedTemporaryFile(prefix="simcore-") as file:
        descriptor = os.open(file.name, os.O_RDONLY)
        writer = os.fdopen(os.dup(file.fileno()), "wb")
    try:
        with writer:
            for block in blocks:
                writer.write(np.ascontiguousarray(block).data)
                rows += len(block)
        yield Mapped(descriptor, block.dtype, rows, block.shape[1])
    finally:
        os.close(descriptor)
