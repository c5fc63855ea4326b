"""Two commits, runs, models or machines side by side: what changed, and whether a front moved."""

from pathlib import Path

from simcore.report import picture
from simcore.report.comparison import sides
from simcore.report.comparison.chart import fronts
from simcore.report.comparison.pairing import Comparison, compare

__all__ = ["Comparison", "chart_gate", "compare", "fronts", "sides"]


def chart_gate(json_text: str, path: Path) -> bool:
    """Draw the fronts in a gate's JSON that changed most. False if it has no recall to draw."""
    comparisons, _ = compare(*sides.of_gate(json_text))
    plot = next(filter(None, map(fronts, comparisons)), None)
    if plot:
        picture.save(plot, path)
    return plot is not None
