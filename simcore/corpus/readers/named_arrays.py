"""Files that hold several arrays by name: .npz, HDF5 and safetensors."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from simcore.corpus.readers.cells import as_ids, as_texts, from_values
from simcore.corpus.readers.columns import VECTOR_NAME, as_carried
from simcore.corpus.readers.shards import Shard, Shards, in_blocks
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import ArrayTable, find, listing
from simcore.corpus.records import EMBEDDER_KEY, Embedder, Records, note

_SPARSE = "is a sparse matrix; save it dense, as toarray() gives it"
_SAFETENSORS_TYPES = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?",
    "I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1",
    "U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1",
}  # fmt: skip


def read_npz(source: Source) -> Records:
    arrays, unreadable = {}, {}
    try:
        with zipfile.ZipFile(source.seekable()) as archive:
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                try:
                    arrays[name] = npy.read_array(archive.open(member), allow_pickle=False)
                except ValueError as error:
                    if VECTOR_NAME.search(name):
                        unreadable[name] = f"cannot be read: {error}"
                    else:
                        note(source.name, f"skipping {name!r}: {error}")
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"cut short, or not an .npz archive: {error}") from None
    if {"format", "shape", "data"} <= arrays.keys():
        raise ValueError(f"it {_SPARSE}")
    stored = arrays.pop(EMBEDDER_KEY, None)
    records = _from_arrays(arrays, unreadable, source)
    columns = {name: x for name, x in arrays.items() if x.shape[:1] == (len(records),)}
    records = replace(records, table=ArrayTable(columns))
    if stored is None or records.vectors is not arrays.get("embedding", ()):
        return records
    return replace(records, embedder=Embedder.from_json([str(stored)]))


class _Tensor(msgspec.Struct):
    dtype: str
    shape: list[int]
    data_offsets: tuple[int, int]


def read_safetensors(source: Source) -> Records:
    """The header's length, a JSON header, and then the tensors, which are mapped."""
    raw = source.mapped()
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    try:
        header = msgspec.json.decode(raw[8:start].data if start <= len(raw) else b"", type=dict)
        header.pop("__metadata__", None)
        tensors = msgspec.convert(header, dict[str, _Tensor])
    except msgspec.DecodeError:
        raise ValueError("cut short, or not safetensors: it has no header") from None
    arrays, unreadable = {}, {}
    for name, tensor in tensors.items():
        if tensor.dtype not in _SAFETENSORS_TYPES:
            unreadable[name] = f"has the type {tensor.dtype}; save it as float32"
            continue
        dtype = np.dtype(_SAFETENSORS_TYPES[tensor.dtype])
        stored = raw[start:][slice(*tensor.data_offsets)]
        if len(stored) != math.prod(tensor.shape) * dtype.itemsize:
            raise ValueError(f"cut short in {name!r}")
        arrays[name] = stored.view(dtype).reshape(tensor.shape)
    records = _from_arrays(arrays, unreadable, source)
    if any(records.vectors is arrays[name] for name in arrays if tensors[name].dtype == "BF16"):
        # numpy has no bfloat16, which is the upper half of a float32.
        widened = np.left_shift(np.asarray(records.vectors), 16, dtype=np.uint32)
        return replace(records, vectors=widened.view(np.float32))
    return records


def read_hdf5(source: Source) -> Records:
    """A file in the ann-benchmarks layout gives its base set, its queries and its metric."""
    import h5py

    with h5py.File(source.seekable(), "r") as file:
        try:
            arrays, unreadable = _hdf5_arrays(file)
        except (KeyError, RuntimeError) as error:
            raise ValueError(f"it is damaged: {error}") from None
        if source.options.column is None and {"train", "test"} <= {*arrays, *unreadable}:
            if "train" in arrays and file.attrs.get("type") in ("sparse", b"sparse"):
                raise ValueError(f"'train' {_SPARSE}")
            if "test" in unreadable:
                raise ValueError(f"'test' {unreadable['test']}")
            records = _from_arrays(arrays, unreadable, source, "train")
            metric = as_texts([file.attrs.get("distance")])[0] or None
            records = replace(records, queries=arrays["test"][()], metric=metric)
        else:
            records = _from_arrays(arrays, unreadable, source)
        if not isinstance(records.vectors, h5py.Dataset):
            return records
        if source.path is None or records.vectors.ndim != 2:
            return replace(records, vectors=records.vectors[()])
        return replace(records, vectors=Shards([_Hdf5Shard(source, records.vectors)]))


