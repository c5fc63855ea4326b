"""CSV and TSV."""

import csv
import io
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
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
    """Python's strict parser defines what the file says; Arrow's speeds up plain numbers."""

    def __init__(self, source: Source) -> None:
        self._utf8 = source.text().encode()
        given = (source.options.delimiter or "").replace("\\t", "\t")
        if len(given) > 1:
            raise ValueError(f"a delimiter is one character, not {given!r}")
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
        reader = csv.reader(
            # A line of spaces is blank, but would parse like `""`, which is an empty text.
            ("\n" if line.isspace() else line for line in self._lines()),
            delimiter=self._delimiter,
            quoting=csv.QUOTE_NONE if self._is_unquoted else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                if cells and (cells[0].strip() or len(cells) == 1 or "".join(cells).strip()):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(f"the row that starts on line {line} {_explain(error)}") from None

    def number_columns(self, columns: list[int]) -> Any:
        names = [str(i) for i in range(len(self.names))]
        wanted = [names[i] for i in columns]
        quote = False if self._is_unquoted else '"'
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self._utf8),
                pyarrow.csv.ReadOptions(
                    skip_rows=self.first_line - 1, column_names=names, block_size=1 << 23
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._delimiter, quote_char=quote, newlines_in_values=True
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(wanted, pa.float64()),
                    include_columns=wanted,
                    null_values=[],
                    decimal_point="," if self.has_decimal_commas(columns) else ".",
                ),
            )
        except pa.ArrowInvalid:
            # Either an untidy layout, which the strict parser takes, or a fault, which it names.
            return super().number_columns(columns)
        return np.vstack([batch.to_tensor().to_numpy() for batch in table.to_batches()])


def _explain(error: csv.Error) -> str:
    if "end of data" in str(error):
        return "opens a quote that never closes: the file is cut short, or the quote is stray"
    if "field limit" in str(error):
        return f"has a field longer than the limit of {MAX_TEXT_LENGTH:,} characters"
    return f'has a stray quote ({error}); inside a quoted text, write " as ""'
