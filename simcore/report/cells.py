"""The columns of the results table as people read them, in the terminal and on the page."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from simcore.bench.table import duration
from simcore.report.selection import printable


class Column(NamedTuple):
    title: str
    source: str  # The column of the table that it shows and sorts by.
    spell: Callable[[Any], str]
    numeric: bool = True

    def text(self, row: Any) -> str:
        return "" if pd.isna(getattr(row, self.source)) else self.spell(row)


def _time_interval(row: Any) -> str:
    return f"±{(row.seconds_high - row.seconds_low) / 2 / row.seconds:.0%}"


def _recall(row: Any) -> str:
    spread = (row.recall_high - row.recall_low) / 2
    # Figure spaces are as wide as digits, and keep the column in line.
    return f"{row.recall:.4f}" + (f" ±{spread:.4f}" if spread >= 0.00005 else "\u2007" * 8)


_COLUMNS = [
    Column("strategy", "label", lambda row: printable(row.label), numeric=False),
    Column("n", "n", lambda row: f"{row.n:,}"),
    Column("threads", "threads", lambda row: str(row.threads)),
    Column("workers", "workers", lambda row: str(row.workers)),
    Column("time", "seconds", lambda row: duration(row.seconds)),
    Column("noise", "seconds_high", _time_interval),
    Column("recall", "recall", _recall),
    Column("precision", "precision", lambda row: f"{row.precision:.4f}"),
    Column("peak MB", "peak_mb", lambda row: f"{row.peak_mb:,.1f}"),
    Column("max error", "max_error", lambda row: f"{row.max_error:.2g}"),
    Column("calls", "repeats", lambda row: str(row.repeats)),
    Column("warm-up", "warmup_seconds", lambda row: duration(row.warmup_seconds)),
]
_ONLY_IF_VARIED = ("threads", "workers")


def columns(rows: pd.DataFrame) -> list[Column]:
    """The columns that have something to say about these rows."""
    return [
        column
        for column in _COLUMNS
        if rows[column.source].nunique() > (column.source in _ONLY_IF_VARIED)
    ]


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that ran, with the largest size first and the fastest first."""
    return rows[rows["status"] == "ok"].sort_values(["n", "seconds"], ascending=[False, True])


def failures(rows: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Status, cases and reason, with the cases that share a reason on one line."""
    lines = []
    failed = rows[rows["status"] != "ok"]
    for (status, reason), cases in failed.groupby(["status", "reason"], sort=False):
        names = [
            f"{label} at n = {', '.join(f'{n:,}' for n in sorted(set(sizes)))}"
            for label, sizes in cases.groupby("label", sort=False)["n"]
        ]
        lines.append((status, printable("; ".join(names)), printable(reason)))
    return lines
