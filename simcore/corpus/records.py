"""What goes into a reader, and what comes out."""

from dataclasses import dataclass
from typing import Any

DEFAULT_MODEL = "sentence-transformers/paraphrase-MiniLM-L6-v2"
MAX_TEXT_LENGTH = 10_000_000


class InputNote(UserWarning):
    """Something that was decided or left out while reading, and that the user should know."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Most files need none of these.

    Parameters
    ----------
    column
        The column, or the array, that holds the texts or the vectors.
    id_column
        The column that names each record. It is carried into the output.
    format
        The ending to go by when the file's own does not say, such as csv or jsonl.gz.
    encoding
        The encoding of a text file that is not UTF-8 and has no byte-order mark.
    delimiter
        The character between CSV fields, if it is not found correctly.
    no_header
        The first row of the table is a record. Its columns are column1, column2 and so on.
    sheet
        The sheet of a workbook.
    """

    column: str | None = None
    id_column: str | None = None
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    sheet: str | None = None


class Optionally(str):
    """A column name that was given for another file, and applies only if this one has it too."""

    __slots__ = ()


@dataclass(frozen=True)
class Records:
    """The content of one input: texts, vectors or both."""

    texts: list[str] | None = None
    # An array, or `Shards` that are read when sliced.
    vectors: Any = None
    ids: list[Any] | None = None
    # Only benchmark files in the ann-benchmarks layout have these two.
    queries: Any = None
    metric: str | None = None

    def __len__(self) -> int:
        return len(self.texts or ()) if self.vectors is None else len(self.vectors)
