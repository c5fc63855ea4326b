"""Candidate groups: which rows a scan compares, and how that work is cut into tasks."""

from typing import NamedTuple

import numpy as np

from simcore import kernels
from simcore.core import ragged
from simcore.core.rows import Ints

_QUERY_START, _QUERY_STOP, _CORPUS_START, _CORPUS_STOP = range(4)


class Grouping(NamedTuple):
    """Places in a block, group after group and ascending in each; and each group's bounds."""

    rows: Ints
    starts: Ints
    stops: Ints

    @property
    def sizes(self) -> Ints:
        return self.stops - self.starts

    def pieces(self, most: int) -> tuple["Grouping", "Grouping"]:
        """Each group cut evenly into pieces; and for each piece, all of its group before it."""
        counts = -(-self.sizes // most)
        firsts, sizes, shares = (
            np.repeat(each, counts) for each in (self.starts, self.sizes, counts)
        )
        places = ragged.ranges(0, counts)
        starts, stops = (firsts + sizes * place // shares for place in (places, places + 1))
        return Grouping(self.rows, starts, stops), Grouping(self.rows, firsts, starts)


def group_by(labels: Ints, count: int) -> Grouping:
    """Group rows by `labels`, which holds one label a row or several."""
    flat = np.array(labels, np.int32, order="C").reshape(-1)
    bounds, rows = np.zeros(count + 1, np.int64), np.empty(len(flat), np.int32)
    if len(flat):
        kernels.grouping.count_labels(flat, bounds[1:])
        np.cumsum(bounds, out=bounds)
        kernels.grouping.place_rows(flat, len(flat) // len(labels), bounds[:-1].copy(), rows)
    return Grouping(rows, bounds[:-1], bounds[1:])


def one_group(rows: Ints | int) -> Grouping:
    """These rows, or all rows below this number."""
    rows = np.arange(rows, dtype=np.int32) if isinstance(rows, int) else rows.astype(np.int32)
    return Grouping(rows, np.array([0]), np.array([len(rows)]))


class Candidates(NamedTuple):
    """Each group of queries is compared with the group of corpus rows that has its label."""

    queries: Grouping
    corpus: Grouping
    ascending: bool = False
    """Whether a row is compared only with later rows, in a block that meets itself."""

    @classmethod
    def within(cls, grouping: Grouping) -> "Candidates":
        """Each pair inside each group, once."""
        return cls(grouping, grouping, ascending=True)

    def flipped(self) -> "Candidates":
        return Candidates(self.corpus, self.queries)

    @property
    def pair_count(self) -> int:
        return int(self.queries.sizes @ self.corpus.sizes) // (2 if self.ascending else 1)

    def tasks(self, capacity: int, task_pairs: int) -> list[Ints]:
        """Lists of groups for the kernel, in order, each of about `task_pairs` pairs."""
        groups = np.stack([*self.queries[1:], *self.corpus[1:]], axis=1)
        groups = _split(groups, _CORPUS_START, capacity)
        if self.ascending:
            groups[:, _QUERY_STOP] = groups[:, _CORPUS_STOP] - 1
        height = task_pairs // min(capacity, max(1, self.corpus.sizes.max(initial=0)))
        strip = kernels.panels.ROWS
        groups = _split(groups, _QUERY_START, max(32, height // strip) * strip)
        heights, widths = (groups[:, start + 1] - groups[:, start] for start in (0, 2))
        # Staging a row costs about as much as comparing it with a few dozen others.
        task_of = ragged.starts((heights + 32) * (widths + 32)) // task_pairs
        return np.split(groups, np.flatnonzero(np.diff(task_of)) + 1) if len(groups) else []


def _split(groups: Ints, column: int, size: int) -> Ints:
    """Cut the range that starts in `column` into pieces; groups where it is empty vanish."""
    pieces = -(-(groups[:, column + 1] - groups[:, column]) // size)
    groups = np.repeat(groups, pieces, axis=0)
    if pieces.max(initial=0) > 1:
        groups[:, column] += ragged.ranges(0, pieces) * size
        groups[:, column + 1] = np.minimum(groups[:, column + 1], groups[:, column] + size)
    return groups
