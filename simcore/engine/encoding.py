"""Blocks of rows, in the three forms that the tile reads: floats, int8 codes and sign bits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from simcore import kernels
from simcore.core import work
from simcore.core.rows import Floats, Index, Ints, Rows
from simcore.core.source import Source, as_array
from simcore.core.threads import Workers, per_thread
from simcore.kernels.layout import (
    BITS,
    BYTES,
    CUTOFF,
    FLOATS,
    OFFSET,
    TAIL,
    Side,
    aligned,
    read_only,
)

_NO_TERMS = np.empty((0, CUTOFF), np.float32)


@dataclass(frozen=True)
class Block:
    ids: Ints
    """What the answer calls each row. They ascend."""
    rows: Rows
    """The floats; or none at all, if they would have to be read and no score needs them."""
    kind: int
    width: int
    """The words of each row that the tile reads."""
    words: np.ndarray | None = None
    terms: Floats = field(default_factory=lambda: _NO_TERMS)
    """[row, term], as `kernels.layout` lists them."""
    squares: Floats | None = None
    """For int8 codes, each centered row's squared length."""
    shared: Floats | None = None
    """For int8 codes, each row's part of what the mean adds to a score."""
    full: "Block | None" = None
    """The codes of every dimension, where these are only of the leading ones."""
    notes: tuple[np.ndarray, ...] = ()
    kept: dict[Any, Any] | None = None
    """In an `Index`, what searches have built from the block."""

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, index: Index) -> "Block":
        """Some of the rows, ready to be scanned."""
        rows = self.rows.select(index) if len(self.rows) else self.rows
        words = None if self.words is None else self.words[index]
        terms = self.terms[index] if len(self.terms) else self.terms
        full = self.full and self.full.select(index)
        return Block(self.ids[index], rows, self.kind, self.width, words, terms, full=full)

    def floats(self) -> "Block":
        return Block(self.ids, self.rows, FLOATS, self.rows.dim)

    def estimating(self) -> "Block":
        """int8 codes whose tile value is the best estimate of the cosine, not a bound on it."""
        terms = self.terms.copy()
        terms[:, OFFSET] = self.shared
        return replace(self, terms=terms)

    def built(self, key: Any, build: Callable[[], Any]) -> Any:
        """The result of `build`, which a kept block remembers."""
        if self.kept is None:
            return build()
        if key not in self.kept:
            self.kept[key] = build()
        return self.kept[key]

    @cached_property
    def side(self) -> Side:
        rows, full = self.rows, self.full or self
        words, full_words = (
            (rows.source if codes is None else codes).view(np.uint32)
            for codes in (self.words, full.words)
        )
        arrays = self.ids, rows.source, rows.positions, rows.inverse_norms
        return Side(*map(read_only, (*arrays, words, self.terms, full_words, full.terms)))


def as_floats(source: Source, workers: Workers) -> Block:
    return _block(source, source.read(workers), FLOATS, source.dim)


def as_bits(source: Source, codes: np.ndarray, workers: Workers, floats: bool = False) -> Block:
    """`codes` holds each row's bits, packed and padded to whole words."""
    rows, width = _floats_if(floats, source, workers), codes.shape[1] // 4
    return _block(source, rows, BITS, width, codes)


