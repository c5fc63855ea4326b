"""The one scan behind every tuned strategy: groups of visitors meet groups of members.

The tile picks out the pairs whose value reaches the floor of either row. They wait in a short
queue while their rows are fetched, are sieved and rescored if the plan says so, and then go to
the rows' lists or to the output. A list keeps the best of all it is offered, whatever the order,
so the answer does not depend on how threads share the work.
"""

from typing import NamedTuple

import numpy as np

from simcore.core.rows import NEAR_ONE
from simcore.kernels.compiler import helper, kernel
from simcore.kernels.panels import (
    COLUMNS,
    ROWS,
    SHIFT,
    Side,
    Stage,
    close_panels,
    cosine_near_one,
    source_row,
    stage_member,
    stage_terms,
    tile_cosine,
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
from simcore.kernels.tile import BITS, BYTES, CODE_SUM, FLOATS, FLOOR, OFFSET, SCALE

RANK, BIN, EMIT = range(3)
"""Where survivors go: in order into a ranked list, unordered into a bin, or to the output."""

_QUEUE_DEPTH = 24
QUEUE_SIZE = _QUEUE_DEPTH + ROWS * COLUMNS


class Plan(NamedTuple):
    kind: int
    sink: int
    floor_slot: int
    """Which key of a row's list holds its floor."""
    threshold: float
    """For EMIT, the lowest score that is kept."""
    sieve: bool
    rescore: bool
    mutual: bool
    """Whether members are offered each score too."""
    same_rows: bool
    """Whether both sides count the same rows, so that a row must not meet itself."""
    ascending: bool
    """Whether to compare only a visitor with members of higher id. Groups must be sorted."""


class Party(NamedTuple):
    """One side of a scan: rows, their lists, and the ids that groups are ranges of."""

    rows: Side
    lists: np.ndarray
    ids: np.ndarray
    first_id: int
    """Added to a row's id in the other side's lists."""


class Buffer(NamedTuple):
    visitors: np.ndarray
    members: np.ndarray
    values: np.ndarray


def new_buffer(size: int) -> Buffer:
    return Buffer(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32))


@helper
def _floor(party: Party, plan: Plan, row: int) -> np.float32:
    return key_score(party.lists[np.uint32(row), np.uint32(plan.floor_slot)])


@helper
def _member_floor(members: Party, plan: Plan, row: int) -> np.float32:
    return _floor(members, plan, row) if plan.mutual else np.float32(np.inf)


@helper
def _offer(party: Party, plan: Plan, row: int, key: int) -> None:
    if key < party.lists[np.uint32(row), np.uint32(plan.floor_slot)]:
        if plan.sink == RANK:
            insert_key(address(party.lists, row), party.lists.strides[0], key)
        else:
            # A bin is its count, its floor, and then the keys.
            slot = 2 + take_ticket(address(party.lists, row))
            if slot < party.lists.shape[1]:
                party.lists[np.uint32(row), np.uint64(slot)] = key


@helper
def _full_bound(a: Side, i: int, b: Side, j: int) -> np.float32:
    size = a.full_words.strides[0]
    shifted = shifted_byte_dot(address(a.full_words, i), address(b.full_words, j), size)
    dot = np.float32(shifted - SHIFT * np.int64(a.full_terms[i, CODE_SUM]))
    scale = a.full_terms[i, SCALE] * b.full_terms[j, SCALE]
    return dot * scale + a.full_terms[i, OFFSET] + b.full_terms[j, OFFSET]


@helper
def _worth_rescoring(
    visitors: Party, members: Party, plan: Plan, member_ids: np.ndarray, queue: Buffer, count: int
) -> int:
    """Thin the queue out, and start fetching the floats of the pairs that stay."""
    kept, fetched = 0, np.uint32(0xFFFF_FFFF)
    for place in range(count):
        i, j = np.uint32(queue.visitors[place]), np.uint32(member_ids[queue.members[place]])
        value = (
            _full_bound(visitors.rows, i, members.rows, j) if plan.sieve else queue.values[place]
        )
        if value < _floor(visitors, plan, i) and value < _member_floor(members, plan, j):
            continue
        if plan.sink == RANK:
            # A pair that is in either list has been offered to both.
            size = visitors.lists.strides[0]
            if holds(address(visitors.lists, i), size, members.first_id + j):
                continue
            if plan.mutual and holds(address(members.lists, j), size, visitors.first_id + i):
                continue
        if i != fetched:
            fetched = i
            prefetch(source_row(visitors.rows, i), visitors.rows.source.strides[0])
        prefetch(source_row(members.rows, j), 256)
        queue.visitors[kept], queue.members[kept] = i, queue.members[place]
        queue.values[kept] = value
        kept += 1
    return kept


