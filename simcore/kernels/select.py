"""Picking each row's best from a strip of the matrix, by counting."""

import numpy as np

from simcore.kernels.compiler import kernel
from simcore.kernels.ranked import make_key

_HALVINGS = 48


@kernel()
def select_best(scores: np.ndarray, k: int, columns: np.ndarray, best: np.ndarray) -> None:
    """Put in each row of `best`, in no order, keys among which are its k best.

    The slots left over keep what they held. `columns` is scratch, one longer than a row.
    """
    room = best.shape[1]
    for row in range(len(scores)):
        line = scores[row]
        # At least k scores reach `low`, and fewer than k reach `high`.
        low, high, reaching = np.float32(-1), np.float32(1.001), np.int32(len(line))
        for _ in range(_HALVINGS):
            if reaching <= room:
                break
            middle, count = np.float32((low + high) / 2), np.int32(0)
            for column in range(len(line)):
                count = np.int32(count + (line[column] >= middle))
            if count >= k:
                low, reaching = middle, count
            else:
                high = middle
        # If too many still reach `low`, they are tied there, and the lowest ids go in.
        taken, cutoff = 0, low if reaching <= room else high
        for column in range(len(line)):
            columns[np.uint64(taken)] = column
            taken += line[column] >= cutoff
        for column in range(len(line) if taken < k else 0):
            if taken < k and low <= line[column] < high:
                columns[taken] = column
                taken += 1
        for slot in range(taken):
            best[row, slot] = make_key(line[np.uint32(columns[slot])], columns[slot])
