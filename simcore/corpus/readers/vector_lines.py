"""Vectors in a text file: a row of numbers a line, word vectors, or a printed matrix."""

import re
from collections.abc import Iterator
from statistics import mode

import numpy as np

from simcore.corpus.readers.cells import HEAD, Kind, as_vectors, kind_of
from simcore.corpus.readers.columns import (
    MANY_NUMBERS,
    SAMPLED_ROWS,
    ends_with_sums,
    key_columns,
    starts_with_ids,
)
from simcore.corpus.readers.printed import is_printed_vector, is_value, split_values
from simcore.corpus.readers.source import Source
from simcore.corpus.records import Records, note

_COMMENT = ("#", "%", "//")
_COUNTS = re.compile(r"\s*(\d+)\s+(\d+)\s*")
_TITLE = re.compile(r"(?!\s*(?i:nan|none|null|error)\b)[^\d\[]+")
_INNERMOST = re.compile(r"\[[^][]*\]")
_ENDS_WITH_FRACTION = re.compile(r"\s[-+]?\d*\.\d+([eE][-+]?\d+)?$")
# A few lines say enough, and each may hold thousands of numbers.
_GLANCED_LINES = 20


def read_word_vectors(source: Source) -> Records:
    source.refuse_columns()
    lines = list(filter(str.strip, source.text().split("\n")))
    return vectors_in(lines, source) or _labeled(lines, len(lines[0].split()) - 1 if lines else 1)


def vectors_in(lines: list[str], source: Source) -> Records | None:
    """The vectors that these lines hold, with any words as their ids. None if they are texts."""
    head = [line for line in lines[:HEAD] if not _is_comment(line)][:_GLANCED_LINES]
    if not head:
        return None
    counts = _COUNTS.fullmatch(head[0])
    if counts and head[1:] and _has_width(head[1], dim := int(counts[2])):
        body = lines[lines.index(head[0]) + 1 :]
        records = _labeled(body, dim) if len(head[1].split()) > dim else _unlabeled(body, source)
        if len(records) != int(counts[1]):
            cause = "cut short" if len(records) < int(counts[1]) else "too long"
            raise ValueError(f"{cause}: its first line counts {counts[1]} rows, not {len(records)}")
        return records
    is_labeled = not is_printed_vector(head[0]) and all(map(_is_label_and_vector, head[:2]))
    if not is_labeled and _are_numbers(head, len(lines)):
        note(source.name, "the lines are numbers, so they are read as vectors")
        return _unlabeled(lines, source)
    if dim := _width_after_words(head):
        records = _labeled(lines, dim)
    elif is_labeled:
        labels, rows = zip(*(_split_label(x) for x in lines if not _is_comment(x)), strict=True)
        records = Records(vectors=as_vectors(rows), ids=list(labels))
    else:
        return None
    note(source.name, "each line is read as an id and its vector")
    return records


def _are_numbers(head: list[str], line_count: int) -> bool:
    """Whether the first lines that are not comments are vectors, or the start of a matrix."""
    if "[" in head[0] and _is_long_vector(" ".join(line[:300] for line in head[:12])):
        return True
    # Among hashtags, a line such as `1 2` is one more text.
    if 2 * len(head) < min(line_count, _GLANCED_LINES) and not _is_long_vector(head[0]):
        return False
    return kind_of(line.partition("#")[0] for line in head) is Kind.VECTOR


def _is_label_and_vector(line: str) -> bool:
    return _is_long_vector(_split_label(line)[1]) and line.count("[") == line.count("]")


def _is_long_vector(text: str) -> bool:
    return is_printed_vector(text) and len(split_values(text)) >= MANY_NUMBERS


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT)


def _trailing_numbers(line: str) -> list[str]:
    words = line.split()
    start = len(words)
    while start and is_value(words[start - 1]):
        start -= 1
    return words[start:]


def _has_width(line: str, dim: int) -> bool:
    """Whether a line has the numbers that a count line promises. Two alone are one more vector."""
    numbers, words = len(_trailing_numbers(line)), len(line.split())
    return numbers in (dim, dim + 1) and words > 2


def _width_after_words(head: list[str]) -> int:
    """How many numbers end most lines, if they are too many or too fine for prose. Otherwise 0."""
    ends = [_trailing_numbers(line) for line in head if line.rstrip()[-1] in "0123456789."]
    if 2 * len(ends) <= len(head):
        return 0
    dim = mode(map(len, ends))
    fitting = [end for end in ends if len(end) == dim]
    has_fractions = any("." in value[:-1] for end in fitting for value in end)
    is_one_word = all(len(line.split()) <= dim + 1 for line in head)
    is_vector = dim >= MANY_NUMBERS or (dim > 1 and has_fractions and is_one_word)
    return dim if is_vector and 2 * len(fitting) > len(head) else 0


def _split_label(line: str) -> tuple[str, str]:
    """A label, and the vector that follows it in brackets, or after a tab or a comma."""
    for mark in "\t[,":
        label, found, rest = line.partition(mark)
        if found:
            return label.strip(" :,"), found + rest if mark == "[" else rest
    return line, ""


def _unlabeled(lines: list[str], source: Source) -> Records:
    lines = [line.partition("#")[0] for line in lines if not _is_comment(line)]
    if lines[1:] and _TITLE.fullmatch(lines[0]):
        note(source.name, f"skipping the title {lines.pop(0)[:40]!r}")
    if lines and "[" in lines[0] and any(line.count("]") != 1 for line in lines[:HEAD]):
        return Records(vectors=as_vectors(_bracketed("\n".join(lines))))
    vectors = as_vectors(lines)
    if ends_with_sums(vectors):
        note(source.name, "skipping the last row, which holds the totals of the others")
        lines, vectors = lines[:-1], vectors[:-1]
    if not (keys := key_columns(vectors[:SAMPLED_ROWS])):
        return Records(vectors=vectors)
    if starts_with_ids(vectors):
        note(source.name, "the first number of each line is read as its id")
        ids = [split_values(line[:100])[0] for line in lines]
        return Records(vectors=np.ascontiguousarray(vectors[:, 1:]), ids=ids)
    raise ValueError(
        f"number {keys[0] + 1} of each line looks like a key or a label, not a dimension; pass "
        "--format csv, the --delimiter, and the dimensions, as in --column column2:column385"
    )


def _bracketed(text: str) -> list[str]:
    """numpy and torch wrap a row over several lines, so only its brackets show where it ends."""
    rows = _INNERMOST.findall(text)
    if text.count("[") != text.count("]"):
        raise ValueError(f"cut short in row {len(rows)}")
    if outside := split_values(_INNERMOST.sub("[]", text)):
        if outside[0] == "...":
            raise ValueError("it was printed with ... in place of most rows; save it whole")
        raise ValueError(f"{outside[0][:40]!r} stands outside the brackets of the vectors")
    return rows


def _labeled(lines: list[str], dim: int) -> Records:
    """A word, which may hold spaces or be a number or `#`, and then `dim` numbers."""
    labels: list[str] = []

    def rows() -> Iterator[list[str]]:
        for line in lines:
            if _is_comment(line) and len(_trailing_numbers(line)) < dim:
                continue
            # The mark keeps a word that is only a no-break space, as fastText has them.
            label, *values = f"^{line}".rsplit(None, dim)
            label = label[1:]
            if len(values) != dim or _ENDS_WITH_FRACTION.search(label):
                found = len(_trailing_numbers(line))
                raise ValueError(f"row {len(labels)} has {found} dimensions, but most have {dim}")
            labels.append(label.strip())
            yield values

    return Records(vectors=as_vectors(rows()), ids=labels)
