"""Where a table that people laid out begins: titles, then a header of no, one or two rows."""

import re
from collections import Counter
from typing import NamedTuple

from simcore.corpus.readers.cells import Kind, is_number, kind_of
from simcore.corpus.readers.table import listing, plain

MAX_TITLE_ROWS = 20
USUAL_NAME = re.compile(
    r"(^|[_ ])(id|text|name|title|label|word|keyword|term|phrase|tag|query|queries|question"
    r"|sentence|utterance|description|content|value|item|product|message|comment|review|body"
    r"|answer|feedback|summary|prompt|response|note|subject|headline|abstract|complaint|ticket"
    r"|issue|request|tweet|post|document|passage|paragraph|caption|quote|definition|input|line)s?$"
)
# Such as `frage`, `FRAGE` or `CustomerNeed`, but not `Thanks`.
_IDENTIFIER = re.compile(r"\s*(?![A-Z][a-z]*\s*$)[\w.]+\s*", re.ASCII)
_MISSING = {"", "na", "n/a", "#n/a", "null", "none", "nil", "unknown", "-", "--", "?", "\\n"}

Cells = list[str]


class Row(NamedTuple):
    line: int
    cells: Cells

    @property
    def extent(self) -> int:
        """How many cells it has, not counting empty ones at its end."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1].strip()), 0)


def table_start(head: list[Row], wanted: str) -> int:
    """How many rows stand above the table: titles, comments, or narrower rows that are set off."""
    extents = [row.extent for row in head]
    width = max(Counter(extents).items(), key=lambda item: item[::-1])[0]
    starts = [0]
    for i in range(1, min(len(head), MAX_TITLE_ROWS)):
        above = max(extents[:i])
        if above < extents[i]:
            comments = all(row.cells[0].startswith("#") for row in head[:i])
            may_start = above == 1 or comments or _follows_blank(head, i)
        else:
            # The rows above are as wide as this one, so only its name shows it to be the header.
            stands_apart = above == 1 or _is_set_off(head, i)
            may_start = i < 5 and stands_apart and wanted in map(plain, head[i].cells)
        if may_start:
            starts.append(i)
    named = [i for i in starts if wanted in map(plain, head[i].cells)]
    return (named or [i for i in starts if extents[i] >= width] or [0])[0]


def header_depth(rows: list[Cells], wanted: str) -> int:
    """How many of a table's first rows name its columns."""
    first, *below = rows
    if wanted not in map(plain, first) and is_record(first, below):
        return 0
    if len(below) < 2:
        return 1
    second, *below = below
    # Merged cells, and pandas, leave gaps or repeats in the upper row.
    upper = [plain(cell) for cell, lower in zip(first, second, strict=False) if lower.strip()]
    has_groups = len(set(upper)) < len(upper) or "" in upper[1:]
    if _numbers_the_columns(second) and _has_fractions(below):
        return 2 if has_groups or sum(map(is_number, second)) >= 8 else 1
    if any(kind_of([cell]) not in (Kind.TEXT, Kind.EMPTY) for cell in second):
        return 1
    heads_numbers = any(
        plain(cell) not in _MISSING and _has_no_text([row[i] for row in below if i < len(row)])
        for i, cell in enumerate(second)
    )
    has_name = wanted in map(plain, second) and wanted not in map(plain, first)
    if heads_numbers + has_groups + has_name >= 2 and not any(map(_is_sentence, second)):
        return 2
    if heads_numbers:
        raise ValueError(
            f"{listing(second)} may be a second row of the header; pass --header-rows 2 if it "
            "is, or --header-rows 1 if it is a record"
        )
    return 1


def column_names(header: list[Cells], wanted: str) -> list[str]:
    """From the row that has the wanted name, or else tells most columns apart; gaps from others."""
    best = max(header, key=lambda row: (wanted in map(plain, row), len(set(row) - {""})))
    names = [
        next((name for row in (best, *header) if i < len(row) and (name := row[i].strip())), "")
        for i in range(max(map(len, header)))
    ]
    if len(header) > 1 and not best[0].strip():
        # Above an index, pandas names the header's own rows.
        names[0] = ""
    # numpy.savetxt writes its header as a comment.
    return [names[0].removeprefix("# "), *names[1:]]


def may_be_a_record(head: list[Row], top: int, kinds: list[Kind], sample: list[Cells]) -> bool:
    """Whether the row that was taken for the header could as well be a record or a title."""
    first = head[top].cells
    for i, (cell, kind) in enumerate(zip(first, kinds, strict=False)):
        if kind is Kind.TEXT and any(row[i : i + 1] == [cell] for row in sample):
            return True
        if _is_sentence(cell) if kind is Kind.TEXT else kind_of([cell]) is kind is not Kind.EMPTY:
            return True
    if any(map(is_number, first)) or (head[top].extent == 1 and _is_set_off(head, top + 1)):
        return True
    if set(kinds) != {Kind.TEXT} or any(map(USUAL_NAME.search, map(plain, first))):
        return False
    # Above nothing but texts, an unfamiliar name must be spelled like one, and they like sentences.
    sentences = sum(any(map(_is_sentence, row)) for row in sample)
    return 2 * sentences < len(sample) or not all(map(_IDENTIFIER.fullmatch, first))


def _follows_blank(head: list[Row], i: int) -> bool:
    breaks = sum(cell.count("\n") for cell in head[i - 1].cells)
    return i < len(head) and head[i].line > head[i - 1].line + breaks + 1


def _is_set_off(head: list[Row], i: int) -> bool:
    """Whether a blank line comes before this row, in a file that is not double-spaced."""
    return _follows_blank(head, i) and i + 1 < len(head) and not _follows_blank(head, i + 1)


def is_record(first: Cells, below: list[Cells]) -> bool:
    """Whether a row is mostly numbers, or has a cell of them, which no header does."""
    cells = [cell for cell in first if cell.strip()]
    numbers = [cell for cell in cells if is_number(cell)]
    if _numbers_the_columns(first):
        # pandas calls unnamed columns 0, 1, 2, ...; a small table may also start with that vector.
        is_long = len(numbers) >= 8 and (int(numbers[0]) == 0 or len(cells) > len(numbers))
        if is_long or not first[0].strip() or (len(numbers) > 2 and _has_fractions(below)):
            return False
    if 2 * len(numbers) > len(cells) or len(numbers) >= 8:
        return True
    return any(kind_of([cell]) in (Kind.VECTOR, Kind.UNREADABLE) for cell in cells)


def _numbers_the_columns(row: Cells) -> bool:
    numbers = [cell.strip() for cell in row if is_number(cell)]
    return len(numbers) > 1 and counts_up(numbers)


def counts_up(cells: Cells) -> bool:
    """Whether the cells are 0, 1, 2, ... or 1, 2, 3, ..."""
    return cells[0] in ("0", "1") and cells == [str(i + int(cells[0])) for i in range(len(cells))]


def _has_fractions(rows: list[Cells]) -> bool:
    return any(("." in cell or "," in cell) and is_number(cell) for row in rows for cell in row)


def _has_no_text(cells: Cells) -> bool:
    filled = [cell for cell in cells if plain(cell) not in _MISSING]
    return len(filled) > 1 and all(kind_of([cell]) is not Kind.TEXT for cell in filled)


def _is_sentence(cell: str) -> bool:
    return len(cell.split()) >= 4 or cell.rstrip().endswith(("?", "!", ".", "。", "？", "！"))
