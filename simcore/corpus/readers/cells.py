"""What a column's values are, and how they become texts, ids or vectors."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.corpus.records import MAX_TEXT_LENGTH

# How many of a table's first rows decide what its columns hold.
HEAD = 100

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_VECTOR = re.compile(r"\[\s*[-+.\d][-+.,\s\deE]*\]")
_DATE_OR_FLAG = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?|true|false", re.IGNORECASE)


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    VECTOR = auto()
    OTHER = auto()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def kind_of(values: Iterable[Any]) -> Kind:
    """What most values are. A few bad cells are then errors, not a reason to read it otherwise."""
    kinds = Counter(_kind(value) for value in values if value is not None and value != "")
    return max(Kind, key=kinds.__getitem__) if kinds else Kind.OTHER


def _kind(value: Any) -> Kind:
    if isinstance(value, str):
        if is_number(value):
            return Kind.NUMBER
        if _VECTOR.fullmatch(value.strip()):
            return Kind.VECTOR
        return Kind.OTHER if _DATE_OR_FLAG.fullmatch(value.strip()) else Kind.TEXT
    if isinstance(value, list):
        return Kind.VECTOR if value and type(value[0]) in (int, float) else Kind.OTHER
    return Kind.NUMBER if type(value) in (int, float) else Kind.OTHER


def as_texts(values: Sequence[Any]) -> list[str]:
    """Trimmed, composed (NFC) and with plain spaces, so that texts that look alike are equal."""
    if set(map(type, values)) - {str}:
        values = [_as_text(value, row) for row, value in enumerate(values)]
    if max(map(len, values), default=0) > MAX_TEXT_LENGTH:
        row = next(row for row, text in enumerate(values) if len(text) > MAX_TEXT_LENGTH)
        raise ValueError(f"row {row} is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
    return [unicodedata.normalize("NFC", text).replace("\xa0", " ").strip() for text in values]


def _as_text(value: Any, row: int) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"row {row} holds a {type(value).__name__} where a text should be")
    if isinstance(value, bytes):
        return value.decode()
    # pandas marks a missing text with NaN, the one value that is not equal to itself.
    return "" if value is None or value != value else str(value)


def as_ids(values: Sequence[Any]) -> list[Any]:
    """Whole numbers stay numbers, so that a Parquet answer joins with its input."""
    if all(type(value) is int and -(2**63) <= value < 2**63 for value in values):
        return list(values)
    return [_as_text(value, row).strip() for row, value in enumerate(values)]


def as_vectors(rows: Iterable[Any]) -> NDArray[np.float64]:
    """Stack rows, each a list of numbers or of their spellings, or one text such as "[1, 2]"."""
    vectors: list[NDArray[np.float64]] = []
    for row, values in enumerate(rows):
        if isinstance(values, str):
            values = values.strip(" []").replace(",", " ").split()
        try:
            vector = np.array(values, np.float64)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"row {row} is not all numbers: {error}") from None
        if vector.ndim != 1 or not vector.size:
            raise ValueError(f"row {row} holds no list of numbers")
        if vectors and len(vector) != len(vectors[0]):
            raise ValueError(
                f"row {row} has {len(vector)} dimensions, but row 0 has {len(vectors[0])}"
            )
        vectors.append(vector)
    return np.array(vectors)
