"""Building a navigable graph from neighbor lists, and walking it.

A walk waits for memory at every step. So a few queries are walked in turn, each in a lane of the
`Walker`, and one's rows arrive while the others are worked on. No query's answer depends on that.
"""

from typing import NamedTuple

import numpy as np

from simcore.core.keys import EMPTY
from simcore.kernels.compiler import helper, kernel
from simcore.kernels.dots import ROWS_AT_ONCE, byte_values
from simcore.kernels.intrinsics import address, prefetch
from simcore.kernels.layout import CUTOFF, OFFSET, TAIL, TAIL_AGREEMENT, UNLOCKED, Side, aligned
from simcore.kernels.panels import SHIFT
from simcore.kernels.quantize import quantize_row
from simcore.kernels.ranked import insert_own_key, key_score, make_key
from simcore.kernels.single import Naming, offer_rescored

_LANES = 4
_STARTS = 4
# Rows followed in one step: few while a walk still closes in, then enough to keep memory busy.
_FOLLOWED_EARLY, _FOLLOWED_LATE = 2, 7
_FRESH, _MET, _CURSOR = range(3)
TERM_BYTES = 4 * CUTOFF


class Graph(NamedTuple):
    """Each row of codes ends in its terms, so that one fetch brings all."""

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
    """One thread's working memory. The first six have a row for each lane."""

    codes: np.ndarray
    terms: np.ndarray
    beams: np.ndarray
    """Keys of twice a row's number, plus one once its edges have been followed."""
    seen: np.ndarray
    """A bit for each row of the graph; all zeros between walks."""
    met: np.ndarray
    places: np.ndarray
    """Where the unscored rows start and end in `met`, and the beam's first unfollowed slot."""
    values: np.ndarray
    entering: np.ndarray
    counting: np.ndarray
    zeros: np.ndarray


