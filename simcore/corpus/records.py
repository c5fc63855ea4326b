"""What goes into a reader, and what comes out."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

DEFAULT_MODEL = "sentence-transformers/paraphrase-MiniLM-L6-v2"
MAX_TEXT_LENGTH = 10_000_000
# What a file of vectors calls its `Embedder`.
EMBEDDER_KEY = "embedded_with"
_IF_THEY_APPLY = ("column", "id_column", "sheet", "quantized")


class InputNote(UserWarning):
    """Something that was decided or left out while reading, and that the user should know."""


def note(source: str, message: str) -> None:
    warnings.warn(f"{source}: {message}", InputNote, stacklevel=2)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Most files need none of these.

    Parameters
    ----------
    column
        The column, or the array, that holds the texts or the vectors. FIRST:LAST names a run of
        columns of numbers.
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
    header_rows
        How many rows the header has, where the second could be a record.
    quoting
        Whether quote marks enclose fields (csv), or are characters like any other (none).
    sheet
        The sheet of a workbook.
    as_text
        Embed the records even if they look like numbers, base64 or a table.
    quantized
        How vectors of bytes were quantized: offset (128 stands for zero) or bits (eight to a byte).
    """

    column: str | None = None
    id_column: str | None = None
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    header_rows: int | None = None
    quoting: Literal["csv", "none"] | None = None
    sheet: str | None = None
    as_text: bool = False
    quantized: Literal["offset", "bits"] | None = None

    def for_queries(self) -> "ReadOptions":
        """These options for a second file, which may be of another format and lack the names."""
        names = {name: getattr(self, name) for name in _IF_THEY_APPLY}
        optional: dict[str, Any] = {key: name and Optionally(name) for key, name in names.items()}
        return replace(self, format=None, **optional)


class Optionally(str):
    """An option that was given for another file, and applies only if it fits this one too."""

    __slots__ = ()


class Embedder(msgspec.Struct, frozen=True):
    """How texts became vectors. It is stored with them, so that queries are embedded alike."""

    model: str = DEFAULT_MODEL
    prompt: str | None = None
    precision: str = "float32"
    truncate: bool = False

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, stored: Iterable[str | bytes | None]) -> "Embedder | None":
        """The one embedder that the parts of an input name. None if a part names none."""
        distinct = set(stored)
        try:
            found = {msgspec.json.decode(text, type=cls) for text in distinct if text}
        except msgspec.DecodeError as error:
            raise ValueError(f"its {EMBEDDER_KEY!r} entry is damaged: {error}") from None
        if len(models := sorted({each.model for each in found})) > 1:
            raise ValueError(
                f"it mixes vectors from {' and '.join(models)}; embed every text with one model"
            )
        # Prompts and precisions may differ, as their vectors can be compared.
        return min(found, key=cls.to_json) if found and all(distinct) else None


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
    # Only vectors that simcore made have this.
    embedder: Embedder | None = None
    # The values of the columns that were asked for beside these, by name.
    carried: dict[str, list[Any]] = field(default_factory=dict)
    # Every column, as a `readers.table.Table`, if the input holds more than the above.
    table: Any = field(default=None, compare=False)
    # Only an index has these: its `StoredIndex`, and its rows' record numbers if they have gaps.
    stored: Any = None
    numbers: Any = None

    def __len__(self) -> int:
        return len(self.texts or ()) if self.vectors is None else len(self.vectors)
