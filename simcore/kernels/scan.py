"""The one scan behind every tuned strategy: groups of queries meet groups of corpus rows.

The tile picks out the pairs whose value reaches the cutoff of either row. They wait in a short
queue while their rows are fetched, are sieved and rescored if the settings say so, and then go to
the rows' lists or to the output. A list keeps the best of all it is offered, whatever the order,
so the answer does not depend on how threads share the work.
"""

from typing import NamedTuple

import numpy as np

from simcore.core.rows import NEAR_ONE
from simcore.kernels.compiler import helper, kernel
from simcore.kernels.dots import shifted_byte_dot
from simcore.kernels.intrinsics import address, lowest_bit, prefetch
from simcore.kernels.layout import (
    BITS,
    CODE_SUM,
    CUTOFF,
    EMIT,
    FLOATS,
    OFFSET,
    RANK,
    SCALE,
    Side,
    aligned,
)
from simcore.kernels.panels import (
    COLUMNS,
    ROWS,
    SHIFT,
    Stage,
    cosine,
    cosine_near_one,
    fetch_words,
    pack_panels,
    run_tile,
    source_row,
    stage_query,
)
from simcore.kernels.ranked import append_key, holds, insert_key, key_score, make_key
from simcore.kernels.tile_ops import at_least, bisect_cutoffs

_QUEUE_DEPTH = 24
_QUEUE_SIZE = _QUEUE_DEPTH + ROWS * COLUMNS


class Settings(NamedTuple):
    kind: int
    sink: int
    cutoff_slot: int
    """Which key of a row's list holds its cutoff."""
    threshold: float
    """For EMIT, the lowest score that is kept."""
    sieve: bool
    rescore: bool
    mutual: bool
    """Whether corpus rows are offered each score too."""
    self_join: bool
    """Whether an id means the same on both sides, so that a row must not meet its own."""
    shared: bool
    """Whether another thread may write to the same lists."""
    ascending: bool
    """Whether a row meets only the later rows of its own block. Groups must be sorted."""


class ScanSide(NamedTuple):
    """One side of a scan: rows, their lists, and the row numbers that groups are ranges of."""

    rows: Side
    lists: np.ndarray
    grouped: np.ndarray


class Buffer(NamedTuple):
    queries: np.ndarray
    corpus: np.ndarray
    values: np.ndarray


def _new_buffer(size: int) -> Buffer:
    return Buffer(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32))


class Scratch(NamedTuple):
    """One thread's working memory, beside its stage."""

    queue: Buffer
    output: Buffer
    offers: np.ndarray
    """Pairs of a list's address and a key for it."""
    tiles: np.ndarray
    """The stage's values, a tile a row."""
    maxima: np.ndarray
    seed_bounds: np.ndarray


def new_scratch(kind: int, stage: Stage, output_pairs: int) -> Scratch:
    bounds = (-32 * len(stage.order), 0) if kind == BITS else (-1, NEAR_ONE)
    tiles = stage.values.reshape(-1, ROWS * COLUMNS)
    return Scratch(
        _new_buffer(_QUEUE_SIZE),
        _new_buffer(output_pairs),
        np.empty((2 * _QUEUE_SIZE + 1, 2), np.int64),
        tiles,
        aligned(tiles.shape, np.float32),
        np.array(bounds, np.float32),
    )


@helper
def _cutoff(side: ScanSide, settings: Settings, row: int) -> np.float32:
    return key_score(side.lists[np.uint32(row), np.uint32(settings.cutoff_slot)])


@helper
def _note_offer(
    side: ScanSide, settings: Settings, row: int, key: int, offers: np.ndarray, count: int
) -> int:
    """Add to the `count` offers, if the key reaches the row's cutoff. A branch would cost more."""
    offers[np.uint64(count), 0], offers[np.uint64(count), 1] = address(side.lists, row), key
    return count + (key < side.lists[np.uint32(row), np.uint32(settings.cutoff_slot)])


@helper
def full_bound(a: Side, i: int, b: Side, j: int) -> np.float32:
    size = a.full_words.strides[0]
    shifted = shifted_byte_dot(address(a.full_words, i), address(b.full_words, j), size)
    dot = np.float32(shifted - SHIFT * np.int64(a.full_terms[i, CODE_SUM]))
    scale = a.full_terms[i, SCALE] * b.full_terms[j, SCALE]
    return dot * scale + a.full_terms[i, OFFSET] + b.full_terms[j, OFFSET]


@helper
def _may_enter(side: ScanSide, settings: Settings, row: int, bound: np.float32, other: int) -> bool:
    """Whether a pair that scores at most `bound` could be new to this row's list."""
    if bound < _cutoff(side, settings, row):
        return False
    return settings.sink != RANK or not holds(
        address(side.lists, row), side.lists.strides[0], other
    )


