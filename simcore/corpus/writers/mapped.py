"""A .npy file that is filled in place, for a matrix larger than memory."""

import os
import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from simcore.memory import format_size


def mapped_npy(path: Path, shape: tuple[int, int]) -> NDArray[np.float32]:
    """The space is taken first: a write to a mapped page on a full disk kills the process."""
    path.unlink(missing_ok=True)
    needed, free = 4 * shape[0] * shape[1], shutil.disk_usage(path.parent).free
    if needed > free:
        raise OSError(
            f"a {shape[0]:,} × {shape[1]:,} matrix takes {format_size(needed)}, but the disk has "
            f"{format_size(free)} free; top-k and pairs give far smaller answers"
        )
    array = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return array
