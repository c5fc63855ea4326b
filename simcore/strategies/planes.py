"""Hyperplanes, and the sign bits that they give to rows."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simcore.core.rows import Floats, Rows
from simcore.core.threads import Workers, spans
from simcore.strategies.moments import mean_of, principal_axes

PlaneKind = Literal["uniform", "gaussian", "orthogonal", "itq"]
Codes = NDArray[np.uint8]

_ITQ_ROUNDS = 10
_CHUNK_VALUES = 1 << 18


class Signs(NamedTuple):
    codes: Codes
    """Each row's bits over all the planes."""
    lengths: Floats
    """Each row's distance from the center."""
    tables: Codes
    """The same bits, as [table, row, byte]."""
    unsure: Codes
    """Like `tables`, marking the bits whose planes pass closest to the row."""


def pack_bits(bits: NDArray[np.bool_]) -> Codes:
    """Pack the last axis, padding it with zeros to whole 32-bit words."""
    packed = np.packbits(bits, axis=-1)
    codes = np.zeros((*bits.shape[:-1], code_bytes(bits.shape[-1])), np.uint8)
    codes[..., : packed.shape[-1]] = packed
    return codes


def code_bytes(nbits: int) -> int:
    return -(-nbits // 32) * 4


@dataclass(frozen=True)
class Planes:
    normals: Floats
    """One column a bit."""
    center: Floats

    @classmethod
    def draw(cls, rows: Rows, nbits: int, kind: PlaneKind, center: bool, seed: int) -> "Planes":
        rng = np.random.default_rng(seed)
        mean = mean_of(rows) if center else np.zeros(rows.dim, np.float32)
        if kind == "uniform":
            return cls(rng.random((rows.dim, nbits), np.float32) - np.float32(0.5), mean)
        normals = rng.standard_normal((rows.dim, nbits), np.float32)
        # No more planes than dimensions can be at right angles, so they come in blocks.
        for block in spans(nbits, rows.dim) if kind != "gaussian" else []:
            normals[:, block] = np.linalg.qr(normals[:, block])[0]
            if kind == "itq":
                normals[:, block] = _fit_to_corners(rows, mean, block.stop - block.start, rng)
        return cls(normals, mean)

    @property
    def nbits(self) -> int:
        return self.normals.shape[1]

    def signs(self, rows: Rows, workers: Workers, tables: int = 0, unsure: int = 0) -> Signs:
        """Hash rows; with `tables`, also split the bits evenly and mark `unsure` in each share."""
        count, width = len(rows), code_bytes(self.nbits // max(1, tables))
        signs = Signs(
            np.empty((count, code_bytes(self.nbits)), np.uint8),
            np.empty(count, np.float32),
            np.empty((tables, count, width), np.uint8),
            np.empty((tables if unsure else 0, count, width), np.uint8),
        )

        def hash_rows(chunk: slice) -> None:
            centered = rows.unit(chunk)
            centered -= self.center
            heights = centered @ self.normals
            signs.codes[chunk] = pack_bits(heights > 0)
            signs.lengths[chunk] = np.sqrt(np.vecdot(centered, centered))
            if tables:
                shares = heights.reshape(len(heights), tables, -1).swapaxes(0, 1)
                signs.tables[:, chunk] = pack_bits(shares > 0)
                if unsure:
                    margins = np.abs(shares)
                    cut = np.sort(margins, axis=2)[:, :, unsure - 1, None]
                    signs.unsure[:, chunk] = pack_bits(margins <= cut)

        workers.map(hash_rows, spans(count, max(64, _CHUNK_VALUES // max(rows.dim, self.nbits))))
        return signs


def _fit_to_corners(rows: Rows, mean: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Iterative quantization: turn the leading axes so that rows lie near corners of the cube."""
    axes = principal_axes(rows, mean, count)
    sample = (rows.unit(rows.sample(4096, seed=1)) - mean) @ axes
    rotation = np.linalg.qr(rng.standard_normal((count, count), np.float32))[0]
    for _ in range(_ITQ_ROUNDS):
        left, _, right = np.linalg.svd(sample.T @ np.sign(sample @ rotation))
        rotation = left @ right
    return axes @ rotation
