from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from simcore.core.rows import Floats, dot_products
from simcore.core.source import Source
from simcore.core.threads import spans
from simcore.engine.plan import Plan
from simcore.execution.job import Job
from simcore.strategies.default_plan import Search
from simcore.strategies.tiled import TiledPlan, TiledStrategy

# BLAS rounds a score by the shape of the product that it is in. So every product is one square of
# a fixed grid over the job, however the job is cut into blocks and tiles.
_GRID = 512


@dataclass(frozen=True, kw_only=True)
class _GridPlan(TiledPlan):
    grain: ClassVar[int] = _GRID

    def row_bytes(self, source: Source) -> float:
        return source.float_bytes + 16


@dataclass(frozen=True)
class Chunked(TiledStrategy):
    """BLAS tiles over the upper triangle, so that memory does not grow with n²."""

    name: ClassVar[str] = "chunked"
    collapses: ClassVar[bool] = True
    own_threads: ClassVar[bool] = True

    size: int = 1024

    def __post_init__(self) -> None:
        self.check_at_least(1, "size")

    def for_shape(self, shape: tuple[int, int]) -> "Chunked":
        return _OneQuery(self.size) if shape[0] == 1 and type(self) is Chunked else self

    def fit(self, job: Job) -> Plan:
        plan = super().fit(job)
        return _GridPlan(**vars(plan)) if isinstance(plan, TiledPlan) else plan

    def tile_shape(self, search: Search) -> tuple[int, int]:
        queries, corpus = search.shape
        most = min(self.size, (search.memory / 16 / search.workers.threads) ** 0.5)
        size = max(1, int(most) // _GRID) * _GRID
        if search.symmetric:
            # Middling inputs get smaller tiles, which threads can share out evenly.
            return (min(size, max(1, corpus // (4 * _GRID)) * _GRID),) * 2
        # A thin tile is made longer, so that its fixed costs stay small.
        return size * max(1, min(16, size // corpus)), size * max(1, min(16, size // queries))

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        queries, corpus = search.query_rows, search.corpus_rows
        a, b = queries.values(rows), corpus.values(columns)
        a_scales, b_scales = queries.inverse_norms[rows], corpus.inverse_norms[columns]
        # Rows that lie a power of two apart would evict each other from the cache.
        scores = np.empty((len(a), len(b) + 16 * (len(b) % _GRID == 0)), np.float32)[:, : len(b)]
        if not (search.symmetric and rows == columns):
            _scaled(a, a_scales, b, b_scales, scores)
            return scores
        for strip in spans(len(a), _GRID):
            later, unit = slice(strip.stop, None), a[strip] * a_scales[strip, None]
            _products(unit, unit, scores[strip, strip])
            if strip.stop < len(a):
                _scaled(a[strip], a_scales[strip], a[later], a_scales[later], scores[strip, later])
                scores[later, strip] = scores[strip, later].T
        return scores


@dataclass(frozen=True)
class _OneQuery(Chunked):
    """A dot product for each row. Identical rows then tie, so they need not be found first."""

    collapses: ClassVar[bool] = False

    def tile(self, search: Search, rows: slice, columns: slice) -> Floats:
        corpus = search.corpus_rows
        scores = dot_products(corpus.values(columns), search.query_rows.unit()).astype(np.float32)
        return (scores * corpus.inverse_norms[columns])[None]


def _scaled(a: Floats, a_scales: Floats, b: Floats, b_scales: Floats, out: Floats) -> None:
    _products(a, b, out)
    out *= a_scales[:, None]
    out *= b_scales


def _products(a: Floats, b: Floats, out: Floats) -> None:
    for rows, left in _stacks(a):
        for columns, right in _stacks(b):
            shape = len(left), left.shape[1], len(right), right.shape[1]
            squares = out[rows, columns].reshape(shape).swapaxes(1, 2)
            # Stretches of dimensions are short enough for float32 sums to stay within 1e-5.
            for part in spans(a.shape[1], 1024):
                factors = left[:, None, :, part], right[None, :, :, part].swapaxes(2, 3)
                if part.start:
                    squares += np.matmul(*factors)
                else:
                    np.matmul(*factors, out=squares)


def _stacks(rows: Floats) -> Iterator[tuple[slice, Floats]]:
    """The rows as a stack of whole squares of the grid, and the rest as a stack of one."""
    whole = len(rows) - len(rows) % _GRID
    if whole:
        yield slice(0, whole), rows[:whole].reshape(-1, _GRID, rows.shape[1])
    if whole < len(rows):
        yield slice(whole, None), rows[None, whole:]
