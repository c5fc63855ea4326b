"""A plot as figures for plotly.js, one for each panel."""

import html
import math
from typing import Any

import numpy as np

from simcore.report.plot import Axis, Panel, Plot, Series


def figures(plot: Plot) -> list[dict[str, Any]]:
    """Data and layouts. The page's script adds what follows its theme, width and zoom."""
    return [_figure(panel, alone=len(plot.panels) == 1) for panel in plot.panels]


def _figure(panel: Panel, alone: bool) -> dict[str, Any]:
    traces = []
    for series in panel.series:
        if series.fill and series.y_range:
            traces.append(_band(series, *series.y_range))
        traces.append(_trace(series))

    layout: dict[str, Any] = {
        "xaxis": _axis(panel.x),
        "yaxis": _axis(panel.y),
        "height": max(480 if alone else 340, 100 + 22 * len(panel.y.ticks)),
        "hovermode": "x unified" if panel.shared_hover else "closest",
    }
    if panel.shade_from is not None:
        band = {"type": "rect", "x0": panel.shade_from, "x1": panel.x.span[1], "y0": 0, "y1": 1}
        layout["shapes"] = [band | {"yref": "paper", "line": {"width": 0}, "layer": "below"}]
    marks = {
        f"{name}axis": {
            "unit": axis.unit,
            "ticks": [(float(at), _text(text)) for at, text in axis.ticks],
        }
        for name, axis in (("x", panel.x), ("y", panel.y))
    }
    return {"title": panel.title, "data": traces, "layout": layout, "marks": marks}


def _axis(axis: Axis) -> dict[str, Any]:
    return {
        "title": {"text": _text(axis.title), "standoff": 10},
        "type": "log" if axis.log else "linear",
        "range": [math.log10(end) if axis.log else float(end) for end in axis.span],
        "zeroline": False,
        "automargin": True,
    }


def _trace(series: Series) -> dict[str, Any]:
    drawn = {"lines": series.dash, "markers": series.shape, "text": series.notes}
    trace = {
        "name": _text(series.name),
        "legendgroup": series.name.partition(" (")[0],
        "x": series.x.tolist(),
        "y": series.y.tolist(),
        "mode": "+".join(mode for mode, on in drawn.items() if on),
        "text": [_text(note) for note in series.notes],
        "textposition": "top center",
        "textfont": {"color": series.color, "size": 11},
        "opacity": 0.45 if series.faint else 1,
        "line": {"color": series.color, "dash": series.dash, "width": 2 if series.shape else 1},
        "marker": {
            "symbol": f"{series.shape}-open" if series.hollow else series.shape,
            "size": 6 if series.faint else 9,
            "color": series.color,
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
    }


def _text(text: str) -> str:
    # plotly reads some HTML in its labels, links included.
    return html.escape(text, quote=False).replace("\n", "<br>")
