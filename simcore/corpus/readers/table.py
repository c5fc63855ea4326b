"""Named columns, the same for every format that has them."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from simcore.core.threads import spans
from simcore.corpus.readers.cells import HEAD, Kind, as_vectors
from simcore.corpus.records import Embedder, Optionally, Records

DEFAULT_COLUMN = "text"
# An object with this field is a sparse vector, whose `values` alone mean nothing.
SPARSE_KEY = "indices"
BATCH_ROWS = 8192


class Table(ABC):
    """Named columns, which are read only when asked for."""

    names: list[str]
    kinds: list[Kind]
    # The columns that are fields of a struct or an object, with names such as `result.embedding`.
    nested: Container[int] = ()
    has_header = True
    # Whether the first row of the file could as well be a record as a header.
    header_in_doubt = False
    # The formats in which `copy` can write the records, the input's own first.
    own_formats: tuple[str, ...] = ()

    @abstractmethod
    def values(self, column: int) -> list[Any]: ...

    def size(self, column: int) -> int:
        """About how many characters or bytes the column holds in the first rows."""
        return len(str(self.values(column)[:HEAD]))

    def batches(self) -> Iterator[pa.Table]:
        """Every record and column, with the values as they are stored."""
        yield as_arrow(self.names, map(self.values, range(len(self.names))))

    def copy(self, keep: Sequence[bool], format: str) -> bytes:
        """A file in one of `own_formats` that has only the kept records, each as it was."""
        raise NotImplementedError

    def vector_column(self, column: int) -> Any:
        return as_vectors(self.values(column))

    def number_columns(self, columns: list[int]) -> Any:
        return as_vectors(zip(*map(self.values, columns), strict=True))

    def embedder(self) -> Embedder | None:
        """What made the column `embedding`, if simcore wrote the file."""
        return None


class ArrayTable(Table):
    """Arrays of one length, which may be on disk. A matrix is a column of vectors."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self.names, self.arrays = list(arrays), arrays

    def values(self, column: int) -> list[Any]:
        return np.asarray(self.arrays[self.names[column]]).tolist()

    def batches(self) -> Iterator[pa.Table]:
        for rows in spans(len(self.arrays[self.names[0]]), BATCH_ROWS):
            yield pa.table({name: _as_column(array[rows]) for name, array in self.arrays.items()})


def stored_table(records: Records) -> ArrayTable:
    """The columns of an input that has none of its own."""
    columns = {"id": records.ids, "text": records.texts, "embedding": records.vectors}
    return ArrayTable({name: values for name, values in columns.items() if values is not None})


def _as_column(values: Any) -> pa.Array:
    if getattr(values, "ndim", 1) > 1:
        inner = _as_column(values.reshape(-1, *values.shape[2:]))
        return pa.FixedSizeListArray.from_arrays(inner, values.shape[1])
    if isinstance(values, np.ndarray):
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    return pa.array(values)


def as_arrow(names: Sequence[str], columns: Iterable[Sequence[Any]]) -> pa.Table:
    """A column whose values have no one type becomes texts."""

    def as_array(values: Sequence[Any]) -> pa.Array:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError, TypeError):
            return pa.array([None if value is None else spelled(value) for value in values])

    return pa.Table.from_arrays(list(map(as_array, columns)), list(names))


def spelled(value: Any) -> str:
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else str(value)


def plain(name: str) -> str:
    return name.strip().casefold()


def listing(names: Sequence[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown if len(shown) <= 20 else [*shown[:12], "...", *shown[-3:]])


def find(names: Sequence[str], wanted: str | None, what: str = "column") -> int | None:
    """The position of a name: as spelled if possible, and otherwise in any letter case."""
    if wanted is None:
        return None
    matches = [i for i, name in enumerate(names) if name == wanted]
    matches = matches or [i for i, name in enumerate(names) if plain(name) == plain(wanted)]
    if not matches:
        if isinstance(wanted, Optionally):
            return None
        advice = f". Name one {what}, not a list" if "," in wanted else ""
        raise ValueError(f"no {what} {wanted!r}; there are {listing(names)}{advice}")
    if len(matches) > 1:
        raise ValueError(f"{len(matches)} {what}s are called {wanted!r}; rename all but one")
    return matches[0]