@helper
def _drain(
    visitors: Party,
    members: Party,
    plan: Plan,
    member_ids: np.ndarray,
    stage: Stage,
    queue: Buffer,
    count: int,
    output: Buffer,
    emitted: int,
) -> int:
    if plan.rescore:
        count = _worth_rescoring(visitors, members, plan, member_ids, queue, count)
    for place in range(count):
        slot = np.uint32(queue.members[place])
        i, j = np.uint32(queue.visitors[place]), np.uint32(member_ids[slot])
        score = queue.values[place]
        if plan.rescore:
            if score < _floor(visitors, plan, i) and score < _member_floor(members, plan, j):
                continue
            score = tile_cosine(visitors.rows, i, members.rows, j)
        if score == 1 and (plan.rescore or plan.kind == FLOATS):
            score = cosine_near_one(visitors.rows, i, members.rows, j)
        if plan.sink == EMIT:
            swap = plan.same_rows and j < i
            output.visitors[emitted], output.members[emitted] = (j, i) if swap else (i, j)
            output.values[emitted] = score
            emitted += score >= plan.threshold
            continue
        _offer(visitors, plan, i, make_key(score, members.first_id + j))
        if plan.mutual:
            _offer(members, plan, j, make_key(score, visitors.first_id + i))
            panel, column = slot // np.uint32(COLUMNS), slot % np.uint32(COLUMNS)
            stage.member_terms[panel, FLOOR, column] = _floor(members, plan, j)
    return emitted


@helper
def _fetch(party: Party, plan: Plan, row: int) -> None:
    words = party.rows.words
    prefetch(address(words, word_row(party.rows, plan.kind, row)), words.strides[0])
    prefetch(address(party.rows.terms, row), 1)
    prefetch(address(party.lists, row), 8 * plan.floor_slot + 8)


@helper
def _tile(stage: Stage, kind: int, panel: int, into: int) -> int:
    visitors, visitor_terms = address(stage.visitors, 0), address(stage.visitor_terms, 0)
    packed, terms = address(stage.panels, panel), address(stage.member_terms, panel)
    words, values, masks = len(stage.order), address(stage.values, into), address(stage.masks, 0)
    if kind == BYTES:
        return byte_tile(visitors, visitor_terms, packed, terms, words, values, masks)
    if kind == BITS:
        return bit_tile(visitors, visitor_terms, packed, terms, words, values, masks)
    return float_tile(visitors, visitor_terms, packed, terms, words, values, masks)


@helper
def _seed_floors(stage: Stage, plan: Plan, members: int, height: int) -> None:
    """Work out a whole strip, and bisect for floors that let just enough through.

    Filling an empty list from scratch would push about k·ln(members/k) rows in and out again.
    """
    panels = (members + COLUMNS - 1) // COLUMNS
    for panel in range(panels):
        _tile(stage, plan.kind, panel, panel)
    wanted = plan.floor_slot + plan.same_rows
    for slot in range(height):
        for column in range(members - (panels - 1) * COLUMNS, COLUMNS):
            stage.values[panels - 1, slot, column] = np.nan
        floors, floor = stage.visitor_terms[FLOOR], stage.visitor_terms[FLOOR, slot]
        low, high = (-32.0 * len(stage.order), 0.0) if plan.kind == BITS else (-1.0, NEAR_ONE)
        for _ in range(12):
            floors[slot] = middle = (low + high) / 2
            count = 0
            for panel in range(panels):
                values = address(stage.values[panel], slot)
                count += count_bits(at_least(values, address(floors, slot)))
            low, high = (middle, high) if count >= wanted else (low, middle)
            floor = floors[slot] if count >= wanted else floor
            if wanted <= count <= wanted + 1 + wanted // 8:
                break
        floors[slot] = floor


