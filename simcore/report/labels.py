"""Writing each series' name beside it, clear of the other names and of the data."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties

from simcore.report.plot import Panel, Series

POINTS = 10
_LINE_PIXELS = 17
_DISTANCES = (9, 22, 40, 65, 100, 150)
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)


def size(figure: Any, text: str, points: float, weight: str = "normal") -> tuple[float, float]:
    """A text's width and height in pixels."""
    font = FontProperties(size=points, weight=weight)
    width, _, _ = figure.canvas.get_renderer().get_text_width_height_descent(text, font, False)
    return width, 1.15 * points * figure.dpi / 72


def place(axes: Axes, panel: Panel) -> None:
    _in_column(axes, panel, [series for series in panel.series if series.label == "right"])
    near = [series for series in panel.series if series.label == "near"]
    if near:
        _beside_lines(axes, panel, near)


def spread(wanted: np.ndarray, gap: float, low: float, high: float) -> np.ndarray:
    """The positions nearest to the ascending `wanted` that are `gap` apart and within bounds."""
    steps = gap * np.arange(len(wanted))
    # With the gaps taken out, this is isotonic regression: pool neighbors that are out of order.
    pools: list[list[float]] = []
    for value in wanted - steps:
        pools.append([value])
        while len(pools) > 1 and np.mean(pools[-2]) > np.mean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    fitted = np.array([np.mean(pool) for pool in pools for _ in pool])
    return np.clip(fitted, low, high - steps[-1]) + steps


def _in_column(axes: Axes, panel: Panel, named: list[Series]) -> None:
    if not named:
        return
    ends = np.array([_pixels(axes, series)[-1] for series in named])
    order = np.argsort(ends[:, 1], kind="stable")
    box = axes.bbox
    gap = min(_LINE_PIXELS, (box.height - 16) / len(named))
    heights = spread(ends[order, 1], gap, box.y0 + 9, box.y1 - 7)
    x = ends[:, 0].max() + (30 if panel.shade_from is None else 24)
    for index, y in zip(order, heights, strict=True):
        corner = np.array([x, y])
        _write(axes, named[index], ends[index], corner, True, POINTS * gap / _LINE_PIXELS)


def _beside_lines(axes: Axes, panel: Panel, named: list[Series]) -> None:
    """Try many spots around each line's points, and take the one that hides the least."""
    x0, y0, x1, y1 = axes.bbox.extents
    if panel.shade_from is not None:
        x1 = axes.transData.transform((panel.shade_from, 1))[0]
    traces = [_trace(axes, series) for series in panel.series]
    taken = np.empty((0, 4))
    # Short lines have the fewest spots to choose from, so they go first.
    for series in sorted(named, key=lambda each: (each.hollow, len(each.x))):
        half = np.array(size(axes.figure, series.name, POINTS, _weight(series))) / 2 + 2
        points = _pixels(axes, series)
        directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
        reach = directions / np.abs(directions).max(axis=1, keepdims=True) * half
        offsets = np.concatenate([reach + distance * directions for distance in _DISTANCES])
        anchors = np.repeat(points, len(offsets), axis=0)
        centers = anchors + np.tile(offsets, (len(points), 1))
        distances = np.tile(np.repeat(_DISTANCES, len(_ANGLES)), len(points))
        low, high = centers - half, centers + half

        cost = distances.astype(float)
        cost += 1e6 * ((low < (x0, y0)) | (high > (x1, y1))).any(axis=1)
        overlaps = (low[:, None] < taken[:, 2:] + 2) & (high[:, None] > taken[:, :2] - 2)
        cost += 1e5 * overlaps.all(axis=2).sum(axis=1)
        for other, trace in zip(panel.series, traces, strict=True):
            apart = (np.abs(trace - centers[:, None]) - half).max(axis=2).min(axis=1)
            cost += (apart < 4) * (25 if other.faint else 120)
            if other.color != series.color and other.shape:
                # A name as near to another family as to its own could be read as that one's.
                cost += np.maximum(0, 30 - apart) * (0.5 if other.faint else 1)
        best = int(cost.argmin())
        taken = np.vstack([taken, [*low[best], *high[best]]])
        start = centers[best] - (half[0] - 2, 0)
        _write(axes, series, anchors[best], start, distances[best] > _DISTANCES[0], POINTS)


def _write(
    axes: Axes, series: Series, anchor: np.ndarray, start: np.ndarray, leader: bool, points: float
) -> None:
    """Write the name from `start`, with a thin line back to its point if `leader`."""
    line = {"arrowstyle": "-", "color": series.color, "lw": 0.6, "alpha": 0.6, "shrinkB": 5}
    if series.label == "right":
        line["relpos"] = (0, 0.5)
    axes.annotate(
        series.name,
        tuple(axes.transData.inverted().transform(anchor)),
        tuple((start - anchor) * 72 / axes.figure.dpi),
        textcoords="offset points",
        va="center",
        size=points,
        weight=_weight(series),
        # Darker than the line, since thin letters in a light color are hard to read.
        color=tuple(0.82 * np.array(to_rgb(series.color))),
        arrowprops=line if leader else None,
        annotation_clip=False,
        parse_math=False,
        zorder=5,
    )


def _weight(series: Series) -> str:
    return "normal" if series.hollow else "bold"


def _pixels(axes: Axes, series: Series) -> np.ndarray:
    return axes.transData.transform(np.column_stack([series.x, series.y]))


def _trace(axes: Axes, series: Series) -> np.ndarray:
    """Pixels all along what a series draws."""
    points = _pixels(axes, series)
    strokes = list(pairwise(points)) if series.dash else []
    bars = [[(end, series.y) for end in series.x_range]] if series.x_range else []
    bars += [[(series.x, end) for end in series.y_range]] if series.y_range else []
    for ends in bars:
        low, high = (axes.transData.transform(np.column_stack(end)) for end in ends)
        strokes += zip(low, high, strict=True)
    along = [np.linspace(a, b, 2 + int(np.hypot(*(b - a)) / 5)) for a, b in strokes]
    return np.vstack([points, *along])