@helper
def _worth_rescoring(
    queries: ScanSide,
    corpus: ScanSide,
    settings: Settings,
    packed_rows: np.ndarray,
    queue: Buffer,
    count: int,
) -> int:
    """Thin the queue out, and start fetching the floats of the pairs that stay."""
    kept, fetched = 0, np.uint32(0xFFFF_FFFF)
    for place in range(count):
        i, j = np.uint32(queue.queries[place]), np.uint32(packed_rows[queue.corpus[place]])
        value = (
            full_bound(queries.rows, i, corpus.rows, j) if settings.sieve else queue.values[place]
        )
        if not (
            _may_enter(queries, settings, i, value, corpus.rows.ids[j])
            or (settings.mutual and _may_enter(corpus, settings, j, value, queries.rows.ids[i]))
        ):
            continue
        if i != fetched:
            fetched = i
            prefetch(source_row(queries.rows, i), queries.rows.source.strides[0])
        prefetch(source_row(corpus.rows, j), 256)
        queue.queries[kept], queue.corpus[kept] = i, queue.corpus[place]
        queue.values[kept] = value
        kept += 1
    return kept


@helper
def _drain(
    queries: ScanSide,
    corpus: ScanSide,
    settings: Settings,
    packed_rows: np.ndarray,
    stage: Stage,
    scratch: Scratch,
    count: int,
    emitted: int,
) -> tuple[int, int]:
    """Empty the queue. Returns the pairs emitted so far, and those rescored now."""
    queue, output, offers, offered = scratch.queue, scratch.output, scratch.offers, 0
    if settings.rescore:
        count = _worth_rescoring(queries, corpus, settings, packed_rows, queue, count)
    for place in range(count):
        i, j = (
            np.uint32(queue.queries[place]),
            np.uint32(packed_rows[np.uint32(queue.corpus[place])]),
        )
        score = queue.values[place]
        if settings.rescore:
            score = cosine(queries.rows, i, corpus.rows, j)
        elif score == 1 and settings.kind == FLOATS:
            score = cosine_near_one(queries.rows, i, corpus.rows, j)
        if settings.sink == EMIT:
            output.queries[emitted], output.corpus[emitted] = i, j
            output.values[emitted] = score
            emitted += score >= settings.threshold
            continue
        key = make_key(score, corpus.rows.ids[j])
        offered = _note_offer(queries, settings, i, key, offers, offered)
        if settings.mutual:
            key = make_key(score, queries.rows.ids[i])
            offered = _note_offer(corpus, settings, j, key, offers, offered)
    size = queries.lists.strides[0]
    for place in range(offered):
        target, key = offers[place, 0], offers[place, 1]
        if settings.sink == RANK:
            insert_key(target, size, key, settings.shared)
        else:
            append_key(target, size, key)
    for place in range(count if settings.mutual and offered else 0):
        slot = np.uint32(queue.corpus[place])
        panel, column = slot // np.uint32(COLUMNS), slot % np.uint32(COLUMNS)
        stage.corpus_terms[panel, CUTOFF, column] = _cutoff(corpus, settings, packed_rows[slot])
    return emitted, count * settings.rescore


@helper
def _fetch(side: ScanSide, settings: Settings, row: int) -> None:
    fetch_words(side.rows, settings.kind, row)
    prefetch(address(side.lists, row), 8 * settings.cutoff_slot + 8)


