"""Spherical k-means cells, found in one step or through a level of coarser cells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from simcore import kernels
from simcore.core import keys
from simcore.core.rows import Floats, Ints, read_rows, sample_ids
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine.encoding import Block
from simcore.engine.groups import Candidates, Grouping, group_by
from simcore.engine.lists import Lists, slot_count
from simcore.engine.quantizer import Quantizer
from simcore.engine.reducers import TopK
from simcore.engine.scan import Scan
from simcore.kernels.layout import SCALE, TAIL

MOST_FLAT_CELLS = 1024
"""Among more cells than this, it pays to go through the coarse ones."""
CELLS_PER_BRANCH = 72
_TRAINING_ROWS_PER_CELL = 32
_TRAINING_BRANCHES = 3
_ROUNDS = 3
PROBES_AT_ONCE = 5
"""Of each row in a large block: grouping them all at once would take much memory."""
_MOST_KEYS = 1 << 19


def usual_cell_count(rows: int) -> int:
    """More cells scan less but take longer to choose among; this about balances the two."""
    return max(1, min(rows // 128, round(2 * math.sqrt(rows))))


def cells_for_tuning(rows: int) -> int:
    """With two levels, choosing among cells is cheap, so they stay small as the corpus grows."""
    return max(usual_cell_count(rows), rows // 200)


@dataclass(frozen=True)
class Centroids:
    quantizer: Quantizer
    block: Block
    coarse: "Centroids | None" = None
    """Centroids of the centroids. Each has a branch of the cells, numbered consecutively."""
    branches: Grouping | None = None

    def __len__(self) -> int:
        return len(self.block)

    @classmethod
    def train(
        cls,
        source: Source,
        quantizer: Quantizer,
        cells: int,
        seed: int,
        workers: Workers,
        room: float,
    ) -> "Centroids":
        """On a sample, which is encoded afresh in each round if it takes more than `room`."""
        drawn = sample_ids(len(source), cells * _TRAINING_ROWS_PER_CELL, seed)
        sample = source.select(np.sort(drawn))
        most = int(min(len(drawn), room / quantizer.row_bytes))
        seeds = quantizer.encode(source.select(np.sort(drawn[:cells])), workers)
        sums = seeds.side.words.view(np.int8)[:, : quantizer.dims] * seeds.terms[:, SCALE, None]
        centers = quantizer.decoded(sums, np.ones(len(sums), np.float32))
        for _ in range(_ROUNDS):
            centroids = cls.of(centers, quantizer, workers, len(centers) > MOST_FLAT_CELLS)
            sums, counts = (
                np.zeros((len(centers), quantizer.dims), "f4"),
                np.zeros(len(centers), "f4"),
            )
            for span in spans(len(sample), max(256, most)):
                block = quantizer.encode(sample.select(span), workers)
                labels = centroids.nearest(block, 1, _TRAINING_BRANCHES, workers)[:, 0].astype("i4")
                kernels.grouping.add_by_label(
                    block.words, block.terms[:, SCALE].copy(), labels, sums
                )
                counts += np.bincount(labels, minlength=len(sums))
            centers = quantizer.decoded(sums, counts)
            # An empty cell keeps its place.
            centers[counts == 0] = centroids.block.rows.source[counts == 0]
        return cls.of(centers, quantizer, workers, len(centers) > 2 * CELLS_PER_BRANCH)

    @classmethod
    def of(
        cls, centers: Floats, quantizer: Quantizer, workers: Workers, two_levels: bool
    ) -> "Centroids":
        """With two levels, the cells are put in the order of their branches."""
        source = Source.of(read_rows(centers, workers))
        block = quantizer.encode(source, workers)
        block.terms[:, TAIL] = 0
        if not two_levels:
            return cls(quantizer, block)
        source.learned["sketch"] = source.cache.get("sketch", [])
        coarse = cls.train(source, quantizer, len(centers) // CELLS_PER_BRANCH, 0, workers, np.inf)
        used, labels = np.unique(coarse.nearest(block, 1, None, workers), return_inverse=True)
        branches = group_by(labels, len(used))
        coarse = cls.of(coarse.block.rows.source[used], quantizer, workers, False)
        block = cls.of(centers[branches.rows], quantizer, workers, False).block
        return cls(
            quantizer, block, coarse, branches._replace(rows=np.arange(len(block), dtype="i4"))
        )

    def nearest(self, rows: Block, count: int, branches: int | None, workers: Workers) -> Ints:
        """Each row's nearest cells, in order: of all, or of those in its nearest `branches`."""
        nearest = np.empty((len(rows), count), np.uint16 if len(self) <= 2**16 else np.int32)

        def find(span: slice) -> None:
            some, reducer = rows.select(span), TopK.of(Lists.ranked(span.stop - span.start, count))
            rounds = None
            if branches and self.coarse and self.branches and branches < len(self.coarse):
                near = self.coarse.nearest(some, branches, None, Workers())
                rounds = probing(near, self.branches, within=False)
            Scan(some, self.block, Workers(), rescore=False).reduce(reducer, rounds)
            found = keys.ids_of(reducer.lists.keys)
            # Where the branches hold too few cells, the nearest stands for the rest.
            nearest[span] = np.where(found < 0, found[:, :1], found)

        workers.map(
            find, workers.shares(len(rows), min(_MOST_KEYS // slot_count(count), 8192), 128)
        )
        return nearest


def probing(
    nearest: Ints, cells: Grouping, within: bool, theirs: Ints | None = None
) -> Iterator[Candidates]:
    """Nearest cells first, so that cutoffs have risen before the far ones are scanned.

    `within` is whether the cells hold the queries themselves, each in its nearest. If they do not,
    their rows probe the queries' cells in turn, given their own nearest as `theirs`.
    """
    count = len(cells.starts)
    yield Candidates.within(cells) if within else Candidates(group_by(nearest[:, 0], count), cells)
    for ranks in spans(nearest.shape[1], max(PROBES_AT_ONCE, (1 << 18) // len(nearest)), 1):
        yield Candidates(group_by(nearest[:, ranks], count), cells)
        if theirs is not None and not within:
            yield Candidates(group_by(nearest[:, 0], count), group_by(theirs[:, ranks], count))
