"""Named columns, the same for every format that has them."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence
from typing import Any

from simcore.corpus.readers.cells import Kind, as_vectors
from simcore.corpus.records import Embedder, Optionally

DEFAULT_COLUMN = "text"
# An object with this field is a sparse vector, whose `values` alone mean nothing.
SPARSE_KEY = "indices"


class Table(ABC):
    """Named columns, which are read only when asked for."""

    names: list[str]
    kinds: list[Kind]
    # The columns that are fields of a struct or an object, with names such as `result.embedding`.
    nested: Container[int] = ()
    # Whether the first row of the file could as well be a record as a header.
    header_in_doubt = False

    @abstractmethod
    def values(self, column: int) -> list[Any]: ...

    @abstractmethod
    def size(self, column: int) -> int:
        """About how many characters or bytes the column holds in the first rows."""

    def vector_column(self, column: int) -> Any:
        return as_vectors(self.values(column))

    def number_columns(self, columns: list[int]) -> Any:
        return as_vectors(zip(*map(self.values, columns), strict=True))

    def embedder(self) -> Embedder | None:
        """What made the column `embedding`, if simcore wrote the file."""
        return None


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
        advice = f". Name one {what}, not a list" if "," in wanted else ""
        raise ValueError(f"no {what} {wanted!r}; there are {listing(names)}{advice}")
    if len(matches) > 1:
        raise ValueError(f"{len(matches)} {what}s are called {wanted!r}; rename all but one")
    return matches[0]