@helper
def _seed_cutoffs(stage: Stage, scratch: Scratch, settings: Settings, packed: int) -> None:
    """Work out a whole strip, and bisect for cutoffs that let just enough through.

    Filling an empty list from scratch would push about k·ln(packed/k) rows in and out again. The
    best value in each of 3·k shares of the columns gives nearly as good a cutoff as all would.
    """
    panels = (packed + COLUMNS - 1) // COLUMNS
    wanted = settings.cutoff_slot + settings.self_join
    folded = min(panels, (3 * wanted + COLUMNS - 1) // COLUMNS)
    for panel in range(panels):
        run_tile(stage, settings.kind, panel, panel)
        for column in range(packed - panel * COLUMNS, COLUMNS):
            for slot in range(ROWS):
                stage.values[panel, slot, column] = np.nan
        values, maxima = scratch.tiles[panel], scratch.maxima[panel % folded]
        for at in range(len(values)):
            maxima[at] = values[at] if (panel < folded) | (values[at] > maxima[at]) else maxima[at]
    bounds, cutoffs = address(scratch.seed_bounds, 0), address(stage.query_terms, CUTOFF)
    bisect_cutoffs(address(scratch.maxima, 0), folded, wanted, bounds, cutoffs)


@helper
def _seeded_masks(stage: Stage, panel: int) -> int:
    busy = 0
    for slot in range(ROWS):
        cutoff = address(stage.query_terms[CUTOFF], slot)
        stage.masks[slot] = at_least(address(stage.values[panel], slot), cutoff)
        busy |= (stage.masks[slot] != 0) << slot
    return busy


@kernel()
def scan(
    queries: ScanSide,
    corpus: ScanSide,
    settings: Settings,
    groups: np.ndarray,
    stage: Stage,
    scratch: Scratch,
) -> tuple[int, int, int]:
    """Scan groups, each (query start, query stop, corpus start, corpus stop).

    Returns the numbers of groups finished, pairs emitted and pairs rescored. If the output fills,
    the unfinished group's start is moved on, so that another call can carry on from it.
    """
    emitted = rescored = 0
    queue, output = scratch.queue, scratch.output
    seeds = settings.sink == RANK and not (
        settings.rescore or settings.mutual or settings.ascending
    )
    for group in range(len(groups)):
        start, stop = groups[group, 0], groups[group, 1]
        packed_rows = corpus.grouped[groups[group, 2] : groups[group, 3]]
        for slot in range(len(packed_rows) if settings.mutual else 0):
            prefetch(address(corpus.lists, packed_rows[slot]), 8 * settings.cutoff_slot + 8)
        for place in range(start, min(start + ROWS, stop)):
            _fetch(queries, settings, queries.grouped[place])
        panels = pack_panels(corpus.rows, settings.kind, packed_rows, np.float32(np.inf), stage)
        for slot in range(len(packed_rows) if settings.mutual else 0):
            cutoff = _cutoff(corpus, settings, packed_rows[slot])
            stage.corpus_terms[slot // COLUMNS, CUTOFF, slot % COLUMNS] = cutoff

        queued = 0
        for strip in range(start, stop, ROWS):
            height = min(ROWS, stop - strip)
            for slot in range(ROWS):
                row = queries.grouped[strip + min(slot, height - 1)]
                cutoff = _cutoff(queries, settings, row)
                stage_query(queries.rows, settings.kind, row, cutoff, stage, slot)
                if strip + ROWS + slot < stop:
                    _fetch(queries, settings, queries.grouped[strip + ROWS + slot])
            room = len(output.values) - emitted - _QUEUE_SIZE
            # Room for this strip and the next, which may be of the largest group there is.
            full = settings.sink == EMIT and room < 2 * stage.values.size
            seeded = seeds and stage.query_terms[CUTOFF, 0] == -np.inf
            if seeded:
                _seed_cutoffs(stage, scratch, settings, len(packed_rows))

            for panel in range(panels):
                first = panel * COLUMNS
                last = packed_rows[min(first + COLUMNS, len(packed_rows)) - 1]
                busy = 0
                if seeded:
                    busy = _seeded_masks(stage, panel)
                elif not (settings.ascending and last <= queries.grouped[strip]):
                    busy = run_tile(stage, settings.kind, panel, 0)
                busy &= (1 << height) - 1
                while busy:
                    slot = lowest_bit(busy)
                    busy &= busy - 1
                    i, mask = queries.grouped[strip + slot], stage.masks[slot]
                    own_id, values = queries.rows.ids[i], stage.values[panel * seeded, slot]
                    if settings.sieve:
                        full_words = queries.rows.full_words
                        prefetch(address(full_words, i), full_words.strides[0])
                        prefetch(address(queries.rows.full_terms, i), 1)
                    while mask:
                        column = lowest_bit(mask)
                        mask &= mask - 1
                        j = np.uint32(packed_rows[np.uint64(first + column)])
                        at = np.uint64(queued)
                        queue.queries[at], queue.corpus[at] = i, first + column
                        queue.values[at] = values[np.uint64(column)]
                        itself = settings.self_join & (corpus.rows.ids[j] == own_id)
                        queued += not (itself | (settings.ascending & (j < i)))
                leaving = panel == panels - 1 and (full or strip + ROWS >= stop)
                if queued >= _QUEUE_DEPTH or leaving:
                    emitted, count = _drain(
                        queries, corpus, settings, packed_rows, stage, scratch, queued, emitted
                    )
                    queued, rescored = 0, rescored + count
                    for slot in range(height):
                        cutoff = _cutoff(queries, settings, queries.grouped[strip + slot])
                        stage.query_terms[CUTOFF, slot] = max(
                            cutoff, stage.query_terms[CUTOFF, slot]
                        )
            if full:
                groups[group, 0] = strip + height
                return group, emitted, rescored
    return len(groups), emitted, rescored
