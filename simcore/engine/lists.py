"""The per-row lists that a scan fills, laid out as the kernel expects."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simcore.core import keys
from simcore.core.mapping import mapped_root, release
from simcore.core.rows import Floats, Ints
from simcore.core.source import row_chunks, take_rows
from simcore.core.threads import Workers
from simcore.kernels.layout import BIN, EMIT, KEY_LANES, RANK, UNLOCKED, aligned

LONGEST_RANKED_LIST = 63
"""Past this, gathering and sorting is quicker than keeping a list in order."""


def slot_count(k: int) -> int:
    return (k // KEY_LANES + 1) * KEY_LANES


@dataclass(frozen=True)
class Lists:
    slots: keys.Keys
    sink: int
    k: int
    """The slot that holds a row's cutoff: the score that a pair needs to be of use to it."""

    @classmethod
    def ranked(
        cls, rows: int, k: int, allocate: Callable[..., np.ndarray] = aligned, threads: int = 1
    ) -> "Lists":
        """Empty lists that keep each row's k best in order."""
        slots = allocate((rows, slot_count(k)), np.int64)

        def clear(span: slice) -> None:
            slots[span], slots[span, 0] = keys.EMPTY, UNLOCKED
            release(slots[span])

        Workers(threads).map(clear, row_chunks(slots))
        return cls(slots, RANK, k)

    @classmethod
    def bins(cls, cutoffs: Floats, capacity: int) -> "Lists":
        """Gathers all that reaches each row's cutoff, in no order, and counts any overflow."""
        slots = np.empty((len(cutoffs), 2 + capacity), np.int64)
        slots[:, 0], slots[:, 1] = 0, cls.fixed(cutoffs).slots[:, 0]
        return cls(slots, BIN, 1)

    @classmethod
    def fixed(cls, cutoffs: Floats) -> "Lists":
        """Only cutoffs, for a scan whose pairs go to the output."""
        return cls(keys.pack(np.array(-1), cutoffs.astype(np.float32))[:, None], EMIT, 0)

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def keys(self) -> keys.Keys:
        """Of ranked lists, each row's k best."""
        return self.slots[:, 1 : self.k + 1]

    @property
    def cutoffs(self) -> Floats:
        return keys.scores_of(self.slots[:, self.k])

    def cutoffs_of(self, rows: Ints) -> Floats:
        return keys.scores_of(self.slots[rows, self.k])

    @property
    def untouched(self) -> bool:
        return bool((self.slots[:, 1] == keys.EMPTY).all())

    @property
    def in_memory(self) -> bool:
        return mapped_root(self.slots) is None

    def short(self, k: int) -> Ints:
        """The rows that have fewer than k neighbors."""
        return np.flatnonzero(self.slots[:, k] == keys.EMPTY)

    def select(self, index: slice | Ints) -> "Lists":
        """A view of a span, or a copy of some rows."""
        return replace(self, slots=take_rows(self.slots, index))

    def store(self, index: slice | Ints, other: "Lists", merge: bool = False) -> None:
        """Put other lists in place of these rows' own, or keep the best of both."""
        rows = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        for span in row_chunks(other.slots):
            some, new = rows[span], other.keys[span]
            self.keys[some] = keys.merged(self.keys[some], new) if merge else new
            release(self.slots[some[0] : some[-1] + 1])
