"""How time and memory grow with the corpus, and how time falls with more cores."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from simcore.bench.growth import power
from simcore.bench.peak import MEGABYTE
from simcore.bench.table import duration
from simcore.report import plot, selection
from simcore.report.plot import Panel, Plot

_MOST_LINES = 12
_USEFUL_RECALL = 0.95
# Below this, a peak is a few pages of noise.
_SMALLEST_MB = 0.05
# A slope takes three sizes over a fourfold range, at which a call outweighs its fixed costs.
_FITTED_SIZES, _FITTED_RANGE = 3, 4
_TELLING = {"seconds": 0.005, "peak": 2 * MEGABYTE}
# Slopes that differ by more than this, from step to step or from the theory, have not settled.
_SETTLED = 0.35


def slope(rows: pd.DataFrame, column: str) -> float | None:
    """The power of n that one spec's largest sizes follow, if they show one."""
    rows = rows[rows[column] >= _TELLING[column]].sort_values("n")
    within_range = (rows["n"] * _FITTED_RANGE > rows["n"].max()).sum()
    count = max(_FITTED_SIZES, within_range + 1)
    if len(rows) < count:
        return None
    x, y = np.log(rows[["n", column]].tail(count).to_numpy(float)).T
    fitted = float(np.polyfit(x, y, 1)[0])
    least = (power(rows.iloc[-1]) or 1) if column == "seconds" else 1
    settled = np.ptp(np.diff(y) / np.diff(x)) <= _SETTLED and fitted >= max(0.95, least - _SETTLED)
    return fitted if settled else None


def time_growth(rows: pd.DataFrame) -> Plot | None:
    rows = selection.modes(selection.main_setting(selection.succeeded(rows)))[0]
    what = "all the queries" if (rows["job"] == "query").any() else "the whole job"
    return _growth(rows, "seconds", "Time", f"Time for {what}", duration)


def memory_growth(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    rows = rows[rows["peak_mb"] > _SMALLEST_MB]
    rows = rows.assign(peak=rows["peak_mb"] * MEGABYTE)
    return _growth(rows, "peak", "Memory", "The call's own peak memory", plot.size_in_bytes)


def cores(rows: pd.DataFrame) -> Plot | None:
    rows = selection.succeeded(rows)
    rows = rows.assign(cores=rows["threads"] * rows["workers"].clip(lower=1))
    if len(selection.settings(rows)) < 2:
        return None
    series = []
    specs, caption = _chosen_specs(rows)
    for variant, spec in specs:
        # One line for threads in one process, and one for each size of worker.
        kinds = spec.groupby(spec["threads"].where(spec["workers"] > 0, 0))
        for offset, (threads, part) in enumerate(kinds):
            name = part["label"].iloc[0]
            name += f", workers of {selection.counted(threads, 'thread')}" if threads else ""
            place = _place(part, rows, "cores")
            series.append(plot.line(name, part, "cores", "seconds", variant + offset, label=place))
    panel = Panel(
        plot.measured_axis("Threads in all", plot.extent(series, "x")),
        plot.log_axis("Time for the whole job", plot.extent(series, "y"), duration),
        series,
    )
    return Plot("Time against cores", selection.heading(rows), [panel], f"Median times. {caption}")


def _growth(
    rows: pd.DataFrame, column: str, title: str, axis: str, spell: Callable[[float], str]
) -> Plot | None:
    if rows.empty or rows.groupby("label").size().max() < 2:
        return None
    series = []
    specs, choice = _chosen_specs(rows)
    for variant, spec in specs:
        name = selection.shortened(spec["label"].iloc[0], 40)
        if (fitted := slope(spec, column)) is not None:
            name += f"  slope {fitted:.2f}"
        series.append(plot.line(name, spec, "n", column, variant, label=_place(spec, rows, "n")))
    panel = Panel(
        plot.measured_axis("Rows in the corpus (n)", plot.extent(series, "x"), "{:,.0f}".format),
        plot.log_axis(axis, plot.extent(series, "y"), spell),
        series,
    )
    caption = (
        "A slope is the exponent over a line's three largest sizes: 1 is linear in n, and 2 is "
        "quadratic. A line with fewer sizes, or whose fixed costs still show, has none. "
    )
    return Plot(f"{title} against corpus size", selection.heading(rows), [panel], caption + choice)


def _place(line: pd.DataFrame, rows: pd.DataFrame, x: str) -> str:
    """Where a line's name goes. A leader from an early end to the margin would look like data."""
    return "right" if line[x].max() == rows[x].max() else "near"


def _chosen_specs(rows: pd.DataFrame) -> tuple[list[tuple[int, pd.DataFrame]], str]:
    """Each spec to draw with its number in its family, and the caption's words on the choice."""
    specs = [spec for _, spec in rows.groupby("label", sort=False)]
    caption = selection.machine(rows)
    if len(specs) > _MOST_LINES:
        kinds: dict[tuple[str, bool], pd.DataFrame] = {}
        for spec in sorted(specs, key=_preference):
            kinds.setdefault((spec["family"].iloc[0], spec["proven"].all()), spec)
        drawn = list(kinds.values())[:_MOST_LINES]
        recalls = [
            f"{last['label']} {last['quality']:.3f}"
            for last in map(_largest, drawn)
            if last["quality"] < 1
        ]
        if recalls:
            caption = f"Recall at each line's largest size: {', '.join(recalls)}. {caption}"
        caption = f"{len(drawn)} of {len(specs)} specs are drawn; the table has them all. {caption}"
        specs = drawn
    seen: Counter[str] = Counter()
    numbered = []
    for spec in specs:
        family = spec["family"].iloc[0]
        numbered.append((seen[family], spec))
        seen[family] += 1
    return numbered, caption


def _largest(spec: pd.DataFrame) -> Any:
    return spec.sort_values("n").iloc[-1]


def _preference(spec: pd.DataFrame) -> tuple[float, ...]:
    last = _largest(spec)
    shortfall = np.fmax(0, _USEFUL_RECALL - last["quality"])
    return len(spec) < 2, -last["n"], -len(spec), shortfall, last["seconds"]
