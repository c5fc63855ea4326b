"""Speed against recall, and what an index costs to build at each recall."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simcore.bench.table import duration
from simcore.report import plot, selection
from simcore.report.plot import Axis, Panel, Plot, Series

# The axis counts nines, which never reach 1. Adding this to the miss rate gives 1 a place.
FINEST_MISS = 4e-4
# Where there is not room for all, the first are kept.
_RECALL_TICKS = (0.9, 0.99, 0.999, 0.5, 1, 0.95, 0, 0.8, 0.98, 0.995)
# Points below this recall are left off when there are better ones: they would take the room.
_WORTH_SHOWING = 0.3
_LONGEST_NOTE = 14


def nines(recall: np.ndarray | float) -> np.ndarray:
    return -np.log10(1 - np.asarray(recall, float) + FINEST_MISS)


def pareto(rows: pd.DataFrame) -> pd.Series:
    """Which rows no other beats in both time and quality."""
    ordered = rows.sort_values(["seconds", "quality"], ascending=[True, False])
    best_before = ordered["quality"].cummax().shift(fill_value=-1)
    return (ordered["quality"] > best_before).reindex(rows.index)


def speed_recall(rows: pd.DataFrame) -> Plot | None:
    return _speed_recall(selection.modes(marked(rows))[0])


def batch_speed_recall(rows: pd.DataFrame) -> Plot | None:
    _, *batch = selection.modes(marked(rows))
    return _speed_recall(*batch) if batch else None


def build(rows: pd.DataFrame) -> Plot | None:
    rows = selection.modes(marked(rows))[0].dropna(subset="build_seconds")
    if rows.empty:
        return None
    rows = worth_showing(rows)
    rows = pd.concat(part[pareto(part)] for _, part in rows.groupby("family", sort=False))
    questions: dict[str, tuple[str, Any]] = {
        "build_seconds": ("How long does it take to build?", duration),
        "index_bytes": ("How large is it?", plot.size_in_bytes),
        "repaid_after": ("After how many queries is it repaid?", plot.short),
    }
    panels = []
    for column, (title, spell) in questions.items():
        families = rows[rows[column] > 0].groupby("family", sort=False)
        if series := [points(str(name), part, column, label="near") for name, part in families]:
            y = plot.log_axis("", plot.extent(series, "y"), spell)
            panels.append(Panel(recall_axis(rows), y, series, title))
    caption = (
        "An index is repaid once its build and its queries, one at a time, have taken less than "
        "numpy's product and partition would. Only each family's best settings are shown. "
    )
    if threads := rows["build_threads"].max():
        caption += f"Built on {selection.counted(threads, 'thread')}, tuning included. "
    caption += selection.machine(rows)
    return Plot("What an index costs", selection.heading(rows), panels, caption, (13, 5.2))


def marked(rows: pd.DataFrame) -> pd.DataFrame:
    """The current rows that have both a time and a recall, on the most threads."""
    return selection.main_setting(selection.succeeded(rows).dropna(subset="quality"))


def worth_showing(rows: pd.DataFrame) -> pd.DataFrame:
    best = rows.groupby("family")["quality"].transform("max")
    return rows[(rows["quality"] >= _WORTH_SHOWING) | (best < _WORTH_SHOWING)]


def with_speed(rows: pd.DataFrame) -> pd.DataFrame:
    """With `speed`, as the y axis shows it: queries a second for an index, and else the time."""
    ends = {"": "", "_low": "_high", "_high": "_low"}
    if rows["job"].iloc[0] != "query":
        return rows.assign(**{f"speed{end}": rows[f"seconds{end}"] for end in ends})
    rates = {
        f"speed{end}": rows["queries"] / rows[f"seconds{other}"] for end, other in ends.items()
    }
    return rows.assign(**rates)


def points(name: str, rows: pd.DataFrame, column: str, **look: Any) -> Series:
    """`column` against recall."""
    drawn = plot.line(name, rows := rows.sort_values("quality"), "quality", column, 0, **look)
    # The interval is of recall, so it is left off a point that precision has placed.
    spread = [rows[f"recall_{end}"].where(rows["recall"] == drawn.x) for end in ("low", "high")]
    low, high = (end.to_numpy() for end in spread)
    reach = nines(np.fmin(low, drawn.x)), nines(np.fmax(high, drawn.x))
    return replace(drawn, x=nines(drawn.x), x_range=reach)


def front(family: str, rows: pd.DataFrame, **look: Any) -> Series:
    """A line through these rows of one family, on which each point says its setting."""
    rows = rows.sort_values("quality")
    given = [_settings(label) for label in rows["label"]]
    full = [_settings(spec) for spec in rows["strategy"]]
    # A label leaves out a default value, which only the full spec has.
    keys = dict.fromkeys(key for each in given for key in each)
    swept = max(keys, key=lambda key: len({each.get(key) for each in full}), default=None)
    notes = []
    for own, whole in zip(given, full, strict=True):
        rest = ",".join(f"{key}={value}" for key, value in own.items() if key != swept)
        value = whole.get(swept or "", "")
        notes.append(f"{value}*" if len(rest) > _LONGEST_NOTE else f"{value} {rest}".strip())
    family += f" ({swept})" if swept else ""
    return points(family, rows, "speed", **{"label": "near", "notes": notes} | look)


def recall_axis(rows: pd.DataFrame) -> Axis:
    end, start = float(nines(1)), float(nines(min(0.9, rows["quality"].min())))
    left, right = start - 0.07 * (end - start), end + 0.05 * (end - start)
    ticks = [(float(nines(tick)), f"{tick:g}") for tick in _RECALL_TICKS if nines(tick) >= left]
    measure = "Recall" if rows["precision"].isna().all() else "Recall, or precision where lower"
    return Axis(f"{measure}  (better →)", (left, right), ticks, unit="nines")


def panel(rows: pd.DataFrame, lines: list[Series], exact: list[Series]) -> Panel:
    """Lines against recall, and the `exact` marks in a band of their own to the right."""
    x, band = recall_axis(rows), None
    if exact:
        left, band = x.span
        column = band + 0.045 * (band - left)
        x = replace(x, span=(left, 2 * column - band), ticks=[(column, "exact"), *x.ticks])
        exact = [replace(mark, x=np.full(len(mark.y), column), x_range=None) for mark in exact]
    values = plot.extent(exact + lines, "y")
    if is_rate := rows["job"].iloc[0] == "query":
        y = plot.log_axis("Queries a second  (faster →)", values)
    else:
        y = plot.log_axis("Time for the whole job  (faster →)", values, duration, falling=True)
    if exact:
        fastest = np.full(2, (max if is_rate else min)(mark.y[0] for mark in exact))
        rule = Series("", np.array([left, column]), fastest, plot.MUTED, dash="dot", label="none")
        exact = [rule, *exact]
    return Panel(x, y, exact + lines, shade_from=band)


def exact_mark(name: str, row: pd.DataFrame, **look: Any) -> Series:
    speed = row["speed"].iloc[0]
    figure = f"{speed:,.0f}/s" if row["job"].iloc[0] == "query" else duration(speed)
    return points(f"{name}  {figure}", row, "speed", label="right", **look)


def _speed_recall(rows: pd.DataFrame) -> Plot | None:
    if rows.empty:
        return None
    shown = with_speed(worth_showing(rows))
    lines = []
    for family, part in shown[~shown["proven"]].groupby("family", sort=False):
        best = pareto(part)
        if not best.all():
            lines.append(points(family, part[~best], "speed", dash=None, faint=True, label="none"))
        lines.append(front(family, part[best]))
    exact = shown[shown["proven"]].sort_values("seconds").groupby("label", sort=False)
    drawn = panel(shown, lines, [exact_mark(label, row) for label, row in exact])
    caption = _caption(shown, hidden=len(rows) - len(shown))
    if any(note.endswith("*") for line in lines for note in line.notes):
        caption = f"* has more settings, which the table gives. {caption}"
    return Plot("Speed against recall", selection.heading(rows), [drawn], caption, (10, 6.4))


def _settings(spec: str) -> dict[str, str]:
    settings = (setting.partition("=") for setting in spec.partition(":")[2].split(","))
    return {key: value for key, _, value in settings if key}


def _caption(rows: pd.DataFrame, hidden: int) -> str:
    if rows["job"].iloc[0] == "embed":
        times = "Times are medians of embedding alone, with no cache and the model loaded."
        return f"Recall is of float32's neighbors. {times} {selection.machine(rows)}"
    sentences = [
        "Each line joins a family's best settings, marked with the value of the parameter in "
        "brackets; pale points are its others."
    ]
    if rows["peer"].any():
        sentences.append("Hollow marks are other libraries.")
    if rows["proven"].any():
        sentences.append("Below the dotted line, exact search is faster.")
    building = "leave out" if rows["job"].iloc[0] == "query" else "include"
    sentences.append(
        f"Times are medians and {building} building the index; bars show the uncertainty."
    )
    if hidden:
        sentences.append(f"Not shown: {selection.counted(hidden, 'setting')} below recall 0.3.")
    return " ".join([*sentences, selection.machine(rows)])
