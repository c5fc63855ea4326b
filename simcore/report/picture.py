"""Drawing a plot with matplotlib."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from simcore.report import labels
from simcore.report.plot import GRID, INK, MUTED, SHADE, Axis, Panel, Plot, Series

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
_CAPTION_POINTS, _LEGEND_POINTS = 8.5, 9
_EDGE = 0.25  # Inches.


def draw(plot: Plot) -> Figure:
    """Laid out in inches and not by a layout engine, so that labels stay where they were put."""
    width, height = plot.size
    figure = Figure((width, height), dpi=100, facecolor="white")
    FigureCanvasAgg(figure)
    named = {s.name: s for panel in plot.panels for s in panel.series if s.label == "legend"}
    widest = max((labels.size(figure, name, _LEGEND_POINTS)[0] for name in named), default=0)
    columns = max(1, min(len(named), int((width - 2 * _EDGE) / (widest / figure.dpi + 0.7))))
    legend_height = 0.215 * -(-len(named) // columns) + 0.1 * bool(named)
    height += legend_height
    figure.set_size_inches(width, height)

    def write(y: float, text: str, **look: Any) -> None:
        figure.text(_EDGE / width, y / height, text, parse_math=False, **look)

    caption = textwrap.wrap(plot.caption, int(width * 15.2))
    subtitle = textwrap.shorten(plot.subtitle, int(width * 10.5), placeholder="…")
    write(height - 0.42, plot.title, size=16, weight="bold", color=INK)
    write(height - 0.68, subtitle, size=11, color=MUTED)
    write(0.13, "\n".join(caption), size=_CAPTION_POINTS, color=MUTED, va="bottom", linespacing=1.4)
    floor = 0.2 + 0.165 * len(caption)
    if named:
        figure.legend(
            [Line2D([], [], **_look(series)) for series in named.values()],
            [name.replace("$", r"\$") for name in named],
            loc="lower center",
            bbox_to_anchor=(0.5, floor / height),
            ncols=columns,
            frameon=False,
            fontsize=_LEGEND_POINTS,
            handlelength=3,
            borderaxespad=0,
        )

    across = len(plot.panels) if len(plot.panels) <= 4 else 3
    down = -(-len(plot.panels) // across)
    floor += legend_height
    cell_width, cell_height = (width - 2 * _EDGE) / across, (height - 0.9 - floor) / down
    for index, panel in enumerate(plot.panels):
        left, bottom, right, top = _margins(figure, panel)
        x = _EDGE + cell_width * (index % across) + left
        y = floor + cell_height * (down - 1 - index // across) + bottom
        inner = (max(1, cell_width - left - right) / width, (cell_height - bottom - top) / height)
        _draw_panel(figure.add_axes((x / width, y / height, *inner)), panel)
    return figure


def _margins(figure: Figure, panel: Panel) -> tuple[float, float, float, float]:
    """Inches that a panel needs on its left, below it, on its right and above it."""

    def widest(texts: list[str], points: float) -> float:
        return max((labels.size(figure, text, points)[0] for text in texts), default=0) / figure.dpi

    left = widest([text for _, text in panel.y.ticks], 10) + (0.42 if panel.y.title else 0.15)
    # A shaded band holds its own names; otherwise they go past the edge.
    outside = [s.name for s in panel.series if s.label == "right" and panel.shade_from is None]
    right = widest(outside, labels.POINTS) * 1.12 + 0.2
    return left, 0.6 if panel.x.title else 0.4, right, 0.34 if panel.title else 0


def _draw_panel(axes: Axes, panel: Panel) -> None:
    _draw_axis(axes, "x", panel.x)
    _draw_axis(axes, "y", panel.y)
    axes.set_title(panel.title, loc="left", size=11, weight="bold", color=INK)
    axes.grid(color=GRID, linewidth=0.8)
    axes.set_axisbelow(True)
    axes.tick_params(length=0, pad=5, labelsize=10, labelcolor=INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#b8bfc7")
    if panel.shade_from is not None:
        axes.axvspan(panel.shade_from, panel.x.span[1], color=SHADE, linewidth=0, zorder=0.8)
    for series in panel.series:
        _draw_series(axes, series)
    labels.place(axes, panel)


def _draw_axis(axes: Axes, name: str, axis: Axis) -> None:
    axes.set(**{f"{name}scale": "log" if axis.log else "linear"})
    line = getattr(axes, f"{name}axis")
    marks, texts = [mark for mark, _ in axis.ticks], [text for _, text in axis.ticks]
    line.set_ticks(marks, texts, parse_math=False)
    line.set_minor_locator(NullLocator())
    line.set_label_text(axis.title, size=10.5, color=INK)
    line.labelpad = 7
    axes.set(**{f"{name}lim": axis.span})


def _draw_series(axes: Axes, series: Series) -> None:
    bars: dict[str, Any] = {"color": series.color, "alpha": 0.2 if series.faint else 0.45}
    if series.fill and series.y_range:
        axes.fill_between(series.x, *series.y_range, color=series.color, alpha=0.1, linewidth=0)
    elif series.y_range:
        axes.vlines(series.x, *series.y_range, linewidth=1, **bars)
    if series.x_range:
        axes.hlines(series.y, *series.x_range, linewidth=1, **bars)
    layer = 2.1 if series.faint or not series.shape else 3 if series.hollow else 4
    axes.plot(series.x, np.asarray(series.y), zorder=layer, **_look(series))


def _look(series: Series) -> dict[str, Any]:
    marker, scale = _MARKERS.get(series.shape or "", ("none", 0))
    return {
        "color": series.color,
        "linestyle": _LINES[series.dash],
        "linewidth": 1.1 if not series.shape else 1.4 if series.hollow else 2.1,
        "marker": marker,
        "markersize": scale * (4.5 if series.faint else 6.5 if series.hollow else 8),
        "markerfacecolor": "white" if series.hollow else series.color,
        "markeredgecolor": series.color if series.hollow or series.faint else "white",
        "markeredgewidth": 1.3 if series.hollow else 0.7,
        "alpha": 0.4 if series.faint else 1,
    }