@helper
def _seeded_masks(stage: Stage, panel: int) -> int:
    busy = 0
    for slot in range(ROWS):
        floor = address(stage.visitor_terms[FLOOR], slot)
        stage.masks[slot] = at_least(address(stage.values[panel], slot), floor)
        busy |= (stage.masks[slot] != 0) << slot
    return busy


@kernel()
def scan(
    visitors: Party,
    members: Party,
    plan: Plan,
    groups: np.ndarray,
    stage: Stage,
    queue: Buffer,
    output: Buffer,
) -> tuple[int, int]:
    """Scan groups, each (visitor start, visitor stop, member start, member stop).

    Returns the number of groups finished and of pairs emitted. If the output fills, the
    unfinished group's start is moved on, so that another call can carry on from it.
    """
    emitted = 0
    seeds = plan.sink == RANK and not (plan.rescore or plan.mutual or plan.ascending)
    for group in range(len(groups)):
        start, stop = groups[group, 0], groups[group, 1]
        member_ids = members.ids[groups[group, 2] : groups[group, 3]]
        for slot in range(len(member_ids)):
            if slot + 4 < len(member_ids):
                _fetch(members, plan, member_ids[slot + 4])
            row = member_ids[slot]
            stage_member(
                members.rows, plan.kind, row, _member_floor(members, plan, row), stage, slot
            )
        panels = close_panels(stage, len(member_ids))

        queued = 0
        for strip in range(start, stop, ROWS):
            height = min(ROWS, stop - strip)
            for slot in range(ROWS):
                row = visitors.ids[strip + min(slot, height - 1)]
                words = address(visitors.rows.words, word_row(visitors.rows, plan.kind, row))
                stage.visitors[slot] = words
                floor = _floor(visitors, plan, row)
                stage_terms(visitors.rows, plan.kind, row, floor, stage.visitor_terms, slot)
                if strip + ROWS + slot < stop:
                    _fetch(visitors, plan, visitors.ids[strip + ROWS + slot])
            room = len(output.values) - emitted - QUEUE_SIZE
            full = plan.sink == EMIT and room < 2 * ROWS * len(member_ids)
            seeded = seeds and stage.visitor_terms[FLOOR, 0] == -np.inf
            if seeded:
                _seed_floors(stage, plan, len(member_ids), height)

            for panel in range(panels):
                first = panel * COLUMNS
                last = member_ids[min(first + COLUMNS, len(member_ids)) - 1]
                busy = 0
                if seeded:
                    busy = _seeded_masks(stage, panel)
                elif not (plan.ascending and last <= visitors.ids[strip]):
                    busy = _tile(stage, plan.kind, panel, 0)
                busy &= (1 << height) - 1
                while busy:
                    slot = lowest_bit(busy)
                    busy &= busy - 1
                    i, mask = visitors.ids[strip + slot], stage.masks[slot]
                    if plan.sieve:
                        full_words = visitors.rows.full_words
                        prefetch(address(full_words, i), full_words.strides[0])
                        prefetch(address(visitors.rows.full_terms, i), 1)
                    while mask:
                        column = lowest_bit(mask)
                        mask &= mask - 1
                        j = member_ids[first + column]
                        queue.visitors[queued], queue.members[queued] = i, first + column
                        queue.values[queued] = stage.values[panel * seeded, slot, column]
                        queued += not ((plan.same_rows and i == j) or (plan.ascending and j < i))
                leaving = panel == panels - 1 and (full or strip + ROWS >= stop)
                if queued >= _QUEUE_DEPTH or leaving:
                    emitted = _drain(
                        visitors, members, plan, member_ids, stage, queue, queued, output, emitted
                    )
                    queued = 0
                    for slot in range(height):
                        floor = _floor(visitors, plan, visitors.ids[strip + slot])
                        stage.visitor_terms[FLOOR, slot] = max(
                            floor, stage.visitor_terms[FLOOR, slot]
                        )
            if full:
                groups[group, 0] = strip + height
                return group, emitted
    return len(groups), emitted
