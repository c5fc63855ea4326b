"""Estimating recall from the true pairs of a sample of the job's own rows."""

from dataclasses import dataclass

import numpy as np

from simcore.core.rows import Ints

_MOST_TRACED = 20_000
# The target should be met nine times in ten, and missed by more than the tolerance almost never.
_LIKELY_ERRORS, _STANDARD_ERRORS = 1.3, 3.5
_TOLERANCE = 0.005


@dataclass(frozen=True)
class TruePairs:
    queries: Ints
    """For each pair, its query."""
    partners: Ints
    """Its corpus row."""
    draws: Ints
    """Which of the sampled rows it belongs to."""
    weights: np.ndarray
    """How many entries of the answer it stands for."""
    totals: np.ndarray
    """For each sampled row, all its entries, with those that cannot be missed."""
    unseen: float = 1
    """The misses that may lie wholly among rows that were not drawn, as a standard error."""

    @classmethod
    def of_neighbors(cls, rows: Ints, partners: Ints, weights: np.ndarray) -> "TruePairs":
        k = partners.shape[1]
        draws, totals = np.repeat(np.arange(len(rows)), k), np.full(len(rows), k)
        return cls(rows[draws], partners.ravel(), draws, weights.ravel(), totals)

    @classmethod
    def of_pairs(
        cls, queries: Ints, partners: Ints, draws: Ints, drawn: int, among: int
    ) -> "TruePairs":
        """`drawn` rows were sampled from `among`."""
        # Of a row with very many pairs, a few stand for the rest.
        chances = np.minimum(1, max(4, _MOST_TRACED / drawn) / np.bincount(draws)[draws])
        kept = np.random.default_rng(4).random(len(draws)) < chances
        draws, weights = draws[kept], 1 / chances[kept]
        # A sample can pass over a clique of among/drawn rows, and each has that many pairs.
        totals = np.bincount(draws, weights, drawn)
        return cls(queries[kept], partners[kept], draws, weights, totals, among / drawn)

    def could_show(self, recall: float) -> bool:
        """Whether it is large enough to vouch for this recall."""
        return self._shortfall(recall) < 1

    def size_to_show(self, recall: float) -> float:
        """For pairs, how many rows that takes: more of them see more, and pass over less."""
        return len(self.totals) * self._shortfall(recall) ** 0.5

    def _shortfall(self, recall: float) -> float:
        allowed = (1 - recall + _TOLERANCE) * max(1e-9, self.totals.sum())
        return float(1.5 * _STANDARD_ERRORS * self.unseen / allowed)

    def first_enough(
        self, recall: float, found_at: Ints, settings: int
    ) -> tuple[int, float] | None:
        """The first setting that reaches the recall, with its estimate.

        `found_at` is the first setting that finds each pair, or `settings` if none does.
        """
        count, total = len(self.totals), self.totals.sum()
        found = np.bincount(
            self.draws * (settings + 1) + found_at, self.weights, count * (settings + 1)
        )
        found = found.reshape(count, settings + 1)
        missed = found.sum(axis=1, keepdims=True) - np.cumsum(found, axis=1)[:, :settings]
        share = missed.sum(axis=0) / total
        # Rows, not pairs, are the independent draws.
        spread = ((missed - share * self.totals[:, None]) ** 2).sum(axis=0)
        estimates, errors = 1 - share, np.sqrt(spread + self.unseen**2) / total
        enough = estimates - _LIKELY_ERRORS * errors >= recall
        enough &= estimates - _STANDARD_ERRORS * errors >= recall - _TOLERANCE
        first = int(np.argmax(enough))
        return (first, float(estimates[first])) if enough.any() else None
