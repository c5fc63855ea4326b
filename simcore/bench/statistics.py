"""A median, its interval, and when more samples would add little."""

from collections.abc import Sequence
from statistics import median

# The interval is tight once it lies within about this share of the median.
TIGHT = 0.05
FEWEST_FOR_TIGHT = 5


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the median that assumes no distribution; the range for under 9 samples."""
    if len(samples) < 9:
        return min(samples), max(samples)
    # Imported here: it takes almost half a second.
    from scipy.stats import quantile_test

    low, high = quantile_test(samples).confidence_interval(0.95)
    return float(low), float(high)


def is_tight(samples: Sequence[float]) -> bool:
    if len(samples) < FEWEST_FOR_TIGHT:
        return False
    low, high = median_interval(samples)
    return high - low <= 2 * TIGHT * median(samples)
