"""What a column's values are, and how they become texts, ids or vectors."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.corpus.readers.printed import (
    is_printed_vector,
    only_list,
    plain_values,
    printed_values,
)
from simcore.corpus.records import MAX_TEXT_LENGTH, Records

# How many of a table's first rows decide what its columns hold.
HEAD = 100
# From this length on, a string of digits or of base64 is data, not a code or a date.
MIN_ENCODED_LENGTH = 40

# With a decimal point or comma, and perhaps with thousands set off.
_NUMBER = re.compile(
    r"[-+]?(\d+([.,]\d*)?|\.\d+|[1-9]\d{0,2}([.,])\d{3}(\3\d{3}){0,3}((?!\3)[.,]\d+)?)(e[-+]?\d+)?"
    r"|[-+]?(nan|inf|infinity)",
    re.IGNORECASE,
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE_FLAG_OR_UUID = re.compile(
    rf"\d{{4}}-\d\d-\d\d([ T][\d:.+Z-]+)?|true|false|[\da-f]{{8}}(-[\da-f]+){{4}}"
    rf"|(\d\d?[ -]{_MONTH}|{_MONTH} \d\d?,?)[ -]\d{{4}}",
    re.IGNORECASE,
)
_DIGIT, _FRACTION = re.compile(r"\d"), re.compile(r"\d++\.\d++")
_BASE64 = re.compile(r"[\w+/\n-]{32,}+", re.ASCII)
_BYTES = re.compile(r"""(\\x|0x)?[0-9a-fA-F]{32,}$|(bytearray\()?b['"].{0,20}\\x[0-9a-f]{2}""")


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    VECTOR = auto()
    # Content that may well be vectors or texts, in a form that is not read: base64, nested lists.
    UNREADABLE = auto()
    # Dates, flags and codes.
    OTHER = auto()
    EMPTY = auto()


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def kind_of(values: Iterable[Any]) -> Kind:
    """What most values are. A few bad cells are then errors, not a reason to read it otherwise."""
    filled = [value for value in values if value not in (None, "", [], {})]
    kinds: Counter[Kind] = Counter()
    for value in filled:
        kinds[kind := _kind(value)] += 1
        if 2 * kinds[kind] > len(filled):
            return kind
    return max(Kind, key=kinds.__getitem__) if kinds else Kind.EMPTY


def _kind(value: Any) -> Kind:
    if isinstance(value, str):
        return _kind_of_string(value.strip())
    if isinstance(value, list):
        first = _unnested(value)[:1]
        is_vector = first and not isinstance(first[0], list) and _kind(first[0]) is Kind.NUMBER
        return Kind.VECTOR if is_vector else Kind.UNREADABLE
    if isinstance(value, dict | bytes):
        return Kind.UNREADABLE
    return Kind.NUMBER if type(value) in (int, float) else Kind.OTHER


def _kind_of_string(text: str) -> Kind:
    if _NUMBER.fullmatch(text):
        return Kind.NUMBER
    if is_printed_vector(text):
        return Kind.VECTOR
    if _DATE_FLAG_OR_UUID.fullmatch(text):
        return Kind.OTHER
    if not _is_encoded(text[:400]):
        return Kind.TEXT
    if len(text) < MIN_ENCODED_LENGTH:
        return Kind.OTHER
    return Kind.VECTOR if only_list(text) else Kind.UNREADABLE


def _is_encoded(text: str) -> bool:
    """Whether this is mostly numbers, base64 or bytes, in which a model finds no meaning."""
    digits = len(_DIGIT.findall(text))
    if not digits:
        return False
    if _BYTES.match(text):
        return True
    if 2 * len(run := max(_BASE64.findall(text), key=len, default="")) > len(text):
        # Unlike a path or a slug, base64 has about as many capitals as small letters.
        capitals = sum(map(str.isupper, run))
        if (5 * capitals > len(run) and 12 * run.count("_") < len(run)) or 2 * digits > len(run):
            return True
    if 8 * digits < len(text):
        return False
    fractions = _FRACTION.findall(text)
    is_list = len(fractions) >= 5 and 3 * sum(map(len, fractions)) > len(text)
    return is_list or digits > 2 * sum(map(str.isalpha, text))


def _unnested(values: list[Any]) -> list[Any]:
    """`[[1, 2]]`, a batch of one, is the vector `[1, 2]`."""
    return _unnested(values[0]) if len(values) == 1 and isinstance(values[0], list) else values


def from_values(values: Sequence[Any], as_text: bool) -> Records:
    """The records of a list that has no columns."""
    if not as_text and kind_of(values[:HEAD]) is Kind.VECTOR:
        return Records(vectors=as_vectors(values))
    return Records(texts=as_texts(values))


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
        try:
            vector = _as_vector(values)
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


def _as_vector(values: Any) -> NDArray[np.float64]:
    if isinstance(values, str):
        try:
            return np.array(plain_values(values), np.float64)
        except ValueError:
            values = printed_values(values)
    return np.array(_unnested(values) if isinstance(values, list) else values, np.float64)
