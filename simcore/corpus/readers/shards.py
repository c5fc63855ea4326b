"""Vectors that stay on disk, in one file or many, and are read a slice at a time."""

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.core.mapping import release
from simcore.core.threads import spans

BLOCK_VALUES = 1 << 18
# More than one, because threads ask for their slices slightly out of order.
CURSORS = 3


class Shard(ABC):
    """The vectors of one file. It holds no open handle, so that it can be sent to a worker."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @abstractmethod
    def blocks(self, start: int) -> Iterator[NDArray]:
        """The rows from `start` to the end, a few at a time."""

    def seek_point(self, row: int) -> int:
        """The row at which decoding has to begin in order to reach `row`."""
        return row


def block_rows(dim: int) -> int:
    return max(1, BLOCK_VALUES // max(dim, 1))


def in_blocks(rows: Any, start: int = 0) -> Iterator[NDArray]:
    """A pass over the rows, which leaves none of a mapped file in memory."""
    for part in spans(rows.shape[0], block_rows(rows.shape[1]), start):
        block = np.asarray(rows[part])
        yield block
        release(block)


def check_finite(blocks: Iterator[NDArray], start: int = 0) -> Iterator[NDArray]:
    for block in blocks:
        if block.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
            row = start + int(finite.all(axis=1).argmin())
            raise ValueError(f"row {row} holds NaN, infinity or a missing value")
        yield block
        start += len(block)


@dataclass(eq=False)
class _Cursor:
    row: int
    block: NDArray
    rest: Iterator[NDArray]

    def take(self, at_most: int) -> NDArray:
        block = self.block if len(self.block) else next(self.rest)
        taken, self.block = block[:at_most], block[at_most:]
        self.row += len(taken)
        return taken


class Shards:
    """The rows of several shards, in order, as one read-only array."""

    ndim = 2

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = [shard for shard in shards if shard.shape[0]] or list(shards[:1])
        first = self._shards[0]
        for shard in self._shards:
            if shard.shape[1] != first.shape[1]:
                raise ValueError(
                    f"row 0 of {shard.name} has {shard.shape[1]} dimensions, "
                    f"but {first.name} has {first.shape[1]}"
                )
        self._starts = np.cumsum([0, *(shard.shape[0] for shard in self._shards)])
        self.shape = (int(self._starts[-1]), first.shape[1])
        self.dtype = np.result_type(*{shard.dtype for shard in self._shards})
        # Where recent reads stopped. Parquet can seek only to a row group, which may be huge, so
        # reading slice after slice takes linear time only if each goes on from an earlier one.
        self._cursors: deque[_Cursor] = deque(maxlen=CURSORS)
        self._lock = threading.Lock()
        # Called with each slice that is read, and its first row. It does not travel to a worker.
        self.on_read: Callable[[NDArray, int], None] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Shards, (self._shards,)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: slice | NDArray[np.integer]) -> NDArray:
        if isinstance(rows, slice) and rows.step in (None, 1):
            wanted = range(len(self))[rows]
            return self._read(wanted.start, len(wanted))
        return self._gather(np.arange(len(self))[rows])

    def _read(self, start: int, count: int) -> NDArray:
        out = np.empty((count, self.shape[1]), self.dtype)
        if not count:
            return out
        with self._lock:
            shard, offset = self._locate(start)
            earliest = start - offset + self._shards[shard].seek_point(offset)
            usable = [cursor for cursor in self._cursors if earliest <= cursor.row <= start]
            if usable:
                cursor = max(usable, key=lambda cursor: cursor.row)
                self._cursors.remove(cursor)
            else:
                cursor = _Cursor(start, out[:0], self._stream(start))
            while cursor.row < start:
                cursor.take(start - cursor.row)
            while (filled := cursor.row - start) < count:
                taken = cursor.take(count - filled)
                out[filled : filled + len(taken)] = taken
            if cursor.row < len(self):
                self._cursors.append(cursor)
            if self.on_read:
                self.on_read(out, start)
        return out

    def _gather(self, rows: NDArray[np.integer]) -> NDArray:
        """Scattered rows, in one pass."""
        order = np.argsort(rows)
        ascending = rows[order]
        out = np.empty((len(rows), self.shape[1]), self.dtype)
        done = 0
        while done < len(rows):
            start = int(ascending[done])
            block = self[start : start + block_rows(self.shape[1])]
            reached = int(np.searchsorted(ascending, start + len(block)))
            out[order[done:reached]] = block[ascending[done:reached] - start]
            done = reached
        return out

    def _locate(self, row: int) -> tuple[int, int]:
        """The shard that holds a row, and the row's number within it."""
        shard = int(np.searchsorted(self._starts, row, side="right")) - 1
        return shard, row - int(self._starts[shard])

    def _stream(self, start: int) -> Iterator[NDArray]:
        first, offset = self._locate(start)
        for shard in self._shards[first:]:
            try:
                yield from check_finite(shard.blocks(offset), offset)
            except (ValueError, OSError) as error:
                raise ShardError(f"{shard.name}: {error}") from None
            offset = 0


class ShardError(ValueError):
    """A fault whose message already names the file."""
