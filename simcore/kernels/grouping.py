"""Counting sorts and sums by label."""

import numpy as np

from simcore.kernels.compiler import kernel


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
    first: int,
    cursors: np.ndarray,
    all_left: np.ndarray,
    all_right: np.ndarray,
    all_scores: np.ndarray,
) -> None:
    """File the pairs with low ≤ left < high under their left rows, keeping their order.

    `first` is added to each left row.
    """
    for pair in range(len(left)):
        row = np.uint32(left[pair])
        if low <= row < high:
            place = np.uint64(cursors[row])
            cursors[row] += 1
            all_left[place], all_right[place], all_scores[place] = (
                first + row,
                right[pair],
                scores[pair],
            )


@kernel()
def add_by_label(
    codes: np.ndarray, scales: np.ndarray, labels: np.ndarray, sums: np.ndarray
) -> None:
    """Add each row's scaled int8 codes to the sum for its label."""
    for row in range(len(labels)):
        values, total, scale = codes[row], sums[labels[row]], scales[row]
        for column in range(len(total)):
            total[column] += np.float32(values[column]) * scale
