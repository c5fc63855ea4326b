"""A table as people lay it out, in CSV or a spreadsheet: titles, a header perhaps, blank rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from simcore.corpus.readers.cells import HEAD, Kind, as_vectors, is_number, kind_of
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, Table, note, plain

# The line on which each row that is not blank starts, and its cells.
Rows = Iterator[tuple[int, list[str]]]

MAX_TITLE_ROWS = 20
SAMPLED_CELLS = 4000
# Not a thousands separator, which has exactly three digits after it and no zero before it.
_DECIMAL_COMMA = re.compile(r"\s*[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE].*)?\s*")
_USUAL_NAME = re.compile(
    r"(^|[_ ])(id|text|name|title|label|word|keyword|term|phrase|tag|query|queries|question"
    r"|sentence|utterance|description|content|value|item|product)s?$"
)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def extent(self) -> int:
        """How many cells it has, not counting empty ones at its end."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1].strip()), 0)


class Grid(Table):
    """`rows` is called for each pass over the table, so that only wanted cells are kept."""

    def __init__(self, source: Source, rows: Callable[[], Rows], ragged_advice: str = "") -> None:
        self._rows, self._ragged_advice = rows, ragged_advice
        head = [_Row(*row) for row in islice(rows(), HEAD)]
        if not head:
            raise ValueError("there are no records")
        wanted = plain(source.options.column or DEFAULT_COLUMN)
        top = _table_start(head, wanted)
        if top:
            note(source.name, f"the table starts on line {head[top].line}; skipping what is above")
        first, below = head[top].cells, [row.cells for row in head[top + 1 :]]

        named = wanted in map(plain, first)
        all_numbers = not named and _is_record_of_numbers(first, below)
        if source.options.no_header or all_numbers:
            self._first_record, below = top, [first, *below]
            self.names = [f"column{i + 1}" for i in range(len(first))]
            if _counts_up([row[0] for row in below]):
                self.names[0] = "index"
        else:
            self._first_record = top + 1
            self.names = [name.strip() for name in first]
        if not below:
            raise ValueError("there are no records, only a header")
        self._width = len(first)
        self._extent = max(head[top].extent, 1)
        self.first_line = head[self._first_record].line
        # A few rows say enough about each of hundreds of columns.
        self._sample = below = below[: max(10, SAMPLED_CELLS // self._width)]
        self.kinds = [kind_of(row[i] for row in below if i < len(row)) for i in range(self._width)]
        like_a_record = any(
            is_number(cell) or (kind is Kind.TEXT and _is_sentence(cell))
            for cell, kind in zip(first, self.kinds, strict=True)
        )
        like_a_title = self._extent == 1 and _is_set_off(head, top + 1)
        in_doubt = like_a_record or like_a_title or self._is_one_more_term(first)
        self.header_in_doubt = in_doubt and not source.options.no_header

    def _is_one_more_term(self, first: list[str]) -> bool:
        """Above nothing but short texts, only a familiar word marks a row as the header."""
        if set(self.kinds) != {Kind.TEXT} or any(map(_USUAL_NAME.search, map(plain, first))):
            return False
        return 2 * sum(any(map(_is_sentence, row)) for row in self._sample) < len(self._sample)

    def _records(self) -> Iterator[list[str]]:
        width = self._width
        for row, (line, cells) in enumerate(islice(self._rows(), self._first_record, None)):
            if len(cells) != width:
                # A separator at the end of some lines adds or removes only empty cells.
                if len(cells) < self._extent or "".join(cells[width:]).strip():
                    raise ValueError(
                        f"row {row} (line {line}) has {len(cells)} fields, but the table has "
                        f"{width}{self._ragged_advice}"
                    )
                cells = cells + [""] * (width - len(cells))
            yield cells

    def values(self, column: int) -> list[Any]:
        return [cells[column] for cells in self._records()]

    def number_columns(self, columns: list[int]) -> Any:
        rows = ([cells[i] for i in columns] for cells in self._records())
        if self.has_decimal_commas(columns):
            rows = (list(map(_with_point, row)) for row in rows)
        return as_vectors(rows)

    def has_decimal_commas(self, columns: list[int]) -> bool:
        cells = (row[i] for row in self._sample for i in columns if i < len(row))
        return any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in cells)


def _table_start(head: list[_Row], wanted: str) -> int:
    """How many rows stand above the table: titles, or narrower rows set off by a blank line."""
    extents = [row.extent for row in head]
    width = max(Counter(extents).items(), key=lambda item: item[::-1])[0]
    starts = [0]
    for i in range(1, min(len(head), MAX_TITLE_ROWS)):
        above = max(extents[:i])
        if above < extents[i]:
            may_start = above == 1 or _follows_blank(head, i)
        else:
            # The rows above are as wide as this one, so only its name shows it to be the header.
            stands_apart = above == 1 or _is_set_off(head, i)
            may_start = i < 5 and stands_apart and wanted in map(plain, head[i].cells)
        if may_start:
            starts.append(i)
    named = [i for i in starts if wanted in map(plain, head[i].cells)]
    return (named or [i for i in starts if extents[i] >= width] or [0])[0]


def _follows_blank(head: list[_Row], i: int) -> bool:
    breaks = sum(cell.count("\n") for cell in head[i - 1].cells)
    return i < len(head) and head[i].line > head[i - 1].line + breaks + 1


def _is_set_off(head: list[_Row], i: int) -> bool:
    """Whether a blank line comes before this row, in a file that is not double-spaced."""
    return _follows_blank(head, i) and i + 1 < len(head) and not _follows_blank(head, i + 1)


def _is_record_of_numbers(first: list[str], below: list[list[str]]) -> bool:
    cells = [cell.strip() for cell in first if cell.strip()]
    if cells == [str(i) for i in range(len(cells))]:
        # pandas calls unnamed columns 0, 1, 2, ...; a small table may also start with that vector.
        has_index = not first[0].strip()
        fractions_below = any("." in cell or "," in cell for row in below for cell in row)
        if has_index or len(cells) >= 8 or (len(cells) > 2 and fractions_below):
            return False
    names = sum(cell.isdigit() for cell in cells)
    if names >= 8 and cells[-names:] == [str(i) for i in range(names)]:
        return False
    return 2 * sum(map(is_number, cells)) > len(cells)


def _with_point(cell: str) -> str:
    """Among decimal commas a point may group thousands, so it is made an error and not a guess."""
    return f"{cell} (among decimal commas)" if "." in cell else cell.replace(",", ".")


def _counts_up(cells: list[str]) -> bool:
    """Whether a column is row numbers, which would swamp the vector beside them."""
    runs = ([str(i + first) for i in range(len(cells))] for first in (0, 1))
    return len(cells) >= 5 and cells in runs


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) >= 4 or cell.rstrip().endswith(("?", "!", "。", "？"))
