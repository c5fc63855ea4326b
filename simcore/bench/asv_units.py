"""How quality is stored in asv, where lower is always better and changes are judged as ratios.

Recall stored as it is would make a loss look like an improvement, and a bare miss rate would
make 0 to 0.000001 an infinite regression. So each figure is a loss plus a small constant.
"""

LOSS_UNIT = "1 + % lost"
ERROR_UNIT = "1e-5 + error"
ERROR_FLOOR = 1e-5


def to_loss(share: float) -> float:
    """A recall or precision as asv tracks it: 1 is perfect, and 4.4 is a recall of 0.966."""
    return round(1 + 100 * (1 - float(share)), 10)


def from_stored(value: float, unit: str) -> float:
    """The figure that a stored value stands for."""
    if unit == LOSS_UNIT:
        return round(1 - (value - 1) / 100, 12)
    if unit == ERROR_UNIT:
        return value - ERROR_FLOOR
    return value
