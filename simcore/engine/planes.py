"""Hyperplanes, and the sign bits that they give to rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore import kernels
from simcore.core.rows import Floats, Rows, read_rows
from simcore.core.source import Source
from simcore.core.threads import Workers, spans
from simcore.engine import costs
from simcore.engine.encoding import Block, as_floats
from simcore.engine.pca import mean_of, principal_axes
from simcore.kernels.layout import FLOATS, aligned, read_only

PlaneKind = Literal["uniform", "gaussian", "orthogonal", "itq", "cross-polytope"]
Codes = NDArray[np.uint8]

_ITQ_ROWS, _ITQ_ROUNDS = 4096, 10
# No step of drawing planes is longer than this many allow, so that Ctrl-C is heard.
_STEP_PLANES = 512


class Signs(NamedTuple):
    codes: Codes
    """Each row's bits over all the planes."""
    lengths: Floats
    """Each row's distance from the center; -1 for a row of zeros."""
    tables: Codes
    """The same bits, as [row, table, byte]."""
    probing: np.ndarray
    """[row, table, word]: marks on the bits whose planes pass closest, or the keys to probe."""


def pack_bits(bits: NDArray[np.bool_]) -> Codes:
    """Pack each row, padding it with zeros to whole 32-bit words."""
    return np.packbits(np.pad(bits, ((0, 0), (0, -bits.shape[1] % 32))), axis=1)


def planes_needed(bits: int, tables: int, kind: PlaneKind) -> int:
    """A cross-polytope on 2^(b-1) axes gives b bits, and a table joins two of them."""
    if kind == "cross-polytope":
        return tables * (2 ** (bits - bits // 2) + 2 ** (bits // 2)) // 2
    return tables * bits


def packed_bytes(nbits: int) -> int:
    return -(-nbits // 32) * 4


@dataclass(frozen=True)
class Planes:
    normals: Floats
    center: Floats
    table_bits: int
    tables: int
    polytopes: bool

    @classmethod
    def draw(
        cls,
        source: Source,
        bits: int,
        tables: int,
        kind: PlaneKind,
        center: bool,
        seed: int,
        workers: Workers,
    ) -> "Planes":
        rng, dim, nbits = np.random.default_rng(seed), source.dim, planes_needed(bits, tables, kind)
        mean = mean_of(source, workers) if center else np.zeros(dim, np.float32)
        normals = np.empty((nbits, dim), np.float32).T
        for rows in spans(dim, 64):
            draw = rng.random if kind == "uniform" else rng.standard_normal
            normals[rows] = draw(normals[rows].shape, np.float32) - 0.5 * (kind == "uniform")
        # No more planes than dimensions can be at right angles, so they come in sets.
        for columns in spans(nbits, dim) if kind in ("orthogonal", "cross-polytope") else []:
            _make_orthogonal(normals[:, columns])
        for columns in spans(nbits, min(dim, _STEP_PLANES)) if kind == "itq" else []:
            sample = source.sample(min(_ITQ_ROWS, (1 << 22) // dim), workers)[1]
            normals[:, columns] = _fit_to_corners(sample, mean, columns.stop - columns.start, rng)
        return cls(normals.T, mean, bits, tables, kind == "cross-polytope")

    @property
    def nbits(self) -> int:
        return self.table_bits * self.tables

    @cached_property
    def block(self) -> Block:
        return as_floats(Source.of(read_rows(self.normals, Workers())), Workers())

    def signs(self, source: Source, workers: Workers, keys: bool = False, probes: int = 0) -> Signs:
        """Hash rows. With `keys`, also split the bits by table, and say where each row probes."""
        count, width, kernel = len(source), packed_bytes(self.table_bits), kernels.hashing
        tables, planes, dim = self.tables * (keys or self.polytopes), len(self.normals), source.dim
        probes = max(probes, self.polytopes)
        signs = Signs(
            np.empty((count, packed_bytes(self.nbits)), np.uint8),
            np.empty(count, np.float32),
            np.empty((count, tables, width), np.uint8),
            np.empty(
                (count, tables * (probes > 0), probes if self.polytopes else width // 4), np.uint32
            ),
        )
        packed = kernels.panels.new_stage(FLOATS, dim, planes)
        kernel.pack_planes(self.block.side, packed)

        def hash_rows(span: slice, rows: Rows) -> None:
            scratch = kernel.Scratch(
                aligned((kernel.BATCH, dim), np.float32),
                aligned((kernel.BATCH, packed.values[:, 0].size), np.float32),
                np.empty(self.nbits, np.uint8),
                np.empty(planes, np.int32),
                np.empty((2, probes), np.uint32),
                np.empty((3, probes), np.float32),
            )
            out = kernel.Hashes(
                self.table_bits, self.polytopes, probes, *(part[span] for part in signs)
            )
            side = as_floats(Source.of(rows), workers).side
            strip = kernels.panels.new_stage(FLOATS, 1, 1)
            kernel.hash_rows(side, read_only(self.center), packed, planes, strip, scratch, out)

        size = min(costs.LONGEST_TASK_NS / costs.hash_ns(dim, planes), count / workers.threads / 2)
        replace(source, chunk_rows=min(source.chunk_rows, max(256, int(size)))).map(
            hash_rows, workers
        )
        return signs


def _make_orthogonal(columns: Floats) -> None:
    """Gram-Schmidt, a few columns at a time."""
    for step in spans(columns.shape[1], _STEP_PLANES if len(columns) <= 1024 else 64):
        done = columns[:, : step.start]
        for _ in range(2 if step.start else 0):
            columns[:, step] -= done @ (done.T @ columns[:, step])
        columns[:, step] = np.linalg.qr(columns[:, step])[0]


def _fit_to_corners(rows: Rows, mean: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Iterative quantization: turn the leading axes so that rows lie near corners of the cube."""
    axes = principal_axes(rows, mean, count)[0]
    sample = (rows.unit() - mean) @ axes
    rotation = np.linalg.qr(rng.standard_normal((count, count), np.float32))[0]
    for _ in range(_ITQ_ROUNDS):
        left, _, right = np.linalg.svd(sample.T @ np.sign(sample @ rotation))
        rotation = left @ right
    return axes @ rotation
