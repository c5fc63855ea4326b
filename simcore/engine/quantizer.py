"""int8 codes for ranking: their product estimates a cosine, and does not bound it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simcore.core.mapping import release
from simcore.core.rows import Floats, Rows, read_rows
from simcore.core.source import Source, as_index, take_rows
from simcore.core.threads import Workers
from simcore.engine import costs, dense
from simcore.engine.encoding import Block, Codes, as_bytes, as_estimates, code_bytes
from simcore.engine.pca import MOST_AXES, basis_of, mean_of
from simcore.kernels.layout import OFFSET, TAIL, TAIL_AGREEMENT, aligned

_KEPT_VARIANCE = 0.95
_ROUNDING_MARGIN = 0.003
_TAIL_MARGIN = 0.26
"""For each unit of variance that the axes leave out."""


@dataclass(frozen=True)
class Quantizer:
    """Encodes every dimension of the centered rows; or, with `axes`, their parts along those.

    Codes of such parts, with their terms, are a sketch of the rows.
    """

    mean: Floats
    axes: Floats | None = None
    margin: float = _ROUNDING_MARGIN
    """A candidate whose estimate is this far below the k-th is not worth rescoring."""

    @classmethod
    def principal(
        cls, source: Source, mean: Floats, dims: int | None, step: int = 32, spare: int = 0
    ) -> "Quantizer":
        """On `dims` principal axes; or on enough for most of the variance.

        Their number is then a multiple of `step`, less `spare`.
        """
        axes, left_out = basis_of(source, mean, dims or 0)
        if dims is None:
            needed = np.count_nonzero(left_out > (1 - _KEPT_VARIANCE) * left_out[0])
            dims = max(1, int(needed + spare + 0.75 * step) // step) * step - spare
        axes = np.ascontiguousarray(axes[:, :dims])
        return cls(mean, axes, _ROUNDING_MARGIN + _TAIL_MARGIN * float(left_out[axes.shape[1]]))

    @classmethod
    def quickest(cls, source: Source, queries: int, workers: Workers) -> "Quantizer":
        """Of the principal axes, if that makes a search of cells for this many queries quicker."""
        whole, dim = cls(mean_of(source, workers)), source.dim
        cost = costs.pca_ns(dim, MOST_AXES) + len(source) * costs.sketch_ns(dim)
        if costs.probing_ns(queries, dim) - costs.probing_ns(queries, dim // 2) < cost:
            return whole
        principal = cls.principal(source, whole.mean, None)
        return principal if principal.dims <= 0.85 * dim else whole

    @property
    def dims(self) -> int:
        return len(self.mean) if self.axes is None else self.axes.shape[1]

    @property
    def row_bytes(self) -> int:
        return code_bytes(self.dims) if self.axes is None else self.dims + -self.dims % 64 + 24

    @cached_property
    def axis_codes(self) -> Block:
        assert self.axes is not None
        source = Source.of(read_rows(self.axes.T.copy(), Workers()))
        return _plain(as_bytes(source, np.zeros_like(self.mean), Workers()))

    def encode(self, source: Source, workers: Workers) -> Block:
        if self.axes is None:
            return as_bytes(source, self.mean, workers, floats=False).estimating()
        if "sketch" not in source.cache:
            ids, whole = as_index(source.ids), source.learned.get("sketch", ())
            kept = [take_rows(part, ids) for part in whole]
            source.cache["sketch"] = kept or self._project(source, workers, aligned)
        return as_estimates(source, self.dims, workers, *source.cache["sketch"])

    def for_scan(self, source: Source, workers: Workers, exact: bool) -> Block:
        """Codes to rank on; or, for a scan that rescores as it goes, bounds and floats."""
        return as_bytes(source, self.mean, workers) if exact else self.encode(source, workers)

    def scan_bytes(self, source: Source, exact: bool) -> int:
        """The memory for one row of that block."""
        return code_bytes(source.dim) + source.float_bytes if exact else self.row_bytes

    def decoded(self, sums: Floats, counts: Floats) -> Floats:
        """Sums of unit rows, from those of this many rows' scaled codes."""
        return (sums if self.axes is None else sums @ self.axes.T) + counts[:, None] * self.mean

    def keep(self, source: Source, workers: Workers, allocate: Any) -> None:
        """Encode a whole input once, so that no selection of its rows need be read again."""
        source.forget_sketch()
        if self.axes is not None:
            source.learned["sketch"] = self._project(source, workers, allocate)

    def _project(self, source: Source, workers: Workers, allocate: Any) -> list[np.ndarray]:
        """Through the int8 tile, as BLAS would round a row by its place in a batch."""
        axes, into = self.axis_codes, Codes(len(source), self.dims, allocate)

        def project(span: slice, rows: Rows) -> None:
            full = as_bytes(Source.of(rows, chunk_rows=len(rows)), self.mean, Workers())
            assert full.squares is not None
            heights = np.empty((len(rows), self.dims), np.float32)
            dense.matrix(_plain(full), axes, heights, Workers())
            ones, zeros = np.ones(len(rows), np.float32), np.zeros(self.dims, np.float32)
            into.fill(span, heights, np.arange(len(rows), dtype=np.int32), ones, zeros)
            tails = np.maximum(full.squares - into.squares[span], 0)
            into.terms[span, TAIL] = np.sqrt(np.float32(TAIL_AGREEMENT) * tails)
            into.terms[span, OFFSET] = full.shared
            release(into.codes[span])

        source.map(project, workers)
        return [into.codes, into.terms]


def _plain(block: Block) -> Block:
    """Codes whose tile value is only their product."""
    return replace(block, shared=np.zeros(len(block), np.float32)).estimating()
