"""Files that hold one array: .npy, TEXMEX and big-ann vectors. Nothing is ever unpickled."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from simcore.core.rows import as_rows
from simcore.corpus.readers.shards import Shard, Shards, in_blocks
from simcore.corpus.readers.source import Source
from simcore.corpus.records import Records

TEXMEX_TYPES = {"fvecs": "<f4", "ivecs": "<i4", "bvecs": "u1"}
BIG_ANN_TYPES = {"fbin": "<f4", "f16bin": "<f2", "ibin": "<i4", "u8bin": "u1", "i8bin": "i1"}


def read_npy(source: Source) -> Records:
    source.refuse_columns()
    if source.path:
        return Records(vectors=_map_npy(source.path))
    content = io.BytesIO(source.content())
    vectors = npy.read_array(content, allow_pickle=False)
    _check_end(content)
    return Records(vectors=vectors)


def read_npy_shards(folder: Source, shards: Sequence[Source]) -> Records:
    folder.refuse_columns()
    return Records(vectors=Shards([_NpyShard(Path(shard.name)) for shard in shards]))


def _map_npy(path: Path) -> NDArray:
    with path.open("rb") as file:
        first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        stored = path.stat().st_size - file.tell()
        if dtype.hasobject:
            raise ValueError("it holds pickled objects, which are never loaded; save a float array")
        if stored < (size := math.prod(shape) * dtype.itemsize):
            rows = shape[0] if shape else 1
            raise ValueError(f"cut short in row {stored * rows // size} of {rows}")
        file.seek(size, io.SEEK_CUR)
        _check_end(file)
    return npy.open_memmap(path, mode="r")


def _check_end(file: BinaryIO) -> None:
    if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
        raise ValueError("it holds several arrays, one after another; save each in its own file")


class _NpyShard(Shard):
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.absolute()
        try:
            rows = as_rows(_map_npy(path), "it")
        except ValueError as error:
            raise ValueError(f"{path.name}: {error}") from None
        self.shape, self.dtype = rows.shape, rows.dtype

    def blocks(self, start: int) -> Iterator[NDArray]:
        return in_blocks(_map_npy(self._path), start)


def read_texmex(source: Source) -> Records:
    """Each row is its length as a 32-bit integer, then its values."""
    source.refuse_columns()
    raw = source.mapped()
    if len(raw) < 4 or (dim := int(raw[:4].view("<i4")[0])) < 1:
        raise ValueError("row 0 does not start with a number of dimensions")
    dtype = np.dtype(TEXMEX_TYPES[source.format])
    row_bytes = 4 + dim * dtype.itemsize
    count, extra = divmod(len(raw), row_bytes)
    rows = raw[: count * row_bytes].reshape(count, row_bytes)
    lengths = rows[:, :4].view("<i4")[:, 0]
    if (wrong := np.flatnonzero(lengths != dim)).size:
        raise ValueError(f"row {wrong[0]} has {lengths[wrong[0]]} dimensions, but row 0 has {dim}")
    if extra:
        raise ValueError(f"cut short in row {count}")
    return Records(vectors=rows[:, 4:].view(dtype))


def read_big_ann(source: Source) -> Records:
    """The number of rows and of dimensions as 32-bit integers, then the values."""
    source.refuse_columns()
    raw, dtype = source.mapped(), np.dtype(BIG_ANN_TYPES[source.format])
    if len(raw) < 8:
        raise ValueError("cut short in its header")
    rows, dim = raw[:8].view("<u4").tolist()
    if len(raw) - 8 != rows * dim * dtype.itemsize:
        cause = "cut short" if len(raw) - 8 < rows * dim * dtype.itemsize else "too long"
        raise ValueError(
            f"{cause}, or of another type: its header says {rows:,} rows of {dim:,} {dtype} "
            f"values, but {len(raw) - 8:,} bytes follow"
        )
    return Records(vectors=raw[8:].view(dtype).reshape(rows, dim))