def as_bytes(source: Source, mean: Floats, workers: Workers, floats: bool = True) -> Block:
    """int8 codes of the centered rows, whose tile value is an upper bound on the cosine.

    With x = mean + y, x_i·x_j = y_i·y_j + s_i + s_j, where s = y·mean + |mean|²/2. So rows that
    crowd into a narrow cone lose no precision to what they have in common.
    """
    rows = _floats_if(floats, source, workers)
    if "codes" not in source.cache:
        codes = Codes(len(source), source.dim)

        def encode(span: slice, some: Rows) -> None:
            codes.fill(span, some.source, some.positions, some.inverse_norms, mean)

        source.map(encode, workers)
        work.count(bytes_read=4 * source.dim * len(source))
        shared = codes.along_mean + _mean_term(mean)
        codes.terms[:, OFFSET] += shared
        source.cache["codes"] = codes.codes, codes.terms, codes.squares, shared
    width = -(-source.dim // 4)
    return _block(source, rows, BYTES, width, *source.cache["codes"])


def as_estimates(
    source: Source, dims: int, workers: Workers, *codes_and_terms: np.ndarray
) -> Block:
    """Codes that a `Quantizer` made."""
    return _block(
        source, _floats_if(False, source, workers), BYTES, -(-dims // 4), *codes_and_terms
    )


def as_head(full: Block, mean: Floats, axes: Floats, workers: Workers) -> Block:
    """Codes of only the part of each centered row that lies along `axes`: its head.

    The rest of a row is its tail, and two tails add at most the product of their lengths.
    """
    assert full.squares is not None and full.shared is not None
    head, head_mean, step = axes.shape[1], mean @ axes, max(64, (3 << 17) // full.rows.dim)
    codes = Codes(len(full), head)
    # One buffer for many chunks: some allocators map fresh pages for each.
    buffer = per_thread(lambda: np.empty((min(len(full), step) * 9 // 8, head), np.float32))

    def encode(span: slice, some: Rows) -> None:
        low, high = some.positions.min(), some.positions.max() + 1
        values, positions = some.source[low:high], some.positions - low
        if len(values) > len(buffer()):
            values, positions = some.values(), np.arange(len(some), dtype=np.int32)
        projected = np.matmul(values, axes, out=buffer()[: len(values)])
        codes.fill(span, projected, positions, some.inverse_norms, head_mean)

    Source.of(full.rows, chunk_rows=step).map(encode, workers)
    codes.terms[:, TAIL] = tail_lengths(full.squares, codes.squares)
    codes.terms[:, OFFSET] += full.shared
    return replace(full, width=-(-head // 4), words=codes.codes, terms=codes.terms, full=full)


def reusable_query(
    rows: Rows, mean: Floats, axes: Floats | None
) -> tuple[Block, Callable[[], None]]:
    """One row's codes, and a quick way to make them again once the row has been overwritten."""
    full = as_bytes(Source.of(rows), mean, Workers())
    block = full if axes is None else as_head(full, mean, axes, Workers())
    squares, along, constant = *np.empty((2, 1), np.float32), _mean_term(mean)
    projected = np.empty((1, 0 if axes is None else axes.shape[1]), np.float32)

    def quantizer(values: Floats, center: Floats, into: Block, squares: Any) -> Callable[[], None]:
        inputs = map(read_only, (values, rows.positions, rows.inverse_norms, center))
        outputs = into.words, into.terms, squares, along
        return kernels.compiler.bound(kernels.quantize.quantize, *inputs, *outputs)

    whole = quantizer(rows.source, mean, full, full.squares)
    head = None if axes is None else quantizer(projected, mean @ axes, block, squares)

    def encode() -> None:
        whole()
        shared = along[0] + constant
        full.terms[0, OFFSET] += shared
        if head and axes is not None and full.squares is not None:
            np.matmul(rows.source, axes, out=projected)
            head()
            block.terms[:, TAIL] = tail_lengths(full.squares, squares)
            block.terms[0, OFFSET] += shared

    return block, encode


def _mean_term(mean: Floats) -> np.float32:
    return np.float32(mean @ mean / 2 + score_rounding(len(mean)))


def score_rounding(dim: int) -> float:
    """A row's share of float32 rounding, in its bound and in the score that is being bounded."""
    return 1e-5 + 4e-9 * dim


def tail_lengths(squares: Floats, head_squares: Floats) -> Floats:
    """The added length covers rounding in the projection and in the subtraction."""
    return np.sqrt(np.maximum(squares - head_squares, 0) + 1e-4 * np.sqrt(squares))


def code_bytes(dim: int) -> int:
    """The memory for one row's int8 codes and terms."""
    return -(-dim // 64) * 64 + 48


def _block(source: Source, *fields: Any) -> Block:
    kept = source.cache if source.kept else None
    return Block(as_array(source.ids), *fields, notes=source.notes, kept=kept)  # type: ignore[misc]


def _floats_if(needed: bool, source: Source, workers: Workers) -> Rows:
    if needed or source.in_memory:
        return source.read(workers)
    return Rows(np.empty((0, source.dim), "f4"), np.empty(0, np.int32), np.empty(0, "f4"))


class Codes:
    """Room for what `quantize` makes of some rows."""

    def __init__(self, count: int, dim: int, allocate: Callable[..., np.ndarray] = aligned) -> None:
        self.codes = allocate((count, -(-dim // 64) * 64), np.int8)
        self.terms = np.empty((count, CUTOFF), np.float32)
        self.squares, self.along_mean = np.empty((2, count), np.float32)

    def fill(self, span: slice, *rows_and_mean: np.ndarray) -> None:
        outputs = (self.codes, self.terms, self.squares, self.along_mean)
        kernels.quantize.quantize(*map(read_only, rows_and_mean), *(out[span] for out in outputs))
