"""A plot as figures for plotly.js, one for each panel."""

import html
import math
from typing import Any

import numpy as np

from simcore.report.plot import GRID, INK, SHADE, Axis, Panel, Plot, Series


def figures(plot: Plot) -> list[dict[str, Any]]:
    return [_figure(panel, alone=len(plot.panels) == 1) for panel in plot.panels]


def _figure(panel: Panel, alone: bool) -> dict[str, Any]:
    traces, listed = [], set()
    for series in panel.series:
        if series.fill and series.y_range:
            traces.append(_band(series, *series.y_range))
        in_legend = series.label != "none" and series.name not in listed
        traces.append(_trace(series) | {"showlegend": in_legend})
        if in_legend:
            listed.add(series.name)

    layout: dict[str, Any] = {
        "xaxis": _axis(panel.x),
        "yaxis": _axis(panel.y),
        "title": {"text": _text(panel.title), "x": 0.02, "font": {"size": 14}},
        "height": 520 if alone else 340,
        "margin": {"l": 20, "r": 16, "t": 36 if panel.title else 10, "b": 20},
        "font": {"family": "system-ui, sans-serif", "color": INK},
        "hovermode": "closest",
        "hoverlabel": {"align": "left"},
        "showlegend": alone,
    }
    if panel.shade_from is not None:
        # The legend names the exact strategies, so their band can be narrow here.
        end = 2 * panel.x.ticks[-1][0] - panel.shade_from
        layout["xaxis"]["range"][1] = end
        band = {"type": "rect", "x0": panel.shade_from, "x1": end, "y0": 0, "y1": 1}
        look = {"yref": "paper", "fillcolor": SHADE, "line": {"width": 0}, "layer": "below"}
        layout["shapes"] = [band | look]
    return {"data": traces, "layout": layout}


def _axis(axis: Axis) -> dict[str, Any]:
    return {
        "title": {"text": _text(axis.title), "standoff": 10},
        "type": "log" if axis.log else "linear",
        "range": [math.log10(end) if axis.log else float(end) for end in axis.span],
        "tickvals": [float(mark) for mark, _ in axis.ticks],
        "ticktext": [_text(text) for _, text in axis.ticks],
        "gridcolor": GRID,
        "zeroline": False,
        "automargin": True,
    }


def _trace(series: Series) -> dict[str, Any]:
    modes = [mode for mode, on in (("lines", series.dash), ("markers", series.shape)) if on]
    trace = {
        "name": _text(series.name),
        "legendgroup": series.name,
        "x": series.x.tolist(),
        "y": series.y.tolist(),
        "mode": "+".join(modes),
        "opacity": 0.45 if series.faint else 1,
        "line": {"color": series.color, "dash": series.dash, "width": 2 if series.shape else 1},
        "marker": {
            "symbol": series.shape,
            "size": 6 if series.faint else 9,
            "color": "white" if series.hollow else series.color,
            "line": {"color": series.color, "width": 1.5},
        },
        "hovertext": [_text(text) for text in series.hover],
        "hoverinfo": "text" if series.hover else "skip",
    }
    ranges = (("x", series.x, series.x_range), ("y", series.y, series.y_range))
    for name, values, ends in ranges:
        if ends and not series.fill:
            sizes = {
                "array": (ends[1] - values).tolist(),
                "arrayminus": (values - ends[0]).tolist(),
            }
            trace[f"error_{name}"] = sizes | {"color": series.color, "thickness": 1, "width": 0}
    return trace


def _band(series: Series, low: np.ndarray, high: np.ndarray) -> dict[str, Any]:
    return {
        "x": [*series.x.tolist(), *series.x[::-1].tolist()],
        "y": [*low.tolist(), *high[::-1].tolist()],
        "mode": "none",
        "fill": "toself",
        "fillcolor": series.color,
        "opacity": 0.1,
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _text(text: str) -> str:
    # plotly reads some HTML in its labels, links included.
    return html.escape(text, quote=False).replace("\n", "<br>")
