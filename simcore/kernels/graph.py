"""Building a navigable graph from neighbor lists, and walking it."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.compiler import helper, kernel
from simcore.kernels.layout import UNLOCKED, Side
from simcore.kernels.panels import SHIFT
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
    codes: Side, lists: np.ndarray, span: np.ndarray, slack: float, most: int, edges: np.ndarray
) -> None:
    """Keep up to `most` of each row's neighbors, leaving out those that a kept one leads to."""
    for row in span:
        keys, kept = lists[row, 1:], 0
        for key in keys:
            prefetch(address(codes.full_words, max(0, np.int32(key))), codes.full_words.strides[0])
        for key in keys:
            other, distance = np.int32(key), 1 - key_score(key)
            if other < 0 or kept == most:
                break
            for slot in range(kept):
                if slack * (1 - full_bound(codes, other, codes, edges[row, slot])) < distance:
                    break
            else:
                edges[row, kept] = other
                kept += 1
        for slot in range(kept, edges.shape[1]):
            edges[row, slot] = row


@kernel()
def add_reverse(
    forward: np.ndarray, span: np.ndarray, degrees: np.ndarray, edges: np.ndarray
) -> None:
    """Return each edge into the rows in `span`, nearest first, while they have room."""
    for slot in range(len(forward)):
        for row in range(forward.shape[1]):
            if row + 16 < forward.shape[1] and span[0] <= forward[slot, row + 16] < span[1]:
                prefetch(address(edges, forward[slot, row + 16]), edges.strides[0])
            other = forward[slot, row]
            if other != row and span[0] <= other < span[1] and degrees[other] < edges.shape[1]:
                known = False
                for place in range(edges.shape[1]):
                    known |= edges[other, place] == row
                if not known:
                    edges[other, degrees[other]] = row
                    degrees[other] += 1


@helper
def _estimate(
    own: int, shift: np.int32, scale: np.float32, codes: np.ndarray, row: int
) -> np.float32:
    theirs, size = address(codes, row), codes.strides[0]
    dot = np.float32(shifted_byte_dot(own, theirs, size) - shift)
    return dot * scale * float_at(theirs + size - 8) + float_at(theirs + size - 4)


@helper
def _quantize(values: np.ndarray, codes: np.ndarray) -> tuple[np.int32, np.float32]:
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
    return SHIFT * total, scale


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

    A key in the beam holds twice its row's number, plus one once its edges have been followed.
    """
    values, seen, met, keys = walker.values, walker.seen, walker.met, walker.keys
    beam, total = walker.beam[: (width // 8 + 1) * 8], 0
    own, dim, degree = address(walker.codes, 0), len(graph.mean), graph.edges.shape[1]
    for i in range(len(lists)):
        query, inverse_norm = queries.source[queries.positions[i]], queries.inverse_norms[i]
        for column in range(dim):
            values[column] = query[column] * inverse_norm - graph.mean[column]
        shift, scale = _quantize(values[:dim], walker.codes)
        for axis in range(len(graph.axes)):
            values[axis] = _estimate(own, shift, scale, graph.axes, axis)
        shift, scale = _quantize(values[: len(graph.axes)], walker.codes)

        for slot in range(len(beam)):
            beam[slot] = _WORST
        beam[0], count = UNLOCKED, 0
        if self_join:
            met[0], count = queries.ids[i], 1
            seen[met[0] >> 6] |= 1 << (met[0] & 63)
        starts = min(width, 4)
        for entry in range(len(graph.entries)):
            key = make_key(
                _estimate(own, shift, scale, graph.entry_codes, entry), 2 * graph.entries[entry]
            )
            if key < beam[starts] and not (self_join and graph.entries[entry] == met[0]):
                insert_own_key(address(beam, 0), 64, key)
        for slot in range(1, 8):
            if slot > starts or beam[slot] == _WORST:
                beam[slot] = _WORST
                continue
            met[count] = row = np.uint32(beam[slot]) >> 1
            seen[row >> 6] |= 1 << (row & 63)
            count += 1

        cursor = 1
        while cursor <= width and beam[cursor] != _WORST and count + 2 * degree < len(met):
            # Two rows at a time, so that twice as many fetches are under way.
            fresh = count
            for _ in range(2):
                if cursor <= width and beam[cursor] != _WORST:
                    edges = graph.edges[np.uint32(beam[cursor]) >> 1]
                    beam[cursor] |= 1
                    for slot in range(degree):
                        other = np.uint32(edges[slot])
                        word, bit = seen[other >> 6], 1 << (other & 63)
                        met[np.uint64(count)], seen[other >> 6] = other, word | bit
                        count += (word & bit) == 0
                    while cursor <= width and beam[cursor] & 1 and beam[cursor] != _WORST:
                        cursor += 1
            for place in range(fresh, count):
                prefetch(address(graph.codes, met[np.uint64(place)]), graph.codes.strides[0])
            entering, cutoff = 0, beam[width]
            for place in range(fresh, count):
                other = met[np.uint64(place)]
                key = make_key(_estimate(own, shift, scale, graph.codes, other), 2 * other)
                keys[np.uint64(entering)] = key
                entering += key < cutoff
            nearest = _WORST
            for key in keys[:entering]:
                insert_own_key(address(beam, 0), 8 * len(beam), key)
                prefetch(address(graph.edges, np.uint32(key) >> 1), 4 * degree)
                nearest = min(nearest, key)
            while beam[cursor - 1] >= nearest:
                cursor -= 1
            while cursor <= width and beam[cursor] & 1 and beam[cursor] != _WORST:
                cursor += 1

        for other in met[:count]:
            seen[other >> 6] = 0
        total += count
        kept, lowest = 0, key_score(beam[min(k, width)]) - graph.margin
        while kept < width and beam[kept + 1] != _WORST and not key_score(beam[kept + 1]) < lowest:
            beam[kept] = np.uint32(beam[kept + 1]) >> 1
            kept += 1
        offer_rescored(queries, i, corpus, beam[:kept], lists[i], k, naming)
    return total