def new_walker(edges: np.ndarray, size: int, width: int, k: int, entries: int = 0) -> Walker:
    """For codes of up to `size` bytes, and a beam of at least k rows, `width` of them followed."""
    rows, degree = edges.shape
    most = max(_FOLLOWED_LATE * degree + _STARTS, size, entries) + ROWS_AT_ONCE
    return Walker(
        codes=aligned((_LANES, size), np.int8),
        terms=np.empty((_LANES, CUTOFF), np.float32),
        beams=aligned((_LANES, (max(width, k) // 8 + 1) * 8), np.int64),
        seen=np.zeros((_LANES, rows // 64 + 1), np.int64),
        met=np.empty((_LANES, min(rows, (3 * width + 100) * degree) + degree + 9), np.int32),
        places=np.empty((_LANES, 3), np.int64),
        values=np.empty(most, np.float32),
        entering=np.empty(most, np.int32),
        counting=np.arange(most, dtype=np.int32),
        zeros=np.zeros(size, np.float32),
    )


class _Rows(NamedTuple):
    """Where each row's int8 codes and terms are: the first's address, and the step to the next."""

    codes: int
    size: int
    terms: int
    stride: int


@helper
def _rows_of(side: Side) -> _Rows:
    words, terms = side.words, side.terms
    return _Rows(address(words, 0), words.strides[0], address(terms, 0), terms.strides[0])


@helper
def _score(rows: _Rows, codes: int, terms: int, which: np.ndarray, out: np.ndarray) -> None:
    """The tile's values for some rows, and the query whose codes and terms have these addresses."""
    ids, values = address(which, 0), address(out, 0)
    byte_values(
        codes, terms, rows.codes, rows.size, rows.terms, rows.stride, ids, len(which), values
    )


@helper
def _with_terms(codes: np.ndarray) -> _Rows:
    first, size = address(codes, 0), codes.strides[0]
    return _Rows(first, size, first + size - TERM_BYTES, size)


@kernel()
def prune(
    codes: Side,
    lists: np.ndarray,
    rows: np.ndarray,
    slacks: np.ndarray,
    most: int,
    values: np.ndarray,
    degrees: np.ndarray,
    edges: np.ndarray,
) -> None:
    """Keep up to `most` of each row's neighbors; with `slacks`, none that a kept one leads to.

    A kept row leads to one that it is nearer to by its slack, as a factor on 1 - cosine.
    """
    where, thins = _rows_of(codes), len(slacks) > 0
    for turn in range(len(rows)):
        row, keys, kept = rows[turn], lists[rows[turn], 1:], 0
        prefetch(address(lists, rows[min(turn + 4, len(rows) - 1)]), lists.strides[0])
        for key in keys[: len(keys) * thins]:
            prefetch(address(codes.words, max(0, np.int32(key))), where.size)
            prefetch(address(codes.terms, max(0, np.int32(key))), 1)
        for key in keys:
            other, distance, covered = np.int32(key), 1 - key_score(key), False
            if other < 0 or kept == most:
                break
            if thins:
                own, terms = address(codes.words, other), address(codes.terms, other)
                _score(where, own, terms, edges[row, :kept], values)
                for slot in range(kept):
                    covered |= slacks[edges[row, slot]] * max(1 - values[slot], 1e-9) < distance
            edges[row, kept] = other
            kept += not covered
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
        for other in edges[rows[min(turn + 2, len(rows) - 1)], first:last]:
            prefetch(address(edges, other if low <= other < high else low), edges.strides[0])
            prefetch(address(degrees, other if low <= other < high else low), 1)
        for other in edges[row, first : min(last, forward[row])]:
            if low <= other < high and degrees[other] < edges.shape[1]:
                known = False
                for place in range(edges.shape[1]):
                    known |= edges[other, place] == row
                if not known:
                    edges[other, degrees[other]] = row
                    degrees[other] += 1


@helper
def _clear(beam: np.ndarray) -> None:
    for slot in range(1, len(beam)):
        beam[slot] = EMPTY
    beam[0] = UNLOCKED


@helper
def _meet(seen: np.ndarray, met: np.ndarray, row: int, count: int) -> int:
    """Add a row to the `count` that were met, unless it is among them."""
    word, bit = seen[np.uint32(row) >> 6], 1 << (row & 63)
    met[np.uint64(count)], seen[np.uint32(row) >> 6] = row, word | bit
    return count + ((word & bit) == 0)


@helper
def _await(rows: _Rows, walker: Walker, lane: int, fresh: int, count: int, cursor: int) -> None:
    """Start fetching the rows that a lane has just met."""
    places = walker.places[lane]
    places[_FRESH], places[_MET], places[_CURSOR] = fresh, count, cursor
    for other in walker.met[lane, fresh:count]:
        prefetch(rows.codes + other * rows.size, rows.size)
        if rows.stride != rows.size:
            prefetch(rows.terms + other * rows.stride, 1)


@helper
def _admit(edges: np.ndarray, rows: _Rows, walker: Walker, lane: int, width: int) -> None:
    """Score the rows that a lane has just met, and put the best in its beam."""
    places, beam, values = walker.places[lane], walker.beams[lane], walker.values
    fresh = walker.met[lane, places[_FRESH] : places[_MET]]
    own, terms = address(walker.codes, lane), address(walker.terms, lane)
    _score(rows, own, terms, fresh, values)
    count, cutoff, nearest, cursor = 0, key_score(beam[-1]), EMPTY, places[_CURSOR]
    for place in range(len(fresh)):
        walker.entering[np.uint64(count)] = place
        count += values[place] >= cutoff
    for place in walker.entering[:count]:
        key = make_key(values[np.uint32(place)], 2 * fresh[np.uint32(place)])
        insert_own_key(address(beam, 0), 8 * len(beam), key)
        nearest = min(nearest, key)
    while beam[cursor - 1] >= nearest:
        cursor -= 1
    places[_FRESH], places[_CURSOR] = places[_MET], cursor
    for key in beam[cursor : min(cursor + _FOLLOWED_LATE + 4, width + 1)]:
        prefetch(address(edges, np.uint32(key) >> 1), edges.strides[0])


@helper
def _follow(edges: np.ndarray, rows: _Rows, walker: Walker, lane: int, width: int) -> bool:
    """Meet the neighbors of the best few rows not yet followed. False if there were none."""
    beam, seen, met = walker.beams[lane], walker.seen[lane], walker.met[lane]
    fresh = count = walker.places[lane, _MET]
    cursor, followed = walker.places[lane, _CURSOR], 0
    most = _FOLLOWED_LATE if cursor > 1 else _FOLLOWED_EARLY
    while cursor <= width and followed < most:
        if not beam[cursor] & 1 and count + edges.shape[1] < len(met):
            beam[cursor] |= 1
            followed += 1
            for other in edges[np.uint32(beam[cursor]) >> 1]:
                count = _meet(seen, met, other, count)
        cursor += 1
    _await(rows, walker, lane, fresh, count, cursor)
    return followed > 0


@helper
def _search(edges: np.ndarray, rows: _Rows, walker: Walker, lanes: int, width: int) -> int:
    """Walk on from the rows that each lane awaits, until its beam has none left to follow.

    Returns how many rows were met. The beams then hold plain keys.
    """
    for lane in range(lanes):
        _clear(walker.beams[lane])
    walking, total = (1 << lanes) - 1, 0
    while walking:
        for step in range(lanes + 1):
            if walking >> step & 1:
                _admit(edges, rows, walker, step, width)
            if walking << 1 >> step & 1 and not _follow(edges, rows, walker, step - 1, width):
                walking ^= 1 << (step - 1)
    for lane in range(lanes):
        total += walker.places[lane, _MET]
        for other in walker.met[lane, : walker.places[lane, _MET]]:
            walker.seen[lane, np.uint32(other) >> 6] = 0
        beam = walker.beams[lane]
        for slot in range(1, len(beam)):
            plain = make_key(key_score(beam[slot]), np.uint32(beam[slot]) >> 1)
            beam[slot] = EMPTY if beam[slot] == EMPTY else plain
    return total


@helper
def _against(codes: np.ndarray, walker: Walker, lane: int, count: int) -> None:
    """Score the first rows of some codes, whose terms the query is first made blind to."""
    for byte in range(codes.shape[1] - TERM_BYTES, codes.shape[1]):
        walker.codes[lane, byte] = -SHIFT
    own, terms = address(walker.codes, lane), address(walker.terms, lane)
    _score(_with_terms(codes), own, terms, walker.counting[:count], walker.values)


@helper
def _start(graph: Graph, walker: Walker, lane: int, queries: Side, i: int, self_join: bool) -> None:
    """Encode a query, and meet the entries that are nearest to it."""
    codes, terms, dims = walker.codes[lane], walker.terms[lane], len(graph.axes)
    values, inverse_norm = queries.source[queries.positions[i]], queries.inverse_norms[i]
    square = quantize_row(values, inverse_norm, graph.mean, codes, terms)[0]
    terms[OFFSET] = 0
    _against(graph.axes, walker, lane, dims)
    held = quantize_row(walker.values, np.float32(1), walker.zeros[:dims], codes, terms)[0]
    terms[OFFSET], terms[TAIL] = 0, np.sqrt(TAIL_AGREEMENT * max(square - held, 0))
    _against(graph.entry_codes, walker, lane, len(graph.entries))

    best, seen, met = walker.beams[lane, :8], walker.seen[lane], walker.met[lane]
    _clear(best)
    cutoff = np.float32(-np.inf)
    for entry in range(len(graph.entries)):
        if walker.values[entry] > cutoff:
            key = make_key(walker.values[entry], graph.entries[entry])
            insert_own_key(address(best, 0), 64, key)
            cutoff = key_score(best[_STARTS])
    fresh = count = _meet(seen, met, queries.ids[i], 0) if self_join else 0
    for key in best[1 : 1 + min(_STARTS, len(graph.entries))]:
        count = _meet(seen, met, np.int32(key), count)
    _await(_with_terms(graph.codes), walker, lane, fresh, count, 1)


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
    """Beam search for each query, into its list. Returns how many rows were met."""
    total = 0
    for first in range(0, len(lists), _LANES):
        lanes = min(_LANES, len(lists) - first)
        for lane in range(lanes):
            _start(graph, walker, lane, queries, first + lane, self_join)
        total += _search(graph.edges, _with_terms(graph.codes), walker, lanes, width)
        for lane in range(lanes):
            beam, kept, i = walker.beams[lane], 0, first + lane
            lowest = key_score(beam[k]) - graph.margin
            for key in beam[1:]:
                kept += (key != EMPTY) & (key_score(key) >= lowest)
            offer_rescored(queries, i, corpus, beam[1 : kept + 1], lists[i], k, naming)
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
    where, total = _rows_of(codes), 0
    for first in range(0, len(rows), _LANES):
        lanes = min(_LANES, len(rows) - first)
        for lane in range(lanes):
            row, ahead = rows[first + lane], rows[min(first + lane + _LANES, len(rows) - 1)]
            prefetch(address(edges, ahead), edges.strides[0])
            prefetch(address(codes.words, ahead), where.size)
            prefetch(address(lists, places[first + lane]), lists.strides[0])
            own, seen, met = walker.codes[lane].view(np.uint32), walker.seen[lane], walker.met[lane]
            for word in range(len(own)):
                own[word] = codes.words[row, word]
            for term in range(CUTOFF):
                walker.terms[lane, term] = codes.terms[row, term]
            count = _meet(seen, met, row, 0)
            for other in edges[row]:
                count = _meet(seen, met, other, count)
            _await(where, walker, lane, 1, count, 1)
        total += _search(edges, where, walker, lanes, width)
        for lane in range(lanes):
            for slot in range(1, lists.shape[1]):
                lists[places[first + lane], slot] = walker.beams[lane, slot]
    return total
