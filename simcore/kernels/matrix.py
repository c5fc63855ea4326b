"""Every score of a block of rows, written straight to the matrix and to its mirror image."""

import numpy as np

from simcore.kernels.compiler import kernel
from simcore.kernels.intrinsics import address, lowest_bit, prefetch
from simcore.kernels.layout import FLOATS, Side
from simcore.kernels.panels import (
    COLUMNS,
    ROWS,
    Stage,
    cosine_near_one,
    pack_panels,
    run_tile,
    stage_query,
    word_row,
)
from simcore.kernels.tile_ops import store_tile, store_transposed


@kernel()
def fill_matrix(
    queries: Side,
    corpus: Side,
    kind: int,
    corpus_rows: np.ndarray,
    group: np.ndarray,
    mirror: bool,
    stage: Stage,
    out: np.ndarray,
) -> None:
    """Fill out[start:stop, first:last]; with `mirror`, the upper triangle and its image.

    `corpus_rows` counts from 0 to the number of corpus rows.
    """
    start, stop, first, last = group[0], group[1], group[2], group[3]
    # A cutoff of 1 makes the tile point out the scores that need more care.
    one = np.float32(1 if kind == FLOATS else np.inf)
    panels = pack_panels(corpus, kind, corpus_rows[first:last], one, stage)
    values, masks, stride = stage.values[0], stage.masks, out.strides[0]

    for top in range(start, stop, ROWS):
        height = min(ROWS, stop - top)
        for slot in range(ROWS):
            stage_query(queries, kind, top + min(slot, height - 1), one, stage, slot)
        for panel in range(panels):
            left = first + panel * COLUMNS
            width = min(COLUMNS, last - left)
            if mirror and left + width <= top:
                continue
            for slot in range(height):
                prefetch(address(out, top + slot) + 4 * left, 4 * COLUMNS)
            for column in range(width if mirror else 0):
                prefetch(address(out, left + column) + 4 * (top + ROWS - 1), 1)
            for ahead in range(top + ROWS + panel, min(top + 2 * ROWS, stop), panels):
                words = address(queries.words, word_row(queries, kind, ahead))
                prefetch(words, min(2048, queries.words.strides[0]))
            busy = run_tile(stage, kind, panel, 0)
            for slot in range(height if busy else 0):
                mask = masks[slot]
                while mask:
                    column = lowest_bit(mask)
                    mask &= mask - 1
                    values[slot, column] = cosine_near_one(
                        queries, top + slot, corpus, left + column
                    )
            if height == ROWS and width == COLUMNS:
                store_tile(address(values, 0), address(out, top) + 4 * left, stride)
                if mirror:
                    store_transposed(address(values, 0), address(out, left) + 4 * top, stride)
                continue
            for slot in range(height):
                for column in range(width):
                    out[top + slot, left + column] = values[slot, column]
                    if mirror:
                        out[left + column, top + slot] = values[slot, column]
