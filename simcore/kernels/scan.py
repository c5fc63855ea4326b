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
from simcore.kernels.layout import (
    BITS,
    BYTES,
    CODE_SUM,
    CUTOFF,
    EMIT,
    FLOATS,
    OFFSET,
    RANK,
    SCALE,
    Side,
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
    source_row,
    stage_terms,
    word_row,
)
from simcore.kernels.primitives import (
    address,
    at_least,
    bit_tile,
    byte_tile,
    count_bits,
    float_tile,
    holds,
    insert_key,
    key_score,
    lowest_bit,
    make_key,
    prefetch,
    shifted_byte_dot,
    take_ticket,
)

_QUEUE_DEPTH = 24
QUEUE_SIZE = _QUEUE_DEPTH + ROWS * COLUMNS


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


def new_buffer(size: int) -> Buffer:
    return Buffer(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32))


@helper
def _cutoff(side: ScanSide, settings: Settings, row: int) -> np.float32:
    return key_score(side.lists[np.uint32(row), np.uint32(settings.cutoff_slot)])


@helper
def _corpus_cutoff(corpus: ScanSide, settings: Settings, row: int) -> np.float32:
    return _cutoff(corpus, settings, row) if settings.mutual else np.float32(np.inf)


@helper
def _offer(side: ScanSide, settings: Settings, row: int, key: int) -> None:
    if key < side.lists[np.uint32(row), np.uint32(settings.cutoff_slot)]:
        if settings.sink == RANK:
            insert_key(address(side.lists, row), side.lists.strides[0], key)
        else:
            # A bin is its count, its cutoff, and then the keys.
            slot = 2 + take_ticket(address(side.lists, row))
            if slot < side.lists.shape[1]:
                side.lists[np.uint32(row), np.uint64(slot)] = key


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
    queue: Buffer,
    count: int,
    output: Buffer,
    emitted: int,
) -> tuple[int, int]:
    """Empty the queue. Returns the pairs emitted so far, and those rescored now."""
    rescored = 0
    if settings.rescore:
        count = _worth_rescoring(queries, corpus, settings, packed_rows, queue, count)
    for place in range(count):
        slot = np.uint32(queue.corpus[place])
        i, j = np.uint32(queue.queries[place]), np.uint32(packed_rows[slot])
        score = queue.values[place]
        if settings.rescore:
            if score < _cutoff(queries, settings, i) and score < _corpus_cutoff(
                corpus, settings, j
            ):
                continue
            score, rescored = cosine(queries.rows, i, corpus.rows, j), rescored + 1
        elif score == 1 and settings.kind == FLOATS:
            score = cosine_near_one(queries.rows, i, corpus.rows, j)
        if settings.sink == EMIT:
            output.queries[emitted], output.corpus[emitted] = i, j
            output.values[emitted] = score
            emitted += score >= settings.threshold
            continue
        _offer(queries, settings, i, make_key(score, corpus.rows.ids[j]))
        if settings.mutual:
            _offer(corpus, settings, j, make_key(score, queries.rows.ids[i]))
            panel, column = slot // np.uint32(COLUMNS), slot % np.uint32(COLUMNS)
            stage.corpus_terms[panel, CUTOFF, column] = _cutoff(corpus, settings, j)
    return emitted, rescored


@helper
def _fetch(side: ScanSide, settings: Settings, row: int) -> None:
    fetch_words(side.rows, settings.kind, row)
    prefetch(address(side.lists, row), 8 * settings.cutoff_slot + 8)


@helper
def _tile(stage: Stage, kind: int, panel: int, into: int) -> int:
    queries, query_terms = address(stage.queries, 0), address(stage.query_terms, 0)
    packed, terms = address(stage.panels, panel), address(stage.corpus_terms, panel)
    words, values, masks = len(stage.order), address(stage.values, into), address(stage.masks, 0)
    if kind == BYTES:
        return byte_tile(queries, query_terms, packed, terms, words, values, masks)
    if kind == BITS:
        return bit_tile(queries, query_terms, packed, terms, words, values, masks)
    return float_tile(queries, query_terms, packed, terms, words, values, masks)


