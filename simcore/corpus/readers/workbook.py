"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from simcore.corpus.readers.columns import read_table
from simcore.corpus.readers.grid import Grid, Rows
from simcore.corpus.readers.header import MAX_TITLE_ROWS
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, as_arrow, find, listing, plain
from simcore.corpus.records import Records, note


def read_workbook(source: Source) -> Records:
    try:
        with load_workbook(source.seekable()) as book:
            sheet = _choose_sheet(book, source)
    except CalamineError as error:
        raise ValueError(f"not a whole workbook: {error}") from None
    return read_table(_Sheet(source, sheet), source)


class _Sheet(Grid):
    def __init__(self, source: Source, sheet: CalamineSheet) -> None:
        self._sheet, rows = sheet, list(_rows(sheet))
        super().__init__(source, lambda: iter(rows), rows[-1][1] if rows else [])

    def batches(self) -> Iterator[pa.Table]:
        cells = dict(_cells(self._sheet))
        rows = [list(map(_stored, cells[line])) for line, _ in self.numbered_records()]
        yield as_arrow(self.names, zip(*rows, strict=True))


def _choose_sheet(book: CalamineWorkbook, source: Source) -> CalamineSheet:
    open_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
    if (named := find(book.sheet_names, source.options.sheet, "sheet")) is not None:
        return open_sheet(book.sheet_names[named])
    worksheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    hidden = [about.name for about in worksheets if about.visible != SheetVisibleEnum.Visible]
    visible = [about.name for about in worksheets if about.name not in hidden]
    sheets = [sheet for sheet in map(open_sheet, visible) if sheet.height]
    if not sheets:
        advice = f", but for the hidden {listing(hidden)}; name one with --sheet" if hidden else ""
        raise ValueError(f"there are no records in its sheets{advice}")
    if hidden:
        note(source.name, f"skipping hidden sheets: {listing(hidden)}")
    if len(sheets) == 1:
        return sheets[0]

    wanted = plain(source.options.column or DEFAULT_COLUMN)
    fitting = [
        sheet
        for sheet in sheets
        if any(wanted in map(plain, cells) for _, cells in islice(_rows(sheet), MAX_TITLE_ROWS))
    ]
    first, *others = sheets
    if not fitting and all(first.height > x.height and first.width >= x.width for x in others):
        fitting = [first]
    if len(fitting) != 1:
        raise ValueError(f"the sheets are {listing(book.sheet_names)}; name one with --sheet")
    note(source.name, f"reading the sheet {fitting[0].name!r}")
    return fitting[0]


def _cells(sheet: CalamineSheet) -> Iterator[tuple[int, list[Any]]]:
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    return enumerate(rows, sheet.start[0] + 1 if sheet.start else 1)


def _rows(sheet: CalamineSheet) -> Rows:
    for line, values in _cells(sheet):
        cells = [value if type(value) is str else _spell(value) for value in values]
        # A row of errors such as #N/A has no text, but is a record.
        if "".join(cells).strip() or any(isinstance(value, CellError) for value in values):
            yield line, cells


def _spell(value: Any) -> str:
    return "" if isinstance(value, CellError) else str(_stored(value))


def _stored(value: Any) -> Any:
    if isinstance(value, float):
        # A workbook stores the id 12 as 12.0.
        return int(value) if value.is_integer() else value
    return value.value if isinstance(value, CellError) else None if value == "" else value
