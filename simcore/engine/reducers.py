"""Where scores go: one reducer for each job, fed by every plan.

A reducer takes the scores of one pair of blocks, inside `with reducer:`. For a cluster,
`detached()` is sent to a worker, and `absorb` takes in what comes back.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from simcore.core import keys, ragged
from simcore.core.mapping import release
from simcore.core.rows import Floats, Ints, is_native
from simcore.engine.found import Found, PairCounter
from simcore.engine.lists import Lists


class Tile(NamedTuple):
    """Cosines of some rows of two blocks. A row has minus infinity with itself."""

    rows: slice
    columns: slice
    scores: Floats
    first_ids: tuple[int, int]
    """The ids of the blocks' first rows."""
    mirrored: bool
    """Whether it also stands for its mirror image, in a block that meets itself."""


@dataclass
class Reducer:
    self_join: bool
    """Whether both blocks are of one input, so that a row must not meet itself."""
    concurrent: bool = field(default=False, kw_only=True)
    """Whether other threads are searching for the same queries."""

    def add_tile(self, tile: Tile) -> None:
        raise NotImplementedError

    def detached(self) -> "Reducer":
        raise NotImplementedError

    def absorb(self, other: Any) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        pass


@dataclass
class TopK(Reducer):
    """Keeps each query's k best; and each corpus row's too, if it is lent their lists."""

    loans: Sequence[tuple[Lists, slice | Ints]]
    """Rows of the job's lists: those of the queries, and maybe those of the corpus block."""
    sides: list[Lists] = field(default_factory=list)
    merging: Any = None

    @classmethod
    def of(cls, lists: Lists, self_join: bool = False) -> "TopK":
        return cls(self_join, [(lists, slice(None))]).__enter__()

    @property
    def lists(self) -> Lists:
        return self.sides[0]

    @property
    def corpus_lists(self) -> Lists | None:
        return self.sides[1] if len(self.sides) > 1 else None

    @property
    def fresh(self) -> bool:
        """Whether only the queries have lists, which are empty and may be written outright."""
        return not self.concurrent and self.corpus_lists is None and self.lists.untouched

    def add_tile(self, tile: Tile) -> None:
        rows, columns, scores, (first_query, first_id), mirrored = tile
        self._add(self.lists, rows, scores, first_id + columns.start)
        if (other := self.lists if mirrored else self.corpus_lists) is not None:
            self._add(other, columns, scores.T, first_query + rows.start)

    def _add(self, lists: Lists, rows: slice, scores: Floats, first_id: int) -> None:
        cutoffs = keys.scores_of(lists.slots[rows, lists.k])
        contenders = _contenders(scores, cutoffs, lists.k, first_id)
        with self.merging:
            known = lists.keys[rows]
            known[:] = keys.best(lists.k, known, contenders)

    def detached(self) -> "Reducer":
        lasts = [lists.slots[index, lists.k].copy() for lists, index in self.loans]
        return _RemoteTopK(self.self_join, [], k=self.loans[0][0].k, lasts=lasts)

    def absorb(self, other: "_RemoteTopK") -> None:
        for (lists, index), (rows, new) in zip(self.loans, other.found, strict=True):
            lists.store(
                rows + (index.start or 0) if isinstance(index, slice) else index[rows],
                new,
                merge=True,
            )

    def __enter__(self) -> Self:
        self.sides = [lists.select(index) for lists, index in self.loans]
        self.merging = threading.Lock()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for (lists, index), side in zip(self.loans, self.sides, strict=True):
            if not isinstance(index, slice):
                lists.store(index, side)
            elif side is self.corpus_lists:
                release(side.slots)
        self.sides, self.merging = [], None


@dataclass
class _RemoteTopK(TopK):
    """A worker is sent only each list's last key, and returns the lists that something entered."""

    k: int = 0
    lasts: list[keys.Keys] = field(default_factory=list)
    found: list[tuple[Ints, Lists]] = field(default_factory=list)

    def __enter__(self) -> Self:
        self.loans = [(Lists.ranked(len(last), self.k), slice(None)) for last in self.lasts]
        for (lists, _), last in zip(self.loans, self.lasts, strict=True):
            # With the id blanked, what is new stands out.
            lists.keys[:] = last[:, None] | 0xFFFF_FFFF
        return super().__enter__()

    def __exit__(self, failure: object, *_: object) -> None:
        for lists in self.sides:
            rows = np.flatnonzero(keys.ids_of(lists.slots[:, 1]) >= 0)
            self.found.append((rows, new := lists.select(rows)))
            new.keys[keys.ids_of(new.keys) < 0] = keys.EMPTY
        self.loans, self.sides, self.lasts, self.merging = [], [], [], None


