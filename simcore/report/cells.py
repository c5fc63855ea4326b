"""The columns of the results table as people read them, in the terminal and on the page."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from simcore.bench.table import OTHER_JOB, duration
from simcore.report.plot import size_in_bytes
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


def _plain(title: str, source: str, spell: Callable[[Any], str] = str) -> Column:
    return Column(title, source, lambda row: spell(getattr(row, source)))


_COUNT = "{:,.0f}".format
_COLUMNS = [
    Column("strategy", "label", lambda row: printable(row.label), numeric=False),
    Column("commit", "commit", lambda row: printable(row.commit[:7]), numeric=False),
    _plain("n", "n", _COUNT),
    _plain("threads", "threads"),
    _plain("workers", "workers"),
    _plain("time", "seconds", duration),
    Column("noise", "seconds_high", _time_interval),
    Column("recall", "recall", _recall),
    _plain("batch q/s", "batch_qps", _COUNT),
    _plain("single q/s", "single_qps", _COUNT),
    _plain("single recall", "single_recall", "{:.4f}".format),
    _plain("p50", "p50_seconds", duration),
    _plain("p99", "p99_seconds", duration),
    _plain("build", "build_seconds", duration),
    _plain("repaid after", "repaid_after", _COUNT),
    _plain("precision", "precision", "{:.4f}".format),
    _plain("nbits", "nbits", _COUNT),
    _plain("index", "index_bytes", size_in_bytes),
    _plain("peak MB", "peak_mb", "{:,.1f}".format),
    Column("value", "value", lambda row: printable(f"{row.value:.5g} {row.unit}")),
    _plain("max error", "max_error", "{:.2g}".format),
    _plain("calls", "repeats"),
    _plain("warm-up", "warmup_seconds", duration),
]
_ONLY_IF_VARIED = ("commit", "threads", "workers")


def columns(rows: pd.DataFrame) -> list[Column]:
    """The columns that have something to say about these rows."""
    jobs = set(rows["job"])
    silent = {"n"} if jobs == {OTHER_JOB} else {"seconds"} if jobs == {"query"} else set()
    return [
        column._replace(title="benchmark") if column.source == "label" and "n" in silent else column
        for column in _COLUMNS
        if rows[column.source].nunique() > (column.source in _ONLY_IF_VARIED)
        and column.source not in silent
    ]


def in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that ran, with the largest size first and the fastest first."""
    return rows[rows["status"] == "ok"].sort_values(["n", "seconds"], ascending=[False, True])


def failures(rows: pd.DataFrame) -> list[tuple[str, str, str]]:
    """Status, cases and reason, with the cases that share a reason on one line."""
    lines = []
    failed = rows[rows["status"] != "ok"]
    for (status, reason), cases in failed.groupby(["status", "reason"], sort=False):
        by_sizes: dict[str, list[str]] = {}
        for label, sizes in cases.groupby("label", sort=False)["n"]:
            at = f" at n = {', '.join(map(_COUNT, sorted(set(sizes))))}" if sizes.any() else ""
            by_sizes.setdefault(at, []).append(label)
        names = ". ".join("; ".join(labels) + at for at, labels in by_sizes.items())
        lines.append((status, printable(names), printable(reason)))
    return lines
