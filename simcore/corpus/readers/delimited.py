"""CSV and TSV."""

import csv
import io
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import compress, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simcore.core.rows import MAX_DIM
from simcore.corpus.readers.columns import read_table
from simcore.corpus.readers.delimiters import NO_DELIMITER, find_delimiter, outline
from simcore.corpus.readers.grid import Grid, Rows
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, plain
from simcore.corpus.records import MAX_TEXT_LENGTH, Records

# The widest vector, and room for labels beside it.
MAX_COLUMNS = MAX_DIM + 1000
TAIL_BYTES = 1 << 19


def read_delimited(source: Source, delimiter: str = "") -> Records:
    return read_table(_Delimited(source, delimiter), source)


class _Delimited(Grid):
    """Python's strict parser defines what the file says; Arrow's speeds up tidy files."""

    def __init__(self, source: Source, delimiter: str) -> None:
        options, opening = source.options, source.opening()
        if opening.lstrip().startswith("```"):
            raise ValueError("it is inside a Markdown fence; remove the lines that start with ```")
        given = (options.delimiter or delimiter).replace("\\t", "\t")
        if len(given.encode()) > 1 or given in ('"', "\n", "\r"):
            raise ValueError(
                f"a delimiter is one ASCII character other than a quote, not {given!r}"
            )
        default = "," if source.format == "csv" else "\t"
        wanted = plain(options.column or DEFAULT_COLUMN)
        self._delimiter = given or find_delimiter(opening, wanted, default)
        if opening.count(self._delimiter) >= MAX_COLUMNS and not options.column:
            _check_width(opening, self._delimiter)

        self._source, self._utf8 = source, source.utf8()
        self.own_formats = ({"csv": "csv", "tsv": "tsv", "tab": "tsv"}.get(source.format, "txt"),)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH))
        is_tabbed = (default if self._delimiter == NO_DELIMITER else self._delimiter) == "\t"
        if options.quoting:
            self._is_unquoted = options.quoting == "none"
        else:
            self._is_unquoted = b'"' in self._utf8 and self._has_bare_quotes(is_tabbed)
        advice = (
            f"; put a text that holds {self._delimiter!r} in quotes, or pass --delimiter, or "
            "--format txt if each line is one text"
        )
        tail = self._utf8[-TAIL_BYTES:].rstrip(b" \n" + self._delimiter.encode())
        last = tail.rpartition(b"\n")[2].decode(errors="ignore").split(self._delimiter)
        super().__init__(source, self._parse, last, advice)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._utf8), "utf-8", newline="\n")

    def _has_bare_quotes(self, is_tabbed: bool) -> bool:
        """TSV comes with and without quoting; `"Hi" she said` can only be the kind without.

        CSV has quoting, which is doubted only if the file's only two quote marks join three lines.
        """
        if not is_tabbed and len(list(islice(re.finditer(b'"', self._utf8), 3))) != 2:
            return False
        reader = csv.reader(self._lines(), delimiter=self._delimiter, strict=True)
        line, in_doubt = 1, None
        try:
            for cells in reader:
                is_long = reader.line_num - line >= (1 if is_tabbed else 2)
                if (
                    is_long
                    and (is_tabbed or cells[1:])
                    and _may_be_whole_rows(cells, self._delimiter)
                ):
                    in_doubt = in_doubt or (line, reader.line_num)
                line = reader.line_num + 1
        except csv.Error as error:
            return is_tabbed and "expected after" in str(error)
        if in_doubt:
            raise ValueError(
                "lines {} to {} lie between two quote marks; pass --quoting none if each is a "
                "record, or --quoting csv if they are one".format(*in_doubt)
            )
        return False

    def _parse(self) -> Rows:
        latest = ""
        reader = csv.reader(
            ((latest := text) for text in self._lines()),
            delimiter=self._delimiter,
            quoting=csv.QUOTE_NONE if self._is_unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                # `""` and a line of spaces parse alike, but the first is a record with no text.
                if "".join(cells).strip() or (len(cells) == 1 and latest.strip()):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"the row that starts on line {line} {_explain(error)}") from None

    def copy(self, keep: Sequence[bool], format: str) -> bytes:
        starts = [line for line, _ in self._parse()]
        ends = dict(pairwise([*starts, self._utf8.count(b"\n") + 2]))
        records = (line for line, _ in self.numbered_records())
        kept = set(compress(records, keep))
        # Whatever else is below the header, such as totals, would no longer be true.
        dropped = (start for start in starts if start >= self.first_line and start not in kept)
        return self._source.without_lines({i for line in dropped for i in range(line, ends[line])})

    def values(self, column: int) -> list[Any]:
        if table := self._read_quickly([column], pa.large_string()):
            values = table.column(0).to_pylist()
            # A blank may be part of a blank row, and a name of a repeated header: no records.
            names = [row[column] for row in self._header if column < len(row)]
            if all(map(str.strip, values)) and not any(name in values for name in names):
                return values
        return super().values(column)

    def number_columns(self, columns: list[int]) -> Any:
        if not (table := self._read_quickly(columns, pa.float64())):
            return super().number_columns(columns)
        transposed = np.empty(table.shape[::-1])
        for values, column in zip(transposed, table.columns, strict=True):
            values[:] = column.to_numpy()
        return transposed.T

    def _read_quickly(self, columns: list[int], type_: pa.DataType) -> pa.Table | None:
        """None for an untidy file, which the strict parser takes, or a fault, which it names."""
        if self.totals_line or not self._has_tidy_quotes:
            return None
        names = [str(i) for i in range(len(self.names))]
        wanted = [names[i] for i in columns]
        layout = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter, newlines_in_values=b'"' in self._utf8
        )
        types = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, type_),
            include_columns=wanted,
            null_values=[],
            decimal_point="," if self.has_decimal_commas(columns) else ".",
        )
        start = sum(map(len, islice(io.BytesIO(self._utf8), self.first_line - 1)))
        body = pa.BufferReader(pa.py_buffer(self._utf8)[start:])
        reading = pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 23)
        try:
            return pyarrow.csv.read_csv(body, reading, layout, types)
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _has_tidy_quotes(self) -> bool:
        """Arrow makes the best of a stray or unclosed quote, where a user needs to hear of it."""
        if b'"' not in self._utf8:
            return True
        if self._is_unquoted:
            return False
        ends = rf"\n\x{ord(self._delimiter):02x}"
        field = rf'("([^"]|"")*"| *([^" {ends}][^{ends}]*)?)'
        whole = pa.array([self._utf8], pa.large_binary())
        return pc.match_substring_regex(whole, rf"^{field}([{ends}]{field})*$")[0].as_py()


def _check_width(opening: str, delimiter: str) -> None:
    """Before the file is read, which may take long."""
    if max(line.count(delimiter) for line in outline(opening)) >= MAX_COLUMNS:
        raise ValueError(
            f"it has more than {MAX_COLUMNS:,} columns, and the limit is {MAX_DIM:,} dimensions; "
            "if each column is a record, transpose it"
        )


def _may_be_whole_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a quoted field has just the separators that its lines would have as rows."""
    return any(
        cell.count(delimiter) == (len(cells) - 1) * (len(re.split(r"\n+", cell)) - 1)
        for cell in cells
        if "\n" in cell
    )


def _explain(error: csv.Error) -> str:
    if "end of data" in str(error):
        return (
            "opens a quote that never closes: the file is cut short, or else pass --quoting none "
            "if quote marks do not enclose its fields"
        )
    if "field limit" in str(error):
        return f"has a field longer than the limit of {MAX_TEXT_LENGTH:,} characters"
    return f'has a stray quote ({error}); inside a quoted text, write " as ""'