@dataclass
class Threshold(Reducer):
    """Gathers the pairs that reach a threshold: a query's place in its block, and a corpus id."""

    threshold: float
    counter: PairCounter
    wanted: range | None = None
    """The places of the queries whose pairs are kept, if not all."""
    parts: list[Found] = field(default_factory=list)

    def add_tile(self, tile: Tile) -> None:
        rows, columns, scores, (first_query, first_id), _ = tile
        reached = scores >= (self.threshold if self.threshold > -1 else -2)
        if self.wanted:
            reached[: max(0, self.wanted.start - rows.start)] = False
            reached[max(0, self.wanted.stop - rows.start) :] = False
        self.counter.add(int(np.count_nonzero(reached)) // (2 if self._overlaps(tile) else 1))
        left, right = _where(reached)
        found = np.maximum(scores[left, right], -1)
        left, right = left + rows.start, right + columns.start + first_id
        once = left + first_query < right if self._overlaps(tile) else slice(None)
        self.parts.append((left[once].astype("i4"), right[once].astype("i4"), found[once]))

    def _overlaps(self, tile: Tile) -> bool:
        return (
            self.self_join and len(set(tile.first_ids)) == 1 and tile.columns.start < tile.rows.stop
        )

    def detached(self) -> "Threshold":
        return replace(self, counter=PairCounter(self.counter.limit), parts=[])

    def absorb(self, other: "Threshold") -> None:
        self.counter.add(sum(len(left) for left, _, _ in other.parts))
        self.parts = other.parts


@dataclass
class Dense(Reducer):
    """Writes every score to its place in the matrix, and in a self-join to the mirror image."""

    matrix: Any
    """None while a worker has this reducer."""
    place: tuple[slice, slice]
    out: Any = None
    """The scores of these two blocks. A plan fills it, or puts its own array in its stead."""

    def add_tile(self, tile: Tile) -> None:
        rows, columns, scores, _, mirrored = tile
        if scores.shape == self.out.shape and self.out is not self.matrix and is_native(scores):
            self.out = scores
        np.maximum(scores, -1, out=self.out[rows, columns])
        if mirrored:
            self.out[columns, rows] = self.out[rows, columns].T

    def detached(self) -> "Dense":
        return replace(self, matrix=None)

    def absorb(self, other: "Dense") -> None:
        rows, columns = self.place
        self.matrix[rows, columns] = other.out
        if self.self_join and rows != columns:
            self.matrix[columns, rows] = other.out.T
        other.out = None

    def __enter__(self) -> Self:
        shape = tuple(span.stop - span.start for span in self.place)
        direct = (
            is_native(self.matrix) and self.matrix.shape == shape and self.matrix.flags.writeable
        )
        self.out = self.matrix if direct else np.empty(shape, np.float32)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and self.matrix is not None and self.out is not self.matrix:
            self.absorb(self)


def _where(mask: np.ndarray) -> tuple[Ints, Ints]:
    """`np.nonzero`, several times faster."""
    if mask.flags.c_contiguous:
        return np.divmod(np.flatnonzero(mask), mask.shape[1])
    columns, rows = _where(np.ascontiguousarray(mask.T))
    return np.divmod(np.sort(rows * mask.shape[1] + columns), mask.shape[1])


def _contenders(scores: Floats, cutoffs: Floats, k: int, first_id: int) -> keys.Keys:
    """The keys that reach each row's cutoff, padded to one width."""
    height, width = scores.shape
    if width <= 3 * k:
        every = keys.pack(np.arange(first_id, first_id + width), np.maximum(scores, -1))
        every[scores == -np.inf] = keys.EMPTY
        return every
    if cutoffs.min() == -np.inf:
        # The best of each of 6·k shares of a row give nearly as good a cutoff as all would.
        shares = max(64, 6 * k) if width >= 4 * max(64, 6 * k) else width
        folded = scores[:, : width - width % shares].reshape(height, -1, shares)
        ordered = np.array(folded.max(axis=1) if shares < width else scores, order="C")
        ordered.partition(shares - k, axis=1)
        cutoffs = np.maximum(cutoffs, ordered[:, shares - k])
    rows, columns = _where(scores >= np.where(cutoffs > -1, cutoffs, np.float32(-2))[:, None])
    reached = keys.pack(columns + first_id, np.maximum(scores[rows, columns], -1))
    counts = np.bincount(rows, minlength=height)
    if len(rows) == height * (most := counts.max()):
        return reached.reshape(height, most)
    padded = keys.empty(height, most)
    padded[rows, ragged.ranges(0, counts)] = reached
    return padded
