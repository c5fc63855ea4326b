"""Streaming a table of numbers, ids and texts to CSV, JSON Lines, Parquet or .npz."""

import csv
import io
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simcore.corpus.records import EMBEDDER_KEY, Embedder
from simcore.corpus.writers.destination import Destination

# Arrays of equal length, by name.
Batch = Mapping[str, NDArray]
# JSON texts that describe the whole table, by name.
About = Mapping[str, str]

TABLE_FORMATS = ("csv", "jsonl", "parquet", "npz")
SLICE_VALUES, SLICE_TEXT_BYTES = 1 << 20, 1 << 26
MAX_NPZ_TEXT_BYTES = 1 << 31


@dataclass(frozen=True)
class Column:
    """A batch's array called `key`; or, with `lookup`, the entries there that it points to."""

    name: str
    key: str
    lookup: pa.Array | None = None
    # What `lookup` is called in an .npz file, which stores it once and whole.
    stored_as: str | None = None
    escaped: "_Escaped | None" = None

    def values(self, batch: Batch) -> pa.Array:
        values = batch[self.key]
        if values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        if self.escaped:
            return self.escaped.take(values)
        return pa.array(values) if self.lookup is None else self.lookup.take(values)


class _Escaped:
    """A long answer names each text many times, so all are escaped once. A short one names few."""

    def __init__(self, texts: pa.Array, escape: Callable[[pa.Array], pa.Array]) -> None:
        self._texts, self._escape, self._taken = texts, escape, 0

    @cached_property
    def _all(self) -> pa.Array:
        return self._escape(self._texts)

    def take(self, rows: NDArray) -> pa.Array:
        self._taken += len(rows)
        if 4 * self._taken < len(self._texts):
            return self._escape(self._texts.take(rows))
        return self._all.take(rows)


def write_table(
    to: Destination,
    columns: Sequence[Column],
    batches: Iterable[Batch],
    embedder: Embedder | None = None,
) -> None:
    """There must be at least one batch, which may be empty: it gives the types.

    CSV has no place for `embedder`.
    """
    about = {} if embedder is None else {EMBEDDER_KEY: embedder.to_json()}
    with to.open() as file:
        if to.format == "csv":
            _write_csv(file, columns, batches)
        elif to.format == "jsonl":
            _write_jsonl(file, columns, batches, about)
        elif to.format == "parquet":
            _write_parquet(file, columns, batches, about)
        else:
            _write_npz(file, columns, batches, about, to)


def _is_text(values: pa.Array | None) -> bool:
    return values is not None and pa.types.is_large_string(values.type)


def _longest(texts: pa.Array) -> int:
    return pc.max(pc.binary_length(texts)).as_py() or 1


