"""Which rows a scan compares, and how that work is cut into tasks."""

from typing import NamedTuple

import numpy as np

from simcore.core.rows import Ints
from simcore.kernels.grouping import count_labels, place_rows
from simcore.kernels.panels import ROWS
from simcore.strategies import ragged

VISITOR_START, VISITOR_STOP, MEMBER_START, MEMBER_STOP = range(4)


class Grouping(NamedTuple):
    """Row ids sorted by label and then by id, and where each label's ids start and stop."""

    ids: Ints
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
        return Grouping(self.ids, starts, stops), Grouping(self.ids, firsts, starts)


def group_by(labels: Ints, count: int) -> Grouping:
    """Group rows by `labels`, which holds one label a row or several."""
    flat = np.ascontiguousarray(labels, np.int32).reshape(-1)
    bounds, ids = np.zeros(count + 1, np.int64), np.empty(len(flat), np.int32)
    if len(flat):
        count_labels(flat, bounds[1:])
        np.cumsum(bounds, out=bounds)
        place_rows(flat, len(flat) // len(labels), bounds[:-1].copy(), ids)
    return Grouping(ids, bounds[:-1], bounds[1:])


def one_group(ids: Ints | int) -> Grouping:
    """These ids, or all ids below this number."""
    ids = np.arange(ids, dtype=np.int32) if isinstance(ids, int) else ids.astype(np.int32)
    return Grouping(ids, np.array([0]), np.array([len(ids)]))


class Meetings(NamedTuple):
    """Each group of visitors meets the group of members that has the same label."""

    visitors: Grouping
    members: Grouping
    ascending: bool = False
    """Whether a visitor meets only members of higher id."""

    @classmethod
    def within(cls, grouping: Grouping) -> "Meetings":
        """Each pair inside each group, once."""
        return cls(grouping, grouping, ascending=True)

    @property
    def pair_count(self) -> int:
        return int(self.visitors.sizes @ self.members.sizes) // (2 if self.triangular else 1)

    @property
    def triangular(self) -> bool:
        return self.ascending and self.visitors is self.members

    def tasks(self, member_capacity: int, task_pairs: int) -> list[Ints]:
        """Lists of groups for the kernel, in order, each of about `task_pairs` pairs."""
        groups = np.stack([*self.visitors[1:], *self.members[1:]], axis=1)
        groups = _split(groups, MEMBER_START, member_capacity)
        if self.triangular:
            groups[:, VISITOR_STOP] = groups[:, MEMBER_STOP] - 1
        height = task_pairs // min(member_capacity, max(1, self.members.sizes.max(initial=0)))
        groups = _split(groups, VISITOR_START, max(32, height // ROWS) * ROWS)
        sizes = groups[:, 1::2] - groups[:, ::2]
        # Staging a row costs about as much as comparing it with a few dozen others.
        task_of = ragged.starts((sizes + 32).prod(axis=1)) // task_pairs
        return np.split(groups, np.flatnonzero(np.diff(task_of)) + 1) if len(groups) else []


def _split(groups: Ints, column: int, size: int) -> Ints:
    """Cut the range that starts in `column` into pieces; groups where it is empty vanish."""
    pieces = -(-(groups[:, column + 1] - groups[:, column]) // size)
    groups = np.repeat(groups, pieces, axis=0)
    groups[:, column] += ragged.ranges(0, pieces) * size
    groups[:, column + 1] = np.minimum(groups[:, column + 1], groups[:, column] + size)
    return groups
