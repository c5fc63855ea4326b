"""Rows in the three forms that the tile reads: floats, int8 codes and sign bits."""

from dataclasses import dataclass, field, replace

import numpy as np

from simcore.core.rows import Floats, Index, Ints, Rows
from simcore.core.threads import Workers, spans
from simcore.kernels.panels import Side, aligned
from simcore.kernels.quantize import quantize
from simcore.kernels.tile import BITS, BYTES, FLOATS, FLOOR, OFFSET, TAIL
from simcore.strategies.moments import Frame

_CHUNK_VALUES = 1 << 20


@dataclass(frozen=True)
class Encoded:
    rows: Rows
    kind: int
    width: int
    """The words of each row that the tile reads."""
    words: np.ndarray | None = None
    terms: Floats = field(default_factory=lambda: _no_terms())
    squares: Floats | None = None
    """For codes, each centered row's squared length."""
    shared: Floats | None = None
    """For codes, each row's part of what the mean adds to a score."""
    full: "Encoded | None" = None
    """The codes of every dimension, where these are only of a head."""
    frame: Frame | None = None
    """For codes, the mean that was taken out; for a head, its axes too."""

    def like(self, rows: Rows, workers: Workers) -> "Encoded":
        """Other rows, as floats or codes that can be compared with these."""
        if self.frame is None:
            return as_floats(rows)
        codes = as_bytes(rows, self.frame, workers)
        if self.full is None or self.frame.axes is None:
            return codes
        return as_head(codes, self.frame.axes, workers)

    def select(self, index: Index) -> "Encoded":
        """Some of the rows."""
        if self.words is None:
            return replace(self, rows=self.rows.select(index))
        terms = self.terms[index] if len(self.terms) else self.terms
        full = self.full and self.full.select(index)
        rows, words = self.rows.select(index), self.words[index]
        return Encoded(rows, self.kind, self.width, words, terms, full=full, frame=self.frame)

    def side(self) -> Side:
        rows, full = self.rows, self.full or self
        words, full_words = (
            _read_only((rows.source if codes is None else codes).view(np.uint32))
            for codes in (self.words, full.words)
        )
        source = _read_only(rows.source)
        return Side(
            source, rows.positions, rows.inverse_norms, words, self.terms, full_words, full.terms
        )


def _no_terms() -> Floats:
    return np.empty((0, FLOOR), np.float32)


def _read_only(array: np.ndarray) -> np.ndarray:
    # numba would compile a second kernel for writable arrays.
    view = array.view()
    view.flags.writeable = False
    return view


def as_floats(rows: Rows) -> Encoded:
    return Encoded(rows, FLOATS, rows.dim)


def as_bits(rows: Rows, codes: np.ndarray) -> Encoded:
    """`codes` holds each row's bits, packed and padded to whole words."""
    return Encoded(rows, BITS, codes.shape[1] // 4, codes)


def as_bytes(rows: Rows, frame: Frame, workers: Workers) -> Encoded:
    """int8 codes of the centered rows, whose tile value is an upper bound on the cosine.

    With x = mean + y, x_i·x_j = y_i·y_j + s_i + s_j, where s = y·mean + |mean|²/2. So rows that
    crowd into a narrow cone lose no precision to what they have in common.
    """
    codes, mean = _Codes(len(rows), rows.dim), frame.mean
    source = _read_only(rows.source)

    def encode(chunk: slice) -> None:
        codes.fill(chunk, source, rows.positions[chunk], rows.inverse_norms[chunk], mean)

    workers.map(encode, spans(len(rows), max(1, _CHUNK_VALUES // rows.dim)))
    # The last term covers float32 rounding, here and in the score that is being bounded.
    shared = codes.along_mean + np.float32(mean @ mean / 2 + 1e-5 + 4e-9 * rows.dim)
    codes.terms[:, OFFSET] += shared
    width = -(-rows.dim // 4)
    return Encoded(rows, BYTES, width, codes.codes, codes.terms, codes.squares, shared, frame=frame)


def as_head(full: Encoded, axes: Floats, workers: Workers) -> Encoded:
    """Codes of only the part of each centered row that lies along `axes`.

    The rest of a row is its tail, and two tails add at most the product of their lengths.
    """
    assert full.squares is not None and full.shared is not None and full.frame
    rows, head = full.rows, axes.shape[1]
    codes = _Codes(len(rows), head)
    head_mean = full.frame.mean @ axes

    step = max(64, _CHUNK_VALUES * 3 // 8 // rows.dim)

    def encode(stretch: slice) -> None:
        # One buffer for many chunks: some allocators map fresh pages for each.
        buffer = np.empty((step + step // 8, head), np.float32)
        for chunk in spans(stretch.stop, step, stretch.start):
            values, positions = _covering(rows, chunk, len(buffer))
            projected = _read_only(np.matmul(values, axes, out=buffer[: len(values)]))
            codes.fill(chunk, projected, positions, rows.inverse_norms[chunk], head_mean)

    steps = min(16, max(1, len(rows) // step // (4 * workers.threads - 3)))
    workers.map(encode, spans(len(rows), steps * step))
    # The added length covers rounding in the projection and in the subtraction.
    tail_squares = np.maximum(full.squares - codes.squares, 0) + 1e-4 * np.sqrt(full.squares)
    codes.terms[:, TAIL] = np.sqrt(tail_squares)
    codes.terms[:, OFFSET] += full.shared
    width, frame = -(-head // 4), Frame(full.frame.mean, axes)
    return replace(full, width=width, words=codes.codes, terms=codes.terms, full=full, frame=frame)


def _covering(rows: Rows, chunk: slice, most: int) -> tuple[Floats, Ints]:
    """Up to `most` rows with the chunk's among them, uncopied if possible; and where those are."""
    positions = rows.positions[chunk]
    low, high = positions.min(), positions.max() + 1
    if high - low <= most:
        return rows.source[low:high], positions - low
    return rows.values(chunk), np.arange(len(positions), dtype=np.int32)


class _Codes:
    def __init__(self, count: int, dim: int) -> None:
        self.codes = aligned((count, -(-dim // 64) * 64), np.int8)
        self.terms = np.empty((count, FLOOR), np.float32)
        self.squares, self.along_mean = np.empty((2, count), np.float32)

    def fill(self, chunk: slice, *rows_and_mean: np.ndarray) -> None:
        outputs = (self.codes, self.terms, self.squares, self.along_mean)
        quantize(*rows_and_mean, *(output[chunk] for output in outputs))
