"""The columns of each answer: numbers first, then the ids and texts that they stand for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.core.answers import Neighbors, Pairs
from simcore.corpus.loading import Corpus
from simcore.corpus.readers.columns import as_carried
from simcore.corpus.records import Embedder
from simcore.corpus.writers.destination import Destination
from simcore.corpus.writers.tables import Batch, Column, write_table

if TYPE_CHECKING:
    from simcore.deduplication import Deduplication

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


def write_groups(to: Destination, groups: Batch, corpus: Corpus) -> None:
    numbers = [Column(name, name) for name in ("group", "size", "row")]
    sides = {"row": corpus}
    columns = _with_labels([*numbers, Column("lowest_score", "lowest_score")], sides, corpus)
    columns.append(columns.pop(len(numbers)))
    write_table(to, columns, _renumbered([groups], sides))


def write_removed(
    to: Destination, found: "Deduplication", corpus: Corpus, against: Corpus | None, **more: NDArray
) -> None:
    """Each removed row and the row that it repeats. `more` has further columns, a value a row."""
    # Both rows of a pair are looked up in the two inputs, end to end.
    both, rows = _end_to_end(corpus, against), found.removed
    partners = found.duplicate_of[rows] + corpus.rows * found.in_against[rows]
    numbers = np.concatenate([_numbers(side) for side in (corpus, against) if side])
    batch: dict[str, NDArray] = {"row": numbers[rows], "duplicate_of": numbers[partners]}
    batch["score"] = found.scores[rows]
    if against is not None:
        batch["in_against"] = found.in_against[rows]
    batch |= {name: values[rows] for name, values in more.items()}
    sides = {"row": replace(corpus, numbers=None), "duplicate_of": both}
    columns = _with_labels([Column(name, name) for name in batch], sides, sides["row"])
    columns = [replace(c, key=f"{c.key} place") if c.stored_as else c for c in columns]
    write_table(to, columns, [batch | {"row place": rows, "duplicate_of place": partners}])


def _end_to_end(first: Corpus, second: Corpus | None) -> Corpus:
    """The labels of both, with blanks for a label that only one has."""
    if second is None:
        return replace(first, numbers=None)

    def joined(mine: list[Any] | None, theirs: list[Any] | None) -> Any:
        both = [*(mine or [""] * first.rows), *(theirs or [""] * second.rows)]
        return as_carried(both) if mine or theirs else None

    carried = {name: joined(x, second.carried.get(name)) for name, x in first.carried.items()}
    texts, ids = joined(first.texts, second.texts), joined(first.ids, second.ids)
    return Corpus(first.name, None, texts, ids, carried=carried)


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
    columns = [*_with_labels([Column("row", "row")], {"row": corpus}, corpus), Column(name, name)]
    write_table(to, columns, [{"row": _numbers(corpus), name: rows}], embedder)


def _numbers(side: Corpus) -> NDArray[np.int64]:
    return np.arange(side.rows) if side.numbers is None else side.numbers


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
    columns = _with_labels([Column(name, name) for name in last], sides, corpus)
    write_table(to, columns, _renumbered(chain(batches, [last]), sides))


def _renumbered(batches: Iterable[Batch], sides: dict[str, Corpus]) -> Iterator[Batch]:
    """From rows of the search, which lack the empty records, to the input's record numbers."""
    numbers = {key: side.numbers for key, side in sides.items() if side.numbers is not None}
    for batch in batches:
        yield {**batch, **{key: numbers[key][batch[key]] for key in numbers}}


def _with_labels(columns: list[Column], sides: dict[str, Corpus], corpus: Corpus) -> list[Column]:
    """These columns, and then the ids, the texts and the carried columns of each side's rows."""
    labels = {key: _labels(side) for key, side in sides.items()}
    columns, lookups = list(columns), {}
    for label, plural in dict.fromkeys(
        [("id", "ids"), ("text", "texts"), *chain(*labels.values())]
    ):
        for key, side in sides.items():
            if (values := labels[key].get((label, plural))) is not None:
                stored_as = plural if side is corpus else f"query_{plural}"
                if stored_as not in lookups:
                    lookups[stored_as] = _by_record(values, side.numbers)
                name = f"{key}_{label}" if len(sides) > 1 else label
                while any(column.name == name for column in columns):
                    name += "_"
                columns.append(Column(name, key, lookups[stored_as], stored_as))
    return columns


def _labels(side: Corpus) -> dict[tuple[str, str], list[Any] | None]:
    """By the name of a column, and the name of the whole array in an .npz file."""
    carried = {(name, f"carried_{name}"): values for name, values in side.carried.items()}
    return {("id", "ids"): side.ids, ("text", "texts"): side.texts} | carried


def _by_record(values: list[Any], numbers: NDArray[np.int64] | None) -> pa.Array:
    """The values at their record numbers, with a blank for each record that was left out."""
    is_text = not values or isinstance(values[0], str)
    array = pa.array(values, pa.large_string() if is_text else None)
    if numbers is None:
        return array
    places = np.full(numbers.max(initial=-1) + 1, -1)
    places[numbers] = np.arange(len(numbers))
    return array.take(pa.array(places, mask=places < 0)).fill_null("" if is_text else -1)
