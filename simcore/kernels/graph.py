"""Building a navigable graph from neighbor lists, and walking it."""

from typing import NamedTuple

import numpy as np

from simcore.core.keys import EMPTY
from simcore.kernels.compiler import helper, kernel
from simcore.kernels.hashing import center_row
from simcore.kernels.layout import CODE_SUM, OFFSET, SCALE, UNLOCKED, Side
from simcore.kernels.panels import SHIFT, source_row
from simcore.kernels.primitives import (
    ISA,
    address,
    float_at,
    insert_own_key,
    key_score,
    make_key,
    prefetch,
    shifted_byte_dot,
)
from simcore.kernels.scan import full_bound
from simcore.kernels.single import Naming, offer_rescored

LEVELS = ISA.levels
_WORST = 2**63 - 1
_STARTS = 4


class Graph(NamedTuple):
    """A row of codes is int8 values, then its scale and its offset as two floats."""

    edges: np.ndarray
    """[row, slot]; a row's own number fills the slots that it does not use."""
    codes: np.ndarray
    """Of each centered row's leading principal dimensions."""
    axes: np.ndarray
    """Codes of the principal axes themselves."""
    mean: np.ndarray
    entries: np.ndarray
    """The rows that a walk may start from."""
    entry_codes: np.ndarray
    margin: float
    """A row whose estimate is this far below the k-th is not worth rescoring."""


class Walker(NamedTuple):
    """One thread's working memory. `seen` has a bit a row, and is all zeros between walks."""

    values: np.ndarray
    codes: np.ndarray
    beam: np.ndarray
    seen: np.ndarray
    met: np.ndarray
    keys: np.ndarray


