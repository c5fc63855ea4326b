"""Searching for one query, where packing the corpus for the tile would be most of the work."""

from typing import NamedTuple

import numpy as np

from simcore.core.keys import EMPTY
from simcore.kernels.compiler import helper, kernel
from simcore.kernels.dots import float_dot, shifted_byte_dot
from simcore.kernels.hashing import center_row
from simcore.kernels.intrinsics import address, prefetch
from simcore.kernels.layout import CODE_SUM, OFFSET, SCALE, TAIL, Side
from simcore.kernels.panels import COLUMNS, SHIFT, cosine, source_row
from simcore.kernels.ranked import insert_own_key, key_score, make_key
from simcore.kernels.scan import full_bound
from simcore.kernels.tile_ops import hamming_distances

_STRETCH = 256
_AHEAD = 8


class Naming(NamedTuple):
    """The ids that a block's rows stand for: `first`, plus a row's own number or its members'."""

    first: int
    starts: np.ndarray
    """Where each row's members start, and the last one's end. Empty if no row has duplicates."""
    members: np.ndarray


@helper
def offer(best: np.ndarray, k: int, naming: Naming, row: int, score: np.float32) -> None:
    """Put a row, and its duplicates, in a ranked list."""
    alone = len(naming.starts) == 0
    for place in range(0 if alone else naming.starts[row], 1 if alone else naming.starts[row + 1]):
        key = make_key(score, naming.first + (row if alone else naming.members[place]))
        if key >= best[k]:
            break
        insert_own_key(address(best, 0), 8 * len(best), key)


@helper
def offer_rescored(
    queries: Side, i: int, corpus: Side, keys: np.ndarray, best: np.ndarray, k: int, naming: Naming
) -> None:
    """`offer` the rows that these keys name, at their cosines with query i."""
    for key in keys:
        prefetch(address(corpus.positions, np.int32(key)), 1)
        prefetch(address(corpus.inverse_norms, np.int32(key)), 1)
        prefetch(address(naming.starts, np.int32(key)), len(naming.starts) > 0)
    for place in range(-_AHEAD, len(keys)):
        if place + _AHEAD < len(keys):
            ahead = np.int32(keys[place + _AHEAD])
            prefetch(source_row(corpus, ahead), corpus.source.strides[0])
            if len(naming.starts):
                prefetch(address(naming.members, naming.starts[ahead]), 1)
        if place >= 0:
            row = np.int32(keys[place])
            offer(best, k, naming, row, cosine(queries, i, corpus, row))


@kernel()
def unpack(best: np.ndarray, ids: np.ndarray, scores: np.ndarray) -> bool:
    """Write out a ranked list and empty it. Returns whether it was full."""
    for slot in range(ids.shape[1]):
        ids[0, slot], scores[0, slot] = np.int32(best[0, slot + 1]), key_score(best[0, slot + 1])
    for slot in range(1, best.shape[1]):
        best[0, slot] = EMPTY
    return ids[0, -1] >= 0


@kernel()
def screen_all(
    query: Side, corpus: Side, waiting: np.ndarray, best: np.ndarray, k: int, naming: Naming
) -> None:
    """Exact search: the scan's bounds, a stretch of rows at a time."""
    size, own, terms = corpus.words.strides[0], address(query.words, 0), query.terms[0]
    shift, scale, tail = SHIFT * np.int64(terms[CODE_SUM]), terms[SCALE], terms[TAIL]
    for start in range(0, len(corpus.ids), _STRETCH):
        cutoff, count = key_score(best[k]), 0
        for row in range(start, min(start + _STRETCH, len(corpus.ids))):
            theirs = corpus.terms[np.uint64(row)]
            dot = np.float32(shifted_byte_dot(own, address(corpus.words, row), size) - shift)
            bound = dot * (scale * theirs[SCALE]) + tail * theirs[TAIL] + theirs[OFFSET]
            if bound + terms[OFFSET] >= cutoff:
                prefetch(address(corpus.full_words, row), corpus.full_words.strides[0])
                prefetch(address(corpus.full_terms, row), 1)
                waiting[count] = row
                count += 1
        for row in waiting[:count]:
            if full_bound(query, 0, corpus, row) >= key_score(best[k]):
                offer(best, k, naming, row, cosine(query, 0, corpus, row))


class HammingScratch(NamedTuple):
    centered: np.ndarray
    code: np.ndarray
    distances: np.ndarray
    """Every row's, as a table whose spare places hold the largest there is."""
    least: np.ndarray
    """Of each column of that table."""
    tally: np.ndarray
    """How many columns have each least distance."""
    nearest: np.ndarray


@kernel()
def hash_and_scan(
    query: Side,
    planes: Side,
    center: np.ndarray,
    corpus: Side,
    panels: np.ndarray,
    scratch: HammingScratch,
    count: int,
    best: np.ndarray,
    k: int,
    naming: Naming,
) -> None:
    """Rescore the `count` codes nearest the query's. `panels` holds the codes, packed.

    They lie in the `count` columns of the distances that have the least, so only those are ranked.
    """
    centered, code, distances, least, tally, nearest = scratch
    center_row(query, 0, center, centered)
    code.fill(0)
    for bit in range(len(planes.ids)):
        above = float_dot(address(centered, 0), source_row(planes, bit), len(center)) > 0
        code[bit >> 3] |= above << (7 - (bit & 7))
    hamming_distances(
        address(code, 0), address(panels, 0), len(panels), panels.shape[1], address(distances, 0)
    )
    for row in range(len(corpus.ids), len(panels) * COLUMNS):
        distances[row // len(least), row % len(least)] = len(tally) - 1
    least.fill(len(tally) - 1)
    for line in range(len(distances)):
        for column in range(len(least)):
            least[column] = min(least[column], distances[line, column])
    tally.fill(0)
    for distance in least:
        tally[distance] += 1
    farthest, reached = 0, tally[0]
    while reached < count and farthest + 2 < len(tally):
        farthest += 1
        reached += tally[farthest]
    nearest[1:].fill(EMPTY)
    for column in range(len(least)):
        for line in range(len(distances) if least[column] <= farthest else 0):
            if distances[line, column] <= farthest:
                key = make_key(-np.float32(distances[line, column]), line * len(least) + column)
                insert_own_key(address(nearest, 0), 8 * len(nearest), key)
    offer_rescored(query, 0, corpus, nearest[1 : count + 1], best, k, naming)


@kernel()
def offer_foreign(
    query: Side,
    corpus: Side,
    ids: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
    k: int,
    naming: Naming,
) -> None:
    """Take another library's results, working out again the scores that cannot be trusted."""
    for slot in range(ids.shape[1]):
        row, score = ids[0, slot], scores[0, slot]
        if 0 <= row < len(corpus.ids):
            trusted = abs(score) < 0.999 and corpus.inverse_norms[row] > 0
            offer(best, k, naming, row, score if trusted else cosine(query, 0, corpus, row))