def _tables(columns: Sequence[Column], batches: Iterable[Batch]) -> Iterator[pa.Table]:
    """Slices small enough that neither long texts nor wide vectors take much memory."""
    text_bytes = sum(_longest(column.lookup) for column in columns if _is_text(column.lookup))
    for batch in batches:
        values_a_row = sum(int(np.prod(array.shape[1:])) for array in batch.values())
        step = max(1, min(SLICE_VALUES // values_a_row, SLICE_TEXT_BYTES // (text_bytes or 1)))
        for start in range(0, len(batch[columns[0].key]) or 1, step):
            part = {key: array[start : start + step] for key, array in batch.items()}
            yield pa.table({column.name: column.values(part) for column in columns})


def _escaped(columns: Sequence[Column], escape: Callable[[pa.Array], pa.Array]) -> list[Column]:
    shared = {id(c.lookup): _Escaped(c.lookup, escape) for c in columns if _is_text(c.lookup)}
    return [replace(column, escaped=shared.get(id(column.lookup))) for column in columns]


def disarm_formulas(texts: pa.Array) -> pa.Array:
    """A spreadsheet runs a cell that starts with one of these, even in quotes."""
    disarmed = pc.replace_substring_regex(texts, r"^([=+\-@\t\r＝＋－＠])", r"'\1")
    return pc.if_else(pc.match_substring_regex(texts, r"^-\d+(\.\d+)?$"), texts, disarmed)


def csv_header(names: Sequence[str], delimiter: str = ",") -> bytes:
    """Arrow would put every name in quotes."""
    line = io.StringIO()
    disarmed = disarm_formulas(pa.array(names)).to_pylist()
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow(disarmed)
    return line.getvalue().encode()


def _write_csv(file: BinaryIO, columns: Sequence[Column], batches: Iterable[Batch]) -> None:
    options = pyarrow.csv.WriteOptions(include_header=False, batch_size=1 << 14)
    for number, table in enumerate(_tables(_escaped(columns, disarm_formulas), batches)):
        table = _spread_vectors(table)
        if number == 0:
            file.write(csv_header(table.column_names))
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(table, text, options)
        file.write(text.getvalue())


def _spread_vectors(table: pa.Table) -> pa.Table:
    """A last column of vectors becomes the columns 0, 1, 2 and so on."""
    last = table.columns[-1]
    if not pa.types.is_fixed_size_list(last.type):
        return table
    vectors = pc.list_flatten(last).to_numpy().reshape(len(last), last.type.list_size)
    names = [*table.column_names[:-1], *map(str, range(vectors.shape[1]))]
    return pa.table([*table.columns[:-1], *np.ascontiguousarray(vectors.T)], names)


def printed(vectors: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each list of numbers as a text such as `[1,2.5]`."""
    comma, left, right, nothing = (pa.scalar(x, pa.large_string()) for x in (",", "[", "]", ""))
    numbers = pc.binary_join(vectors.cast(pa.large_list(pa.large_string())), comma)
    return pc.binary_join_element_wise(left, numbers, right, nothing)


def _as_json(texts: pa.Array) -> pa.Array:
    return pa.array(map(msgspec.json.encode, texts.to_pylist()), pa.large_string())


def _write_jsonl(
    file: BinaryIO, columns: Sequence[Column], batches: Iterable[Batch], about: About
) -> None:
    """Lines are joined from whole columns: a Python object for each would take ten times longer."""
    string = pa.large_string()
    for table in _tables(_escaped(columns, _as_json), batches):
        parts: list[Any] = []
        for name, values in zip(table.column_names, table.columns, strict=True):
            parts.append(f"{',' if parts else '{'}{msgspec.json.encode(name).decode()}:")
            if pa.types.is_fixed_size_list(values.type):
                parts.append(printed(values))
            else:
                parts.append(values.cast(string))
        parts += [f',"{key}":{value}' for key, value in about.items()]
        parts = [pa.scalar(p, string) if isinstance(p, str) else p for p in [*parts, "}\n", ""]]
        for lines in pc.binary_join_element_wise(*parts).chunks:
            if len(lines):
                file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def parquet_writer(file: Any, schema: pa.Schema) -> pq.ParquetWriter:
    """Row numbers are sorted or repeated, so their differences take next to no space."""
    integers = [field.name for field in schema if pa.types.is_integer(field.type)]
    return pq.ParquetWriter(
        file,
        schema,
        use_dictionary=[field.name for field in schema if pa.types.is_large_string(field.type)],
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        write_statistics=integers,
    )


def _write_parquet(
    file: BinaryIO, columns: Sequence[Column], batches: Iterable[Batch], about: About
) -> None:
    tables = _tables(columns, batches)
    first = next(tables)
    with parquet_writer(file, first.schema.with_metadata(about)) as writer:
        writer.write_table(first)
        del first
        for table in tables:
            if len(table):
                writer.write_table(table)


def _write_npz(
    file: BinaryIO,
    columns: Sequence[Column],
    batches: Iterable[Batch],
    about: About,
    to: Destination,
) -> None:
    """An array's header holds its length, so each column waits in a file of its own."""
    whole = {c.stored_as: _fixed_width(c.lookup) for c in columns if c.stored_as}
    streamed = [column for column in columns if not column.stored_as]
    beside = to.checkpoints and to.checkpoints.parent
    with ExitStack() as stack:
        spools = {c.name: stack.enter_context(tempfile.TemporaryFile(dir=beside)) for c in streamed}
        rows, headers = 0, {}
        for batch in batches:
            rows += len(batch[columns[0].key])
            for column in streamed:
                values = np.ascontiguousarray(batch[column.key])
                spools[column.name].write(values.data)
                header = np.lib.format.header_data_from_array_1_0(values)
                headers[column.name] = {**header, "shape": (rows, *values.shape[1:])}

        archive = stack.enter_context(zipfile.ZipFile(file, "w"))
        for name, spool in spools.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member, spool:
                np.lib.format.write_array_header_1_0(member, headers[name])
                spool.seek(0)
                shutil.copyfileobj(spool, member, 1 << 22)
        # Padded texts are mostly zeros.
        archive.compression, archive.compresslevel = zipfile.ZIP_DEFLATED, 1
        add_arrays(archive, whole | dict(about))


def add_arrays(archive: zipfile.ZipFile, arrays: Mapping[str, Any]) -> None:
    """As numpy.savez, which cannot take every name."""
    for name, values in arrays.items():
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array(member, np.asarray(values), allow_pickle=False)


def _fixed_width(values: pa.Array) -> NDArray:
    if not _is_text(values):
        return values.to_numpy()
    if 4 * _longest(values) * len(values) > MAX_NPZ_TEXT_BYTES:
        raise ValueError(".npz pads each text to the longest, which is too much here; use .parquet")
    return np.array(values.to_pylist(), np.str_)
