"""The columns of each answer: numbers first, then the ids and texts that they stand for."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.core.answers import Neighbors, Pairs
from simcore.corpus.loading import Corpus
from simcore.corpus.records import Embedder
from simcore.corpus.writers.destination import Destination
from simcore.corpus.writers.tables import Batch, Column, write_table

_NO_ROWS, _NO_SCORES = np.empty(0, np.int64), np.empty(0, np.float32)


def as_batch(answer: Neighbors | Pairs) -> Batch:
    if isinstance(answer, Pairs):
        return {"left": answer.left, "right": answer.right, "score": answer.scores}
    rows, k = answer.ids.shape
    return {
        "row": np.arange(answer.start, answer.start + rows).repeat(k),
        "rank": np.tile(np.arange(1, k + 1), rows),
        "neighbor": answer.ids.ravel(),
        "score": answer.scores.ravel(),
    }


def write_neighbors(
    to: Destination, batches: Iterable[Batch], corpus: Corpus, queries: Corpus | None
) -> None:
    empty: Batch = {"row": _NO_ROWS, "rank": _NO_ROWS, "neighbor": _NO_ROWS, "score": _NO_SCORES}
    _write(to, batches, empty, {"row": queries or corpus, "neighbor": corpus}, corpus)


def write_pairs(
    to: Destination, batches: Iterable[Batch], corpus: Corpus, queries: Corpus | None
) -> None:
    empty: Batch = {"left": _NO_ROWS, "right": _NO_ROWS, "score": _NO_SCORES}
    _write(to, batches, empty, {"left": queries or corpus, "right": corpus}, corpus)


def write_groups(to: Destination, pairs: Iterable[Batch], corpus: Corpus) -> None:
    """Rows that a chain of pairs connects, the largest group first. Lone rows are left out."""
    labels = _components(pairs, len(corpus.vectors))
    sizes = np.bincount(labels)[labels]
    first_rows = np.unique(labels, return_index=True)[1][labels]
    rows = np.lexsort((first_rows, -sizes))[: np.count_nonzero(sizes > 1)]
    groups = np.cumsum(np.diff(labels[rows], prepend=-1) != 0) - 1
    batch = {"group": groups, "size": sizes[rows], "row": rows}
    _write(to, [], batch, {"row": corpus}, corpus)


def write_rows(
    to: Destination, name: str, rows: NDArray, corpus: Corpus, embedder: Embedder | None = None
) -> None:
    """A vector for each record: its embedding, or its row of the matrix."""
    if to.format == "npy":
        with to.open() as file:
            # Not np.save, which seeks, and hides why a write failed.
            header = np.lib.format.header_data_from_array_1_0(rows)
            np.lib.format.write_array_header_1_0(file, header)
            file.write(rows.data)
        return
    columns = [Column("row", "row"), *_labels({"row": corpus}, corpus), Column(name, name)]
    write_table(to, columns, [{"row": np.arange(len(rows)), name: rows}], embedder)


def _components(pairs: Iterable[Batch], rows: int) -> NDArray[np.int64]:
    """Merged batch by batch, so that the pairs are never all in memory."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    labels = np.arange(rows)
    for batch in pairs:
        left, right = labels[batch["left"]], labels[batch["right"]]
        if (apart := left != right).any():
            edges = (np.ones(np.count_nonzero(apart), bool), (left[apart], right[apart]))
            merged = connected_components(coo_array(edges, (rows, rows)), directed=False)[1]
            labels = merged[labels]
    return np.unique(labels, return_inverse=True)[1]


def _write(
    to: Destination,
    batches: Iterable[Batch],
    last: Batch,
    sides: dict[str, Corpus],
    corpus: Corpus,
) -> None:
    """`last` names the columns, and is written after the batches."""
    # pyarrow loads pandas for its first array. That memory must be gone before a search counts it.
    pa.array(_NO_ROWS)
    columns = [*(Column(name, name) for name in last), *_labels(sides, corpus)]
    write_table(to, columns, _renumbered(chain(batches, [last]), sides))


def _renumbered(batches: Iterable[Batch], sides: dict[str, Corpus]) -> Iterator[Batch]:
    """From rows of the search, which lack the empty records, to the input's record numbers."""
    numbers = {key: side.numbers for key, side in sides.items() if side.numbers is not None}
    for batch in batches:
        yield {**batch, **{key: numbers[key][batch[key]] for key in numbers}}


def _labels(sides: dict[str, Corpus], corpus: Corpus) -> list[Column]:
    columns = []
    for label in ("id", "text"):
        lookups: dict[str, pa.Array] = {}
        for key, side in sides.items():
            if (values := getattr(side, f"{label}s")) is not None:
                stored_as = f"{label}s" if side is corpus else f"query_{label}s"
                if stored_as not in lookups:
                    lookups[stored_as] = _by_record(values, side.numbers)
                name = f"{key}_{label}" if len(sides) > 1 else label
                columns.append(Column(name, key, lookups[stored_as], stored_as))
    return columns


def _by_record(values: list[Any], numbers: NDArray[np.int64] | None) -> pa.Array:
    """The values at their record numbers, with a blank for each record that was left out."""
    is_text = not values or isinstance(values[0], str)
    array = pa.array(values, pa.large_string() if is_text else pa.int64())
    if numbers is None:
        return array
    places = np.full(numbers.max(initial=-1) + 1, -1)
    places[numbers] = np.arange(len(numbers))
    return array.take(pa.array(places, mask=places < 0)).fill_null("" if is_text else -1)
