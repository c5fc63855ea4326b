"""Writing each series' name beside it, clear of the other names and of the data."""

import functools
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from simcore.report.plot import Panel, Series

# Lengths here are in ems, so that a small chart is laid out like a large one.
_LINE = 1.22
_NAME_DISTANCES = (0.55, 0.9, 1.5, 2.8, 4.5, 7, 10)
_NOTE_DISTANCES = (0.45, 0.8)
_NOTE_SIZE = 0.8
_COLUMN_GAP = 1.5
_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_MOST_ANCHORS = 12
# What a spot costs for lying outside the axes, on another text, and on a line.
_OUTSIDE, _ON_TEXT, _ON_LINE = 1e6, 1e5, 9


@functools.cache
def ems(text: str, weight: str = "normal") -> tuple[float, float]:
    """A text's width and height, as multiples of its font size."""
    font, lines = FontProperties(size=100, weight=weight), text.split("\n")
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    # Hinting widens small text a little.
    return 1.05 * max(widths) / 100, 1.17 * len(lines)


def column_width(panel: Panel) -> float:
    """The ems that names to the right of the lines need."""
    names = [ems(s.name, _weight(s))[0] for s in panel.series if s.label == "right"]
    return max(names) + _COLUMN_GAP + 0.4 if names else 0


def place(axes: Axes, panel: Panel, points: float, column_points: float) -> None:
    """Write names and notes, once the axes have their final size and limits."""
    _in_column(axes, [series for series in panel.series if series.label == "right"], column_points)
    near = [series for series in panel.series if series.label == "near"]
    noted = [series for series in panel.series if series.notes]
    if not near and not noted:
        return
    room = _Room(axes, panel, points)
    # Short lines have the fewest spots to choose from, so they go first.
    names = [(room.name, series) for series in sorted(near, key=lambda s: (s.hollow, len(s.x)))]
    notes = [(room.note, series) for series in noted]
    # Notes must touch their points, so they choose first, unless the chart is too small for all.
    for write, series in notes + names if axes.bbox.width > 30 * room.em else names + notes:
        write(series)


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


def _in_column(axes: Axes, named: list[Series], points: float) -> None:
    if not named:
        return
    ends = np.array([_pixels(axes, series)[-1] for series in named])
    order = np.argsort(ends[:, 1], kind="stable")
    box, em = axes.bbox, points * axes.figure.dpi / 72
    line = _LINE * max(series.name.count("\n") + 1 for series in named)
    gap = min(line * em, box.height / len(named))
    heights = spread(ends[order, 1], gap, box.y0 + gap / 2, box.y1 - gap / 2)
    x = ends[:, 0].max() + _COLUMN_GAP * em
    for index, y in zip(order, heights, strict=True):
        series, size = named[index], points * gap / (line * em)
        _write(axes, series, series.name, ends[index], np.array([x, y]), size, leader=True)


