"""k-means cells, and the visits that rows pay to the cells nearest them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from simcore.core.rows import Floats, Ints, Rows, read_rows
from simcore.core.threads import Workers, spans
from simcore.kernels.grouping import add_by_label
from simcore.kernels.tile import OFFSET
from simcore.strategies import keys
from simcore.strategies.engine.encoding import Encoded, as_bytes
from simcore.strategies.engine.lists import Lists
from simcore.strategies.engine.meetings import Meetings, group_by
from simcore.strategies.engine.scanning import Scan
from simcore.strategies.moments import Frame

TRAINING_ROWS_PER_CELL = 32
_ROUNDS = 4
_MOST_KEYS = 1 << 22


def usual_cell_count(rows: int) -> int:
    """More cells scan less but take longer to choose among; this about balances the two."""
    return max(1, min(rows // 128, round(2 * math.sqrt(rows))))


@dataclass(frozen=True)
class Partition:
    scan: Scan
    centroids: Encoded

    @classmethod
    def train(cls, scan: Scan, cells: int, seed: int) -> "Partition":
        """Spherical k-means on a sample of the scan's members."""
        corpus = scan.members
        assert corpus.frame
        sample = corpus.rows.sample(cells * TRAINING_ROWS_PER_CELL, seed)
        sums = corpus.rows.unit(sample[:cells])
        sample = np.sort(sample)
        side = corpus.side()
        for _ in range(_ROUNDS):
            labels = cls(scan, _encode(sums, corpus.frame)).nearest_cells(corpus, 1, sample).ravel()
            # An empty cell keeps its place.
            sums[np.unique(labels)] = 0
            add_by_label(
                side.source, side.positions[sample], side.inverse_norms[sample], labels, sums
            )
        return cls(scan, _encode(sums, corpus.frame))

    @property
    def cells(self) -> int:
        return len(self.centroids.rows)

    def nearest_cells(self, encoded: Encoded, probes: int, ids: Ints | None = None) -> Ints:
        """For each row, or each of `ids`, its nearest cells in order."""
        return _nearest(self.centroids, self.scan.workers, encoded, probes, ids)

    def visits(self, probes: int) -> Iterator[Meetings]:
        scan = self.scan
        nearest = self.nearest_cells(scan.visitors, min(probes, self.cells))
        homes = None if scan.same_rows else self.nearest_cells(scan.members, 1)
        return visits_to(self.cells, nearest, homes)


def visits_to(cells: int, nearest: Ints, homes: Ints | None) -> Iterator[Meetings]:
    """Nearest cells first, so that floors have risen before the far ones are scanned.

    `homes` is each member's own cell, or None if the members are the visitors.
    """
    first = group_by(nearest[:, 0], cells)
    members = first if homes is None else group_by(homes, cells)
    yield Meetings.within(first) if homes is None else Meetings(first, members)
    if nearest.shape[1] > 1:
        yield Meetings(group_by(nearest[:, 1:], cells), members)


def cell_finder(centroids: Floats, frame: Frame, workers: Workers) -> Callable[[Rows, int], Ints]:
    """`Partition.nearest_cells`, for rows that come later than the training."""
    encoded = _encode(centroids, frame)
    return lambda rows, probes: _nearest(encoded, workers, as_bytes(rows, frame, workers), probes)


def _nearest(
    centroids: Encoded, workers: Workers, encoded: Encoded, probes: int, ids: Ints | None = None
) -> Ints:
    count = len(encoded.rows) if ids is None else len(ids)
    nearest = np.empty((count, probes), np.int32)
    for chunk in spans(count, max(1, _MOST_KEYS // max(8, probes))):
        part = encoded.select(chunk if ids is None else ids[chunk])
        scan = Scan(part, centroids, workers, rescore=False, label=None)
        lists = Lists.ranked(len(part.rows), probes)
        scan.fill(scan.everything(), lists)
        nearest[chunk] = keys.ids_of(lists.keys)
    return nearest


def _encode(sums: Floats, frame: Frame) -> Encoded:
    centroids = as_bytes(read_rows(sums.copy(), Workers()), frame, Workers())
    # Cells are ranked by the estimate itself, not by a bound on it.
    terms = centroids.terms.copy()
    terms[:, OFFSET] = centroids.shared
    return replace(centroids, terms=terms)
