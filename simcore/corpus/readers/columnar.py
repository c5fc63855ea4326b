"""Parquet and Arrow: one file, or a folder of shards with the same columns."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simcore.corpus.readers.cells import HEAD, Kind, kind_of
from simcore.corpus.readers.columns import read_table
from simcore.corpus.readers.shards import Shard, Shards, block_rows
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import BATCH_ROWS, SPARSE_KEY, Table, listing
from simcore.corpus.records import EMBEDDER_KEY, Embedder, Records

# A column's name, and then the names of the struct fields that lead to the values.
FieldPath = tuple[str, ...]

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType)


def read_parquet(source: Source, shards: Sequence[Source] = ()) -> Records:
    return read_table(_Columnar(_ParquetFile, shards or [source]), source)


def read_arrow(source: Source, shards: Sequence[Source] = ()) -> Records:
    return read_table(_Columnar(_ArrowFile, shards or [source]), source)


class _File(ABC):
    """It holds no open handle, so that it can be sent to a worker."""

    format: str
    schema: pa.Schema
    # The rows at which reading can begin, and then the number of rows.
    starts: list[int]

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self._content = source.path or pa.py_buffer(source.content())

    @abstractmethod
    def batches(
        self, paths: Sequence[FieldPath], rows: int, start: int = 0
    ) -> Iterator[pa.RecordBatch]:
        """At most `rows` at a time, from one of `starts`, with at least these columns."""

    def head(self, path: FieldPath, rows: int = HEAD) -> pa.Array:
        batch = next(self.batches([path], rows), None)
        return _leaf(pa.RecordBatch.from_pylist([], self.schema) if batch is None else batch, path)


class _ParquetFile(_File):
    format = "Parquet"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        with self._open() as file:
            self.schema = file.schema_arrow
            sizes = (file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
            self.starts = list(accumulate(sizes, initial=0))

    def _open(self) -> pq.ParquetFile:
        # Without a buffer size, a whole column of a row group is read at once.
        return pq.ParquetFile(self._content, buffer_size=1 << 20, pre_buffer=False)

    def batches(
        self, paths: Sequence[FieldPath], rows: int, start: int = 0
    ) -> Iterator[pa.RecordBatch]:
        with self._open() as file:
            groups = range(self.starts.index(start), file.num_row_groups)
            if groups:
                yield from file.iter_batches(rows, groups, [".".join(path) for path in paths])


class _ArrowFile(_File):
    """Arrow's file format, also called Feather, or its stream format. It is mapped if it can be."""

    format = "Arrow"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.schema = self._table.schema
        self.starts = list(accumulate(map(len, self._table.to_batches()), initial=0))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_table"}

    @cached_property
    def _table(self) -> pa.Table:
        content = self._content
        if not isinstance(content, pa.Buffer):
            content = pa.memory_map(str(content)).read_buffer()
        is_file = content[:6].to_pybytes() == b"ARROW1"
        return (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all()

    def batches(
        self, paths: Sequence[FieldPath], rows: int, start: int = 0
    ) -> Iterator[pa.RecordBatch]:
        return filter(len, self._table.slice(start).to_batches(rows))


class _Columnar(Table):
    def __init__(self, open_file: type[_File], sources: Sequence[Source]) -> None:
        files = []
        for source in sources:
            try:
                files.append(open_file(source))
            except pa.ArrowInvalid:
                which = f"{source.name} is " if len(sources) > 1 else ""
                raise ValueError(f"{which}cut short, or not {open_file.format}") from None
        self._files = [file for file in files if file.starts[-1]] or files[:1]
        first = self._files[0]
        for file in self._files:
            if set(file.schema.names) != set(first.schema.names):
                raise ValueError(
                    f"{file.name} has the columns {listing(file.schema.names)}, "
                    f"but {first.name} has {listing(first.schema.names)}"
                )
        leaves = [
            leaf for field in first.schema for leaf in self._leaves((field.name,), field.type)
        ]
        self._paths, self._types = [path for path, _ in leaves], [type_ for _, type_ in leaves]
        self.names = [".".join(path) for path in self._paths]
        self.kinds = [self._kind(*leaf) for leaf in leaves]
        self.nested = {i for i, path in enumerate(self._paths) if len(path) > 1}

    def _leaves(self, path: FieldPath, type_: pa.DataType) -> Iterator[tuple[FieldPath, Any]]:
        fields = {field.name: field.type for field in type_} if pa.types.is_struct(type_) else {}
        # Spark gives its dense vectors the fields of sparse ones, and leaves them null.
        if fields.pop(SPARSE_KEY, None) and len(
            self._files[0].head((*path, SPARSE_KEY)).drop_null()
        ):
            fields = {}
        if not fields:
            yield path, type_
        for name, inner in fields.items():
            yield from self._leaves((*path, name), inner)

    def _kind(self, path: FieldPath, type_: pa.DataType) -> Kind:
        if _is_number(type_):
            return Kind.NUMBER
        if _is_vector(type_):
            return Kind.VECTOR
        if pa.types.is_temporal(type_) or pa.types.is_boolean(type_):
            return Kind.OTHER
        if isinstance(type_, pa.FixedShapeTensorType):
            return Kind.UNREADABLE
        head = self._files[0].head(path)
        try:
            values = [x.decode() if type(x) is bytes else x for x in head.to_pylist()]
        except (ValueError, OverflowError):
            return Kind.UNREADABLE
        # The file says that these are strings, so digits are codes and not dimensions.
        kind = kind_of(values)
        return Kind.OTHER if kind is Kind.NUMBER else kind

    def values(self, column: int) -> list[Any]:
        path, values = self._paths[column], []
        for file in self._files:
            for batch in file.batches([path], 8 * BATCH_ROWS):
                values += _as_python(_leaf(batch, path))
        return values

    def batches(self) -> Iterator[pa.Table]:
        schemas = [file.schema for file in self._files]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        for file in self._files:
            for batch in file.batches([(name,) for name in schema.names], BATCH_ROWS):
                yield pa.table(batch).select(schema.names).cast(schema)

    def size(self, column: int) -> int:
        head = self._files[0].head(self._paths[column])
        return (head.dictionary_decode() if pa.types.is_dictionary(head.type) else head).nbytes

    def vector_column(self, column: int) -> Any:
        if not _is_vector(self._types[column]):
            return super().vector_column(column)
        return self.number_columns([column])

    def number_columns(self, columns: list[int]) -> Shards:
        paths = [self._paths[column] for column in columns]
        return Shards([_Shard(file, paths) for file in self._files])

    def embedder(self) -> Embedder | None:
        key = EMBEDDER_KEY.encode()
        return Embedder.from_json((file.schema.metadata or {}).get(key) for file in self._files)


def _leaf(batch: pa.RecordBatch, path: FieldPath) -> pa.Array:
    values = batch.column(batch.schema.get_all_field_indices(path[0])[0])
    for name in path[1:]:
        values = values.flatten()[values.type.get_field_index(name)]
    return values.storage if isinstance(values.type, pa.FixedShapeTensorType) else values


def _as_python(values: pa.Array) -> list[Any]:
    try:
        return values.to_pylist()
    except OverflowError:
        raise ValueError(f"a {values.type} lies outside the years 1 to 9999") from None


def _is_number(type_: pa.DataType) -> bool:
    return pa.types.is_floating(type_) or pa.types.is_integer(type_) or pa.types.is_decimal(type_)


def _is_vector(type_: pa.DataType) -> bool:
    if isinstance(type_, pa.FixedShapeTensorType):
        return math.prod(type_.shape) == max(type_.shape) and _is_vector(type_.storage_type)
    return isinstance(type_, _LISTS) and (
        _is_number(type_.value_type) or pa.types.is_boolean(type_.value_type)
    )


def _as_numpy(numbers: pa.Array) -> NDArray:
    """A null becomes NaN."""
    if not (pa.types.is_floating(numbers.type) or pa.types.is_integer(numbers.type)):
        numbers = numbers.cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False)


