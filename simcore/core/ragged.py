"""Index arithmetic for lists of unequal lengths that lie end to end in one array."""

import numpy as np

from simcore.core.rows import Ints


def starts(lengths: Ints) -> Ints:
    """Where each list begins."""
    return np.cumsum(lengths) - lengths


def ranges(firsts: Ints | int, lengths: Ints) -> Ints:
    """`arange(first, first + length)` for each list, joined."""
    return np.repeat(firsts - starts(lengths), lengths) + np.arange(lengths.sum())
