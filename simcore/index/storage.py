"""An index's file: a JSON header, then arrays that are mapped where they lie. Nothing is unpickled.

    "simcore index\\n", the format and the header's length (u16, u64), the header's checksum (u64),
    the header, and the arrays, each at a multiple of 64 bytes from the page after the header.

The header's `essential` part is all that an index can be fitted from. Its `fitted` part saves
that time, and is used only if its `layout` is the one that this release has on this CPU.
"""

import dataclasses
import json
import math
import mmap
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from simcore import kernels
from simcore.core.rows import Rows
from simcore.core.threads import Workers, spans
from simcore.engine.duplicates import Duplicates
from simcore.engine.encoding import Block
from simcore.engine.groups import Grouping
from simcore.engine.kmeans import Centroids
from simcore.engine.plan import Plan
from simcore.engine.planes import Planes
from simcore.engine.quantizer import Quantizer
from simcore.files import atomic
from simcore.strategies import Strategy, parse, registry
from simcore.workers import default_threads

FORMAT = 1
_LAYOUT = 2
"""Goes up whenever a field of any class in `_types` changes."""
_MAGIC, _PREFIX = b"simcore index\n", struct.Struct("<14sHQQ")
_PAGE, _CHECKED_BYTES = 4096, 1 << 24


def write(path: Path, essential: Any, fitted: Any) -> None:
    arrays: dict[int, np.ndarray] = {}
    header = {
        "essential": _flatten(essential, arrays),
        "fitted": _flatten(fitted, arrays),
        "layout": _layout(),
    }
    data = [np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in arrays.values()]
    offsets = np.cumsum([0, *(len(part) + -len(part) % 64 for part in data)]).tolist()
    header["arrays"] = [
        {"dtype": array.dtype.str, "shape": array.shape, "offset": offset}
        for array, offset in zip(arrays.values(), offsets, strict=False)
    ]
    header["size"], header["checksum"] = offsets[-1], _checksum(data)
    text = json.dumps(header).encode()
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(_PREFIX.pack(_MAGIC, FORMAT, len(text), xxhash.xxh3_64_intdigest(text)) + text)
        file.write(bytes(-file.tell() % _PAGE))
        for part in data:
            file.write(part.data)
            file.write(bytes(-len(part) % 64))
        file.flush()
        os.fsync(file.fileno())


def read(path: Path) -> tuple[Any, Any]:
    """The essential part, and the fitted part if it can be used."""

    def damaged(how: str) -> ValueError:
        return ValueError(f"{path} is {how}; restore it from a copy, or build it again")

    with path.open("rb") as file:
        prefix, size = file.read(_PREFIX.size), os.fstat(file.fileno()).st_size
        if not prefix or not _MAGIC.startswith(prefix[: len(_MAGIC)]):
            raise ValueError(f"{path} is not a simcore index")
        if len(prefix) < _PREFIX.size:
            raise damaged("cut short")
        _, version, length, checksum = _PREFIX.unpack(prefix)
        if version > FORMAT:
            raise ValueError(f"{path} has index format {version}, which needs a newer simcore")
        if (
            xxhash.xxh3_64_intdigest(text := file.read(min(length, size))) != checksum
            or not version
        ):
            raise damaged("cut short" if len(text) < length else "damaged")
        header, start = json.loads(text), file.tell() + -file.tell() % _PAGE
        if size != start + header["size"]:
            raise damaged("cut short" if size < start + header["size"] else "damaged")
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    arrays = [
        np.frombuffer(mapped, a["dtype"], math.prod(a["shape"]), start + a["offset"]).reshape(
            a["shape"]
        )
        for a in header["arrays"]
    ]
    if _checksum([array.reshape(-1).view(np.uint8) for array in arrays]) != header["checksum"]:
        raise damaged("damaged")
    essential, fitted = _restore(header["essential"], arrays, {}), None
    with suppress(KeyError):  # a plug-in's own plan
        fitted = (
            _restore(header["fitted"], arrays, _types()) if header["layout"] == _layout() else None
        )
    return essential, fitted


def size_of(value: Any) -> int:
    """The bytes of the arrays that saving it would write."""
    arrays: dict[Any, np.ndarray] = {}
    _flatten(value, arrays)
    return sum(array.nbytes for array in arrays.values())


def _layout() -> list[int]:
    return [_LAYOUT, kernels.isa.chosen().levels]


def _checksum(parts: list[np.ndarray]) -> str:
    pieces = [part[span].data for part in parts for span in spans(len(part), _CHECKED_BYTES)]
    return xxhash.xxh3_64_hexdigest(
        b"".join(Workers(default_threads()).map(xxhash.xxh3_64_digest, pieces))
    )


def _types() -> dict[str, type]:
    """The only classes that a file can name."""
    registry()
    kinds: list[type] = [Plan]
    for kind in kinds:
        kinds += kind.__subclasses__()
    kinds += Rows, Block, Duplicates, Centroids, Grouping, Planes, Quantizer, kernels.graph.Graph
    return {kind.__name__: kind for kind in kinds if kind.__module__.startswith("simcore.")}


def _flatten(value: Any, arrays: dict[Any, np.ndarray]) -> Any:
    """As JSON, with each array put in `arrays` once and named by its place there."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise ValueError(f"an index can hold arrays of numbers, not of {value.dtype}")
        key = value.ctypes.data, value.shape, value.strides, value.dtype.str
        arrays.setdefault(key, value)
        return {"array": list(arrays).index(key)}
    if isinstance(value, Strategy):
        return {"strategy": value.spec}
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [
            field.name for field in dataclasses.fields(value)
        ]
        fields = {name: _flatten(getattr(value, name), arrays) for name in names if name != "kept"}
        return {"type": type(value).__name__, "fields": fields}
    if isinstance(value, dict):
        return {"fields": {name: _flatten(each, arrays) for name, each in value.items()}}
    if isinstance(value, list | tuple):
        return [_flatten(each, arrays) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def _restore(value: Any, arrays: list[np.ndarray], types: dict[str, type]) -> Any:
    if isinstance(value, list):
        return [_restore(each, arrays, types) for each in value]
    if not isinstance(value, dict):
        return value
    if "fields" not in value:
        return arrays[value["array"]] if "array" in value else parse(value["strategy"])
    fields = {name: _restore(each, arrays, types) for name, each in value["fields"].items()}
    return types[value["type"]](**fields) if "type" in value else fields
