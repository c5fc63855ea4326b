"""A table as people lay it out, in CSV or a spreadsheet: titles, a header, blank rows, totals."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from simcore.corpus.readers.cells import HEAD, Kind, as_vectors, is_number, kind_of
from simcore.corpus.readers.header import (
    Cells,
    Row,
    column_names,
    counts_up,
    header_depth,
    may_be_a_record,
    table_start,
)
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, Table, as_arrow, plain
from simcore.corpus.records import note

# The line on which each row that is not blank starts, and its cells.
Rows = Iterator[tuple[int, Cells]]

SAMPLED_CELLS, BATCH_CELLS = 4000, 1 << 20
# Not a thousands separator, which has exactly three digits after it and no zero before it.
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE].*)?\s*")
_TOTAL = re.compile(
    r'[" ]*((grand |sub)?totals?|sum|summe|gesamt|overall|mean|average)(\W*$|\W.{0,20}$)',
    re.IGNORECASE,
)
MAX_TOTALS_ROWS = 4


class Grid(Table):
    """`rows` is called for each pass over the table, so that only wanted cells are kept.

    `last` is the last row, or a rough reading of it: it only prompts a look for totals.
    """

    def __init__(
        self, source: Source, rows: Callable[[], Rows], last: Cells, ragged_advice: str = ""
    ) -> None:
        self._rows, self._ragged_advice = rows, ragged_advice
        head = [Row(*row) for row in islice(rows(), HEAD)]
        if not head:
            raise ValueError("there are no records")
        options = source.options
        wanted = plain(options.column or DEFAULT_COLUMN)
        top = table_start(head, wanted)
        if top:
            note(source.name, f"the table starts on line {head[top].line}; skipping what is above")
        # A few rows say enough about each of hundreds of columns.
        sampled = max(12, SAMPLED_CELLS // len(head[top].cells))
        table = [row.cells for row in head[top : top + sampled]]

        given = 0 if options.no_header else options.header_rows
        if given is not None and given < 0:
            raise ValueError(f"--header-rows cannot be {given}")
        depth = header_depth(table, wanted) if given is None else given
        self._header, self._sample = table[:depth], table[depth:]
        if not self._sample:
            raise ValueError("there are no records, only a header")
        if depth > 1 and given is None:
            note(source.name, f"the header has {depth} rows")
        self.has_header = depth > 0
        if depth:
            self.names = column_names(self._header, wanted)
        else:
            self.names = [f"column{i + 1}" for i in range(len(table[0]))]
            # Row numbers would swamp the vector beside them.
            if len(table) >= 5 and counts_up([row[0] for row in table]):
                self.names[0] = "index"
        self._first_record, self._width = top + depth, len(self.names)
        self._extent = max(1, *(row.extent for row in head[top : top + max(depth, 1)]))
        self.first_line = head[self._first_record].line
        self.kinds = [kind_of(self._sampled(i)) for i in range(self._width)]
        if depth == 1 and given is None:
            self.header_in_doubt = may_be_a_record(head, top, self.kinds, self._sample)

        self.totals_line = self._find_totals() if any(map(_TOTAL.match, last)) else None
        if self.totals_line:
            note(source.name, f"skipping the totals from line {self.totals_line}")

    def _sampled(self, column: int) -> list[str]:
        return [row[column] for row in self._sample if column < len(row)]

    def _find_totals(self) -> int | None:
        """The line from which the last rows have a label such as "Total" and are unlike records."""
        rows = list(islice(self._rows(), self._first_record, None))
        labeled: list[tuple[int, Cells]] = []
        while len(rows) > 1 and len(labeled) < MAX_TOTALS_ROWS:
            words = [cell for cell in rows[-1][1] if cell.strip() and not is_number(cell)]
            if len(words) != 1 or not _TOTAL.match(words[0]):
                break
            labeled.append(rows.pop())
        first = None
        for line, cells in labeled:
            if not self._is_unlike(cells, [above for _, above in rows]):
                break
            first = line
        return first

    def _is_unlike(self, cells: Cells, records: list[Cells]) -> bool:
        """Whether a row sums the records, has its label among numbers, or lacks what they have."""
        # "Total recall" may be a record with a gap.
        is_bare = any((label := _TOTAL.match(cell)) and not label[3][1:].strip() for cell in cells)
        for i, cell in enumerate((cells + [""] * self._width)[: self._width]):
            column = [row[i].strip() for row in records if i < len(row)]
            if _TOTAL.match(cell):
                is_unlike = self.kinds[i] is not Kind.TEXT and self._width > 1
            else:
                is_unlike = (
                    _is_sum_or_mean(cell, column) if cell.strip() else is_bare and all(column)
                )
            if is_unlike:
                return True
        return False

    def numbered_records(self) -> Rows:
        """Each record's line and cells."""
        width, row = self._width, 0
        # Files that were joined end to end repeat their header.
        repeated = self._header if width > 1 else []
        for line, cells in islice(self._rows(), self._first_record, None):
            if (self.totals_line and line >= self.totals_line) or cells in repeated:
                continue
            if len(cells) != width:
                # A separator at the end of some lines adds or removes only empty cells.
                if len(cells) < self._extent or "".join(cells[width:]).strip():
                    raise ValueError(
                        f"row {row} (line {line}) has {len(cells)} fields, but the table has "
                        f"{width}{self._ragged_advice}"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            row += 1
            yield line, cells

    def values(self, column: int) -> list[Any]:
        return [cells[column] for _, cells in self.numbered_records()]

    def batches(self) -> Iterator[pa.Table]:
        rows, parts = (cells for _, cells in self.numbered_records()), []
        while batch := list(islice(rows, max(1, BATCH_CELLS // self._width))):
            parts.append(as_arrow(self.names, zip(*batch, strict=True)))
        columns = pa.concat_tables(parts).columns
        numbers = [i for i, kind in enumerate(self.kinds) if kind is Kind.NUMBER]
        point = "," if self.has_decimal_commas(numbers) else "."
        for i in numbers:
            columns[i] = _as_numbers(columns[i], point)
        yield pa.table(columns, self.names)

    def size(self, column: int) -> int:
        return sum(map(len, self._sampled(column)))

    def number_columns(self, columns: list[int]) -> Any:
        rows = ([cells[i] for i in columns] for _, cells in self.numbered_records())
        if self.has_decimal_commas(columns):
            rows = (list(map(_with_point, row)) for row in rows)
        return as_vectors(rows)

    def has_decimal_commas(self, columns: list[int]) -> bool:
        cells = (row[i] for row in self._sample for i in columns if i < len(row))
        return any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in cells)


def _is_sum_or_mean(cell: str, column: list[str]) -> bool:
    try:
        *values, claimed = (float(text.replace(",", ".")) for text in (*column, cell) if text)
    except ValueError:
        # A number below words counts them.
        return cell.strip() == str(len(column))
    if len(values) < 3 or set(values) == {claimed}:
        # Every record of a constant column equals its mean.
        return False
    return any(math.isclose(claimed, sum(values) / n, rel_tol=1e-3) for n in (1, len(values)))


def _as_numbers(cells: pa.ChunkedArray, point: str) -> pa.ChunkedArray:
    """Integers or floats, unless a cell such as 007 or a 20-digit key would lose something."""
    filled = pc.if_else(pc.equal(cells, ""), None, cells)
    whole = r"-?(0|[1-9]\d{0,14})"
    for type_, rest in ((pa.int64(), ""), (pa.float64(), rf"([{point}]\d+)?([eE][-+]?\d+)?")):
        if pc.all(pc.match_substring_regex(filled, f"^{whole}{rest}$")).as_py():
            return pc.replace_substring(filled, point, ".").cast(type_)
    return cells


def _with_point(cell: str) -> str:
    """Among decimal commas a point may group thousands, so it is made an error and not a guess."""
    return f"{cell} (among decimal commas)" if "." in cell else cell.replace(",", ".")
