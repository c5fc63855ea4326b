"""Speed against recall, and plain times for the jobs that have no recall."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simcore.bench.table import duration
from simcore.report import plot, selection
from simcore.report.plot import Axis, Panel, Plot, Series

# The axis counts nines, which never reach 1. Adding this to the miss rate gives 1 a place.
_FINEST_MISS = 4e-4
_RECALL_TICKS = (0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1)
# Points below this recall are left off when there are better ones: they would take the room.
_WORTH_SHOWING = 0.3


def nines(recall: np.ndarray | float) -> np.ndarray:
    return -np.log10(1 - np.asarray(recall, float) + _FINEST_MISS)


def pareto(rows: pd.DataFrame) -> pd.Series:
    """Which rows no other beats in both time and quality."""
    ordered = rows.sort_values(["seconds", "quality"], ascending=[True, False])
    best_before = ordered["quality"].cummax().shift(fill_value=-1)
    return (ordered["quality"] > best_before).reindex(rows.index)


def speed_recall(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    rows = selection.main_size(rows.dropna(subset="quality"))
    if rows.empty:
        return None
    best = rows.groupby("family")["quality"].transform("max")
    shown = rows[(rows["quality"] >= _WORTH_SHOWING) | (best < _WORTH_SHOWING)]
    exact, approximate = shown[shown["proven"]], shown[~shown["proven"]]

    series = []
    for family, points in approximate.groupby("family", sort=False):
        front = pareto(points)
        if not front.all():
            series.append(_points(family, points[~front], dash=None, faint=True, label="none"))
        series.append(_points(family, points[front], label="near"))

    end = float(nines(1))
    start = min(float(nines(0.9)), float(nines(approximate["quality"].to_numpy()).min(initial=9)))
    width = end - start
    left, band, column = start - 0.07 * width, end + 0.05 * width, end + 0.1 * width
    # The band holds the names, and is as wide as the longest needs.
    share = min(0.45, 0.19 + 0.0066 * max(map(len, exact["label"]), default=0))
    right = left + (band - left) / (1 - share) if len(exact) else band
    ticks = [(float(nines(tick)), f"{tick:g}") for tick in _RECALL_TICKS if nines(tick) >= left]
    if len(exact):
        ticks.append((column, "exact"))
        series = _exact_marks(exact, left, column) + series

    measure = "Recall" if shown["precision"].isna().all() else "Recall, or precision where lower"
    panel = Panel(
        Axis(f"{measure}  (better →)", (left, right), ticks),
        plot.log_axis(
            "Time for the whole job  (faster →)", plot.extent(series, "y"), duration, falling=True
        ),
        series,
        shade_from=band if len(exact) else None,
    )
    caption = _caption(shown, hidden=len(rows) - len(shown))
    return Plot("Speed against recall", selection.heading(rows), [panel], caption, (10, 6.4))


def times(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    if rows.empty or rows["quality"].notna().any():
        return None
    # The text ladder is about its slow rungs, which run at the smallest sizes only.
    ladder = rows["job"].iloc[0] == "text"
    rows = rows[rows["n"] == rows["n"].mode().max()] if ladder else selection.main_size(rows)
    rows = rows.sort_values("seconds").assign(place=range(len(rows)))
    series, ticks = [], []
    for place, one in rows.groupby("place"):
        row = one.iloc[0]
        error = "" if row["proven"] or pd.isna(row["max_error"]) else f" (±{row['max_error']:.2g})"
        ticks.append((place, f"{row['label']}{error}  {duration(row['seconds'])}"))
        spread = plot.interval(one, "seconds")
        series.append(plot.line("", one, "seconds", "place", label="none", x_range=spread))
    panel = Panel(
        plot.log_axis("Time for the whole job", plot.extent(series, "x"), duration),
        Axis("", (len(rows) - 0.4, -0.6), ticks),
        series,
    )
    caption = "Median times. ± is the largest error of a strategy that is not exact."
    size = (10, 2.4 + 0.3 * len(rows))
    return Plot("Time by strategy", selection.heading(rows), [panel], caption, size)


def _points(family: str, rows: pd.DataFrame, **look: object) -> Series:
    rows = rows.sort_values("quality")
    drawn = plot.line(family, rows, "quality", "seconds", 0, **look)
    # The interval is of recall, so it is left off a point that precision has placed.
    spread = [rows[f"recall_{end}"].where(rows["recall"] == drawn.x) for end in ("low", "high")]
    low, high = np.fmin(spread[0], drawn.x), np.fmax(spread[1], drawn.x)
    return replace(drawn, x=nines(drawn.x), x_range=(nines(low), nines(high)))


def _exact_marks(rows: pd.DataFrame, left: float, column: float) -> list[Series]:
    fastest = np.full(2, rows["seconds"].min())
    rule = Series("", np.array([left, column]), fastest, plot.MUTED, dash="dot", label="none")
    marks = [
        plot.line(
            f"{label}  {duration(one['seconds'].iloc[0])}", one, "at", "seconds", label="right"
        )
        for label, one in rows.assign(at=column).sort_values("seconds").groupby("label", sort=False)
    ]
    return [rule, *marks]


def _caption(rows: pd.DataFrame, hidden: int) -> str:
    sentences = ["Each line joins a family's best settings; pale points are its others."]
    if rows["peer"].any():
        sentences.append("Hollow marks are other libraries.")
    if rows["proven"].any():
        sentences.append("Below the dotted line, exact search is faster.")
    sentences.append("Times are medians and include building the index; bars show the uncertainty.")
    if hidden:
        sentences.append(f"Not shown: {selection.counted(hidden, 'setting')} below recall 0.3.")
    return " ".join([*sentences, f"Machine: {rows['machine'].iloc[0]}."])
