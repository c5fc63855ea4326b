"""Each metric across the commits of an asv history."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from simcore.report import plot, selection
from simcore.report.plot import Axis, Panel, Plot, Series

# Column: its title, and whether it is drawn as a ratio to its first value or as it is.
_METRICS = {
    "seconds": ("Time", True),
    "recall": ("Recall", False),
    "peak_mb": ("Peak memory", True),
    "precision": ("Precision", False),
    "max_error": ("Largest error", False),
    "single_seconds": ("Time for one query", True),
    "build_seconds": ("Build time", True),
    "index_bytes": ("Index size", True),
    "pairs_screened": ("Pairs screened", True),
    "words_screened": ("Words screened", True),
    "pairs_rescored": ("Pairs rescored", True),
    "bytes_read": ("Bytes read", True),
    "buckets_used": ("Buckets used", True),
    "bucket_mean": ("Mean bucket", True),
    "bucket_largest": ("Largest bucket", True),
    "value": ("Other tracked values", True),
}
_ALWAYS_DRAWN = ("seconds", "recall", "peak_mb")
# A line is named once it has moved by this ratio, or by this difference.
_RATIO, _DIFFERENCE = 1.1, 0.005
_MOST_NAMED = 5
_LINE = ["case", "n", "threads", "workers", "code"]
_GRAY = "#9aa4af"


def history(rows: pd.DataFrame) -> Plot | None:
    rows = selection.oldest_first(rows[rows["source"] == "asv"])
    commits = {commit: place for place, commit in enumerate(rows["commit"].unique())}
    if len(commits) < 2:
        return None
    failed = (rows["status"] != "ok").sum()
    rows = rows.assign(
        place=rows["commit"].map(commits),
        case=rows["case"].where(rows["case"] != "", rows["label"]),
    )
    resized = _resized(rows)
    margin = 0.04 * (len(commits) - 1)
    ticks = [(place, commit[:7]) for commit, place in commits.items()]
    x = Axis("", (-margin, len(commits) - 1 + margin), ticks, unit="names")

    looks: dict[str, int] = {}
    panels = [panel for column in _METRICS if (panel := _panel(rows, x, column, resized, looks))]
    caption = (
        "Commits run from the oldest to the newest. A line is one case at one size, and those that "
        "moved most are named; a ratio is to the line's first value. Metrics that stood still are "
        "left out."
    )
    if resized:
        at = ", ".join(dict.fromkeys(commit[:7] for commit in resized.values()))
        caption += f" The sizes changed at {at}, so lines end there: the two sides do not compare."
    if failed:
        caption += f" Not drawn: {selection.counted(failed, 'failure')}."
    caption += f" {selection.machine(rows)}"
    size = (10, 1.6 + 2.5 * len(panels))
    heading = selection.heading(rows)
    return Plot("Across commits", heading, panels, caption, size, stacked=True) if panels else None


def _resized(rows: pd.DataFrame) -> dict[str, str]:
    """For each case, a commit at which it shared no size with the commit before."""
    found = {}
    for case, part in rows.groupby("case") if rows["n"].nunique() > 1 else ():
        sizes = part.groupby("commit", sort=False)["n"].agg(set)
        for (_, before), (commit, after) in pairwise(sizes.items()):
            if not before & after:
                found[case] = commit
    return found


def _panel(
    rows: pd.DataFrame, x: Axis, column: str, resized: dict[str, str], looks: dict[str, int]
) -> Panel | None:
    """`looks` numbers the named lines, so that each is drawn alike in every panel."""
    title, is_ratio = _METRICS[column]
    rows = rows[rows[column] > 0] if is_ratio else rows.dropna(subset=column)
    lines = []
    for _, part in rows.groupby(_LINE, sort=False):
        values = part[column].to_numpy()
        if is_ratio:
            values = values / values[0]
            moved = np.ptp(np.log(values)) / np.log(_RATIO)
        else:
            moved = np.ptp(values) / _DIFFERENCE
        if not is_ratio and part["case"].iloc[0] in resized:
            # Its own values may stand still on both sides of a collapse.
            moved = np.ptp(rows.loc[rows["case"] == part["case"].iloc[0], column]) / _DIFFERENCE
        lines.append((moved, part, values))
    lines.sort(key=lambda line: -line[0])
    if not lines or (lines[0][0] < 1 and column not in _ALWAYS_DRAWN):
        return None

    series = []
    for rank, (moved, part, values) in enumerate(lines):
        row = part.iloc[-1]
        name = selection.shortened(row["case"]) + (f", n = {row['n']:,}" if row["n"] else "")
        line = Series(name, part["place"].to_numpy(float), values, _GRAY, faint=True, label="none")
        if moved >= 1 and rank < _MOST_NAMED:
            look = plot.numbered(looks.setdefault(name, len(looks)))
            line = replace(line, **look, faint=False, label="legend", hover=plot.hover(part))
        elif len(part) == 1:
            line = replace(line, shape="circle", hover=plot.hover(part))
        series.append(line)
    values = plot.extent(series, "y")
    if is_ratio:
        y = plot.log_axis("", values, "{:g}×".format)
    else:
        y = plot.linear_axis("", min(values.min(), max(0, values.max() - 0.02)), values.max() or 1)
    return Panel(x, y, series[::-1], title)
