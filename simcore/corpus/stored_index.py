"""What `simcore index` keeps in an index file beside the vectors: the model, ids and texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from simcore.corpus.records import Embedder, Optionally, ReadOptions
from simcore.index import Index

# Raise this when a field changes its meaning, and keep reading the older formats.
FORMAT = 1
_EXTRA, _ABOUT = "simcore.records", b"simcore"
# A carried column's name starts with this, so that it may be any name.
CARRIED = "carried."


class About(msgspec.Struct, frozen=True):
    format: int = FORMAT
    embedder: Embedder | None = None
    dim: int = 0
    # The names by which later inputs are read.
    column: str | None = None
    id_column: str | None = None
    # The next row's record number. In the first input, records with no text had one, but no row.
    records: int = 0
    # For each input, a digest of it and the row at which it starts.
    inputs: dict[str, int] = {}

    def reading(self, given: ReadOptions) -> ReadOptions:
        """The options for a later input, with the first input's columns if it has them."""
        column, id_column = (name and Optionally(name) for name in (self.column, self.id_column))
        return replace(given, column=given.column or column, id_column=given.id_column or id_column)


@dataclass(frozen=True)
class StoredIndex:
    index: Index
    # A row for each vector: its `record` number, and any `id`, `text` and carried columns.
    labels: pa.Table
    about: About

    @classmethod
    def of(cls, index: Index) -> "StoredIndex":
        """The labels stay on disk. Rows that the library added have only a number."""
        labels, about = pa.table({"record": np.arange(0)}), About()
        if _EXTRA in index.extras:
            labels = pa.ipc.open_file(pa.py_buffer(index.extras[_EXTRA])).read_all()
            about = msgspec.json.decode(labels.schema.metadata[_ABOUT], type=About)
        if about.format > FORMAT:
            raise ValueError("a newer simcore wrote it; upgrade to read it")
        if len(labels) > len(index) or not len(index):
            raise ValueError(f"it has {len(index):,} vectors, and labels for {len(labels):,}")
        stored = cls(index, labels, about)
        if unlabeled := len(index) - len(labels):
            return stored.with_labels(pa.table({"record": np.arange(unlabeled)}))
        return stored

    def save(self, path: Path) -> None:
        labels = self.labels.replace_schema_metadata({_ABOUT: msgspec.json.encode(self.about)})
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, labels.schema) as writer:
            writer.write_table(labels.combine_chunks())
        extra = np.frombuffer(sink.getvalue(), np.uint8)
        self.index.save(path, extras={**self.index.extras, _EXTRA: extra})

    def column(self, name: str) -> Any:
        """A column of the labels as a list, or None."""
        return _LazyList(self.labels[name]) if name in self.labels.column_names else None

    @property
    def carried_names(self) -> list[str]:
        names = self.labels.column_names
        return [name.removeprefix(CARRIED) for name in names if name.startswith(CARRIED)]

    def with_labels(self, more: pa.Table) -> "StoredIndex":
        """With labels for further rows, whose record numbers go on from the last.

        A column that one side lacks, or has with another type, becomes texts with blanks.
        """
        records = self.about.records + len(more)
        more = more.set_column(0, "record", pa.array(np.arange(self.about.records, records)))
        names, parts = dict.fromkeys([*self.labels.column_names, *more.column_names]), []
        for part, other in ((self.labels, more), (more, self.labels)):
            parts.append(pa.table({name: _common(part, other, name) for name in names}))
        about = msgspec.structs.replace(self.about, records=records)
        return replace(self, labels=pa.concat_tables(parts), about=about)


def _common(part: pa.Table, other: pa.Table, name: str) -> Any:
    if name not in part.column_names:
        return pa.repeat(pa.scalar("", pa.large_string()), len(part))
    is_alike = name in other.column_names and other[name].type == part[name].type
    return part[name] if is_alike else part[name].cast(pa.large_string())


class _LazyList(Sequence[Any]):
    """An Arrow column as a list, so that one query does not decode every stored text."""

    def __init__(self, column: pa.ChunkedArray) -> None:
        self._values = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, row: Any) -> Any:
        return (
            self._values[row].to_pylist() if isinstance(row, slice) else self._values[row].as_py()
        )

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values.to_pylist())

    def __arrow_array__(self, type: pa.DataType | None = None) -> pa.Array:
        return self._values
