"""JSON and JSON Lines."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import msgspec
import pyarrow as pa

from simcore.corpus.readers.cells import HEAD, Kind, from_values, kind_of
from simcore.corpus.readers.columns import read_table, starts_with_ids
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import SPARSE_KEY, Table, as_arrow
from simcore.corpus.records import EMBEDDER_KEY, Embedder, Records

# The keys that lead to a value. None steps into a list of one object, as APIs return it.
KeyPath = tuple[str | None, ...]

_AS_ONE_ARRAY = "if the file is one JSON array, pass --format json"


def read_json_lines(source: Source) -> Records:
    items = []
    for number, line in enumerate(source.text().split("\n"), 1):
        try:
            if line.strip():
                items.append(_decode(line))
        except json.JSONDecodeError as error:
            advice = f"; {_AS_ONE_ARRAY}" if not items and line.lstrip()[0] in "[{" else ""
            raise ValueError(
                f"row {len(items)} (line {number}) is not whole JSON: {_fault(error)}{advice}"
            ) from None
    if len(items) == 1 and isinstance(items[0], list) and kind_of(items) is not Kind.VECTOR:
        raise ValueError(f"its one line is a list; {_AS_ONE_ARRAY}")
    return _records(items, source)


def read_json(source: Source) -> Records:
    try:
        document = _decode(source.text())
    except json.JSONDecodeError as error:
        advice = "; for a value a line, pass --format jsonl" if error.msg == "Extra data" else ""
        raise ValueError(f"not whole JSON: line {error.lineno}: {_fault(error)}{advice}") from None
    return _records(_unwrap(document) if isinstance(document, dict) else document, source)


def _fault(error: json.JSONDecodeError) -> str:
    around = error.doc[max(0, error.pos - 15) : error.pos + 15]
    return f"{error.msg} (character {error.colno}, in {around!r})" if around else "it is empty"


def _decode(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Slower, but it takes the NaN that Python writes, and it says where a fault is.
        value = json.loads(text)
        # Half of an emoji, as left by cutting a text, could be neither embedded nor written.
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _unwrap(document: dict[str, Any]) -> Any:
    """The records in {"data": [...]}, or in {"column": [...]} or {"column": {"0": ...}}."""
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if {"columns", "data"} <= lists.keys() and isinstance(lists["data"][0], list):
        # pandas calls this layout "split".
        return [dict(zip(map(str, lists["columns"]), row, strict=True)) for row in lists["data"]]
    tables = [value for value in lists.values() if isinstance(value[0], dict)]
    matrices = [value for value in lists.values() if isinstance(value[0], list)]
    if len(tables) == 1 and not matrices:
        rows = tables[0]
        # Lists as long as the objects are columns beside them, such as texts beside metadata.
        if all(value is rows or len(value) != len(rows) for value in lists.values()):
            return rows
    # Beside a list of vectors, one of another length says something about the whole.
    lengths = set(map(len, matrices or lists.values()))
    columns = {key: value for key, value in lists.items() if len(value) in lengths}
    # Lists of numbers alone may as well be a vector for each name.
    if len(lengths) == 1 and any(kind_of([x]) is not Kind.VECTOR for x in columns.values()):
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if document and all(isinstance(column, dict) for column in document.values()):
        index = next(iter(document.values()))
        if all(key.isdigit() for key in index):
            return [{name: column.get(key) for name, column in document.items()} for key in index]
    return document


def _records(items: Any, source: Source) -> Records:
    if not isinstance(items, list):
        raise ValueError("expected a list of texts, of vectors or of objects")
    if items and isinstance(items[0], dict):
        return read_table(_Objects(items, source), source)
    source.refuse_columns()
    records = from_values(items, source.options.as_text)
    if records.vectors is not None and starts_with_ids(records.vectors):
        raise ValueError(
            "the first number of each list looks like a key, not a dimension; save objects such "
            'as {"id": 7, "embedding": [...]}'
        )
    name = "text" if records.vectors is None else "embedding"
    return replace(records, table=_Values(items, source, name))


class _Values(Table):
    """A list of texts or of vectors, as one column."""

    def __init__(self, items: list[Any], source: Source, name: str = "") -> None:
        self._items, self._source, self.names = items, source, [name]
        self.own_formats = ("json", "jsonl") if source.format == "json" else ("jsonl", "json")

    def values(self, column: int) -> list[Any]:
        return self._items

    def copy(self, keep: Sequence[bool], format: str) -> bytes:
        if format == self.own_formats[0] == "jsonl":
            return self._source.only_records(keep)
        # Not msgspec, which would turn NaN into null.
        lines = map(json.JSONEncoder(ensure_ascii=False).encode, compress(self._items, keep))
        if format == "json":
            return ("[\n" + ",\n".join(lines) + "\n]\n").encode()
        return "".join(f"{line}\n" for line in lines).encode()


class _Objects(_Values):
    def __init__(self, items: list[Any], source: Source) -> None:
        super().__init__(items, source)
        if set(map(type, items)) != {dict}:
            row = next(row for row, item in enumerate(items) if not isinstance(item, dict))
            raise ValueError(f"row {row} is not an object, but row 0 is")
        head = items[:HEAD]
        keys = [key for key in dict.fromkeys(chain.from_iterable(items)) if key != EMBEDDER_KEY]
        self._heads = dict(
            leaf for key in keys for leaf in _leaves((key,), [item.get(key) for item in head])
        )
        self._paths = list(self._heads)
        self.names = [".".join(filter(None, path)) for path in self._paths]
        self.kinds = [kind_of(values) for values in self._heads.values()]
        self.nested = {i for i, path in enumerate(self._paths) if len(path) > 1}

    def values(self, column: int) -> list[Any]:
        key, *steps = self._paths[column]
        values = [item.get(key) for item in self._items]
        for step in steps:
            values = [_inside(value, step, row) for row, value in enumerate(values)]
        return values

    def batches(self) -> Iterator[pa.Table]:
        keys = list(dict.fromkeys(str(path[0]) for path in self._paths))
        yield as_arrow(keys, ([item.get(key) for item in self._items] for key in keys))

    def size(self, column: int) -> int:
        return len(str(self._heads[self._paths[column]]))

    def embedder(self) -> Embedder | None:
        stored = (item.get(EMBEDDER_KEY) for item in self._items)
        return Embedder.from_json(entry and msgspec.json.encode(entry) for entry in stored)


def _leaves(path: KeyPath, head: list[Any]) -> Iterator[tuple[KeyPath, list[Any]]]:
    """The columns inside a column of objects, with their first values."""
    filled = [value for value in head if value]
    steps: list[str | None] = []
    if all(isinstance(value, dict) and not value.get(SPARSE_KEY) for value in filled):
        keys = dict.fromkeys(chain.from_iterable(filled))
        # Keys that differ from row to row, such as a weight for each word, are not columns.
        steps = [*keys] if len(keys) <= 2 * max(map(len, filled), default=0) else []
    elif all(type(x) is list and len(x) == 1 and type(x[0]) is dict for x in filled):
        steps = [None]
    if not steps:
        yield path, head
    for step in steps:
        inner = [_inside(value, step, row) for row, value in enumerate(head)]
        yield from _leaves((*path, step), inner)


def _inside(value: Any, step: str | None, row: int) -> Any:
    if not value:
        return None
    if step is None and isinstance(value, list) and len(value) == 1:
        return value[0]
    if step is not None and isinstance(value, dict):
        return value.get(step)
    raise ValueError(f"row {row} is not nested as the first rows are")