def _hdf5_arrays(file: Any) -> tuple[dict[str, Any], dict[str, str]]:
    """The data sets by name, and for those that are not read, the reason."""
    import h5py

    if "indptr" in file:
        raise ValueError(f"it {_SPARSE}")
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    arrays: dict[str, Any] = {}
    unreadable: dict[str, str] = {}
    elsewhere = "is a link to data in another file; name that file as the input"
    for name, link in links.items():
        if isinstance(link, h5py.ExternalLink):
            unreadable[name] = elsewhere
        elif isinstance(link, h5py.SoftLink) or name.rpartition("/")[0] in unreadable:
            continue
        elif not isinstance(item := file[name], h5py.Dataset):
            if {f"{name}/indptr", f"{name}/jc"} & links.keys():
                unreadable[name] = _SPARSE
        elif item.external or item.is_virtual:
            unreadable[name] = elsewhere
        elif item.shape is not None and item not in arrays.values():
            arrays[name] = item
    return arrays, unreadable


class _Hdf5Shard(Shard):
    def __init__(self, source: Source, dataset: Any) -> None:
        self.name, self._path, self._dataset = source.name, source.path, dataset.name
        self.shape, self.dtype = dataset.shape, dataset.dtype

    def blocks(self, start: int) -> Iterator[NDArray]:
        import h5py

        with h5py.File(self._path, "r") as file:
            yield from in_blocks(file[self._dataset], start)


def _from_arrays(
    arrays: Mapping[str, Any],
    unreadable: Mapping[str, str],
    source: Source,
    default: str | None = None,
) -> Records:
    names = [*arrays, *unreadable]

    def named(wanted: str | None) -> str | None:
        position = find(names, wanted, "array")
        if position is not None and (name := names[position]) in unreadable:
            raise ValueError(f"{name!r} {unreadable[name]}")
        return None if position is None else names[position]

    name = named(source.options.column or default) or _only_matrix(arrays, unreadable)
    chosen = arrays[name]
    if chosen.ndim == 0:
        raise ValueError(f"{name!r} is a single value")

    def beside(name: str) -> list[Any]:
        values = arrays[name]
        if values.shape != chosen.shape[:1]:
            raise ValueError(f"{name!r} has the shape {values.shape}, for {len(chosen)} rows")
        return values[()].tolist()

    id_array = named(source.options.id_column)
    ids = None if id_array is None else as_ids(beside(id_array))
    carried = {name: as_carried(beside(name)) for name in map(named, source.carry) if name}
    if chosen.ndim == 1 and chosen.dtype.kind in "OSU":
        values = [x.tolist() if isinstance(x, np.ndarray) else x for x in beside(name)]
        values = [x.decode() if isinstance(x, bytes) else x for x in values]
        return replace(from_values(values, source.options.as_text), ids=ids, carried=carried)
    labels = [n for n in ("text", "texts") if n in arrays and arrays[n].shape == chosen.shape[:1]]
    return Records(as_texts(beside(labels[0])) if labels else None, chosen, ids, carried=carried)


def _only_matrix(arrays: Mapping[str, Any], unreadable: Mapping[str, str]) -> str:
    """The one matrix of numbers, if nothing else in the file may be the vectors."""
    for name, reason in unreadable.items():
        advice = f", or name one of {listing([*arrays])} with --column" if arrays else ""
        raise ValueError(f"{name!r} {reason}{advice}")
    candidates = [
        name
        for name, array in arrays.items()
        if (array.ndim > 1 and array.dtype.kind in "biufc")
        or (array.ndim == 1 and array.dtype.kind == "O" and VECTOR_NAME.search(name))
        or any(field[0].shape for field in (array.dtype.fields or {}).values())
    ]
    if len(candidates) != 1:
        raise ValueError(
            f"the arrays are {listing([*arrays])}; name the one to compare with --column"
        )
    return candidates[0]
