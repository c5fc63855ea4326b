"""Hyperplanes, and the sign bits that they give to rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.core.rows import Floats, Rows, read_rows
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine import dense
from simcore.engine.encoding import Block, as_floats
from simcore.engine.pca import PCA_ROWS, mean_of, principal_axes

PlaneKind = Literal["uniform", "gaussian", "orthogonal", "itq"]
Codes = NDArray[np.uint8]

_ITQ_ROUNDS = 10
# No step of drawing planes is longer than this many allow, so that Ctrl-C is heard.
_STEP_PLANES = 512
_CHUNK_VALUES = 1 << 19


class Signs(NamedTuple):
    codes: Codes
    """Each row's bits over all the planes."""
    lengths: Floats
    """Each row's distance from the center; -1 for a row of zeros."""
    tables: Codes
    """The same bits, as [row, table, byte]."""
    unsure: Codes
    """Like `tables`, marking the bits whose planes pass closest to the row."""


def pack_bits(bits: NDArray[np.bool_]) -> Codes:
    """Pack the last axis, padding it with zeros to whole 32-bit words."""
    packed = np.packbits(bits, axis=-1)
    codes = np.zeros((*bits.shape[:-1], packed_bytes(bits.shape[-1])), np.uint8)
    codes[..., : packed.shape[-1]] = packed
    return codes


def packed_bytes(nbits: int) -> int:
    return -(-nbits // 32) * 4


@dataclass(frozen=True)
class Planes:
    normals: Floats
    """One row a bit."""
    center: Floats

    @classmethod
    def draw(
        cls, source: Source, nbits: int, kind: PlaneKind, center: bool, seed: int, workers: Workers
    ) -> "Planes":
        rng, dim = np.random.default_rng(seed), source.dim
        mean = mean_of(source, workers) if center else np.zeros(dim, np.float32)
        normals = np.empty((dim, nbits), np.float32)
        for rows in spans(dim, _STEP_PLANES):
            draw = rng.random if kind == "uniform" else rng.standard_normal
            normals[rows] = draw(normals[rows].shape, np.float32) - 0.5 * (kind == "uniform")
        # No more planes than dimensions can be at right angles, so they come in sets.
        for columns in spans(nbits, dim) if kind == "orthogonal" else []:
            _make_orthogonal(normals[:, columns])
        for columns in spans(nbits, min(dim, _STEP_PLANES)) if kind == "itq" else []:
            sample = source.sample(min(PCA_ROWS, (1 << 22) // dim), workers)[1]
            normals[:, columns] = _fit_to_corners(sample, mean, columns.stop - columns.start, rng)
        return cls(np.ascontiguousarray(normals.T), mean)

    @property
    def nbits(self) -> int:
        return len(self.normals)

    @cached_property
    def block(self) -> Block:
        return as_floats(Source.of(read_rows(self.normals, Workers())), Workers())

    def signs(self, source: Source, workers: Workers, tables: int = 0, unsure: int = 0) -> Signs:
        """Hash rows; with `tables`, also split the bits evenly and mark `unsure` in each share."""
        count, width = len(source), packed_bytes(self.nbits // max(1, tables))
        signs = Signs(
            np.empty((count, packed_bytes(self.nbits)), np.uint8),
            np.empty(count, np.float32),
            np.empty((count, tables, width), np.uint8),
            np.empty((count, tables if unsure else 0, width), np.uint8),
        )

        def hash_rows(span: slice, rows: Rows) -> None:
            for part in spans(len(rows), max(64, _CHUNK_VALUES // max(rows.dim, self.nbits))):
                codes, lengths, keys, marks = (array[span][part] for array in signs)
                centered = rows.unit(part)
                centered -= self.center
                heights = self._heights(centered)
                codes[:] = pack_bits(heights > 0)
                distances = np.sqrt(np.vecdot(centered, centered))
                lengths[:] = np.where(rows.inverse_norms[part] > 0, distances, -1)
                if tables:
                    shares = heights.reshape(len(heights), tables, -1)
                    keys[:] = pack_bits(shares > 0)
                    if unsure:
                        margins = np.abs(shares)
                        marks[:] = pack_bits(margins <= np.sort(margins)[:, :, unsure - 1, None])

        source.map(hash_rows, workers)
        return signs

    def _heights(self, centered: Floats) -> Floats:
        """By the float tile: BLAS would round a row differently beside different rows."""
        # A quarter of its length keeps a product inside the range of a cosine.
        scales = np.full(len(centered), 0.25, np.float32)
        rows = Rows(centered, np.arange(len(centered), dtype=np.int32), scales)
        heights = np.empty((len(centered), self.nbits), np.float32)
        dense.matrix(as_floats(Source.of(rows), Workers()), self.block, heights, Workers())
        return heights


def _make_orthogonal(columns: Floats) -> None:
    """Gram-Schmidt, a few columns at a time."""
    for step in spans(columns.shape[1], _STEP_PLANES if len(columns) <= 1024 else 64):
        done = columns[:, : step.start]
        for _ in range(2 if step.start else 0):
            columns[:, step] -= done @ (done.T @ columns[:, step])
        columns[:, step] = np.linalg.qr(columns[:, step])[0]


def _fit_to_corners(rows: Rows, mean: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Iterative quantization: turn the leading axes so that rows lie near corners of the cube."""
    axes = principal_axes(rows, mean, count)
    sample = (rows.unit() - mean) @ axes
    rotation = np.linalg.qr(rng.standard_normal((count, count), np.float32))[0]
    for _ in range(_ITQ_ROUNDS):
        left, _, right = np.linalg.svd(sample.T @ np.sign(sample @ rotation))
        rotation = left @ right
    return axes @ rotation
