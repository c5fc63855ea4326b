"""The per-row lists that a scan fills, laid out as the kernel expects."""

from dataclasses import dataclass

import numpy as np

from simcore.core.rows import Floats
from simcore.kernels.panels import aligned
from simcore.kernels.primitives import KEY_LANES, UNLOCKED
from simcore.kernels.scan import BIN, EMIT, RANK
from simcore.strategies import keys


@dataclass(frozen=True)
class Lists:
    slots: keys.Keys
    sink: int
    floor_slot: int

    @classmethod
    def ranked(cls, rows: int, k: int, known: keys.Keys | None = None) -> "Lists":
        """Keeps each row's k best in order, starting from those already `known`."""
        slots = aligned((rows, (k // KEY_LANES + 1) * KEY_LANES), np.int64)
        slots.fill(keys.EMPTY)
        slots[:, 0] = UNLOCKED
        if known is not None:
            slots[:, 1 : k + 1] = known
        return cls(slots, RANK, k)

    @classmethod
    def bins(cls, floors: Floats, capacity: int) -> "Lists":
        """Gathers all that reaches each row's floor, in no order, and counts any overflow."""
        slots = np.empty((len(floors), 2 + capacity), np.int64)
        slots[:, 0], slots[:, 1] = 0, _floor_keys(floors)
        return cls(slots, BIN, 1)

    @classmethod
    def fixed(cls, floors: Floats) -> "Lists":
        """Only floors, for a scan whose pairs go to the output."""
        return cls(_floor_keys(floors)[:, None], EMIT, 0)

    @property
    def keys(self) -> keys.Keys:
        """Of ranked lists, each row's k best."""
        return self.slots[:, 1 : self.floor_slot + 1]

    @property
    def floors(self) -> Floats:
        return keys.scores_of(self.slots[:, self.floor_slot])


def _floor_keys(floors: Floats) -> keys.Keys:
    return keys.pack(np.array(-1), floors.astype(np.float32, copy=False))
