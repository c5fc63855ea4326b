"""Choosing the cheapest form for an exact scan, from a sample.

Every form gives every pair the same score, so these estimates only ever change the time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simcore import kernels
from simcore.core import work
from simcore.core.rows import Floats, Ints
from simcore.core.source import BASIS_ROWS, Source
from simcore.core.threads import Workers, spans
from simcore.engine import costs
from simcore.engine.pca import basis_of
from simcore.kernels.layout import FLOATS

_HEADS = (32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 512)


@dataclass(frozen=True)
class PairSample:
    """Unit rows from both sides of a search: few enough that planning is a small part of it."""

    queries: Source
    corpus: Source
    pairs: float
    rows: Ints
    left: Floats
    columns: Ints
    right: Floats

    @classmethod
    def of(
        cls, queries: Source, corpus: Source, workers: Workers, fixed: bool = False
    ) -> "PairSample":
        """A `fixed` sample is the same in any memory."""
        pairs = max(1, len(queries) * len(corpus) / (1 + (queries is corpus)))
        size = int(min(max(32, min(math.sqrt(pairs / 500), 1.5 * pairs**0.25)), 512))
        size = min(size, 192 if fixed else corpus.chunk_rows)
        rows, left = queries.sample(size // 2, workers)
        columns, right = corpus.sample(2 * size, workers, skip=size // 2)
        return cls(queries, corpus, pairs, rows, left.unit(), columns, right.unit())

    @property
    def itself(self) -> np.ndarray:
        return (self.rows[:, None] == self.columns) & (self.queries is self.corpus)

    @property
    def rows_per_pair(self) -> float:
        return (
            len(self.corpus) + len(self.queries) * (self.queries is not self.corpus)
        ) / self.pairs

    def scores(self) -> Floats:
        return np.where(self.itself, np.float32(-1), self.left @ self.right.T)

    def likely_cutoffs(self, k: int, rows: Ints) -> Floats:
        """For `rows` or `columns`, about the k-th score once a third of the corpus has been met."""
        ids, others = self.corpus.sample(BASIS_ROWS, Workers())
        units, cutoffs = self.left if rows is self.rows else self.right, np.empty(len(rows), "f4")
        rank, others_t = min(len(ids), 1 + 3 * k * len(ids) // len(self.corpus)), others.unit().T
        for span in spans(len(rows), 64):
            scores = units[span] @ others_t
            scores[(rows[span, None] == ids) & (self.queries is self.corpus)] = -1
            cutoffs[span] = np.partition(scores, -rank)[:, -rank]
        return cutoffs


def screen_pays(sample: PairSample, mean: Floats, threshold: float | None, k: int) -> bool:
    """Whether int8 codes and rescoring beat float tiles, for a threshold or else for top-k."""
    dim, corpus, columns = len(mean), len(sample.corpus), len(sample.columns)
    saving = costs.pair_ns(FLOATS, dim) - costs.screen_ns(dim)
    affordable = (saving - sample.rows_per_pair * costs.encode_ns(dim)) / costs.rescore_ns(dim)
    if affordable <= 0:
        return False
    scores, margin = sample.scores(), 2 * _margins(sample.left - mean).mean()
    if threshold is not None:
        return bool(np.mean(scores >= threshold - margin) < affordable)
    # As a list fills, about k·ln(n/k) rows enter it; more are rescored where scores crowd.
    entries = min(corpus, 2 * k if k > 64 else k * (1 + math.log(corpus / k)))
    rank = min(columns, max(4, round(entries * columns / corpus)))
    cutoffs = np.partition(scores, -rank, axis=1)[:, -rank, None]
    crowding = np.mean(np.sum(scores >= cutoffs - margin, axis=1)) / rank
    both_ways = 1.5 if sample.queries is sample.corpus else 1
    return bool(both_ways * entries / corpus * crowding < affordable)


def best_head(
    sample: PairSample, mean: Floats, cutoffs_of: Callable[[Ints], Floats], workers: Workers
) -> Floats | None:
    """The principal axes to scan in place of all dimensions; None if that would not gain.

    `cutoffs_of` gives the score that each of some queries needs.
    """
    dim, whole = len(mean), costs.screen_ns(len(mean))
    heads = [head for head in _HEADS if head <= 0.7 * dim]
    planning = costs.pca_ns(dim, max(heads, default=0)) + costs.CHOOSING_HEAD_NS
    if not heads or whole * sample.pairs < 4 * workers.threads * planning:
        return None
    corpus = sample.corpus
    axes = basis_of(corpus, mean, heads[-1])[0][:, : heads[-1]]
    needed = np.repeat(cutoffs_of(sample.rows)[:, None], len(sample.columns), axis=1)
    if sample.queries is corpus:
        needed = np.where(sample.itself, np.inf, np.minimum(needed, cutoffs_of(sample.columns)))
    needed -= (sample.left @ mean)[:, None] + (sample.right @ mean - mean @ mean)
    centered = sample.left - mean, sample.right - mean
    sides = [(np.vecdot(rows, rows), rows @ axes) for rows in centered]

    def surviving(head: int) -> float:
        # A head, the tail's length and the margin, arranged so that one product is the bound.
        factors = []
        for side, (squares, along) in enumerate(sides):
            part = along[:, :head]
            tail = np.sqrt(np.maximum(squares - np.vecdot(part, part), 0))
            extra = [_margins(part), np.ones_like(tail)][:: 1 - 2 * side]
            factors.append(np.column_stack([part, tail, *extra]))
        return np.count_nonzero(factors[0] @ factors[1].T >= needed) / needed.size

    best, least = 0, 0.9 * whole
    for head in heads:
        cost = costs.screen_ns(head) + sample.rows_per_pair * costs.project_ns(dim, head)
        if cost >= least:
            break
        if (cost := cost + surviving(head) * costs.sieve_ns(dim)) < least:
            best, least = head, cost
    if not best:
        return None
    work.note("pruning", "%d of %d dimensions", best, dim)
    return np.ascontiguousarray(axes[:, :best])


def head_for_threshold(
    sample: PairSample, mean: Floats, threshold: float, workers: Workers
) -> Floats | None:
    return best_head(sample, mean, lambda rows: np.full(len(rows), threshold, "f4"), workers)


def _margins(centered: Floats) -> Floats:
    """About what `quantize` adds to each row's bound."""
    levels = kernels.quantize.LEVELS
    errors = np.abs(centered).max(axis=1) ** 2 / levels**2 * centered.shape[1] / 12
    return (errors * levels + np.vecdot(centered, centered) / levels) / 2 + 1e-5
