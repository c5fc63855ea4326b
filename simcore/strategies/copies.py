"""Finding identical rows, so that `top_k` ranks each distinct row once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simcore.core.rows import Floats, Ints, Rows
from simcore.core.threads import Workers, spans
from simcore.strategies import keys, ragged
from simcore.strategies.base import Ranked

_GLANCE = 8
_CHUNK_VALUES = 1 << 18


def too_few_to_leave_out(copies: int, nonzero: NDArray[np.bool_], share: float = 0.01) -> bool:
    """For an exact scan. A row of zeros ties with every other row, so it counts for far more."""
    return copies < share * len(nonzero) and 1 - nonzero.mean() < 2e-4


def glance(rows: Rows) -> NDArray[np.uint64]:
    """A hash of the norm and a few columns, which tells most rows apart at little cost."""
    return _hash(rows.source[:, :_GLANCE])[rows.positions] ^ rows.inverse_norms.view(np.uint32)


def first_copies(rows: Rows, workers: Workers) -> Ints | None:
    """For each row, the lowest id of a row identical to it; None if all are distinct."""
    glances = glance(rows)
    ordered = np.sort(glances)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    first = _first_with_same(glances)
    suspects = np.flatnonzero(first != np.arange(len(rows)))
    size = max(1, _CHUNK_VALUES // rows.dim)

    def mismatched(ids: Ints) -> Ints:
        def differ(chunk: slice) -> Ints:
            return ids[chunk][(rows.values(ids[chunk]) != rows.values(first[ids[chunk]])).any(1)]

        return np.concatenate(workers.map(differ, spans(len(ids), size)))

    if len(others := mismatched(suspects)):
        hashes = workers.map(
            lambda part: _hash(rows.values(others[part])), spans(len(others), size)
        )
        first[others] = others[_first_with_same(np.concatenate(hashes))]
        collided = mismatched(others)
        first[collided] = collided
    return first if (first != np.arange(len(rows))).any() else None


def _hash(values: Floats) -> NDArray[np.uint64]:
    counter = np.arange(1, values.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    weights = (counter ^ (counter >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1)
    return np.einsum("ij,j->i", values.view(np.uint32), weights)


def _first_with_same(hashes: NDArray[np.uint64]) -> Ints:
    order = np.argsort(hashes)
    runs = np.flatnonzero(np.r_[True, hashes[order[1:]] != hashes[order[:-1]]])
    first = np.empty(len(hashes), np.int64)
    first[order] = np.repeat(np.minimum.reduceat(order, runs), np.diff(runs, append=len(order)))
    return first


@dataclass(frozen=True)
class Copies:
    """Rows grouped by identity. Groups are numbered in the order of their lowest ids."""

    distinct: Ints
    group_of: Ints
    counts: Ints
    own_scores: Floats
    """What each group's rows score with each other: 1, or 0 if they are all zeros."""

    @classmethod
    def find(cls, rows: Rows, workers: Workers) -> "Copies | None":
        first = first_copies(rows, workers)
        return None if first is None else cls.of(first, rows.inverse_norms > 0)

    @classmethod
    def of(cls, first: Ints, nonzero: NDArray[np.bool_]) -> "Copies":
        """From the lowest id of each row's copies, and whether the row has any length."""
        is_first = first == np.arange(len(first))
        group_of = (np.cumsum(is_first) - 1)[first]
        own_scores = nonzero[is_first].astype(np.float32)
        return cls(np.flatnonzero(is_first), group_of, np.bincount(group_of), own_scores)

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
        group_of = self.group_of[rows]
        ids = np.empty((len(group_of), k), np.int64)
        scores = np.empty((len(group_of), k), np.float32)
        by_group = np.argsort(group_of, kind="stable")

        def expand(chunk: slice) -> None:
            places = by_group[chunk]
            repeated = self.counts[group_of[places]] > 1
            if len(single := places[~repeated]):
                ids[single], scores[single] = self._rows_of(*ranked_of(group_of[single]), k)
            if len(places := places[repeated]):
                own, counts = np.unique(group_of[places], return_counts=True)
                itself = keys.pack(own[:, None], self.own_scores[own, None])
                best = keys.best(k + 1, itself, keys.pack(*ranked_of(own)))
                lists = keys.pack(*self._rows_of(*keys.unpack(best), k + 1))
                lists = keys.without_self(np.repeat(lists, counts, axis=0), rows.start + places)
                ids[places], scores[places] = keys.unpack(lists)

        workers.map(expand, spans(len(group_of), max(1, _CHUNK_VALUES // (4 * k))))
        return ids, scores

    @cached_property
    def _members(self) -> Ints:
        return np.argsort(self.group_of, kind="stable")

    @cached_property
    def _starts(self) -> Ints:
        return ragged.starts(self.counts)

    def _rows_of(self, groups: Ints, scores: Floats, k: int) -> Ranked:
        if groups.shape[1] < k:
            return self._spread(groups, scores, k)
        ids, best = self.distinct[groups[:, :k]], scores[:, :k].copy()
        crowded = np.flatnonzero((self.counts[groups] > 1).any(axis=1))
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
        rows = self._members[ragged.ranges(self._starts[groups].ravel(), taken.ravel())]
        ordered = np.sort(np.repeat(np.cumsum(opens_tie), taken.ravel()) << 32 | rows)
        picked = ragged.starts(taken.sum(axis=1))[:, None] + np.arange(k)
        return ordered[picked] & 0xFFFF_FFFF, np.repeat(scores, taken.ravel())[picked]
