"""Some of the input's records, with the input's own columns and values."""

import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from simcore.corpus.readers.shards import in_blocks
from simcore.corpus.readers.table import ArrayTable, Table, spelled
from simcore.corpus.records import EMBEDDER_KEY, Embedder
from simcore.corpus.writers.destination import Destination
from simcore.corpus.writers.tables import add_arrays, csv_header, disarm_formulas, printed

KEPT_FORMATS = ("csv", "tsv", "txt", "jsonl", "json", "parquet", "arrow", "xlsx", "npy", "npz")
MAX_SHEET_ROWS, MAX_CELL_CHARACTERS = 1_048_575, 32_767


def check_format(format: str, table: Table) -> None:
    """Refuse a format that would lose columns of this input."""
    is_arrays = isinstance(table, ArrayTable)
    fits = {
        "txt": "txt" in table.own_formats,
        "json": "json" in table.own_formats,
        "npy": is_arrays and table.names == ["embedding"],
        "npz": is_arrays,
    }
    if not fits.get(format, True):
        endings = ", .".join(ending for ending in KEPT_FORMATS if fits.get(ending, True))
        raise ValueError(f"this input cannot be written as .{format}; choose one of .{endings}")


def write_kept(
    to: Destination, table: Table, keep: NDArray[np.bool_], embedder: Embedder | None
) -> None:
    """The records at which `keep` is true. `embedder` is that of the input's own vectors."""
    about = {} if embedder is None else {EMBEDDER_KEY: embedder.to_json()}
    with to.open() as file:
        if to.format in table.own_formats:
            file.write(table.copy(keep.tolist(), to.format))
        elif isinstance(table, ArrayTable) and to.format == "npy":
            _write_npy(file, table.arrays["embedding"], keep)
        elif isinstance(table, ArrayTable) and to.format == "npz":
            arrays = {name: np.asarray(x)[: len(keep)][keep] for name, x in table.arrays.items()}
            with zipfile.ZipFile(file, "w") as archive:
                add_arrays(archive, arrays | about)
        else:
            try:
                _write_batches(file, to.format, _kept(table, keep), about)
            except (pa.ArrowException, OverflowError, TypeError) as error:
                raise ValueError(
                    f"a column cannot be written as .{to.format} ({error}); "
                    "write the input's own format"
                ) from None


def _write_npy(file: BinaryIO, vectors: Any, keep: NDArray[np.bool_]) -> None:
    header = np.lib.format.header_data_from_array_1_0(np.empty(0, vectors.dtype))
    shape = (int(keep.sum()), vectors.shape[1])
    np.lib.format.write_array_header_1_0(file, {**header, "shape": shape})
    start = 0
    for block in in_blocks(vectors):
        file.write(np.ascontiguousarray(block[keep[start : start + len(block)]]).data)
        start += len(block)


def _kept(table: Table, keep: NDArray[np.bool_]) -> Iterator[pa.Table]:
    start = 0
    for batch in table.batches():
        mask = keep[start : start + len(batch)]
        yield batch.slice(0, len(mask)).filter(mask)
        start += len(batch)


def _write_batches(
    file: BinaryIO, format: str, batches: Iterator[pa.Table], about: dict[str, str]
) -> None:
    first = next(batches)
    batches = chain([first], batches)
    if format in ("parquet", "arrow"):
        schema = first.schema.with_metadata((first.schema.metadata or {}) | _as_bytes(about))
        # Vectors have no repeats for a dictionary to find, and no range worth recording.
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        to_parquet = partial(pq.ParquetWriter, use_dictionary=flat, write_statistics=flat)
        with (to_parquet if format == "parquet" else pa.ipc.new_file)(file, schema) as writer:
            for batch in filter(len, batches):
                writer.write_table(batch)
    elif format == "jsonl":
        if len(set(first.column_names)) < first.num_columns:
            raise TypeError("two columns have one name")
        more = {key: msgspec.Raw(value.encode()) for key, value in about.items()}
        encoder = msgspec.json.Encoder(enc_hook=str, decimal_format="number")
        for batch in batches:
            file.write(encoder.encode_lines([row | more for row in batch.to_pylist()]))
    elif format == "xlsx":
        _write_workbook(file, first.column_names, batches)
    else:
        delimiter = "," if format == "csv" else "\t"
        file.write(csv_header(first.column_names, delimiter))
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter)
        for batch in batches:
            columns = [_flat(column) for column in batch.columns]
            columns = [disarm_formulas(x) if x.type == pa.large_string() else x for x in columns]
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(pa.table(columns, batch.column_names), text, options)
            file.write(text.getvalue())


def _as_bytes(about: dict[str, str]) -> dict[bytes, bytes]:
    return {key.encode(): value.encode() for key, value in about.items()}


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column that fits in cells: numbers, flags and times as they are, and the rest as texts."""
    type_ = column.type
    if pa.types.is_primitive(type_) or pa.types.is_decimal(type_):
        return column
    is_list = isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    if is_list and pa.types.is_floating(type_.value_type):
        return printed(column)
    if pa.types.is_nested(type_) or isinstance(type_, pa.BaseExtensionType):
        column = pa.array([None if x is None else spelled(x) for x in column.to_pylist()])
    return column.cast(pa.large_string())


def _write_workbook(file: BinaryIO, names: list[str], batches: Iterator[pa.Table]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def as_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if len(value) > MAX_CELL_CHARACTERS:
            raise TypeError(f"a cell holds at most {MAX_CELL_CHARACTERS:,} characters")
        try:
            cell = WriteOnlyCell(sheet, value)
        except IllegalCharacterError:
            raise TypeError("a text has control characters") from None
        # openpyxl would store a text that starts with = as a formula.
        cell.data_type = "s"
        return cell

    records = (
        row
        for batch in batches
        for row in zip(*(_flat(column).to_pylist() for column in batch.columns), strict=True)
    )
    for number, row in enumerate(chain([names], records)):
        if number > MAX_SHEET_ROWS:
            raise TypeError(f"a sheet holds at most {MAX_SHEET_ROWS:,} records")
        sheet.append(list(map(as_cell, row)))
    book.save(file)
