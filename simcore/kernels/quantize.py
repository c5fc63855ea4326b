"""Rounding rows to int8, with a bound on what the rounding can do to a score."""

import math
from functools import partial

import numpy as np

from simcore.kernels.compiler import REORDER, helper, kernel
from simcore.kernels.intrinsics import ISA, address, prefetch
from simcore.kernels.layout import CODE_SUM, OFFSET, SCALE, TAIL

LEVELS = ISA.levels
# The usual ratio of a row's rounding error to its length. Any value gives a true bound.
_ERROR_RATIO = 1 / LEVELS


# An int16 sum takes two codes from each of a run of words. For the shifted codes c and the query's
# q, it is c·q + shift·Σq. A limit on each group's length and one on its sum keep that in range.
_RUN = ISA.short_dots.run if ISA.short_dots else 0
_GROUP_SQUARE = 15_000
_GROUP_LENGTH = math.sqrt(_GROUP_SQUARE) - math.sqrt(2 * _RUN) / 2 - 0.1
_GROUP_SUM = (2**15 - 1 - _GROUP_SQUARE) / max(1, ISA.shift) - _RUN - 0.1


@partial(helper, fastmath=REORDER)
def _least_safe_scale(values: np.ndarray, inverse_norm: np.float32, mean: np.ndarray) -> np.float32:
    most_square = most_sum = np.float32(0)
    for start in range(0, len(mean), 4 * _RUN):
        for half in range(2):
            square = total = np.float32(0)
            for place in range(2 * _RUN):
                column = np.uint64(start + 2 * half + place + place // 2 * 2)
                if column < len(mean):
                    centered = values[column] * inverse_norm - mean[column]
                    square, total = square + centered * centered, total + centered
            most_square, most_sum = max(most_square, square), max(most_sum, abs(total))
    return np.float32(max(np.sqrt(most_square) / _GROUP_LENGTH, most_sum / _GROUP_SUM))


@partial(helper, fastmath=REORDER)
def quantize_row(
    values: np.ndarray,
    inverse_norm: np.float32,
    mean: np.ndarray,
    codes: np.ndarray,
    terms: np.ndarray,
) -> tuple[np.float32, np.float32]:
    """Encode y = unit row - mean, and return |y|² and y·mean.

    With e the norm of a row's rounding error, the product of two rows' codes is off by at most
    e_i|y_j| + e_j|y_i| + e_i·e_j. As ab ≤ (a²/r + r·b²)/2 for any r > 0, that is at most
    m_i + m_j, where m = (e²/r + r|y|² + e²)/2 depends on one row alone. m is the row's offset.
    """
    # Non-negative floats order as their bits do, and an integer maximum vectorizes.
    largest_bits, square, along = np.int32(0), np.float32(0), np.float32(0)
    for column in range(len(mean)):
        centered = values[column] * inverse_norm - mean[column]
        largest_bits = max(largest_bits, np.float32(abs(centered)).view(np.int32))
        square += centered * centered
        along += centered * mean[column]
    largest = max(np.int32(largest_bits).view(np.float32), np.float32(1e-15))
    if _RUN:
        largest = max(largest, np.float32(LEVELS) * _least_safe_scale(values, inverse_norm, mean))
    scale, steps = largest / np.float32(LEVELS), np.float32(LEVELS) / largest
    error, code_sum = np.float32(0), np.float32(0)
    for column in range(len(mean)):
        centered = values[column] * inverse_norm - mean[column]
        code = np.rint(centered * steps)
        codes[column] = np.int8(np.int32(code))
        error += (centered - code * scale) * (centered - code * scale)
        code_sum += code
    for column in range(len(mean), len(codes)):
        codes[np.uint64(column)] = 0
    terms[SCALE], terms[TAIL], terms[CODE_SUM] = scale, 0, code_sum
    terms[OFFSET] = (error / _ERROR_RATIO + _ERROR_RATIO * square + error) / 2
    return square, along


@kernel()
def quantize(
    source: np.ndarray,
    positions: np.ndarray,
    inverse_norms: np.ndarray,
    mean: np.ndarray,
    codes: np.ndarray,
    terms: np.ndarray,
    squares: np.ndarray,
    along_mean: np.ndarray,
) -> None:
    for row in range(len(positions)):
        if row + 2 < len(positions):
            prefetch(address(source, positions[row + 2]), source.strides[0])
        squares[row], along_mean[row] = quantize_row(
            source[positions[row]], inverse_norms[row], mean, codes[row], terms[row]
        )
