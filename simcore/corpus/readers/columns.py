"""Choosing the column to compare, and reading it with its ids and texts."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.core.rows import MAX_DIM
from simcore.corpus.readers.cells import HEAD, Kind, as_ids, as_texts, kind_of
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import DEFAULT_COLUMN, Table, find, listing, plain, spelled
from simcore.corpus.records import ReadOptions, Records, note

# With this many columns of numbers, a table may well be vectors with a label.
MANY_NUMBERS = 8
SAMPLED_ROWS = 200

VECTOR_NAME = re.compile(r"(^|[_ ./])(emb|vec)|embedding|vector", re.IGNORECASE)
_ID_NAME = re.compile(r"(.*[_ .])?id|uuid|idx|index|row|unnamed: 0|__index_level_0__")
_UNREADABLE = (
    "holds base64, bytes, nested lists, sparse vectors or the like, which simcore cannot read; "
    "save a plain list of numbers, or a text, for each record"
)


def read_table(table: Table, source: Source) -> Records:
    positions = (find(table.names, name) for name in source.carry)
    carried = [column for column in positions if column is not None]
    records = _read_compared(table, source.name, source.options, carried)
    values = {table.names[i]: as_carried(table.values(i)[: len(records)]) for i in carried}
    return replace(records, carried=values, table=table)


def as_carried(values: list[Any]) -> list[Any]:
    """Numbers, if all are whole or all are finite. Otherwise texts."""
    if all(type(value) is float and math.isfinite(value) for value in values):
        return values
    return as_ids([spelled(x) if isinstance(x, list | dict | bytes) else x for x in values])


def _read_compared(table: Table, source: str, options: ReadOptions, carried: list[int]) -> Records:
    names = table.names
    id_column = find(names, options.id_column)
    named = _named(names, options.column, id_column)
    chosen = named or _choose(table, id_column, carried, options.as_text)
    kind = Kind.TEXT if options.as_text else table.kinds[chosen[0]]
    if len(chosen) > MAX_DIM:
        raise ValueError(f"it has {len(chosen):,} dimensions; the limit is {MAX_DIM:,}")
    if kind is Kind.UNREADABLE:
        raise ValueError(
            f"the column {names[chosen[0]]!r} {_UNREADABLE}, or pass --as-text if it is text"
        )
    if not named:
        _say_what_was_chosen(table, chosen, id_column, source)

    ids = None if id_column is None else as_ids(table.values(id_column))
    if len(chosen) == 1 and kind is not Kind.VECTOR:
        return Records(texts=as_texts(table.values(chosen[0])), ids=ids)
    labels = [i for i in _called_text(table, id_column) if i not in chosen]
    texts = as_texts(table.values(labels[0])) if labels else None
    if len(chosen) == 1:
        embedder = table.embedder() if names[chosen[0]] == "embedding" else None
        return Records(texts, table.vector_column(chosen[0]), ids, embedder=embedder)

    vectors = table.number_columns(chosen)
    if ends_with_sums(vectors):
        note(source, "skipping the last row, which holds the totals of the others")
        texts, vectors, ids = texts and texts[:-1], vectors[:-1], ids and ids[:-1]
    if not named and (keys := key_columns(vectors[:SAMPLED_ROWS])):
        raise ValueError(
            f"the column {listing([names[chosen[keys[0]]]])} looks like a key or a label, not a "
            "dimension; name it with --id-column, or name the dimensions with --column FIRST:LAST"
        )
    return Records(texts, vectors, ids)


def key_columns(sample: NDArray) -> list[int]:
    """Columns that are whole numbers among fractions, that only rise, or that dwarf the rest."""
    if len(sample) < 2 or sample.size < 2 * MANY_NUMBERS:
        return []
    sample = sample.astype(np.float64)
    whole, sizes = (sample == sample.round()).all(axis=0), np.abs(sample)
    keys = sizes.min(axis=0) > 100 * np.sort(sizes.max(axis=0))[-2]
    # Some models have one outsized dimension, but a key stands first or last.
    typical = np.median(sizes, axis=0)
    for edge in (0, -1) if len(whole) > MANY_NUMBERS else ():
        keys[edge] |= typical[edge] > 4 * max(typical[1:-1].max(), np.quantile(sizes, 0.9)) > 0
    if 2 * whole.sum() < len(whole):
        keys |= whole & sample.any(axis=0)
    rising = (np.diff(sample, axis=0) > 0).all(axis=0)
    if len(sample) >= 12 and rising.sum() == 1:
        keys |= rising & whole
    return np.flatnonzero(keys).tolist()


def starts_with_ids(vectors: NDArray) -> bool:
    """Whether the first column, and no other, is a key with a whole number for each row."""
    if key_columns(vectors[:SAMPLED_ROWS]) != [0]:
        return False
    return len(np.unique(vectors[:, 0])) == len(vectors) and not (vectors[:, 0] % 1).any()


def ends_with_sums(vectors: Any) -> bool:
    """Among a few rows, or rows of whole numbers, one may be the sum of the rest by design."""
    if not isinstance(vectors, np.ndarray) or len(vectors) < 5 or not (vectors[-1] % 1).any():
        return False
    # Two columns rule out nearly every table, without a pass over the others.
    return all(
        np.linalg.norm(part[:-1].sum(axis=0) - part[-1]) <= tolerance * np.linalg.norm(part[-1])
        for part, tolerance in ((vectors[:, :2], 0.1), (vectors, 0.002))
    )


def _named(names: list[str], wanted: str | None, id_column: int | None) -> list[int]:
    """The column that the user named, or the run FIRST:LAST. Empty if there is none."""
    known = set(map(plain, names))
    ends = (wanted or "").split(":")
    if len(ends) == 2 and plain(":".join(ends)) not in known and known.issuperset(map(plain, ends)):
        first, last = sorted(find(names, end) or 0 for end in ends)
        return [i for i in range(first, last + 1) if i != id_column]
    column = find(names, wanted)
    return [] if column is None else [column]


def _say_what_was_chosen(
    table: Table, chosen: list[int], id_column: int | None, source: str
) -> None:
    names, used = table.names, {*chosen, id_column, *_called_text(table, id_column)}
    if len(chosen) > 1:
        if any(left_out := [name for i, name in enumerate(names) if i not in used]):
            note(source, f"{len(chosen)} columns make the vectors; not {listing(left_out)}")
        return
    lists = [
        names[i] for i, kind in enumerate(table.kinds) if kind is Kind.VECTOR and i not in used
    ]
    if lists or plain(names[chosen[0]]) != DEFAULT_COLUMN:
        passed_over = f", not the numbers in {listing(lists)}" if lists else ""
        note(source, f"reading the column {listing([names[chosen[0]]])}{passed_over}")


def _called_text(table: Table, id_column: int | None) -> list[int]:
    return [
        i for i, name in enumerate(table.names) if plain(name) == DEFAULT_COLUMN and i != id_column
    ]


def _choose(table: Table, id_column: int | None, carried: list[int], as_text: bool) -> list[int]:
    """One column of texts or of vectors, or several of numbers."""
    names = [plain(name) for name in table.names]
    free = [i for i, name in enumerate(names) if i != id_column and not _ID_NAME.fullmatch(name)]
    free = [i for i in free if i not in carried]
    if 0 in free and not names[0] and len(names) > 1:
        # The index that pandas writes.
        free.remove(0)
    called_text = _called_text(table, id_column)
    if as_text and len(called_text or free) == 1:
        return called_text or free
    for i in free:
        # A column whose first rows are empty may still be the one that is meant.
        is_vector = VECTOR_NAME.search(names[i])
        if table.kinds[i] is Kind.EMPTY and (is_vector or (names[i] and not called_text)):
            values = table.values(i)
            filled = list(filter(None, values))
            if is_vector or 2 * len(filled) > len(values):
                table.kinds[i] = kind_of(filled[:HEAD])
    chosen = _likeliest(table, free, called_text, has_ids=id_column is not None)

    # A name shows a column to be the one that is meant. Failing that, so does holding the most.
    is_named = chosen and (chosen == called_text or VECTOR_NAME.search(names[chosen[0]]))
    for i in free:
        is_field = i in table.nested and table.kinds[i] is Kind.TEXT and chosen != [i]
        is_unreadable = table.kinds[i] is Kind.UNREADABLE and chosen != [i]
        if (is_unreadable and VECTOR_NAME.search(names[i])) or (
            (is_unreadable or is_field)
            and not is_named
            and table.size(i) > sum(map(table.size, chosen))
        ):
            if is_unreadable:
                raise ValueError(
                    f"the column {table.names[i]!r} {_UNREADABLE}, or name another with --column"
                )
            chosen = []
            break
    if not chosen:
        advice = "name the one to compare with --column"
        if sum(table.kinds[i] is Kind.NUMBER for i in free) >= MANY_NUMBERS:
            advice += " (FIRST:LAST for a run of numbers), or name the label with --id-column"
        raise ValueError(f"the columns are {listing(table.names)}; {advice}")
    return chosen


def _likeliest(table: Table, free: list[int], called_text: list[int], has_ids: bool) -> list[int]:
    """The rules under "Which column" in docs/files.md. Empty if none of them settles it."""
    texts, numbers, vectors = (
        [i for i in free if table.kinds[i] is kind]
        for kind in (Kind.TEXT, Kind.NUMBER, Kind.VECTOR)
    )
    runs = _numbered_runs(table, numbers)
    # Beside a text, numbers may be labels, ratings or token ids: only their name can tell.
    embeddings = [[i] for i in vectors if VECTOR_NAME.search(table.names[i])]
    embeddings = embeddings or [
        run for stem, run in runs.items() if VECTOR_NAME.search(stem) or (called_text and not stem)
    ]
    if len(embeddings) == 1:
        return embeddings[0]
    if called_text:
        return called_text if len(called_text) == 1 else []
    # The fields of an object, such as `meta.source`, count only where there is nothing else.
    texts = [i for i in texts if i not in table.nested] or ([] if vectors or runs else texts)
    numbers = [i for i in numbers if i not in table.nested]
    if not table.has_header and texts == [0]:
        # Word vectors.
        texts = [] if vectors or runs else texts
    if vectors:
        return vectors if len(vectors) == 1 and not texts and not runs else []
    if runs:
        return runs.popitem()[1] if len(runs) == 1 and (has_ids or not texts) else []
    if not texts:
        return numbers if len(numbers) > 1 else []
    if len(texts) > 1 or len(numbers) >= MANY_NUMBERS:
        return []
    if table.header_in_doubt:
        raise ValueError(
            f"{listing(table.names)} may be a header or a record; pass --no-header if "
            "it is a record, or else name the column with --column"
        )
    return texts


def _numbered_runs(table: Table, numbers: list[int]) -> dict[str, list[int]]:
    """Columns such as e0, e1, ... e383, by their stem: a vector, without the counts beside it."""
    runs = defaultdict(list)
    for column in numbers:
        name = plain(table.names[column]).rstrip("])")
        stem = name.rstrip("0123456789")
        if stem == name and column in table.nested:
            # The fields of one object belong together, whatever they are called.
            stem = name = name.rpartition(".")[0]
        # pandas renames a repeated `emb` to `emb`, `emb.1`, `emb.2` and so on.
        runs[stem.rstrip("._ [(")].append((int(name[len(stem) :][-9:] or 0), column))
    # In the order of their numbers, so that two files agree however their columns were sorted.
    return {
        stem: [column for _, column in sorted(run)]
        for stem, run in runs.items()
        if len(run) >= MANY_NUMBERS
    }
