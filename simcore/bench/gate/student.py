"""Student's t distribution. scipy has it, but would make the gate's install five times as large."""

import functools
import math


@functools.cache
def t_quantile(probability: float, freedom: int) -> float:
    """The value that t with `freedom` degrees stays below with this probability, from 0.5 up."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        if _central_mass(angle, freedom) < 2 * probability - 1:
            low = angle
        else:
            high = angle
    return math.sqrt(freedom) * math.tan(low)


def _central_mass(angle: float, freedom: int) -> float:
    """The chance that |t| < sqrt(freedom) tan(angle): a finite series in the angle's cosine."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, total = cosine**odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
