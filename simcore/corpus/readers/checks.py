"""What is checked, or said, of the records of every format."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.core.rows import as_rows
from simcore.corpus.readers.cells import Kind, kind_of
from simcore.corpus.readers.shards import Shards, check_finite, in_blocks
from simcore.corpus.readers.table import stored_table
from simcore.corpus.records import Optionally, ReadOptions, Records, note

SAMPLED_TEXTS, SAMPLED_ROWS = 15, 64
_BYTE_TYPES = (np.uint8, np.int8)


def checked(records: Records, name: str, options: ReadOptions) -> Records:
    if records.stored is not None:
        # Its rows were checked when they were added, and a query must not wait for a pass.
        return records
    if records.vectors is None or records.vectors.shape == (0,):
        if not records.texts:
            raise ValueError("there are no records")
        if not options.as_text:
            _refuse_numbers(records.texts, is_named=options.column is not None)
        return records
    vectors = as_rows(records.vectors, "the array")
    if options.quantized:
        vectors = _dequantized(vectors, options.quantized)
        records = replace(records, vectors=vectors, table=records.table or stored_table(records))
        if records.queries is not None:
            queries = _dequantized(records.queries, Optionally(options.quantized))
            records = replace(records, queries=queries)
    elif advice := _quantization_advice(vectors):
        note(name, advice)
    zeros = _ZeroRows(name, len(vectors))
    if isinstance(vectors, Shards):
        # Shards are checked as they are read, which saves decoding them twice.
        vectors.on_read = zeros.count
    else:
        start = 0
        for block in check_finite(in_blocks(vectors)):
            zeros.count(block, start)
            start += len(block)
    return records


def _refuse_numbers(texts: list[str], is_named: bool) -> None:
    """A model gives any two strings of digits or of base64 a high score, which means nothing."""
    sample = texts[:: len(texts) // SAMPLED_TEXTS or 1]
    kinds = Counter(kind_of([text]) for text in sample if text)
    encoded = kinds[Kind.VECTOR] + kinds[Kind.UNREADABLE]
    # Codes and dates are texts if the user names their column.
    codes = 0 if is_named else kinds[Kind.NUMBER] + kinds[Kind.OTHER]
    if 3 * encoded > kinds.total() or 2 * (encoded + codes) > kinds.total():
        raise ValueError(
            "its texts are mostly numbers or base64, in no form that simcore reads as vectors; "
            "save each vector as a list of numbers, or pass --as-text to embed them as they are"
        )


class _ZeroRows:
    """Counts rows of zeros in slices that come in any order, and reports once all have come."""

    def __init__(self, name: str, rows: int) -> None:
        self._name, self._rows = name, rows
        self._unseen, self._left, self._zeros = np.ones(rows, bool), rows, 0

    def count(self, block: NDArray, start: int) -> None:
        if not self._left:
            return
        unseen = self._unseen[start : start + len(block)]
        if not block[:, 0].all():
            self._zeros += int(np.count_nonzero(unseen & ~block.any(axis=1)))
        self._left -= int(np.count_nonzero(unseen))
        unseen[:] = False
        if self._zeros and not self._left:
            message = "vectors are all zeros and score 0 with everything"
            note(self._name, f"{self._zeros:,} of {self._rows:,} {message}")


def _as_bytes(vectors: Any) -> NDArray | None:
    """The values as uint8 or int8, if they all are such."""
    values = np.asarray(vectors)
    if values.dtype in _BYTE_TYPES:
        return values
    with np.errstate(invalid="ignore"):
        casts = (values.astype(dtype) for dtype in _BYTE_TYPES)
        return next((cast for cast in casts if np.array_equal(cast, values)), None)


def _quantization_advice(vectors: Any) -> str | None:
    """SIFT's bytes lie near zero. Those of an offset lie around 128, and packed bits anywhere."""
    # A format with types stores bytes as integers, and is spared decoding a block twice.
    if isinstance(vectors, Shards) and vectors.dtype.kind == "f":
        return None
    sample = _as_bytes(vectors[:SAMPLED_ROWS])
    if sample is None or sample.size < 16:
        return None
    start = "the values look quantized, and are compared as they are"
    if sample.dtype == np.uint8 and 96 < np.median(sample) < 160:
        return (
            f"{start}; pass --quantized offset if 128 stands for zero, or bits if they are packed"
        )
    if sample.std() > 64 and np.median(np.abs(sample.astype(int))) > 48:
        return f"{start}; pass --quantized bits if each byte packs eight dimensions"
    return None


def _dequantized(vectors: Any, scheme: str) -> Any:
    """Signed bytes with the cosines of the vectors that were quantized, as near as they can be."""
    values = _as_bytes(vectors)
    if values is None:
        if isinstance(scheme, Optionally):
            return vectors
        raise ValueError("--quantized is for vectors of whole numbers that fit in a byte")
    if scheme == "offset":
        return values if values.dtype == np.int8 else (values ^ np.uint8(128)).view(np.int8)
    # Signed bytes of bits are the unsigned ones less 128.
    packed = values if values.dtype == np.uint8 else values.view(np.uint8) ^ np.uint8(128)
    signs = np.unpackbits(packed, axis=1).view(np.int8)
    signs *= 2
    signs -= 1
    return signs
