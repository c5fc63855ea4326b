"""A .npy file that is filled in place, for a matrix larger than memory."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simcore.core.memory import format_size
from simcore.core.threads import spans
from simcore.corpus.writers.journal import fingerprint, resume_or_clear

# A larger matrix is written in strips of this size, from which a killed job resumes. That gives
# up using each score twice, but such a job waits for the disk.
STRIP_BYTES = 1 << 31


def write_mapped(
    fill: Callable[[np.ndarray, slice | None], object],
    path: Path,
    folder: Path,
    inputs: Sequence[Any],
    options: object,
) -> None:
    """`fill(out, rows)` computes some rows of the matrix, or with None all of it."""
    shape = inputs[-1].shape[0], inputs[0].shape[0]
    strips = spans(shape[0], max(1, STRIP_BYTES // (4 * shape[1] or 1)))
    if len(strips) < 2:
        fill(_allocate(path, shape), None)
        return

    # The file's name says which job it belongs to, and how many of its rows are done.
    job = fingerprint(inputs, options)
    kept = next(folder.glob(f"{job}-*.part"), None)
    done = 0 if kept is None else int(kept.stem.split("-")[1])
    if any(folder.glob("*")):
        resume_or_clear(folder, done, shape[0])
    if kept is None:
        _allocate(path, shape)
    current = kept or path
    for rows in strips:
        if rows.stop > done:
            out = np.lib.format.open_memmap(current, "r+")
            fill(out[rows], rows)
            out.flush()
            del out
            folder.mkdir(exist_ok=True)
            current = current.replace(folder / f"{job}-{rows.stop}.part")
    current.replace(path)


def _allocate(path: Path, shape: tuple[int, int]) -> np.memmap:
    """The space is taken first: a write to a mapped page on a full disk kills the process."""
    path.unlink(missing_ok=True)
    needed, free = 4 * shape[0] * shape[1], shutil.disk_usage(path.parent).free
    if needed > free:
        raise OSError(
            f"a {shape[0]:,} by {shape[1]:,} matrix takes {format_size(needed)}, but the disk has "
            f"{format_size(free)} free; top-k and pairs give far smaller answers"
        )
    array = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    if hasattr(os, "posix_fallocate"):
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return array
