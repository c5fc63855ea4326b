"""A sentence a line, and a document a file."""

from pathlib import Path

from simcore.corpus.readers.cells import HEAD, as_texts, as_vectors, is_number
from simcore.corpus.readers.source import Source, decode
from simcore.corpus.readers.table import note
from simcore.corpus.records import MAX_TEXT_LENGTH, Records

# No encoding takes more than this for a character.
MAX_DOCUMENT_BYTES = 4 * MAX_TEXT_LENGTH


def read_lines(source: Source) -> Records:
    source.refuse_columns()
    # Not splitlines(), which also breaks at form feeds and at Unicode's separators.
    lines = list(filter(str.strip, source.text().split("\n")))
    if _are_vectors(lines[:HEAD]):
        note(source.name, "the lines are all numbers, so each is read as a vector")
        return Records(vectors=as_vectors(lines))
    if not source.format:
        note(source.name, "reading a text a line; for a table pass --format, such as --format csv")
    return Records(texts=as_texts(lines))


def _are_vectors(lines: list[str]) -> bool:
    """Whether this is what numpy.savetxt writes, which it would be senseless to embed."""
    rows = (line.split() for line in lines)
    return any("." in line for line in lines) and all(
        len(row) > 1 and all(map(is_number, row)) for row in rows
    )


def read_documents(folder: Source, names: list[str]) -> Records:
    """Each file is one text, and its path inside the folder is its id."""
    folder.refuse_columns()
    texts = []
    for name in names:
        file = Path(folder.name, name)
        try:
            if file.stat().st_size > MAX_DOCUMENT_BYTES:
                raise ValueError(f"longer than the limit of {MAX_TEXT_LENGTH:,} characters")
            texts.append(decode(file.read_bytes(), folder.options.encoding))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    # A file's name need not be valid Unicode, but an id in the output must be.
    return Records(as_texts(texts), ids=[name.encode(errors="replace").decode() for name in names])
