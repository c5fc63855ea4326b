"""Keeping a long job's finished blocks, so that running it again goes on where it stopped.

Neither Parquet nor .npz can be appended to after a kill. So the blocks are kept apart from the
output, as bare numbers, and a resumed job writes its output afresh from them.
"""

import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from simcore.core.answers import Neighbors, Pairs
from simcore.corpus.readers.shards import in_blocks
from simcore.corpus.writers.answers import as_batch
from simcore.corpus.writers.tables import SLICE_VALUES, Batch, parquet_writer


def resumable(
    search: Callable[[int], Iterable[Neighbors | Pairs]],
    folder: Path | None,
    inputs: Sequence[Any],
    options: object,
) -> Iterator[Batch]:
    """The whole answer in order. `search(start)` yields it from row `start` of `inputs[-1]` on.

    Blocks in `folder` are reused only if the vectors, the options and simcore are the same.
    """
    total = inputs[-1].shape[0]
    # It takes a pass over the input, which a job that is done in one block is spared.
    job = cache(lambda: fingerprint(inputs, options))
    blocks: list[Path] = []
    start = 0
    if folder is not None and any(folder.glob("*")):
        blocks, start = _finished(folder, job())
        resume_or_clear(folder, start, total)

    for block in blocks:
        yield from _replay(block)
    for answer in search(start):
        batch = as_batch(answer)
        if folder is not None and start < answer.rows.stop < total:
            _keep(batch, folder, f"{job()}-{start}-{answer.rows.stop}")
        start = answer.rows.stop
        yield batch
        # Let go of this block before the next is computed.
        del answer, batch


def resume_or_clear(folder: Path, start: int, total: int) -> None:
    """Say what becomes of an earlier run's work, of which the rows before `start` are of use."""
    if start:
        warnings.warn(f"resuming at row {start:,} of {total:,}", stacklevel=2)
    else:
        warnings.warn("starting over: an earlier run left nothing that fits this job", stacklevel=2)
        shutil.rmtree(folder)


def fingerprint(inputs: Sequence[Any], options: object) -> str:
    """Of the vectors themselves: a file's name and date say nothing of a model or of a pipe."""
    digest = xxhash.xxh3_128(repr((version("simcore"), options)).encode())
    for vectors in inputs:
        digest.update(repr((vectors.shape, vectors.dtype)).encode())
        for block in in_blocks(vectors):
            digest.update(np.ascontiguousarray(block).view(np.uint8).data)
    return digest.hexdigest()


def _keep(batch: Batch, folder: Path, name: str) -> None:
    """The file gets its name, which ends in its checksum, only once it is whole."""
    folder.mkdir(exist_ok=True)
    table, scratch = pa.table(dict(batch)), folder.with_name("block.part")
    try:
        with parquet_writer(scratch, table.schema) as writer:
            writer.write_table(table, SLICE_VALUES)
        scratch.replace(folder / f"{name}-{_checksum(scratch)}.parquet")
    finally:
        scratch.unlink(missing_ok=True)


def _checksum(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            digest.update(chunk)
    return digest.hexdigest()


def _replay(block: Path) -> Iterator[Batch]:
    with pq.ParquetFile(block) as file:
        for part in file.iter_batches(SLICE_VALUES):
            yield {name: part[name].to_numpy() for name in part.column_names}


def _finished(folder: Path, job: str) -> tuple[list[Path], int]:
    """The unbroken run of undamaged blocks from row 0, and the row at which it ends."""
    intact = {}
    for path in folder.glob(f"{job}-*-*-*.parquet"):
        _, first, stop, checksum = path.stem.split("-")
        if checksum == _checksum(path):
            intact[int(first)] = (path, int(stop))
    blocks, start = [], 0
    while start in intact:
        block, start = intact[start]
        blocks.append(block)
    return blocks, start
