"""Choosing the column to compare, the same way for every format that has columns."""

import re
import warnings
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from simcore.corpus.readers.cells import Kind, as_ids, as_texts, as_vectors
from simcore.corpus.records import InputNote, Optionally, ReadOptions, Records

DEFAULT_COLUMN = "text"
# With this many columns of numbers, a table may well be vectors with a label.
MANY_NUMBERS = 8

_ID_NAME = re.compile(r"(.*[_ ])?id|uuid|idx|index|row|unnamed: 0|__index_level_0__")
_VECTOR_NAME = re.compile(r"(^|[_ ])(emb|vec)|embedding|vector")
_NUMBERED_NAME = re.compile(r"(\D*)\d+")


class Table(ABC):
    """Named columns, which are read only when asked for."""

    names: list[str]
    kinds: list[Kind]
    # Whether the first row of the file could as well be a record as a header.
    header_in_doubt = False

    @abstractmethod
    def values(self, column: int) -> list[Any]: ...

    def vector_column(self, column: int) -> Any:
        return as_vectors(self.values(column))

    def number_columns(self, columns: list[int]) -> Any:
        return as_vectors(zip(*map(self.values, columns), strict=True))


def plain(name: str) -> str:
    return name.strip().casefold()


def listing(names: Sequence[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown if len(shown) <= 20 else [*shown[:12], "...", *shown[-3:]])


def find(names: Sequence[str], wanted: str | None, what: str = "column") -> int | None:
    """The position of a name: as spelled if possible, and otherwise in any letter case."""
    if wanted is None:
        return None
    matches = [i for i, name in enumerate(names) if name == wanted]
    matches = matches or [i for i, name in enumerate(names) if plain(name) == plain(wanted)]
    if not matches:
        if isinstance(wanted, Optionally):
            return None
        raise ValueError(f"no {what} {wanted!r}; there are {listing(names)}")
    if len(matches) > 1:
        raise ValueError(f"{len(matches)} {what}s are called {wanted!r}; rename all but one")
    return matches[0]


def note(source: str, message: str) -> None:
    warnings.warn(f"{source}: {message}", InputNote, stacklevel=2)


def read_table(table: Table, source: str, options: ReadOptions) -> Records:
    names = table.names
    id_column = find(names, options.id_column)
    if (column := find(names, options.column)) is not None:
        chosen = [column]
    else:
        chosen = _choose(table, id_column)
        left_out = [name for i, name in enumerate(names) if i not in (*chosen, id_column)]
        if len(chosen) > 1 and any(left_out):
            note(source, f"{len(chosen)} columns make the vectors; not {listing(left_out)}")
        elif len(chosen) == 1 and plain(names[chosen[0]]) != DEFAULT_COLUMN:
            note(source, f"reading the column {listing([names[chosen[0]]])}")

    ids = None if id_column is None else as_ids(table.values(id_column))
    if len(chosen) > 1:
        return Records(vectors=table.number_columns(chosen), ids=ids)
    if table.kinds[chosen[0]] is not Kind.VECTOR:
        return Records(texts=as_texts(table.values(chosen[0])), ids=ids)
    labels = [i for i in _called_text(table, id_column) if i not in chosen]
    texts = as_texts(table.values(labels[0])) if labels else None
    return Records(texts, table.vector_column(chosen[0]), ids)


def _called_text(table: Table, id_column: int | None) -> list[int]:
    return [
        i for i, name in enumerate(table.names) if plain(name) == DEFAULT_COLUMN and i != id_column
    ]


def _choose(table: Table, id_column: int | None) -> list[int]:
    """One column of texts or of vectors, or several of numbers."""
    names = [plain(name) for name in table.names]
    free = [i for i, name in enumerate(names) if i != id_column and not _ID_NAME.fullmatch(name)]
    if 0 in free and not names[0] and len(names) > 1:
        # The index that pandas writes.
        free.remove(0)
    texts, numbers, vectors = (
        [i for i in free if table.kinds[i] is kind]
        for kind in (Kind.TEXT, Kind.NUMBER, Kind.VECTOR)
    )
    called_text = _called_text(table, id_column)
    # Beside a text, a list of numbers may be labels or token ids: only its name can tell.
    embeddings = [i for i in vectors if _VECTOR_NAME.search(names[i])]
    dimensions = _numbered(names, numbers)

    if len(embeddings) == 1:
        return embeddings
    if len(called_text) == 1:
        return called_text
    if len(vectors) == 1 and not texts:
        return vectors
    if not vectors and not called_text:
        if len(numbers) > 1 and (not texts or (dimensions and id_column is not None)):
            return dimensions or numbers
        # Codes such as 007 are texts, if the table has nothing else.
        only = texts or (numbers if len(names) - (id_column is not None) == 1 else [])
        if len(only) == 1 and len(numbers) < MANY_NUMBERS:
            if table.header_in_doubt:
                raise ValueError(
                    f"{listing(table.names)} may be a header or a record; pass --no-header if "
                    "it is a record, or else name the column with --column"
                )
            return only
    advice = "name the one to compare with --column"
    if len(numbers) >= MANY_NUMBERS:
        advice += ", or, to compare the numbers, name the label with --id-column"
    raise ValueError(f"the columns are {listing(table.names)}; {advice}")


def _numbered(names: list[str], numbers: list[int]) -> list[int]:
    """Columns such as e0, e1, ... e383: the vector, without a label or a count beside it."""
    families = defaultdict(list)
    for column in numbers:
        if match := _NUMBERED_NAME.fullmatch(names[column]):
            families[match[1]].append(column)
    return [i for family in families.values() if len(family) >= MANY_NUMBERS for i in family]
