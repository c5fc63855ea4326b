"""Each metric across the commits of an asv history."""

import numpy as np
import pandas as pd

from simcore.report import plot, selection
from simcore.report.plot import Axis, Panel, Plot

# Column: its title, and whether a change is a ratio or a difference.
_METRICS = {
    "seconds": ("Time", True),
    "recall": ("Recall", False),
    "peak_mb": ("Peak memory", True),
    "precision": ("Precision", False),
    "max_error": ("Largest error", False),
    "index_bytes": ("Index size", True),
    "buckets_used": ("Buckets used", True),
    "bucket_mean": ("Mean bucket", True),
    "bucket_largest": ("Largest bucket", True),
}
_CASE = ["strategy", "threads", "workers"]
_MOST_TICKS = 4


def history(rows: pd.DataFrame) -> Plot | None:
    rows = rows[(rows["source"] == "asv") & (rows["status"] == "ok")]
    rows = rows.sort_values("date", kind="stable")
    commits = list(rows["commit"].unique())
    if len(commits) < 2:
        return None
    rows = rows[rows["n"] == rows.groupby(_CASE)["n"].transform("max")]
    rows = rows.assign(place=rows["commit"].map(commits.index))
    marked = np.unique(np.linspace(0, len(commits) - 1, _MOST_TICKS).round().astype(int))
    margin = 0.06 * (len(commits) - 1)
    span = (-margin, len(commits) - 1 + margin)
    x = Axis("", span, [(place, commits[place][:7]) for place in marked])

    panels = [
        _panel(rows.dropna(subset=column), x, column, title, is_ratio)
        for column, (title, is_ratio) in _METRICS.items()
        if (rows[column] > 0).any()
    ]
    caption = (
        "A line for each spec at its largest size, as the change since it was first measured. "
        "Commits run from the oldest to the newest."
    )
    size = (12, 1.8 + 3 * -(-len(panels) // 3))
    return Plot("Across commits", selection.heading(rows), panels, caption, size)


def _panel(rows: pd.DataFrame, x: Axis, column: str, title: str, is_ratio: bool) -> Panel:
    rows = rows[rows[column] > 0] if is_ratio else rows
    first = rows.groupby(_CASE)[column].transform("first")
    rows = rows.assign(change=rows[column] / first - 1 if is_ratio else rows[column] - first)
    series = [
        plot.line(case["family"].iloc[0], case, "place", "change")
        for _, case in rows.groupby(_CASE, sort=False)
    ]
    least = 0.1 if is_ratio else 0.01
    low, high = min(-least, rows["change"].min()), max(least, rows["change"].max())
    y = plot.linear_axis("", low, high, "{:+.0%}" if is_ratio else "{:+g}")
    return Panel(x, y, series, title)
