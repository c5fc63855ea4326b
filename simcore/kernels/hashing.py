"""Hashing rows by their heights over planes. BLAS would round a row by its place in a batch."""

from typing import NamedTuple

import numpy as np

from simcore.kernels.compiler import helper, kernel
from simcore.kernels.dots import float_dot
from simcore.kernels.intrinsics import address, eight_flags
from simcore.kernels.layout import CUTOFF, FLOATS, SCALE, Side
from simcore.kernels.panels import COLUMNS, ROWS, Stage, pack_panels
from simcore.kernels.tile_ops import float_tile, store_tile

BATCH = 8 * ROWS


class Hashes(NamedTuple):
    """How many bits a table has and how they are made, with the arrays of `Signs` to fill."""

    table_bits: int
    polytopes: bool
    probes: int
    codes: np.ndarray
    lengths: np.ndarray
    tables: np.ndarray
    probing: np.ndarray


class Scratch(NamedTuple):
    centered: np.ndarray
    heights: np.ndarray
    bits: np.ndarray
    packed: np.ndarray
    vertices: np.ndarray
    """[half, rank]: the vertices of each polytope that are nearest to a row."""
    nearness: np.ndarray
    """Their heights; and as a third row, those of the best pairs of them."""


@kernel()
def pack_planes(planes: Side, stage: Stage) -> None:
    pack_panels(planes, FLOATS, planes.ids, np.float32(np.inf), stage)


@helper
def center_row(rows: Side, row: int, center: np.ndarray, out: np.ndarray) -> None:
    values, inverse_norm = rows.source[rows.positions[row]], rows.inverse_norms[row]
    for column in range(len(center)):
        out[column] = values[column] * inverse_norm - center[column]


@helper
def _pack(bits: np.ndarray, out: np.ndarray) -> None:
    """As `np.packbits` does, with zeros after the last."""
    for byte in range(len(bits) >> 3):
        out[byte] = eight_flags(address(bits, 8 * byte))
    for byte in range(len(bits) >> 3, len(out)):
        value = 0
        for bit in range(8 * byte, 8 * byte + 8):
            value = 2 * value + (bits[np.uint64(bit)] if bit < len(bits) else 0)
        out[byte] = value


@helper
def _insert(values: np.ndarray, labels: np.ndarray, value: np.float32, label: int) -> None:
    """Into a list that descends, of which the last is dropped."""
    place = len(values) - 1
    while place and values[place - 1] < value:
        values[place], labels[place] = values[place - 1], labels[place - 1]
        place -= 1
    values[place], labels[place] = value, label


@helper
def _probe_polytopes(heights: np.ndarray, bits: int, scratch: Scratch, keys: np.ndarray) -> None:
    """The keys of a row's best buckets. A key names a vertex of each of two cross-polytopes."""
    vertices, nearness, first, low_bits = scratch.vertices, scratch.nearness, 0, bits // 2
    for place in range(len(keys)):
        keys[place] = vertices[0, place] = vertices[1, place] = 0
        nearness[0, place] = nearness[1, place] = nearness[2, place] = -np.inf
    for half in range(2):
        axes = 1 << (low_bits if half else bits - low_bits) >> 1
        # A height's size with its vertex in the lowest bits, so that one maximum finds both.
        signed, packed, low = heights[first:].view(np.int32), scratch.packed, np.int32(2 * axes - 1)
        for axis in range(axes):
            size = signed[axis] & 0x7FFF_FFFF & ~low
            packed[axis] = size | 2 * axis | (signed[axis] > 0)
        ceiling = np.int32(0x7FFF_FFFF)
        for place in range(min(axes, len(keys))):
            best = np.int32(0)
            for axis in range(axes):
                best = max(best, packed[axis] if packed[axis] < ceiling else np.int32(0))
            vertices[half, place], nearness[half, place] = (
                best & low,
                np.int32(best).view(np.float32),
            )
            ceiling = best
        first += axes
    for a in range(len(keys)):
        for b in range(len(keys) // (a + 1)):
            if nearness[0, a] + nearness[1, b] > nearness[2, -1]:
                key = vertices[0, a] << low_bits | vertices[1, b]
                _insert(nearness[2], keys, nearness[0, a] + nearness[1, b], key)
    for place in range(len(keys)):
        keys[place] = keys[place] if nearness[2, place] > -np.inf else keys[0]


@helper
def _hash_row(heights: np.ndarray, scratch: Scratch, out: Hashes, row: int) -> None:
    bits, width, tables = scratch.bits, out.table_bits, out.tables.shape[1]
    for bit in range(0 if out.polytopes else len(bits)):
        bits[bit] = heights[bit] > 0
    for table in range(tables):
        own = bits[table * width : (table + 1) * width]
        if out.polytopes:
            keys = out.probing[row, table]
            _probe_polytopes(heights[table * (len(heights) // tables) :], width, scratch, keys)
            for bit in range(width):
                own[bit] = keys[0] >> (width - 1 - bit) & 1
        _pack(own, out.tables[row, table])
    _pack(bits, out.codes[row])
    for table in range(tables if out.probes and not out.polytopes else 0):
        margins = heights[table * width : (table + 1) * width]
        marks = out.probing[row, table].view(np.uint8)
        for bit in range(width):
            nearer = 0
            for other in range(width):
                nearer += abs(margins[other]) < abs(margins[bit])
            bits[bit] = nearer < out.probes
        _pack(bits[:width], marks)


@kernel()
def hash_rows(
    rows: Side,
    center: np.ndarray,
    planes: Stage,
    count: int,
    strip: Stage,
    scratch: Scratch,
    out: Hashes,
) -> None:
    """`planes` holds `count` of them, packed. `strip` is this thread's own stage."""
    centered, heights, dim = scratch.centered, scratch.heights, len(center)
    for slot in range(ROWS):
        # A quarter of a centered row's length keeps its heights inside the range of a cosine.
        strip.query_terms[SCALE, slot], strip.query_terms[CUTOFF, slot] = 0.25, np.inf
    staged = address(strip.queries, 0)
    terms = address(strip.query_terms, 0)
    values = address(strip.values, 0)
    masks = address(strip.masks, 0)
    for start in range(0, len(rows.positions), BATCH):
        height = min(BATCH, len(rows.positions) - start)
        for slot in range(height):
            center_row(rows, start + slot, center, centered[slot])
            length = np.sqrt(float_dot(address(centered, slot), address(centered, slot), dim))
            out.lengths[start + slot] = length if rows.inverse_norms[start + slot] > 0 else -1
        for panel in range(len(planes.panels)):
            packed, plane_terms = address(planes.panels, panel), address(planes.corpus_terms, panel)
            for top in range(0, height, ROWS):
                for slot in range(ROWS):
                    strip.queries[slot] = address(centered, min(top + slot, height - 1))
                float_tile(staged, terms, packed, plane_terms, dim, values, masks)
                store_tile(values, address(heights, top) + 4 * panel * COLUMNS, heights.strides[0])
        for slot in range(height):
            _hash_row(heights[slot, :count], scratch, out, start + slot)
