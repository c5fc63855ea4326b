"""Files that hold arrays: .npy, .npz, TEXMEX vectors and HDF5. Nothing is ever unpickled."""

import io
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from simcore.core.rows import as_rows
from simcore.corpus.readers.cells import as_ids, as_texts
from simcore.corpus.readers.shards import Shard, Shards, in_blocks
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import find, listing, note
from simcore.corpus.records import Records

TEXMEX_TYPES = {"fvecs": "<f4", "ivecs": "<i4", "bvecs": "u1"}


def read_npy(source: Source) -> Records:
    source.refuse_columns()
    if source.path:
        return Records(vectors=_map_npy(source.path))
    return Records(vectors=npy.read_array(io.BytesIO(source.content()), allow_pickle=False))


def read_npy_shards(folder: Source, files: Sequence[Path]) -> Records:
    folder.refuse_columns()
    return Records(vectors=Shards([_NpyShard(file) for file in files]))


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
    return npy.open_memmap(path, mode="r")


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
    mappable = source.path and source.path.stat().st_size
    raw = np.memmap(source.name, mode="r") if mappable else np.frombuffer(source.content(), "u1")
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


def read_npz(source: Source) -> Records:
    arrays = {}
    try:
        with zipfile.ZipFile(source.seekable()) as archive:
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                try:
                    arrays[name] = npy.read_array(archive.open(member), allow_pickle=False)
                except ValueError as error:
                    note(source.name, f"skipping {name!r}: {error}")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"cut short, or not an .npz archive: {error}") from None
    return _from_named_arrays(arrays, source)


def read_hdf5(source: Source) -> Records:
    """A file in the ann-benchmarks layout gives its base set, its queries and its metric."""
    import h5py

    with h5py.File(source.seekable(), "r") as file:
        names: list[str] = []
        file.visit(names.append)
        arrays = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        if source.options.column is None and {"train", "test"} <= arrays.keys():
            records = _from_named_arrays(arrays, source, "train")
            metric = as_texts([file.attrs.get("distance")])[0] or None
            records = replace(records, queries=arrays["test"][()], metric=metric)
        else:
            records = _from_named_arrays(arrays, source)
        if records.vectors is None:
            return records
        if source.path is None:
            return replace(records, vectors=records.vectors[()])
        return replace(records, vectors=Shards([_Hdf5Shard(source, records.vectors)]))


class _Hdf5Shard(Shard):
    def __init__(self, source: Source, dataset: Any) -> None:
        self.name, self._path, self._dataset = source.name, source.path, dataset.name
        self.shape, self.dtype = dataset.shape, dataset.dtype

    def blocks(self, start: int) -> Iterator[NDArray]:
        import h5py

        with h5py.File(self._path, "r") as file:
            yield from in_blocks(file[self._dataset], start)


def _from_named_arrays(
    arrays: Mapping[str, Any], source: Source, default: str | None = None
) -> Records:
    names = list(arrays)
    matrices = [n for n in names if arrays[n].ndim == 2 and arrays[n].dtype.kind in "biuf"]
    if (named := find(names, source.options.column or default, "array")) is not None:
        chosen = arrays[names[named]]
    elif len(matrices) == 1:
        chosen = arrays[matrices[0]]
    else:
        raise ValueError(f"the arrays are {listing(names)}; name the one to compare with --column")
    if chosen.ndim == 0:
        raise ValueError("that array is a single value")

    def beside(name: str) -> list[Any]:
        values = arrays[name]
        if values.shape != chosen.shape[:1]:
            raise ValueError(f"{name!r} has the shape {values.shape}, for {len(chosen)} rows")
        return values[()].tolist()

    id_array = find(names, source.options.id_column, "array")
    ids = None if id_array is None else as_ids(beside(names[id_array]))
    if chosen.ndim == 1 and chosen.dtype.kind in "OSU":
        return Records(texts=as_texts(chosen[()].tolist()), ids=ids)
    labels = [n for n in ("text", "texts") if n in arrays and arrays[n].shape == chosen.shape[:1]]
    return Records(as_texts(beside(labels[0])) if labels else None, chosen, ids)