class _Shard(Shard):
    """One list column, or several columns of numbers."""

    def __init__(self, file: _File, paths: list[FieldPath]) -> None:
        self._file, self._paths, self.name = file, paths, file.name
        first = next(file.batches(paths, 1), None)
        if first is None:
            raise ValueError("there are no records")
        columns, dim = [_leaf(first, path) for path in paths], len(paths)
        if dim == 1 and _is_vector(columns[0].type):
            columns = [columns[0].flatten()]
            dim = len(columns[0])
        elif wrong := [
            path for path, x in zip(paths, columns, strict=True) if not _is_number(x.type)
        ]:
            raise ValueError(f"the column {'.'.join(wrong[0])!r} of {file.name} is not numbers")
        if not dim:
            raise ValueError(f"row 0 of {file.name} holds no list of numbers")
        self.shape = (file.starts[-1], dim)
        self.dtype = np.result_type(*{_as_numpy(column[:0]).dtype for column in columns})

    def seek_point(self, row: int) -> int:
        return self._file.starts[bisect_right(self._file.starts, row) - 1]

    def blocks(self, start: int) -> Iterator[NDArray]:
        row = self.seek_point(start)
        for batch in self._file.batches(self._paths, block_rows(self.shape[1]), row):
            skipped = max(0, start - row)
            if skipped < len(batch):
                yield self._as_array(batch.slice(skipped), row + skipped)
            row += len(batch)

    def _as_array(self, batch: pa.RecordBatch, first_row: int) -> NDArray:
        if len(self._paths) > 1:
            return np.array([_as_numpy(_leaf(batch, path)) for path in self._paths]).T
        lists, dim = _leaf(batch, self._paths[0]), self.shape[1]
        lengths = lists.value_lengths().fill_null(0).to_numpy()
        if (wrong := np.flatnonzero(lengths != dim)).size:
            raise ValueError(
                f"row {first_row + wrong[0]} has {lengths[wrong[0]]} dimensions, "
                f"but row 0 has {dim}"
            )
        return _as_numpy(lists.flatten()).reshape(-1, dim)
