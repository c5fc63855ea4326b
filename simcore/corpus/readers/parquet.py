"""Parquet: one file, or a folder of shards with the same columns."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simcore.corpus.readers.cells import HEAD, Kind, kind_of
from simcore.corpus.readers.shards import Shard, Shards, block_rows
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import Table, listing, read_table
from simcore.corpus.records import Records


def read_parquet(source: Source, shards: Sequence[Source] = ()) -> Records:
    return read_table(_Parquet(shards or [source]), source.name, source.options)


class _File:
    def __init__(self, source: Source) -> None:
        self.name = source.name
        self._content = source.path or pa.py_buffer(source.content())
        with self.open() as file:
            self.schema, self.rows = file.schema_arrow, file.metadata.num_rows
            sizes = (file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
            self.group_starts = list(accumulate(sizes, initial=0))

    def open(self) -> pq.ParquetFile:
        # Without a buffer size, a whole column of a row group is read at once.
        return pq.ParquetFile(self._content, buffer_size=1 << 20, pre_buffer=False)

    def head(self, column: str, rows: int) -> list[Any]:
        with self.open() as file:
            batch = next(file.iter_batches(rows, columns=[column]), None)
        return [] if batch is None else batch.column(0).to_pylist()


class _Parquet(Table):
    def __init__(self, sources: Sequence[Source]) -> None:
        files = []
        for source in sources:
            try:
                files.append(_File(source))
            except pa.ArrowInvalid:
                which = f"{source.name} is " if len(sources) > 1 else ""
                raise ValueError(f"{which}cut short, or not Parquet: it has no footer") from None
        self._files = [file for file in files if file.rows] or files[:1]
        first = self._files[0]
        self.names = first.schema.names
        for file in self._files:
            if set(file.schema.names) != set(self.names):
                raise ValueError(
                    f"{file.name} has the columns {listing(file.schema.names)}, "
                    f"but {first.name} has {listing(self.names)}"
                )
        self.kinds = [self._kind(field) for field in first.schema]

    def _kind(self, field: pa.Field) -> Kind:
        if _is_number(field.type):
            return Kind.NUMBER
        if _is_list(field.type):
            return Kind.VECTOR if _is_number(field.type.value_type) else Kind.OTHER
        head = self._files[0].head(field.name, HEAD)
        if any(isinstance(value, str) for value in head):
            # The file says that these are strings, so digits are texts too.
            return Kind.VECTOR if kind_of(head) is Kind.VECTOR else Kind.TEXT
        return Kind.OTHER

    def values(self, column: int) -> list[Any]:
        values = []
        for file in self._files:
            with file.open() as opened:
                values += opened.read([self.names[column]]).column(0).to_pylist()
        return values

    def vector_column(self, column: int) -> Any:
        if not _is_list(self._files[0].schema.field(column).type):
            return super().vector_column(column)
        return self.number_columns([column])

    def number_columns(self, columns: list[int]) -> Shards:
        names = [self.names[column] for column in columns]
        return Shards([_Shard(file, names) for file in self._files])


def _is_number(type_: pa.DataType) -> bool:
    return pa.types.is_floating(type_) or pa.types.is_integer(type_)


def _is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


class _Shard(Shard):
    """One list column, or several columns of numbers."""

    def __init__(self, file: _File, columns: list[str]) -> None:
        self._file, self._columns, self.name = file, columns, file.name
        types = [file.schema.field(column).type for column in columns]
        dim = len(columns)
        if _is_list(types[0]):
            types, dim = [types[0].value_type], len((file.head(columns[0], 1) or [[0]])[0] or ())
        if not dim or not all(map(_is_number, types)):
            raise ValueError(f"row 0 of {file.name} holds no list of numbers")
        self.shape = (file.rows, dim)
        self.dtype = np.result_type(*{pa.array([], type_).to_numpy().dtype for type_ in set(types)})

    def seek_point(self, row: int) -> int:
        return self._file.group_starts[bisect_right(self._file.group_starts, row) - 1]

    def blocks(self, start: int) -> Iterator[NDArray]:
        row = self.seek_point(start)
        with self._file.open() as file:
            groups = range(self._file.group_starts.index(row), file.num_row_groups)
            for batch in file.iter_batches(block_rows(self.shape[1]), groups, self._columns):
                skipped = max(0, start - row)
                if skipped < len(batch):
                    yield self._as_array(batch.slice(skipped), row + skipped)
                row += len(batch)

    def _as_array(self, batch: pa.RecordBatch, first_row: int) -> NDArray:
        if len(self._columns) > 1:
            return batch.select(self._columns).to_tensor(null_to_nan=True).to_numpy()
        lists, dim = batch.column(0), self.shape[1]
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        if (wrong := np.flatnonzero(lengths != dim)).size:
            raise ValueError(
                f"row {first_row + wrong[0]} has {lengths[wrong[0]]} dimensions, "
                f"but row 0 has {dim}"
            )
        return lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, dim)
