"""Adding records to a stored index, each only once, and finding their neighbors in it."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from simcore.corpus.loading import Corpus
from simcore.corpus.readers.shards import in_blocks
from simcore.corpus.records import note
from simcore.corpus.stored_index import CARRIED, About, StoredIndex
from simcore.index import Index


@dataclass(frozen=True)
class Addition:
    """An index with some records in it: the row of each, and how many were not there before."""

    stored: StoredIndex
    rows: NDArray[np.int64]
    added: int


def check_ids(new: Corpus, old: StoredIndex | None) -> None:
    """Ids tell which records an index has, so each record needs one of its own."""
    if old is not None and ("id" in old.labels.column_names) != (new.ids is not None):
        cause = "has no ids; leave out --id-column" if new.ids else "has ids; pass --id-column"
        raise ValueError(f"the index {cause}")
    counts = Counter(new.ids or ())
    if counts[""]:
        raise ValueError(
            f"{new.name}: {counts['']:,} of the ids are empty; an index needs them all"
        )
    for id_, count in counts.most_common(1):
        if count > 1:
            raise ValueError(f"{new.name}: {count:,} records have the id {id_!r}; ids must differ")


def build(new: Corpus, about: About, **options: Any) -> Addition:
    """A new index of these rows. `options` are `Index`'s."""
    rows, labels = np.arange(new.rows), _labels(new)
    records = labels["record"][-1].as_py() + 1
    about = msgspec.structs.replace(
        about, dim=new.vectors.shape[1], records=records, inputs={_digest(new): 0}
    )
    return Addition(StoredIndex(Index(new.vectors, **options), labels, about), rows, new.rows)


def add(old: StoredIndex, new: Corpus, **options: Any) -> Addition:
    """Add the records whose ids the index lacks; or, without ids, an input that it has not had."""
    size, digest, labels = len(old.index), _digest(new), _labels(new)
    if new.ids is None:
        start = old.about.inputs.get(digest, size)
        rows = np.arange(start, start + new.rows)
    else:
        rows = _rows_by_id(old.labels, labels, new.name)
    fresh = np.flatnonzero(rows >= size)
    if not len(fresh):
        return Addition(old, rows, 0)

    old.index.add(new.vectors if len(fresh) == new.rows else new.vectors[fresh], **options)
    stored = old.with_labels(labels.take(fresh))
    inputs = {**old.about.inputs, digest: size}
    about = msgspec.structs.replace(stored.about, dim=new.vectors.shape[1], inputs=inputs)
    return Addition(replace(stored, about=about), rows, len(fresh))


def neighbors(addition: Addition, new: Corpus, k: int, **options: Any) -> dict[str, NDArray]:
    """Columns row, rank, neighbor and score: each record's k nearest rows other than its own."""
    found = addition.stored.index.top_k(np.asarray(new.vectors), k + 1, **options)
    is_other = found.ids != addition.rows[:, None]
    ranks = np.cumsum(is_other, axis=1)
    listed = is_other & (ranks <= k)
    columns = {"rank": ranks, "neighbor": found.ids, "score": found.scores}
    return {"row": listed.nonzero()[0], **{name: x[listed] for name, x in columns.items()}}


def _labels(new: Corpus) -> pa.Table:
    columns = {"id": new.ids, "text": new.texts} | {CARRIED + k: x for k, x in new.carried.items()}
    arrays = {
        name: pa.array(values, pa.large_string() if isinstance(values[0], str) else None)
        for name, values in columns.items()
        if values
    }
    return pa.table(
        {"record": np.arange(new.rows) if new.numbers is None else new.numbers} | arrays
    )


def _rows_by_id(stored: pa.Table, given: pa.Table, name: str) -> NDArray[np.int64]:
    """The row that has each id, or that will have it. The id 7 of Parquet is the "7" of CSV."""
    mine, theirs = (table["id"].cast(pa.large_string()) for table in (given, stored))
    rows = pc.index_in(mine, theirs).fill_null(-1).to_numpy().astype(np.int64)
    known = np.flatnonzero(rows >= 0)
    if len(known) and "text" in {*stored.column_names} & {*given.column_names}:
        differ = pc.not_equal(stored["text"].take(rows[known]), given["text"].take(known))
        if changed := pc.sum(differ).as_py():
            note(name, f"{changed:,} ids are in the index with another text, which stays")
    rows[rows < 0] = len(stored) + np.arange(len(rows) - len(known))
    return rows


def _digest(new: Corpus) -> str:
    """Of the texts if there are any, since their vectors may differ in the last bit."""
    if new.texts:
        return xxhash.xxh3_128_hexdigest("\0".join(new.texts).encode())
    digest = xxhash.xxh3_128()
    for block in in_blocks(new.vectors):
        digest.update(np.ascontiguousarray(block).view(np.uint8).data)
    return digest.hexdigest()