class _Room:
    """The free space in a panel. Each text tries many spots and takes the one that hides least."""

    def __init__(self, axes: Axes, panel: Panel, points: float) -> None:
        self._axes, self._panel, self._points = axes, panel, points
        self.em = points * axes.figure.dpi / 72
        self._bounds = np.array(axes.bbox.extents)
        edge = panel.x.span[1] if panel.shade_from is None else panel.shade_from
        self._bounds[2] = axes.transData.transform((edge, 1))[0]
        self._traces = [_trace(axes, series) for series in panel.series]
        self._taken = np.empty((0, 4))

    def name(self, series: Series) -> None:
        half = (np.array(ems(series.name, _weight(series))) / 2 + 0.12) * self.em
        anchors = _pixels(self._axes, series)
        if len(anchors) < 4 and series.dash:
            anchors = np.vstack([anchors, *(np.linspace(a, b, 5) for a, b in pairwise(anchors))])
        anchors = anchors[:: -(-len(anchors) // _MOST_ANCHORS)]
        _, anchor, center, distance = self._best(series, anchors, half, _NAME_DISTANCES)
        start = self._take(center, half)
        far = distance > _NAME_DISTANCES[1]
        _write(self._axes, series, series.name, anchor, start, self._points, leader=far)

    def note(self, series: Series) -> None:
        for text, point in zip(series.notes, _pixels(self._axes, series), strict=True):
            half = np.array(ems(text)) / 2 * _NOTE_SIZE * self.em
            cost, _, center, _ = self._best(series, point[None], half, _NOTE_DISTANCES)
            if text and cost < _ON_LINE * (1.5 if len(text) < 5 else 1):
                start, size = self._take(center, half), _NOTE_SIZE * self._points
                _write(self._axes, series, text, point, start, size, weight="normal")

    def _take(self, center: np.ndarray, half: np.ndarray) -> np.ndarray:
        self._taken = np.vstack([self._taken, [*(center - half), *(center + half)]])
        return center - (half[0], 0)

    def _best(
        self, series: Series, points: np.ndarray, half: np.ndarray, reaches: tuple[float, ...]
    ) -> tuple[float, np.ndarray, np.ndarray, float]:
        """The cheapest spot's cost, the point that it is beside, its center and its distance."""
        directions = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
        edge = directions / np.abs(directions).max(axis=1, keepdims=True) * half
        offsets = np.concatenate([edge + reach * self.em * directions for reach in reaches])
        anchors = np.repeat(points, len(offsets), axis=0)
        centers = anchors + np.tile(offsets, (len(points), 1))
        distances = np.tile(np.repeat(reaches, len(_ANGLES)), len(points))
        low, high = centers - half, centers + half

        outside = np.maximum(self._bounds[:2] - low, high - self._bounds[2:]).max(axis=1)
        cost = distances + _OUTSIDE * np.clip(outside, 0, None)
        overlaps = (low[:, None] < self._taken[:, 2:] + 2) & (
            high[:, None] > self._taken[:, :2] - 2
        )
        cost += _ON_TEXT * overlaps.all(axis=2).sum(axis=1)
        for other, trace in zip(self._panel.series, self._traces, strict=True):
            apart = (np.abs(trace - centers[:, None]) - half).max(axis=2).min(axis=1) / self.em
            cost += (apart < 0.2) * (2 if other.faint else _ON_LINE)
            if other.color != series.color and other.shape:
                # A name as near to another family as to its own could be read as that one's.
                cost += np.maximum(0, 2 - apart) * (0.5 if other.faint else 1)
        best = int(cost.argmin())
        return cost[best], anchors[best], centers[best], distances[best]


def _write(
    axes: Axes,
    series: Series,
    text: str,
    anchor: np.ndarray,
    start: np.ndarray,
    points: float,
    leader: bool = False,
    weight: str | None = None,
) -> None:
    """Write `text` from `start`, with a thin line back to its point if `leader`."""
    line: dict[str, Any] = {"arrowstyle": "-", "color": series.color, "lw": 0.6, "alpha": 0.6}
    line |= {"shrinkB": points / 2, "relpos": (0 if series.label == "right" else 0.5, 0.5)}
    written = axes.annotate(
        text,
        tuple(axes.transData.inverted().transform(anchor)),
        tuple((start - anchor) * 72 / axes.figure.dpi),
        textcoords="offset points",
        va="center",
        size=points,
        weight=weight or _weight(series),
        # Darker than the line, since thin letters in a light color are hard to read.
        color=tuple(0.75 * np.array(to_rgb(series.color))),
        arrowprops=line if leader else None,
        annotation_clip=False,
        parse_math=False,
        zorder=5,
    )
    written.set_in_layout(False)


def _weight(series: Series) -> str:
    return "normal" if series.hollow or not series.shape else "bold"


def _pixels(axes: Axes, series: Series) -> np.ndarray:
    return axes.transData.transform(np.column_stack([series.x, series.y]))


def _trace(axes: Axes, series: Series) -> np.ndarray:
    """Pixels all along what a series draws."""
    points = _pixels(axes, series)
    strokes = list(pairwise(points)) if series.dash else []
    if series.x_range:
        ends = (
            axes.transData.transform(np.column_stack([end, series.y])) for end in series.x_range
        )
        strokes += zip(*ends, strict=True)
    along = [np.linspace(a, b, 2 + int(np.hypot(*(b - a)) / 5)) for a, b in strokes]
    # A marker is wider than its point.
    rims = [points + step for step in ((3, 0), (-3, 0), (0, 3), (0, -3))] if series.shape else []
    return np.vstack([points, *along, *rims])
