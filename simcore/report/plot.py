"""A chart as plain data, which both the picture and the web page are drawn from."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
import pandas as pd

from simcore.bench.table import duration
from simcore.report import selection

INK, MUTED, GRID, SHADE = "#1f2328", "#656d76", "#e6e9ed", "#f1f4f8"

# From the palettes that Okabe and Ito, and Paul Tol, made for color-blind readers. No palette
# tells this many apart, so the shape, the dashes of a peer and a label beside the line do too.
_FAMILIES = {
    "auto": ("#000000", "star"),
    "simd": ("#0072B2", "diamond"),
    "graph": ("#117733", "hexagon"),
    "cells": ("#009E73", "circle"),
    "lsh": ("#D55E00", "square"),
    "buckets": ("#E69F00", "triangle-up"),
    "chunked": ("#56B4E9", "pentagon"),
    "matmul": ("#999933", "triangle-down"),
    "half": ("#999999", "x"),
    "loops": ("#555555", "cross"),
    "torch": ("#CC79A7", "hexagon"),
    "faiss-flat": ("#332288", "diamond"),
    "faiss-lsh": ("#882255", "square"),
    "faiss-ivfpq": ("#AA4499", "circle"),
    "faiss-hnsw": ("#CC6677", "triangle-down"),
    "pynndescent": ("#004488", "pentagon"),
    "usearch": ("#44AA99", "triangle-up"),
    "rabitq-symqg": ("#EE3377", "pentagon"),
    "rabitq-ivf": ("#663333", "cross"),
    "numpy": ("#555555", "square"),
    "sklearn": ("#997700", "hexagon"),
    "sentence-transformers": ("#6699CC", "circle"),
}
_OTHER_COLORS = ("#EE3377", "#994455", "#EE7733", "#0099AA", "#663333", "#225555")
# For lines that are not families. Neighbors differ in lightness, for print in gray.
COLORS = ("#D55E00", "#332288", "#009E73", "#000000", "#CC79A7", "#0072B2", "#997700", "#882255")
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "pentagon")
DASHES = ("solid", "dash", "dot", "dashdot")

# The marks in each decade of a log axis, by how many decades it spans.
_STEPS = ((1, (1, 1.5, 2, 3, 5, 7)), (3.2, (1, 2, 5)), (4.5, (1, 3)), (math.inf, (1,)))

Ticks = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class Axis:
    title: str
    span: tuple[float, float]  # From the origin's end, so a falling span turns the axis over.
    ticks: Ticks
    log: bool = False
    # How the page marks it after a zoom. "names" keeps the ticks as they are.
    unit: Literal["", "seconds", "bytes", "percent", "nines", "names"] = ""


@dataclass(frozen=True)
class Series:
    name: str
    x: np.ndarray
    y: np.ndarray
    color: str
    shape: str | None = None
    dash: str | None = "solid"  # None draws no line.
    hollow: bool = False
    faint: bool = False
    # Where its name is written: beside the line, in a column to its right, or in the legend.
    label: Literal["near", "right", "legend", "none"] = "legend"
    hover: Sequence[str] = ()
    x_range: tuple[np.ndarray, np.ndarray] | None = None
    y_range: tuple[np.ndarray, np.ndarray] | None = None
    fill: bool = False  # Shade `y_range` in place of drawing error bars.
    arrow: bool = False  # An arrow from its first point to its last, in place of a line.
    notes: Sequence[str] = ()  # Written small beside each point, where there is room.


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    series: list[Series]
    title: str = ""
    shade_from: float | None = None  # The panel is shaded from this x to its right edge.
    shared_hover: bool = False  # Pointing at an x shows every line, since lines may coincide.


@dataclass(frozen=True)
class Plot:
    title: str
    subtitle: str
    panels: list[Panel]
    caption: str = ""
    size: tuple[float, float] = field(default=(10.0, 6.0))  # Inches.
    stacked: bool = False  # Panels go one above another.


def style(rows: pd.DataFrame, variant: int = 0) -> dict[str, Any]:
    """How a family is drawn, in every chart. Variants of it differ in shape and dashes."""
    family, peer = rows["family"].iloc[0], bool(rows["peer"].iloc[0])
    code = zlib.crc32(family.encode())
    other = _OTHER_COLORS[code % len(_OTHER_COLORS)], SHAPES[code % len(SHAPES)]
    color, shape = _FAMILIES.get(family, other)
    shapes = [shape, *(each for each in SHAPES if each != shape)]
    dash = DASHES[(peer + variant + variant // len(shapes)) % len(DASHES)]
    return {"color": color, "shape": shapes[variant % len(shapes)], "dash": dash, "hollow": peer}


def line(name: str, rows: pd.DataFrame, x: str, y: str, variant: int = 0, **look: Any) -> Series:
    """One column against another, with error bars where the table has an interval."""
    rows = rows.dropna(subset=[x, y]).sort_values(x)
    look = style(rows, variant) | {"y_range": interval(rows, y), "hover": hover(rows)} | look
    return Series(name, rows[x].to_numpy(float), rows[y].to_numpy(float), **look)


def numbered(place: int) -> dict[str, Any]:
    """How to draw the nth of some lines that are not families."""
    lap, place = divmod(place, len(COLORS))
    return {"color": COLORS[place], "shape": SHAPES[(place + lap) % len(SHAPES)]}


def interval(rows: pd.DataFrame, column: str) -> tuple[np.ndarray, np.ndarray] | None:
    if f"{column}_low" not in rows:
        return None
    values = rows[column].to_numpy(float)
    low, high = (rows[f"{column}_{end}"].to_numpy(float) for end in ("low", "high"))
    return np.fmin(low, values), np.fmax(high, values)


def hover(rows: pd.DataFrame) -> list[str]:
    described = ("label", "job", "n", "queries", "threads", "workers", "source", "commit")
    columns = {name: rows[name].tolist() for name in (*described, *_HOVERED)}
    cases = zip(*columns.values(), strict=True)
    return [_hover(SimpleNamespace(**dict(zip(columns, case, strict=True)))) for case in cases]


def _hover(row: Any) -> str:
    figures = [
        spell(value) for name, spell in _HOVERED.items() if pd.notna(value := getattr(row, name))
    ]
    if row.job == "query" and pd.notna(row.seconds):
        figures[0] = f"{row.queries / row.seconds:,.0f} queries/s"
    where = [
        row.n and f"n = {row.n:,}",
        row.threads and selection.setting(row),
        row.source == "asv" and f"commit {row.commit[:7]}",
    ]
    lines = [[selection.shortened(row.label)], figures[:2], figures[2:], where]
    return "\n".join(filter(None, (", ".join(filter(None, line)) for line in lines)))


def extent(series: Sequence[Series], axis: Literal["x", "y"]) -> np.ndarray:
    """Every value that these series draw along an axis."""
    parts = [[getattr(each, axis), *(getattr(each, f"{axis}_range") or ())] for each in series]
    return np.concatenate([values for part in parts for values in part])


def short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.3g}{suffix}"
    return f"{value:g}"


def size_in_bytes(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= 0.9995 * scale:
            return f"{size / scale:.3g} {unit}"
    return f"{size:.0f} B"


_HOVERED: dict[str, Callable[[float], str]] = {
    "seconds": duration,
    "recall": "recall {:.4f}".format,
    "value": "{:.4g}".format,
    "build_seconds": lambda seconds: f"built in {duration(seconds)}",
    "index_bytes": lambda size: f"index {size_in_bytes(size)}",
    "peak_mb": lambda size: f"peak memory {size_in_bytes(size * 1e6)}",
}


def log_axis(
    title: str, values: np.ndarray, spell: Callable[[float], str] = short, falling: bool = False
) -> Axis:
    positive = values[values > 0]
    low, high = (positive.min(), positive.max()) if len(positive) else (1.0, 1.0)
    margin = max(1.1, (high / low) ** 0.06, math.sqrt(3 * low / high))
    low, high = low / margin, high * margin
    decades = math.log10(high / low)
    steps = next(steps for widest, steps in _STEPS if decades < widest)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    marks = [step * 10.0**power for power in powers for step in steps]
    ticks = [(mark, spell(mark)) for mark in marks if low <= mark <= high]
    unit: Any = {duration: "seconds", size_in_bytes: "bytes"}.get(spell, "")
    return Axis(title, (high, low) if falling else (low, high), ticks, True, unit)


def measured_axis(title: str, values: np.ndarray, spell: Callable[[float], str] = short) -> Axis:
    """A log axis marked at the values that were measured."""
    marks = np.unique(values)
    whole = max(marks[-1] / marks[0], 2.0)
    span = (marks[0] / whole**0.05, marks[-1] * whole**0.05)
    return Axis(title, span, [(mark, spell(mark)) for mark in marks], log=True)


def linear_axis(title: str, low: float, high: float, spelling: str = "{:g}") -> Axis:
    from matplotlib.ticker import MaxNLocator

    margin = 0.04 * (high - low)
    marks = np.round(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high), 10) + 0.0
    ticks = [(mark, spelling.format(mark)) for mark in marks]
    ticks = [tick for tick in ticks if low - margin <= tick[0] <= high + margin]
    return Axis(
        title, (low - margin, high + margin), ticks, unit="percent" if "%" in spelling else ""
    )
