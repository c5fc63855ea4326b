"""The rows that a kernel works on, and their staging for the tile."""

import math
from typing import NamedTuple

import numpy as np

from simcore.core.rows import NEAR_ONE
from simcore.kernels.compiler import helper
from simcore.kernels.primitives import ISA, address, float_dot, unit_distance_squared
from simcore.kernels.tile import BYTES, FLOATS, FLOOR, SCALE, TERMS, float_order

ROWS, COLUMNS, SHIFT = ISA.rows, ISA.columns, ISA.shift

# Half of a typical L2 cache, and a cap that keeps the members' own rows near at hand.
_PANEL_BYTES = 400_000
_MOST_MEMBERS = 960


class Side(NamedTuple):
    """Rows in each form that a kernel may need. Those it will not need can be empty."""

    source: np.ndarray
    positions: np.ndarray
    inverse_norms: np.ndarray
    words: np.ndarray
    """What the tile reads: uint32 [row, word]. For floats this is `source`, read by position."""
    terms: np.ndarray
    full_words: np.ndarray
    """int8 codes of every dimension, to sieve with where `words` holds only the first few."""
    full_terms: np.ndarray


class Stage(NamedTuple):
    """One thread's working memory."""

    order: np.ndarray
    panels: np.ndarray
    member_terms: np.ndarray
    visitors: np.ndarray
    visitor_terms: np.ndarray
    values: np.ndarray
    masks: np.ndarray


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An uninitialized array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + 128, np.uint8)
    start = -buffer.ctypes.data % 128
    return buffer[start : start + size].view(dtype).reshape(shape)


def member_capacity(words: int) -> int:
    """How many members to pack at a time."""
    return max(1, min(_MOST_MEMBERS, _PANEL_BYTES // (4 * words)) // COLUMNS) * COLUMNS


def new_stage(kind: int, words: int) -> Stage:
    panels = member_capacity(words) // COLUMNS
    return Stage(
        order=float_order(words) if kind == FLOATS else np.arange(words, dtype=np.int32),
        panels=aligned((panels, words, COLUMNS), np.uint32),
        member_terms=aligned((panels, TERMS, COLUMNS), np.float32),
        visitors=np.empty(ROWS, np.int64),
        visitor_terms=np.empty((TERMS, ROWS), np.float32),
        values=aligned((panels, ROWS, COLUMNS), np.float32),
        masks=np.empty(ROWS, np.int64),
    )


@helper
def word_row(side: Side, kind: int, row: int) -> int:
    return side.positions[row] if kind == FLOATS else row


@helper
def stage_terms(
    side: Side, kind: int, row: int, floor: np.float32, terms: np.ndarray, slot: int
) -> None:
    terms[FLOOR, slot] = floor
    if kind == FLOATS:
        terms[SCALE, slot] = side.inverse_norms[row]
    elif kind == BYTES:
        for term in range(FLOOR):
            terms[term, slot] = side.terms[row, term]


@helper
def stage_member(
    side: Side, kind: int, row: int, floor: np.float32, stage: Stage, slot: int
) -> None:
    panel, column = np.uint64(slot) // np.uint64(COLUMNS), np.uint64(slot) % np.uint64(COLUMNS)
    words = side.words[word_row(side, kind, row)]
    # Adds SHIFT to each of four bytes at once: no byte is small enough to borrow.
    shifts = kind == BYTES and SHIFT > 0
    flip = np.uint32(0x80808080 if shifts else 0)
    excess = np.uint32((128 - SHIFT) * 0x01010101 if shifts else 0)
    for word in range(len(stage.order)):
        stage.panels[panel, word, column] = (words[np.uint32(stage.order[word])] ^ flip) - excess
    stage_terms(side, kind, row, floor, stage.member_terms[panel], column)


@helper
def close_panels(stage: Stage, members: int) -> int:
    """Blank the columns past the last member, and return the number of panels in use."""
    panels = (members + COLUMNS - 1) // COLUMNS
    for column in range(members - (panels - 1) * COLUMNS, COLUMNS):
        for term in range(TERMS):
            stage.member_terms[panels - 1, term, column] = np.nan
    return panels


@helper
def source_row(side: Side, row: int) -> int:
    return address(side.source, side.positions[row])


@helper
def cosine_near_one(a: Side, i: int, b: Side, j: int) -> np.float32:
    """From the distance between the unit rows, which is 0 when they are identical."""
    gap = unit_distance_squared(
        source_row(a, i),
        address(a.inverse_norms, i),
        source_row(b, j),
        address(b.inverse_norms, j),
        a.source.shape[1],
    )
    return np.float32(1) - np.float32(0.5) * gap


@helper
def tile_cosine(a: Side, i: int, b: Side, j: int) -> np.float32:
    """The value that the float tile gives this pair."""
    dot = float_dot(source_row(a, i), source_row(b, j), a.source.shape[1])
    value = dot * (a.inverse_norms[i] * b.inverse_norms[j])
    if value > np.float32(NEAR_ONE):
        return np.float32(1)
    return value if value > np.float32(-1) else np.float32(-1)
