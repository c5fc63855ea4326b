"""Counting sorts and sums by label."""

import numpy as np

from simcore.kernels.compiler import REORDER, kernel
from simcore.kernels.primitives import address, prefetch


@kernel()
def count_labels(labels: np.ndarray, counts: np.ndarray) -> None:
    for place in range(len(labels)):
        counts[np.uint32(labels[place])] += 1


@kernel()
def place_rows(labels: np.ndarray, per_row: int, cursors: np.ndarray, rows: np.ndarray) -> None:
    """File each row under each of its `per_row` labels; `cursors` says where a label's go."""
    for row in range(len(labels) // per_row):
        for place in range(row * per_row, (row + 1) * per_row):
            label = np.uint32(labels[place])
            rows[cursors[label]] = row
            cursors[label] += 1


@kernel()
def place_pairs(
    left: np.ndarray,
    right: np.ndarray,
    scores: np.ndarray,
    low: int,
    high: int,
    cursors: np.ndarray,
    all_left: np.ndarray,
    all_right: np.ndarray,
    all_scores: np.ndarray,
) -> None:
    """File the pairs with low ≤ left < high under their left rows, keeping their order."""
    for pair in range(len(left)):
        row = np.uint32(left[pair])
        if low <= row < high:
            place = np.uint64(cursors[row])
            cursors[row] += 1
            all_left[place], all_right[place], all_scores[place] = row, right[pair], scores[pair]


@kernel(fastmath=REORDER)
def add_by_label(
    source: np.ndarray,
    positions: np.ndarray,
    inverse_norms: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(labels)):
        if row + 2 < len(labels):
            prefetch(address(source, positions[row + 2]), source.strides[0])
        values, total, weight = source[positions[row]], sums[labels[row]], inverse_norms[row]
        for column in range(len(total)):
            total[column] += values[column] * weight