@helper
def _seed_cutoffs(stage: Stage, settings: Settings, packed: int, height: int) -> None:
    """Work out a whole strip, and bisect for cutoffs that let just enough through.

    Filling an empty list from scratch would push about k·ln(packed/k) rows in and out again.
    """
    panels = (packed + COLUMNS - 1) // COLUMNS
    for panel in range(panels):
        _tile(stage, settings.kind, panel, panel)
    wanted = settings.cutoff_slot + settings.self_join
    for slot in range(height):
        for column in range(packed - (panels - 1) * COLUMNS, COLUMNS):
            stage.values[panels - 1, slot, column] = np.nan
        cutoffs, cutoff = stage.query_terms[CUTOFF], stage.query_terms[CUTOFF, slot]
        low, high = (-32.0 * len(stage.order), 0.0) if settings.kind == BITS else (-1.0, NEAR_ONE)
        for _ in range(12):
            cutoffs[slot] = middle = (low + high) / 2
            count = 0
            for panel in range(panels):
                values = address(stage.values[panel], slot)
                count += count_bits(at_least(values, address(cutoffs, slot)))
            low, high = (middle, high) if count >= wanted else (low, middle)
            cutoff = cutoffs[slot] if count >= wanted else cutoff
            if wanted <= count <= wanted + 1 + wanted // 8:
                break
        cutoffs[slot] = cutoff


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
    queue: Buffer,
    output: Buffer,
) -> tuple[int, int, int]:
    """Scan groups, each (query start, query stop, corpus start, corpus stop).

    Returns the numbers of groups finished, pairs emitted and pairs rescored. If the output fills,
    the unfinished group's start is moved on, so that another call can carry on from it.
    """
    emitted = rescored = 0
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
                words = address(queries.rows.words, word_row(queries.rows, settings.kind, row))
                stage.queries[slot] = words
                cutoff = _cutoff(queries, settings, row)
                stage_terms(queries.rows, settings.kind, row, cutoff, stage.query_terms, slot)
                if strip + ROWS + slot < stop:
                    _fetch(queries, settings, queries.grouped[strip + ROWS + slot])
            room = len(output.values) - emitted - QUEUE_SIZE
            # Room for this strip and the next, which may be of the largest group there is.
            full = settings.sink == EMIT and room < 2 * stage.values.size
            seeded = seeds and stage.query_terms[CUTOFF, 0] == -np.inf
            if seeded:
                _seed_cutoffs(stage, settings, len(packed_rows), height)

            for panel in range(panels):
                first = panel * COLUMNS
                last = packed_rows[min(first + COLUMNS, len(packed_rows)) - 1]
                busy = 0
                if seeded:
                    busy = _seeded_masks(stage, panel)
                elif not (settings.ascending and last <= queries.grouped[strip]):
                    busy = _tile(stage, settings.kind, panel, 0)
                busy &= (1 << height) - 1
                while busy:
                    slot = lowest_bit(busy)
                    busy &= busy - 1
                    i, mask = queries.grouped[strip + slot], stage.masks[slot]
                    own_id = queries.rows.ids[i]
                    if settings.sieve:
                        full_words = queries.rows.full_words
                        prefetch(address(full_words, i), full_words.strides[0])
                        prefetch(address(queries.rows.full_terms, i), 1)
                    while mask:
                        column = lowest_bit(mask)
                        mask &= mask - 1
                        j = packed_rows[first + column]
                        queue.queries[queued], queue.corpus[queued] = i, first + column
                        queue.values[queued] = stage.values[panel * seeded, slot, column]
                        itself = settings.self_join and corpus.rows.ids[j] == own_id
                        queued += not (itself or (settings.ascending and j < i))
                leaving = panel == panels - 1 and (full or strip + ROWS >= stop)
                if queued >= _QUEUE_DEPTH or leaving:
                    emitted, count = _drain(
                        queries,
                        corpus,
                        settings,
                        packed_rows,
                        stage,
                        queue,
                        queued,
                        output,
                        emitted,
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
