"""Arrays in a temporary file with no name, which is gone when the job ends in any way."""

import math
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil

from simcore.core.mapping import Scratch
from simcore.core.threads import spans

_IN_MEMORY = ("tmpfs", "ramfs")


def on_disk(shape: tuple[int, ...], dtype: Any) -> np.ndarray | None:
    """An uninitialized array, or None if no disk has room for it."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    for folder in tempfile.gettempdir(), "/var/tmp":
        with suppress(OSError):
            if _has_room(folder, size):
                with tempfile.TemporaryFile(dir=folder) as file:
                    _reserve(file, size)
                    return Scratch(file, dtype, "r+", shape=shape).view(np.ndarray)
    return None


def _reserve(file: IO[bytes], size: int) -> None:
    """A mapped page that the disk had no room for would kill the process."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(file.fileno(), 0, size)
        return
    for span in spans(size, 1 << 20):
        file.write(bytes(span.stop - span.start))
    file.flush()


def _has_room(folder: str, size: int) -> bool:
    """Whether it is on a disk, and this would take at most half of what is free there."""
    path = Path(folder).resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    in_memory = innermost is not None and innermost.fstype in _IN_MEMORY
    return not in_memory and size <= psutil.disk_usage(folder).free / 2
