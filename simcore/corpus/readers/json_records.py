"""JSON and JSON Lines."""

import json
from itertools import chain
from typing import Any

import msgspec

from simcore.corpus.readers.cells import HEAD, Kind, as_texts, as_vectors, kind_of
from simcore.corpus.readers.source import Source
from simcore.corpus.readers.table import Table, read_table
from simcore.corpus.records import Records

_AS_ONE_ARRAY = "if the file is one JSON array, pass --format json"


def read_json_lines(source: Source) -> Records:
    items = []
    for number, line in enumerate(source.text().split("\n"), 1):
        try:
            if line.strip():
                items.append(_decode(line))
        except json.JSONDecodeError as error:
            advice = "" if items else f"; {_AS_ONE_ARRAY}"
            raise ValueError(
                f"row {len(items)} (line {number}) is not whole JSON: {error.msg} "
                f"(character {error.colno}){advice}"
            ) from None
    if len(items) == 1 and isinstance(items[0], list) and kind_of(items) is not Kind.VECTOR:
        raise ValueError(f"its one line is a list; {_AS_ONE_ARRAY}")
    return _records(items, source)


def read_json(source: Source) -> Records:
    try:
        document = _decode(source.text())
    except json.JSONDecodeError as error:
        advice = "; for a value a line, pass --format jsonl" if error.msg == "Extra data" else ""
        raise ValueError(f"not whole JSON: {error}{advice}") from None
    return _records(_unwrap(document) if isinstance(document, dict) else document, source)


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
    lists = [value for value in document.values() if isinstance(value, list)]
    tables = [value for value in lists if value and isinstance(value[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if len(lists) == len(document) and len(set(map(len, lists))) == 1:
        # Lists of numbers alone may as well be a vector for each name.
        if any(kind_of([values]) is not Kind.VECTOR for values in lists):
            return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    elif document and all(isinstance(column, dict) for column in document.values()):
        index = next(iter(document.values()))
        if all(key.isdigit() for key in index):
            return [{name: column.get(key) for name, column in document.items()} for key in index]
    return document


def _records(items: Any, source: Source) -> Records:
    if not isinstance(items, list):
        raise ValueError("expected a list of texts, of vectors or of objects")
    if items and isinstance(items[0], dict):
        return read_table(_Objects(items), source.name, source.options)
    source.refuse_columns()
    if kind_of(items[:HEAD]) is Kind.VECTOR:
        return Records(vectors=as_vectors(items))
    return Records(texts=as_texts(items))


class _Objects(Table):
    def __init__(self, items: list[Any]) -> None:
        if set(map(type, items)) != {dict}:
            row = next(row for row, item in enumerate(items) if not isinstance(item, dict))
            raise ValueError(f"row {row} is not an object, but row 0 is")
        self._items = items
        self.names = list(dict.fromkeys(chain.from_iterable(items)))
        self.kinds = [kind_of(item.get(name) for item in items[:HEAD]) for name in self.names]

    def values(self, column: int) -> list[Any]:
        name = self.names[column]
        return [item.get(name) for item in self._items]
