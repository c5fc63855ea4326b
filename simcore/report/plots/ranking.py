"""Plain times and memory, a line for each case, for what has no recall."""

import pandas as pd

from simcore.bench.peak import MEGABYTE
from simcore.bench.table import OTHER_JOB, duration
from simcore.report import plot, selection
from simcore.report.plot import Axis, Panel, Plot

_MOST_CASES = 40


def times(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    if rows.empty or rows["quality"].notna().any():
        return None
    inexact = ~rows["proven"] & rows["max_error"].notna()
    errors = rows["max_error"].map(" (±{:.2g})".format).where(inexact, "")
    caption = "Median times."
    if inexact.any():
        caption += " ± is the largest error of a strategy that is not exact."
    return _ranking(rows.assign(label=rows["label"] + errors), "seconds", "Time", caption)


def memory(rows: pd.DataFrame) -> Plot | None:
    rows = selection.current(rows)
    rows = rows[(rows["job"] == OTHER_JOB) & (rows["peak_mb"] > 0)]
    if rows.empty:
        return None
    rows = rows.assign(peak=rows["peak_mb"] * MEGABYTE)
    return _ranking(rows, "peak", "Memory", "The bytes that each benchmark reports.")


def _ranking(rows: pd.DataFrame, column: str, title: str, caption: str) -> Plot:
    spell = duration if column == "seconds" else plot.size_in_bytes
    shown = rows.sort_values(column).tail(_MOST_CASES)
    shown = shown.assign(place=range(len(shown)))
    series, ticks = [], []
    for place, one in shown.groupby("place"):
        row = one.iloc[0]
        ticks.append((place, f"{selection.shortened(row['label'])}  {spell(row[column])}"))
        spread = plot.interval(one, column)
        series.append(plot.line("", one, column, "place", label="none", x_range=spread))
    panel = Panel(
        plot.log_axis(title, plot.extent(series, "x"), spell),
        Axis("", (len(shown) - 0.4, -0.6), ticks, unit="names"),
        series,
    )
    if len(shown) < len(rows):
        caption += f" These are the largest {len(shown)} of {len(rows)}; the table has them all."
    kind = "benchmark" if rows["job"].iloc[0] == OTHER_JOB else "strategy"
    caption, size = f"{caption} {selection.machine(rows)}", (10, 2.4 + 0.26 * len(shown))
    return Plot(f"{title} by {kind}", selection.heading(rows), [panel], caption, size)
