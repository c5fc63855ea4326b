"""Drawing a plot with matplotlib."""

import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from simcore.files import atomic
from simcore.report import labels
from simcore.report.plot import GRID, INK, MUTED, SHADE, Axis, Panel, Plot, Series, Ticks

_MARKERS = {
    "circle": ("o", 1.0),
    "square": ("s", 0.9),
    "triangle-up": ("^", 1.1),
    "triangle-down": ("v", 1.1),
    "diamond": ("D", 0.9),
    "pentagon": ("p", 1.15),
    "hexagon": ("h", 1.15),
    "star": ("*", 1.6),
    "cross": ("P", 1.1),
    "x": ("X", 1.1),
}
_LINES = {"solid": "-", "dash": (0, (4, 2)), "dot": (0, (1, 2)), "dashdot": "-.", None: "none"}
_POINTS, _SMALL_POINTS, _CAPTION_POINTS, _LEGEND_POINTS = 10, 7, 8.5, 9
_EDGE, _SMALL_AXES = 0.25, 4.5  # Inches.
_MOST_FOR_NAMES = 0.55  # Of a panel's width.
_MOST_NOTED_WHEN_SMALL = 3
_PNG_DPI = 160


def save(plot: Plot, *paths: Path) -> None:
    """Write the plot to each path, in the format that its ending names."""
    with warnings.catch_warnings():
        # A file's name may have letters that the font lacks. They are drawn as boxes.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = draw(plot)
        for path in paths:
            with atomic(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:] or "png", dpi=_PNG_DPI)


