"""CSV and TSV."""

import csv
import io
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simcore.corpus.readers.grid import Grid, Rows
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, plain, read_table
from simcore.corpus.records import MAX_TEXT_LENGTH, Records

DELIMITERS = ",;\t|"
# ASCII's unit separator, which no text holds.
NO_DELIMITER = "\x1f"
# The sniffer's patterns take quadratic time on some texts, so it is shown little.
SNIFFED_LINES, SNIFFED_CHARACTERS = 60, 16_000


def read_delimited(source: Source) -> Records:
    return read_table(_Delimited(source), source.name, source.options)


class _Delimited(Grid):
    """Python's strict parser defines what the file says; Arrow's speeds up tidy files."""

    def __init__(self, source: Source) -> None:
        self._utf8 = source.utf8()
        if self._utf8[:100].lstrip().startswith(b"```"):
            raise ValueError("it is inside a Markdown fence; remove the lines that start with ```")
        given = (source.options.delimiter or "").replace("\\t", "\t")
        if len(given.encode()) > 1 or given in ('"', "\n", "\r"):
            raise ValueError(
                f"a delimiter is one ASCII character other than a quote, not {given!r}"
            )
        is_tsv = source.format in ("tsv", "tab")
        self._delimiter = given or self._sniff(source.options.column or DEFAULT_COLUMN, is_tsv)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_LENGTH))
        advice = (
            f"; put a text that holds {self._delimiter!r} in quotes, or pass --delimiter, or "
            "--format txt if each line is one text"
        )
        is_tabbed = self._delimiter == "\t" or (is_tsv and self._delimiter == NO_DELIMITER)
        self._is_unquoted = is_tabbed and self._has_bare_quotes()
        super().__init__(source, self._parse, advice)

    def _lines(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self._utf8), "utf-8", newline="\n")

    def _sniff(self, column: str, is_tsv: bool) -> str:
        if is_tsv and b"\t" in self._utf8:
            return "\t"
        lines: list[str] = []
        for line in islice(filter(str.strip, self._lines()), SNIFFED_LINES):
            # The sniffer would take apostrophes for quotes.
            lines.append(line[: 8 * SNIFFED_CHARACTERS].replace("'", ""))
            if len(lines) >= 3 and sum(map(len, lines)) > SNIFFED_CHARACTERS:
                break
        if lines and plain(lines[0]).strip('"') == plain(column):
            # One column. Saved with semicolons or tabs, it has commas that are not in quotes.
            return NO_DELIMITER
        # The second sample leaves out where a title would be.
        for sample in (lines, lines[(len(lines) + 1) // 3 :]):
            with suppress(csv.Error):
                return csv.Sniffer().sniff("".join(sample), DELIMITERS).delimiter
        return "\t" if is_tsv else ","

    def _has_bare_quotes(self) -> bool:
        """TSV comes with and without quoting; `"Hi" she said` can only be the kind without."""
        try:
            if b'"' in self._utf8:
                for _ in csv.reader(self._lines(), delimiter=self._delimiter, strict=True):
                    pass
        except csv.Error as error:
            return "expected after" in str(error)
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

    def values(self, column: int) -> list[Any]:
        if table := self._read_quickly([column], pa.large_string()):
            values = table.column(0).to_pylist()
            # A blank may be part of a blank row, which is no record.
            if all(map(str.strip, values)):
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
        if not self._has_tidy_quotes:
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
        ends = rf"\n\x{ord(self._delimiter):02x}"
        field = rf'("([^"]|"")*"| *([^" {ends}][^{ends}]*)?)'
        whole = pa.array([self._utf8], pa.large_binary())
        return pc.match_substring_regex(whole, rf"^{field}([{ends}]{field})*$")[0].as_py()


def _explain(error: csv.Error) -> str:
    if "end of data" in str(error):
        return "opens a quote that never closes: the file is cut short, or the quote is stray"
    if "field limit" in str(error):
        return f"has a field longer than the limit of {MAX_TEXT_LENGTH:,} characters"
    return f'has a stray quote ({error}); inside a quoted text, write " as ""'
