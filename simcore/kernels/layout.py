"""How the kernels' arguments are laid out in memory. This file needs no compiler."""

import math
from typing import NamedTuple

import numpy as np

BYTES, BITS, FLOATS = range(3)
"""What each 32-bit word of a row holds: four int8 codes, 32 sign bits or one float."""

SCALE, TAIL, OFFSET, CODE_SUM, CUTOFF = range(5)
"""A row's terms. The first four are kept with its codes; the cutoff is the score that it needs."""
TERMS = 5

TAIL_AGREEMENT = 0.6
"""The usual cosine between the parts of two neighbors that lie outside the principal axes."""

RANK, BIN, EMIT = range(3)
"""Where a scan's survivors go: in order into a ranked list, unordered into a bin, or out."""

KEY_LANES = 8
"""A ranked list is a whole number of vectors of this many keys."""
UNLOCKED = -(2**63)
"""Slot 0 of a ranked list is its lock. Both states sort before any key, so it stays put."""


class Side(NamedTuple):
    """Rows in each form that a kernel may need. Those it will not need can be empty."""

    ids: np.ndarray
    """What neighbor lists call each row."""
    source: np.ndarray
    positions: np.ndarray
    inverse_norms: np.ndarray
    words: np.ndarray
    """What the tile reads: uint32 [row, word]. For floats this is `source`, read by position."""
    terms: np.ndarray
    full_words: np.ndarray
    """int8 codes of every dimension, to sieve with where `words` holds only the first few."""
    full_terms: np.ndarray


def aligned(shape: tuple[int, ...], dtype: type | np.dtype) -> np.ndarray:
    """An uninitialized array that starts on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size + 128, np.uint8)
    start = -buffer.ctypes.data % 128
    return buffer[start : start + size].view(dtype).reshape(shape)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that cannot be written to. numba would compile a second kernel for one that can."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view
