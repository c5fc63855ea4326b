"""Excel and OpenDocument workbooks."""

from functools import partial
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, load_workbook

from simcore.corpus.readers.grid import MAX_TITLE_ROWS, Grid, Rows
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, find, listing, note, plain, read_table
from simcore.corpus.records import Records


def read_workbook(source: Source) -> Records:
    try:
        with load_workbook(source.seekable()) as book:
            sheet = _choose_sheet(book, source)
    except CalamineError as error:
        raise ValueError(f"not a whole workbook: {error}") from None
    rows = list(_rows(sheet))
    return read_table(Grid(source, lambda: iter(rows)), source.name, source.options)


def _choose_sheet(book: CalamineWorkbook, source: Source) -> CalamineSheet:
    open_sheet = partial(book.get_sheet_by_name, load_merged_cells=False)
    if (named := find(book.sheet_names, source.options.sheet, "sheet")) is not None:
        return open_sheet(book.sheet_names[named])
    sheets = [sheet for sheet in map(open_sheet, book.sheet_names) if sheet.height]
    if len(sheets) < 2:
        return sheets[0] if sheets else open_sheet(book.sheet_names[0])

    wanted = plain(source.options.column or DEFAULT_COLUMN)
    fitting = [
        sheet
        for sheet in sheets
        if any(wanted in map(plain, cells) for _, cells in islice(_rows(sheet), MAX_TITLE_ROWS))
    ]
    if not fitting and all(sheets[0].height > other.height for other in sheets[1:]):
        fitting = sheets[:1]
    if len(fitting) != 1:
        raise ValueError(f"the sheets are {listing(book.sheet_names)}; name one with --sheet")
    note(source.name, f"reading the sheet {fitting[0].name!r}")
    return fitting[0]


def _rows(sheet: CalamineSheet) -> Rows:
    first_line = sheet.start[0] + 1 if sheet.start else 1
    for line, values in enumerate(sheet.to_python(), first_line):
        cells = [value if type(value) is str else _spell(value) for value in values]
        if "".join(cells).strip():
            yield line, cells


def _spell(value: Any) -> str:
    # A workbook stores the id 12 as 12.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
