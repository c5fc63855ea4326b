"""A median, its interval, and when more samples would add little."""

import math
from collections.abc import Sequence
from statistics import median

# The interval is tight once it lies within about this share of the median.
TIGHT = 0.05
FEWEST_FOR_TIGHT = 5


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the median that assumes no distribution; the range for under 9 samples."""
    ordered, count = sorted(samples), len(samples)
    # The median lies below the sample at `rank` when at most `rank` samples fall below it.
    rank = 0
    while 40 * sum(math.comb(count, below) for below in range(rank + 2)) <= 2**count:
        rank += 1
    return ordered[rank], ordered[-1 - rank]


def is_tight(samples: Sequence[float]) -> bool:
    if len(samples) < FEWEST_FOR_TIGHT:
        return False
    low, high = median_interval(samples)
    return high - low <= 2 * TIGHT * median(samples)