def draw(plot: Plot) -> Figure:
    """Laid out in inches and not by a layout engine, so that labels stay where they were put."""
    width, height = plot.size
    figure = Figure((width, height), dpi=100, facecolor="white")
    FigureCanvasAgg(figure)
    named = _in_legend(plot.panels)
    widest = max((_inches(name, _LEGEND_POINTS) for name in named), default=0)
    columns = max(1, min(len(named), int((width - 2 * _EDGE) / (widest + 0.7))))
    legend_height = 0.215 * -(-len(named) // columns) + 0.1 * bool(named)
    caption = textwrap.wrap(plot.caption, int(width * 15))
    subtitle = textwrap.wrap(plot.subtitle, int(width * 10.5), max_lines=3, placeholder="…")
    head = 0.7 + 0.2 * len(subtitle)
    height += legend_height + 0.165 * max(0, len(caption) - 2) + head - 0.9
    figure.set_size_inches(width, height)

    def write(y: float, text: str, **look: Any) -> None:
        figure.text(_EDGE / width, y / height, text, parse_math=False, **look)

    write(height - 0.42, plot.title, size=16, weight="bold", color=INK)
    write(height - 0.55, "\n".join(subtitle), size=11, color=MUTED, va="top")
    write(0.13, "\n".join(caption), size=_CAPTION_POINTS, color=MUTED, va="bottom", linespacing=1.4)
    floor = 0.2 + 0.165 * len(caption)
    if named:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, floor / height), "ncols": columns}
        _draw_legend(figure, named, _LEGEND_POINTS, borderaxespad=0, **place)

    across = 1 if plot.stacked else len(plot.panels) if len(plot.panels) <= 4 else 3
    down = -(-len(plot.panels) // across)
    floor += legend_height
    cell_width, cell_height = (width - 2 * _EDGE) / across, (height - head - floor) / down
    margins = np.array([_margins(panel) for panel in plot.panels])
    if plot.stacked:
        margins[:, 0] = margins[:, 0].max()
    for index, (panel, (left, bottom, top)) in enumerate(zip(plot.panels, margins, strict=True)):
        x = _EDGE + cell_width * (index % across) + left
        y = floor + cell_height * (down - 1 - index // across) + bottom
        inner = (max(1, cell_width - left - 0.2) / width, (cell_height - bottom - top) / height)
        axes = figure.add_axes((x / width, y / height, *inner))
        _draw_frame(axes, panel, _POINTS)
        _draw_content(axes, panel, _POINTS)
    return figure


def draw_on(panels: Sequence[Panel], targets: Sequence[Axes]) -> Figure:
    """Draw each panel on the caller's axes, in smaller type where they are narrow."""
    figure: Any = targets[0].figure.figure
    small = targets[0].bbox.width / figure.dpi < _SMALL_AXES
    points = _SMALL_POINTS if small else _POINTS
    panels = list(map(_pared, panels)) if small else panels
    for panel, axes in zip(panels, targets, strict=False):
        _draw_frame(axes, panel, points)
    # Names are placed by measuring, so the axes must have their final size first.
    if figure.get_layout_engine():
        figure.draw_without_rendering()
    elif set(figure.axes) <= set(targets) and all(axes.get_subplotspec() for axes in targets):
        figure.tight_layout(pad=0.7)
    for panel, axes in zip(panels, targets, strict=False):
        _draw_content(axes, panel, points)
        if named := _in_legend([panel]):
            _draw_legend(axes, named, 0.85 * points).set_in_layout(False)
    return figure


def _pared(panel: Panel) -> Panel:
    """A crowded speed-recall panel with only its lines and their bare names, for small axes."""
    if sum(bool(series.notes) for series in panel.series) <= _MOST_NOTED_WHEN_SMALL:
        return panel
    bare = [
        replace(series, name=series.name.partition(" ")[0], notes=(), x_range=None, y_range=None)
        for series in panel.series
        if not series.faint
    ]
    return replace(panel, series=bare)


def _inches(text: str, points: float) -> float:
    return labels.ems(text)[0] * points / 72


def _in_legend(panels: Sequence[Panel]) -> dict[str, Series]:
    return {s.name: s for panel in panels for s in panel.series if s.label == "legend"}


def _draw_legend(owner: Any, named: dict[str, Series], points: float, **place: Any) -> Any:
    handles = [Line2D([], [], **_look(series, points / _POINTS)) for series in named.values()]
    names = [name.replace("$", r"\$") for name in named]
    return owner.legend(handles, names, frameon=False, fontsize=points, handlelength=3, **place)


def _margins(panel: Panel) -> tuple[float, float, float]:
    """Inches that a panel needs on its left, below it and above it."""
    left = max((_inches(text, _POINTS) for _, text in panel.y.ticks), default=0)
    left += 0.42 if panel.y.title else 0.15
    return left, 0.6 if panel.x.title else 0.4, 0.34 if panel.title else 0


def _draw_frame(axes: Axes, panel: Panel, points: float) -> None:
    for name, axis in (("x", panel.x), ("y", panel.y)):
        axes.set(**{f"{name}scale": "log" if axis.log else "linear"})
        line = getattr(axes, f"{name}axis")
        _set_ticks(line, axis)
        line.set_minor_locator(NullLocator())
        line.set_label_text(axis.title, size=1.05 * points, color=INK, parse_math=False)
        line.labelpad = points - 3
        axes.set(**{f"{name}lim": axis.span})
    look: dict[str, Any] = {"size": 1.1 * points, "weight": "bold", "color": INK}
    axes.set_title(panel.title, loc="left", parse_math=False, **look)
    axes.grid(color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.tick_params(length=0, pad=points / 2, labelsize=points, labelcolor=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#b8bfc7")


def _set_ticks(line: Any, axis: Axis) -> None:
    marks, texts = [mark for mark, _ in axis.ticks], [text for _, text in axis.ticks]
    line.set_ticks(marks, texts, parse_math=False)


def _draw_content(axes: Axes, panel: Panel, points: float) -> None:
    column_points = _make_room_for_names(axes, panel, points)
    for along, axis in enumerate((panel.x, panel.y)):
        _set_ticks((axes.xaxis, axes.yaxis)[along], _thinned(axes, axis, along, points))
    for series in panel.series:
        _draw_series(axes, series, (points / _POINTS) ** 1.3)
    labels.place(axes, panel, points, column_points)


def _make_room_for_names(axes: Axes, panel: Panel, points: float) -> float:
    """Widen the x axis for the names right of the lines, and return the size at which they fit."""
    needed = labels.column_width(panel) * points * axes.figure.dpi / 72 / axes.bbox.width
    if not needed:
        return points
    share = min(needed, _MOST_FOR_NAMES)
    scale = axes.xaxis.get_transform()
    last = max(series.x[-1] for series in panel.series if series.label == "right")
    start, anchor, end = scale.transform(np.array([panel.x.span[0], last, panel.x.span[1]]))
    end = max(end, start + (anchor - start) / (1 - share))
    right = scale.inverted().transform(np.array([end]))[0]
    axes.set_xlim(right=right)
    if panel.shade_from is None:
        axes.axvspan(panel.x.span[1], right, color=axes.get_facecolor(), linewidth=0, zorder=0.8)
        axes.spines["bottom"].set_bounds(*panel.x.span)
    else:
        axes.axvspan(panel.shade_from, right, color=SHADE, linewidth=0, zorder=0.8)
    return points * share / needed


def _thinned(axes: Axes, axis: Axis, along: int, points: float) -> Axis:
    """The axis with as many ticks as have room: every nth, or for recall, the first listed."""
    em = points * axes.figure.dpi / 72

    def fit(ticks: Ticks) -> bool:
        ticks = sorted(ticks)
        places = np.array([axes.transData.transform((mark, mark))[along] for mark, _ in ticks])
        sizes = np.array([labels.ems(text)[along] + (0.5, 0)[along] for _, text in ticks]) * em
        return bool((2 * np.abs(np.diff(places)) >= sizes[1:] + sizes[:-1]).all())

    kept: list[tuple[float, str]] = []
    if axis.unit == "nines":
        for tick in axis.ticks:
            kept += [tick] if fit([*kept, tick]) else []
    else:
        strides = (sorted(axis.ticks)[::-step] for step in range(1, len(axis.ticks) + 1))
        kept = next(filter(fit, strides), [])
    return replace(axis, ticks=sorted(kept))


def _draw_series(axes: Axes, series: Series, scale: float) -> None:
    if series.arrow:
        start, end = zip(series.x[[0, -1]], series.y[[0, -1]], strict=True)
        look = {"arrowstyle": "-|>", "color": series.color, "shrinkA": 5, "shrinkB": 5}
        axes.annotate("", end, start, arrowprops=look, zorder=4.5)
        return
    bars: dict[str, Any] = {"color": series.color, "alpha": 0.2 if series.faint else 0.45}
    if series.fill and series.y_range:
        axes.fill_between(series.x, *series.y_range, color=series.color, alpha=0.1, linewidth=0)
    elif series.y_range:
        axes.vlines(series.x, *series.y_range, linewidth=scale, **bars)
    if series.x_range:
        axes.hlines(series.y, *series.x_range, linewidth=scale, **bars)
    layer = 2.1 if series.faint or not series.shape else 3 if series.hollow else 4
    axes.plot(series.x, np.asarray(series.y), zorder=layer, **_look(series, scale))


def _look(series: Series, scale: float) -> dict[str, Any]:
    marker, size = _MARKERS.get(series.shape or "", ("none", 0))
    crowded = series.dash and len(series.x) > 30
    return {
        "color": series.color,
        "linestyle": _LINES[series.dash],
        "linewidth": scale * (1.1 if not series.shape else 1.4 if series.hollow else 2.1),
        "marker": marker,
        "markevery": 0.08 if crowded else None,
        "markersize": scale * size * (4.5 if series.faint else 6.5 if series.hollow else 8),
        "markerfacecolor": "white" if series.hollow else series.color,
        "markeredgecolor": series.color if series.hollow or series.faint else "white",
        "markeredgewidth": scale * (1.3 if series.hollow else 0.7),
        "alpha": 0.4 if series.faint else 1,
    }