@kernel()
def prune(
    codes: Side,
    lists: np.ndarray,
    rows: np.ndarray,
    slack: float,
    most: int,
    degrees: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Keep up to `most` of each row's neighbors; with `slack`, none that a kept one leads to."""
    for turn in range(len(rows)):
        row, keys, kept = rows[turn], lists[rows[turn], 1:], 0
        prefetch(address(lists, rows[min(turn + 4, len(rows) - 1)]), lists.strides[0])
        for key in keys[: len(keys) * (slack > 0)]:
            prefetch(address(codes.full_words, max(0, np.int32(key))), codes.full_words.strides[0])
        for key in keys:
            other, distance = np.int32(key), 1 - key_score(key)
            if other < 0 or kept == most:
                break
            for slot in range(kept * (slack > 0)):
                if slack * (1 - full_bound(codes, other, codes, edges[row, slot])) < distance:
                    break
            else:
                edges[row, kept] = other
                kept += 1
        degrees[row] = kept
        for slot in range(kept, edges.shape[1]):
            edges[row, slot] = row


@kernel()
def add_reverse(
    rows: np.ndarray,
    first: int,
    last: int,
    low: int,
    high: int,
    forward: np.ndarray,
    degrees: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Return the edges in slots `first` to `last` that end in rows `low` to `high`, if they fit."""
    for turn in range(len(rows)):
        row = np.int32(rows[turn])
        prefetch(address(edges, rows[min(turn + 8, len(rows) - 1)]), edges.strides[0])
        for other in edges[row, first : min(last, forward[row])]:
            if low <= other < high and degrees[other] < edges.shape[1]:
                known = False
                for place in range(edges.shape[1]):
                    known |= edges[other, place] == row
                if not known:
                    edges[other, degrees[other]] = row
                    degrees[other] += 1


class _Scorer(NamedTuple):
    """A query's codes, and where each row's codes, scale and offset are: addresses and strides."""

    own: int
    shift: int
    scale: np.float32
    codes: int
    size: int
    scales: int
    offsets: int
    stride: int


@helper
def _against(codes: np.ndarray, own: int, shift: int, scale: np.float32) -> _Scorer:
    first, size = address(codes, 0), codes.strides[0]
    return _Scorer(own, shift, scale, first, size, first + size - 8, first + size - 4, size)


@helper
def _estimate(scorer: _Scorer, row: int) -> np.float32:
    shifted = shifted_byte_dot(scorer.own, scorer.codes + row * scorer.size, scorer.size)
    scale = scorer.scale * float_at(scorer.scales + row * scorer.stride)
    return np.float32(shifted - scorer.shift) * scale + float_at(
        scorer.offsets + row * scorer.stride
    )


@helper
def _quantize(values: np.ndarray, codes: np.ndarray) -> tuple[int, np.float32]:
    """Returns what the shift adds to a product with these codes, and their scale."""
    largest, total = np.int32(0), np.int32(0)
    for column in range(len(values)):
        largest = max(largest, np.float32(abs(values[column])).view(np.int32))
    scale = max(np.int32(largest).view(np.float32), np.float32(1e-15)) / np.float32(LEVELS)
    steps = np.float32(1) / scale
    for column in range(len(values)):
        code = np.int32(np.rint(values[column] * steps))
        codes[column], total = np.int8(code), np.int32(total + code)
    for column in range(len(values), len(codes)):
        codes[column] = 0
    return int(SHIFT * total), scale


@helper
def _clear(beam: np.ndarray, width: int) -> None:
    """A beam's keys hold twice a row's number, plus one once its edges have been followed."""
    for slot in range(1, (width // 8 + 1) * 8):
        beam[slot] = _WORST
    beam[0] = UNLOCKED


@helper
def _meet(walker: Walker, row: int, count: int) -> int:
    """Add a row to the `count` that were met, unless it is among them."""
    word, bit = walker.seen[np.uint32(row) >> 6], 1 << (row & 63)
    walker.met[np.uint64(count)], walker.seen[np.uint32(row) >> 6] = row, word | bit
    return count + ((word & bit) == 0)


@helper
def _search(
    edges: np.ndarray, scorer: _Scorer, walker: Walker, width: int, fresh: int, count: int
) -> int:
    """Score the rows met from `fresh` on, follow the best, and so on until none is left to follow.

    Returns how many rows were met. The beam then holds their plain keys.
    """
    met, keys, beam, degree, cursor = walker.met, walker.keys, walker.beam, edges.shape[1], 1
    _clear(beam, width)
    while fresh < count or cursor <= width:
        for other in met[fresh:count]:
            prefetch(scorer.codes + other * scorer.size, scorer.size)
            prefetch(scorer.scales + other * scorer.stride, 1)
        entering, cutoff, nearest = 0, beam[width], _WORST
        for other in met[fresh:count]:
            keys[np.uint64(entering)] = key = make_key(_estimate(scorer, other), 2 * other)
            entering += key < cutoff
        for key in keys[:entering]:
            insert_own_key(address(beam, 0), (width // 8 + 1) * 64, key)
            prefetch(address(edges, np.uint32(key) >> 1), 4 * degree)
            nearest = min(nearest, key)
        while beam[cursor - 1] >= nearest:
            cursor -= 1
        # Two rows at a time, so that twice as many fetches are under way.
        fresh, followed = count, 0
        while cursor <= width and followed < 2:
            if not beam[cursor] & 1 and count + degree < len(met):
                beam[cursor] |= 1
                followed += 1
                for other in edges[np.uint32(beam[cursor]) >> 1]:
                    count = _meet(walker, other, count)
            cursor += 1
    for other in met[:count]:
        walker.seen[other >> 6] = 0
    for slot in range(1, width + 1):
        plain = make_key(key_score(beam[slot]), np.uint32(beam[slot]) >> 1)
        beam[slot] = EMPTY if beam[slot] == _WORST else plain
    return count


@kernel()
def walk(
    graph: Graph,
    corpus: Side,
    walker: Walker,
    queries: Side,
    self_join: bool,
    width: int,
    lists: np.ndarray,
    k: int,
    naming: Naming,
) -> int:
    """Beam search for each query, into its list. Returns how many rows were met.

    A query's best rows are rescored only after the next query's start, which hides their fetching.
    """
    beam, kept = walker.beam, 0
    values, own, dim, total = walker.values, address(walker.codes, 0), len(graph.mean), 0
    for i in range(len(lists)):
        center_row(queries, i, graph.mean, values)
        scorer = _against(graph.axes, own, *_quantize(values[:dim], walker.codes))
        for axis in range(len(graph.axes)):
            values[axis] = _estimate(scorer, axis)
            if axis >> 3 < kept:
                part = corpus.source.strides[0] >> 3
                prefetch(
                    source_row(corpus, np.int32(beam[1 + (axis >> 3)])) + part * (axis & 7), part
                )
        shift, scale = _quantize(values[: len(graph.axes)], walker.codes)
        if i:
            offer_rescored(queries, i - 1, corpus, beam[1 : kept + 1], lists[i - 1], k, naming)

        scorer = _against(graph.entry_codes, own, shift, scale)
        _clear(beam, _STARTS)
        for entry in range(len(graph.entries)):
            key = make_key(_estimate(scorer, entry), graph.entries[entry])
            if key < beam[_STARTS]:
                insert_own_key(address(beam, 0), 64, key)
        fresh = count = _meet(walker, queries.ids[i], 0) if self_join else 0
        for key in beam[1 : 1 + min(_STARTS, len(graph.entries))]:
            count = _meet(walker, np.int32(key), count)
        scorer = _against(graph.codes, own, shift, scale)
        total += _search(graph.edges, scorer, walker, width, fresh, count)

        kept, lowest = 0, key_score(beam[k]) - graph.margin
        while kept < width and beam[kept + 1] != EMPTY and key_score(beam[kept + 1]) >= lowest:
            kept += 1
    offer_rescored(queries, len(lists) - 1, corpus, beam[1 : kept + 1], lists[-1], k, naming)
    return total


@kernel()
def refine(
    edges: np.ndarray,
    codes: Side,
    walker: Walker,
    rows: np.ndarray,
    places: np.ndarray,
    width: int,
    lists: np.ndarray,
) -> int:
    """Beam search from each of a graph's own rows, into the keys at its place in `lists`."""
    first, terms, total = address(codes.words, 0), address(codes.terms, 0), 0
    for turn in range(len(rows)):
        row = rows[turn]
        if turn + 1 < len(rows):
            prefetch(address(edges, rows[turn + 1]), edges.strides[0])
            prefetch(address(codes.words, rows[turn + 1]), codes.words.strides[0])
        shift, scale = SHIFT * int(codes.terms[row, CODE_SUM]), codes.terms[row, SCALE]
        where = (
            first,
            codes.words.strides[0],
            terms + 4 * SCALE,
            terms + 4 * OFFSET,
            codes.terms.strides[0],
        )
        scorer = _Scorer(address(codes.words, row), shift, scale, *where)
        beam, count = walker.beam, _meet(walker, row, 0)
        for other in edges[row]:
            count = _meet(walker, other, count)
        total += _search(edges, scorer, walker, width, 1, count)
        for slot in range(1, min(width + 1, lists.shape[1])):
            lists[places[turn], slot] = beam[slot]
    return total
