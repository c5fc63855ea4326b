"""Finding identical rows, so that `top_k` ranks each distinct row once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.core import keys, ragged, work
from simcore.core.keys import Ranked
from simcore.core.rows import Floats, Ints, Rows
from simcore.core.source import Source
from simcore.core.threads import Workers, spans

BYTES_PER_ROW = 48
_FEW_KEYS = 1 << 15
_CHUNK_VALUES = 1 << 18


def find_duplicates(
    source: Source, workers: Workers, least_share: float, room: float, start: int = 0
) -> "Duplicates | None":
    """The identical rows among those from `start`; None if they are under `least_share` of all.

    `room` is the bytes of rows that may be read at once.
    """
    norms, glances, _ = source.glance(workers)
    glances, nonzero = glances[start:], norms > 0
    del norms
    ordered = np.sort(glances)
    repeats = np.count_nonzero(ordered[1:] == ordered[:-1])
    # A row of zeros ties with every other row, so it counts for far more.
    if not repeats or (repeats < least_share * len(source) and nonzero.mean() > 1 - 2e-4):
        return None
    every = np.arange(len(source), dtype=np.int32)
    first = np.concatenate([every[:start], start + _first_with_same(glances)])
    del ordered

    def mismatched(ids: Ints) -> Ints:
        """Those rows that differ from the ones that `first` names."""
        differ = np.empty(len(ids), bool)
        for batch in spans(len(ids), max(256, int(min(len(ids), room / (1 + source.float_bytes))))):
            originals, places = np.unique(first[ids[batch]], return_inverse=True)
            held = source.select(originals).read(workers)

            def compare(span: slice, rows: Rows, held: Rows = held, places: Ints = places) -> Ints:
                return (rows.values() != held.values(places[span])).any(axis=1)

            some = source.select(ids[batch])
            if some.in_memory:  # copies of a few rows stay in the cache
                some = replace(some, chunk_rows=1 + (1 << 17) // some.dim)
            threads = Workers(workers.threads if len(some) > 8192 or not some.in_memory else 1)
            differ[batch] = np.concatenate(some.map(compare, threads))
        return ids[differ]

    if len(others := mismatched(np.flatnonzero(first != every))):
        hashes = source.select(others).map(lambda _, rows: rows.hashes(), workers)
        first[others] = others[_first_with_same(np.concatenate(hashes))]
        collided = mismatched(others)
        first[collided] = collided
    if (is_first := first == every).all():
        return None
    group_of = (np.cumsum(is_first, dtype=np.int32) - 1)[first]
    work.note("duplicates", "%d distinct rows of %d", group_of.max() + 1, len(source))
    return Duplicates(group_of, nonzero[is_first])


def _first_with_same(hashes: NDArray[np.uint64]) -> Ints:
    order = np.argsort(hashes)
    runs = np.flatnonzero(np.concatenate([[True], np.diff(hashes[order]) != 0]))
    first = np.empty(len(hashes), np.int32)
    first[order] = np.repeat(np.minimum.reduceat(order, runs), np.diff(runs, append=len(order)))
    return first


@dataclass(frozen=True)
class Duplicates:
    """Rows grouped by identity. Groups are numbered in the order of their lowest ids."""

    group_of: Ints
    nonzero: NDArray[np.bool_]
    """For each group, whether its rows score 1 with each other, and not 0."""

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.group_of).astype(np.int32)

    @cached_property
    def members(self) -> Ints:
        """The rows, group after group."""
        return np.argsort(self.group_of, kind="stable").astype(np.int32)

    @cached_property
    def bounds(self) -> Ints:
        """Where each group starts in `members`, and where the last one ends."""
        return np.concatenate([[0], np.cumsum(self.counts)], dtype=np.int32)

    @cached_property
    def distinct(self) -> Ints:
        """The first row of each group."""
        return self.members[self.bounds[:-1]]

    def expand_queries(self, ranked: Ranked, k: int, workers: Workers) -> Ranked:
        """Turn each query's best groups into its k best rows."""
        groups, group_scores = ranked
        ids = np.empty((len(groups), k), np.int64)
        scores = np.empty((len(groups), k), np.float32)

        def expand(chunk: slice) -> None:
            ids[chunk], scores[chunk] = self._rows_of(groups[chunk], group_scores[chunk], k)

        workers.map(expand, spans(len(groups), max(1, _CHUNK_VALUES // (4 * k))))
        return ids, scores

    def expand_self(
        self, ranked_of: Callable[[Ints], Ranked], rows: slice, k: int, workers: Workers
    ) -> Ranked:
        """Each of these rows' k best other rows, given a way to look up groups' best groups."""
        group_of, most = self.group_of[rows], int(self.counts.max())
        if len(group_of) * most * (k + 1) <= _FEW_KEYS:
            return self._expand_few(ranked_of(group_of), rows, k, most)
        ids = np.empty((len(group_of), k), np.int64)
        scores = np.empty((len(group_of), k), np.float32)
        repeated = np.flatnonzero(self.counts[group_of] > 1)
        # Rows of one group go together, since they share all the work.
        repeated = repeated[np.argsort(group_of[repeated], kind="stable")]
        single = np.flatnonzero(self.counts[group_of] == 1)

        def expand(places: Ints) -> None:
            if self.counts[group_of[places[0]]] == 1:
                ids[places], scores[places] = self._rows_of(*ranked_of(group_of[places]), k)
            else:
                own, counts = np.unique(group_of[places], return_counts=True)
                itself = keys.pack(own[:, None], self.nonzero[own, None].astype(np.float32))
                best = keys.best(k + 1, itself, keys.pack(*ranked_of(own)))
                lists = keys.pack(*self._rows_of(*keys.unpack(best), k + 1))
                lists = keys.without_self(np.repeat(lists, counts, axis=0), rows.start + places)
                ids[places], scores[places] = keys.unpack(lists)

        size = max(1, _CHUNK_VALUES // (4 * k))
        workers.map(
            expand, [some[span] for some in (repeated, single) for span in spans(len(some), size)]
        )
        return ids, scores

    def _expand_few(self, ranked: Ranked, rows: slice, k: int, most: int) -> Ranked:
        """By sorting every member of every group listed, which takes the fewest steps."""
        own, slots = self.group_of[rows, None], np.arange(most)
        groups, scores = np.hstack([own, ranked[0]]), np.hstack([self.nonzero[own], ranked[1]])
        ids = self.members.take(self.bounds[:-1, None] + slots, mode="clip")[groups]
        real = (slots < self.counts[:, None])[groups]
        real[:, 0] &= ids[:, 0] != np.arange(rows.start, rows.stop)[:, None]
        found = np.where(real, keys.pack(ids, scores[:, :, None]), keys.EMPTY)
        return keys.unpack(np.sort(found.reshape(len(own), -1))[:, :k])

    def _rows_of(self, groups: Ints, scores: Floats, k: int) -> Ranked:
        if groups.shape[1] < k:
            return self._spread(groups, scores, k)
        ids, best = self.distinct.take(groups[:, :k]), scores[:, :k].copy()
        crowded = np.unique(np.flatnonzero(self.counts.take(groups) > 1) // groups.shape[1])
        if len(crowded):
            ids[crowded], best[crowded] = self._spread(groups[crowded], scores[crowded], k)
        return ids, best

    def _spread(self, groups: Ints, scores: Floats, k: int) -> Ranked:
        # Groups with equal scores form a tie, whose rows interleave by id.
        counts = self.counts[groups]
        opens_tie = np.ones(groups.shape, bool)
        opens_tie[:, 1:] = scores[:, 1:] != scores[:, :-1]
        better = np.maximum.accumulate((np.cumsum(counts, axis=1) - counts) * opens_tie, axis=1)
        taken = np.clip(k - better, 0, counts)
        rows = self.members[ragged.ranges(self.bounds[groups].ravel(), taken.ravel())]
        ordered = np.sort(np.repeat(np.cumsum(opens_tie), taken.ravel()) << 32 | rows)
        picked = ragged.starts(taken.sum(axis=1))[:, None] + np.arange(k)
        return ordered[picked] & 0xFFFF_FFFF, np.repeat(scores, taken.ravel())[picked]
