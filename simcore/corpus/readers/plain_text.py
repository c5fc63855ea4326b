"""A sentence a line, and a document a file."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from simcore.corpus.readers.cells import HEAD, as_texts, is_number
from simcore.corpus.readers.columns import MANY_NUMBERS
from simcore.corpus.readers.delimiters import DELIMITERS, NO_DELIMITER, outline
from simcore.corpus.readers.header import USUAL_NAME, is_record
from simcore.corpus.readers.source import Source, read_document
from simcore.corpus.readers.table import DEFAULT_COLUMN, Table, plain
from simcore.corpus.readers.vector_lines import vectors_in
from simcore.corpus.records import MAX_TEXT_LENGTH, Optionally, Records, note

_JSON_LIST = re.compile(r'\s*\[\s*("[^"]*",|\{\s*("|$))')
# No encoding takes more than this for a character.
MAX_DOCUMENT_BYTES = 4 * MAX_TEXT_LENGTH


def read_lines(source: Source) -> Records:
    options = source.options
    # These endings, and a pipe, say little: Excel saves a table as "Unicode text" in a .txt file.
    may_be_a_table = source.format in ("txt", "text", "") and not (
        options.format or options.as_text
    )
    if may_be_a_table and (delimiter := _header_delimiter(source)):
        from simcore.corpus.readers.delimited import read_delimited

        note(source.name, "it has a header, so it is read as a table")
        return read_delimited(source, delimiter)
    source.refuse_columns()
    # Not splitlines(), which also breaks at form feeds and at Unicode's separators.
    lines = list(filter(str.strip, source.text().split("\n")))
    if not options.as_text and (records := vectors_in(lines, source)):
        return records
    if may_be_a_table and (other := _other_format(lines[:HEAD])):
        raise ValueError(
            f"it looks like a table; pass --format {other}, or --format txt if each line is a text"
        )
    if not source.format:
        note(source.name, "reading a text a line; for a table pass --format, such as --format csv")
    return Records(texts=as_texts(lines), table=_Lines(lines, source))


class _Lines(Table):
    own_formats = ("txt",)

    def __init__(self, lines: list[str], source: Source) -> None:
        self._lines, self._source, self.names = lines, source, [DEFAULT_COLUMN]

    def values(self, column: int) -> list[str]:
        return self._lines

    def copy(self, keep: Sequence[bool], format: str) -> bytes:
        return self._source.only_records(keep)


def _header_delimiter(source: Source) -> str | None:
    """The separator, if the first line has the wanted column or names columns of numbers."""
    column = source.options.column
    wanted = plain(column or DEFAULT_COLUMN)
    lines = outline(source.opening())[:3]
    if len(lines) < 2:
        return None
    if plain(lines[0]) == wanted and not isinstance(column, Optionally):
        return NO_DELIMITER
    for delimiter in (*DELIMITERS, " "):
        first, second, *_ = rows = [line.split(delimiter) for line in lines]
        if len(first) != len(second) or len(first) < 2 or first[0].startswith("#"):
            continue
        # In prose, a space follows a comma.
        is_spaced = delimiter == " " or f"{delimiter} " in lines[0]
        is_named = any(name == wanted or USUAL_NAME.fullmatch(name) for name in map(plain, first))
        if (is_named and not is_spaced) or (
            sum(map(is_number, second[:HEAD])) >= MANY_NUMBERS and not is_record(first, rows[1:])
        ):
            return delimiter
    return None


def _other_format(head: list[str]) -> str | None:
    """The format of lines that are JSON, or that mostly have as many tabs as each other."""
    if head and all(line.startswith('{"') and line.rstrip().endswith("}") for line in head):
        return "jsonl"
    if _JSON_LIST.match("".join(head[:2])):
        return "json"
    tabs = Counter(count for line in head if "\t" in line.strip() and (count := line.count("\t")))
    return "tsv" if max(tabs.values(), default=0) > max(1, len(head) / 2) else None


def read_documents(folder: Source, names: list[str]) -> Records:
    """Each file is one text, and its path inside the folder is its id."""
    folder.refuse_columns()
    texts = []
    for name in names:
        file = Path(folder.name, name)
        try:
            if file.stat().st_size > MAX_DOCUMENT_BYTES:
                raise ValueError(f"longer than the limit of {MAX_TEXT_LENGTH:,} characters")
            texts.append(read_document(file, folder.options.encoding))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    # A file's name need not be valid Unicode, but an id in the output must be.
    return Records(as_texts(texts), ids=[name.encode(errors="replace").decode() for name in names])
