"""Room for every row's neighbor list: in memory if that costs little, and else on disk."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from simcore.core.mapping import Scratch, release
from simcore.strategies import keys

# Up to the first share of a job's memory, lists cost it little; past the second, too much.
_SMALL_SHARE, _LARGEST_SHARE = 0.25, 0.6
_IN_MEMORY = ("tmpfs", "ramfs")


def room_for_lists(rows: int, k: int, budget: float) -> keys.Keys | None:
    """Empty lists, or None if there is no room for them."""
    size = 8 * rows * k
    if size > max(0, _SMALL_SHARE * budget) and (spilled := _on_disk(rows, k)) is not None:
        return spilled
    return keys.empty(rows, k) if size <= _LARGEST_SHARE * budget else None


def _on_disk(rows: int, k: int) -> keys.Keys | None:
    """In a file with no name, which is gone when the job ends in any way."""
    if not hasattr(os, "posix_fallocate"):
        return None
    for folder in tempfile.gettempdir(), "/var/tmp":
        with suppress(OSError):
            if not _has_room(folder, 8 * rows * k):
                continue
            with tempfile.TemporaryFile(dir=folder) as file:
                # A mapped page that the disk has no room for would kill the process.
                os.posix_fallocate(file.fileno(), 0, 8 * rows * k)
                lists = Scratch(file, np.int64, "r+", shape=(rows, k)).view(np.ndarray)
            for chunk in keys.chunks(lists):
                lists[chunk] = keys.EMPTY
                release(lists[chunk])
            return lists
    return None


def _has_room(folder: str, size: int) -> bool:
    """Whether it is on a disk, and this would take at most half of what is free there."""
    path = Path(folder).resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    on_disk = innermost is not None and innermost.fstype not in _IN_MEMORY
    return on_disk and size <= psutil.disk_usage(folder).free / 2
