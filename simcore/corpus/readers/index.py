"""A saved index as an input."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.corpus.readers.shards import Shard, ShardError, Shards, in_blocks
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import find
from simcore.corpus.records import Records
from simcore.corpus.stored_index import CARRIED, StoredIndex
from simcore.index import Index


def read_index(source: Source) -> Records:
    """Its columns were chosen when it was built, so `--column` is left to the queries."""
    if source.path is None:
        raise ValueError("an index must be an uncompressed file")
    try:
        index = Index.load(source.name)
    except ValueError as error:
        raise ShardError(str(error)) from None
    return as_records(StoredIndex.of(index), source.carry)


class _Vectors(Shard):
    """Taken from the index only if they are read, as that may copy them all."""

    def __init__(self, stored: StoredIndex) -> None:
        self._index, self.name, self.dtype = stored.index, "the index", np.dtype(np.float32)
        self.shape = (len(stored.index), stored.about.dim or self._rows.shape[1])

    @cached_property
    def _rows(self) -> NDArray[np.float32]:
        return self._index.vectors

    def blocks(self, start: int) -> Iterator[NDArray]:
        return in_blocks(self._rows, start)


def as_records(stored: StoredIndex, carry: Sequence[str]) -> Records:
    names = stored.carried_names
    positions = (find(names, name, "carried column") for name in carry)
    carried = {names[i]: stored.column(CARRIED + names[i]) for i in positions if i is not None}
    has_gaps = stored.about.records != len(stored.index)
    return Records(
        texts=stored.column("text"),
        vectors=Shards([_Vectors(stored)]),
        ids=stored.column("id"),
        embedder=stored.about.embedder,
        carried=carried,
        numbers=stored.labels["record"].to_numpy() if has_gaps else None,
        stored=stored,
    )
