"""Estimating the recall of `cells` from a sample of the job's own rows.

`cells` finds a pair exactly when one of its rows visits the other's cell. So once a sample's true
neighbors are known, the recall at every number of probes can be read off without running any.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simcore.core.rows import Ints
from simcore.kernels.tile import BYTES
from simcore.strategies.engine.partition import usual_cell_count
from simcore.strategies.engine.ranking import LONGEST_RANKED_LIST
from simcore.strategies.engine.scanning import pair_ns

NearestCells = Callable[[int, Ints], Ints]
"""That many nearest cells, for each of these rows."""

_WORTH_TUNING_NS = 1e8
_SAMPLE_ROWS = 640
_MOST_TRACED = 20_000
# The target should be met nine times in ten, and missed by more than the tolerance almost never.
_LIKELY_ERRORS, _STANDARD_ERRORS = 1.3, 3.5
_TOLERANCE = 0.005


def cells_to_try(queries: int, corpus: int) -> int:
    return usual_cell_count(min(corpus, 4 * queries))


def worth_trying(queries: int, pairs: int, dim: int, k: int, cells: int) -> bool:
    """Whether cells might beat an exact scan. For pairs, k is 0."""
    long = pairs * pair_ns(BYTES, -(-dim // 4)) >= _WORTH_TUNING_NS and queries >= 8 * _SAMPLE_ROWS
    return long and cells >= 16 and k <= LONGEST_RANKED_LIST


def visits_pay(
    probes: int, cells: int, symmetric: bool, k: int, block_rows: float = math.inf
) -> bool:
    """Costs are shares of a plain scan, of which a pruned one takes at least a third."""
    # Visits cost twice their share; in blocks, rows are also read and staged again for each.
    share = probes / cells * (1 + symmetric) * 2 + (700 + 130 * probes) / block_rows
    return share <= (0.6 if k else 0.2)


def sample_size(queries: int) -> int:
    return min(max(_SAMPLE_ROWS, queries // 1000), 4 * _SAMPLE_ROWS)


@dataclass(frozen=True)
class Sample:
    """True pairs of some sampled rows."""

    rows: Ints
    owners: Ints
    """For each pair, which of `rows` it belongs to."""
    partners: Ints
    weights: np.ndarray
    """For each pair, how many entries of the answer it stands for."""
    totals: np.ndarray
    """For each row, all its entries, with those that cannot be missed."""

    @classmethod
    def of_neighbors(cls, rows: Ints, partners: Ints, weights: np.ndarray, k: int) -> "Sample":
        owners = np.repeat(np.arange(len(rows)), k)
        return cls(rows, owners, partners.ravel(), weights.ravel(), np.full(len(rows), k))

    @classmethod
    def of_pairs(cls, rows: Ints, owners: Ints, partners: Ints, symmetric: bool) -> "Sample":
        if symmetric:
            others = rows[owners] != partners
            owners, partners = owners[others], partners[others]
        # Of a row with very many pairs, a few stand for the rest.
        totals = np.bincount(owners, minlength=len(rows))
        chances = np.minimum(1, _MOST_TRACED / len(rows) / totals[owners])
        kept = np.random.default_rng(4).random(len(owners)) < chances
        owners, partners, weights = owners[kept], partners[kept], 1 / chances[kept]
        return cls(rows, owners, partners, weights, np.bincount(owners, weights, len(rows)))

    def could_show(self, recall: float) -> bool:
        """Whether it is large enough to vouch for this recall."""
        allowed = (1 - recall + _TOLERANCE) * self.totals.sum()
        return allowed > 2 * _STANDARD_ERRORS * self._unseen_misses()

    def fewest_probes(
        self,
        recall: float,
        cells: int,
        symmetric: bool,
        to_queries: NearestCells,
        to_corpus: NearestCells,
    ) -> tuple[int, float] | None:
        """The probes that reach the recall, and the estimate there; None if no fair number do."""
        most = min(max(1, cells // 5), 255)
        rows_cells = to_queries(most, self.rows)[self.owners]
        partner_cells = to_corpus(most if symmetric else 1, self.partners)
        meets = rows_cells == partner_cells[:, :1]
        if symmetric:
            meets |= partner_cells == rows_cells[:, :1]
        estimates, errors = self._recalls(meets)
        enough = estimates - _LIKELY_ERRORS * errors >= recall
        enough &= estimates - _STANDARD_ERRORS * errors >= recall - _TOLERANCE
        first = int(np.argmax(enough))
        return (first + 1, float(estimates[first])) if enough.any() else None

    def _recalls(self, meets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The recall and its standard error at each number of probes, given where pairs meet."""
        count, most = len(self.rows), meets.shape[1]
        first_met = np.where(meets.any(axis=1), meets.argmax(axis=1), most)
        met = np.bincount(self.owners * (most + 1) + first_met, self.weights, count * (most + 1))
        met = met.reshape(count, most + 1)
        missed = met.sum(axis=1, keepdims=True) - np.cumsum(met, axis=1)[:, :most]
        total = self.totals.sum()
        share = missed.sum(axis=0) / total
        # Rows, not pairs, are the independent draws.
        spread = ((missed - share * self.totals[:, None]) ** 2).sum(axis=0)
        return 1 - share, np.sqrt(spread + self._unseen_misses() ** 2) / total

    def _unseen_misses(self) -> float:
        """No miss in a sample is not proof of none, so errors allow for one typical pair more."""
        return float(self.weights.sum() / max(1, np.count_nonzero(self.weights)) or 1)
