"""The rows that a kernel works on, and their staging for the tile."""

from typing import NamedTuple

import numpy as np

from simcore.core.rows import NEAR_ONE
from simcore.kernels.compiler import helper
from simcore.kernels.dots import float_dot, unit_distance_squared
from simcore.kernels.intrinsics import ISA, address, prefetch
from simcore.kernels.layout import BITS, BYTES, CUTOFF, FLOATS, SCALE, TERMS, Side, aligned
from simcore.kernels.tile import float_order
from simcore.kernels.tile_ops import bit_tile, byte_tile, float_tile, pack_codes

ROWS, COLUMNS, LANES, SHIFT = ISA.rows, ISA.columns, ISA.lanes, ISA.shift

# Half of a typical L2 cache, and a cap that keeps the packed rows' floats near at hand.
_PANEL_BYTES = 400_000
_MOST_PACKED_ROWS = 960


class Stage(NamedTuple):
    """One thread's working memory."""

    order: np.ndarray
    panels: np.ndarray
    corpus_terms: np.ndarray
    queries: np.ndarray
    query_terms: np.ndarray
    values: np.ndarray
    masks: np.ndarray


def panel_capacity(words: int) -> int:
    """How many corpus rows to pack at a time."""
    return max(1, min(_MOST_PACKED_ROWS, _PANEL_BYTES // (4 * words)) // COLUMNS) * COLUMNS


def new_stage(kind: int, words: int, rows: int = 0) -> Stage:
    """Room to pack this many rows; by default, as many as stay in the cache."""
    panels = -(-(rows or panel_capacity(words)) // COLUMNS)
    padded = aligned((panels * words + LANES, COLUMNS), np.uint32)
    return Stage(
        order=float_order(words) if kind == FLOATS else np.arange(words, dtype=np.int32),
        panels=padded[:-LANES].reshape(panels, words, COLUMNS),
        corpus_terms=aligned((panels, TERMS, COLUMNS), np.float32),
        queries=np.empty(max(ROWS, LANES), np.int64),
        query_terms=np.empty((TERMS, ROWS), np.float32),
        values=aligned((panels, ROWS, COLUMNS), np.float32),
        masks=np.empty(ROWS, np.int64),
    )


@helper
def word_row(side: Side, kind: int, row: int) -> int:
    return side.positions[row] if kind == FLOATS else row


@helper
def stage_terms(
    side: Side, kind: int, row: int, cutoff: np.float32, terms: np.ndarray, slot: int
) -> None:
    terms[CUTOFF, slot] = cutoff
    if kind == FLOATS:
        terms[SCALE, slot] = side.inverse_norms[row]
    elif kind == BYTES:
        for term in range(CUTOFF):
            terms[term, slot] = side.terms[row, term]


@helper
def fetch_words(side: Side, kind: int, row: int) -> None:
    prefetch(address(side.words, word_row(side, kind, row)), side.words.strides[0])
    prefetch(address(side.terms, row), 1)
    prefetch(address(side.ids, row), 1)


@helper
def pack_panels(side: Side, kind: int, rows: np.ndarray, cutoff: np.float32, stage: Stage) -> int:
    """Pack these rows, all with one cutoff, and return the number of panels in use."""
    count, words = len(rows), len(stage.order)
    for slot in range(count):
        panel, column = np.uint64(slot) // np.uint64(COLUMNS), np.uint64(slot) % np.uint64(COLUMNS)
        if slot + LANES < count and kind != FLOATS:
            fetch_words(side, kind, rows[slot + LANES])
        if kind == FLOATS or side.words.shape[1] % LANES:
            if slot + 4 < count and kind == FLOATS:
                fetch_words(side, kind, rows[slot + 4])
            values = side.words[word_row(side, kind, rows[slot])]
            for word in range(words):
                stage.panels[panel, word, column] = values[np.uint32(stage.order[word])]
        elif slot % LANES == 0:
            for lane in range(LANES):
                stage.queries[lane] = address(side.words, rows[min(slot + lane, count - 1)])
            target = address(stage.panels[panel, 0], column)
            pack_codes(address(stage.queries, 0), target, words, SHIFT * (kind == BYTES))
        stage_terms(side, kind, rows[slot], cutoff, stage.corpus_terms[panel], column)
    panels = (count + COLUMNS - 1) // COLUMNS
    for blank in range(count - (panels - 1) * COLUMNS, COLUMNS):
        for term in range(TERMS):
            stage.corpus_terms[panels - 1, term, blank] = np.nan
    return panels


@helper
def stage_query(
    side: Side, kind: int, row: int, cutoff: np.float32, stage: Stage, slot: int
) -> None:
    stage.queries[slot] = address(side.words, word_row(side, kind, row))
    stage_terms(side, kind, row, cutoff, stage.query_terms, slot)


@helper
def run_tile(stage: Stage, kind: int, panel: int, into: int) -> int:
    """The staged queries against a panel. Returns a bit for each whose mask is not empty."""
    queries, query_terms = address(stage.queries, 0), address(stage.query_terms, 0)
    packed, terms = address(stage.panels, panel), address(stage.corpus_terms, panel)
    words, values, masks = len(stage.order), address(stage.values, into), address(stage.masks, 0)
    if kind == BYTES:
        return byte_tile(queries, query_terms, packed, terms, words, values, masks)
    if kind == BITS:
        return bit_tile(queries, query_terms, packed, terms, words, values, masks)
    return float_tile(queries, query_terms, packed, terms, words, values, masks)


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


@helper
def cosine(a: Side, i: int, b: Side, j: int) -> np.float32:
    """The score that every route gives this pair."""
    value = tile_cosine(a, i, b, j)
    return cosine_near_one(a, i, b, j) if value == 1 else value
