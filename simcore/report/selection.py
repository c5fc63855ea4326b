"""Which rows of the table can be compared with one another, and what to call them."""

from typing import Any

import pandas as pd

from simcore.bench.table import WORKLOAD

# An exact strategy's scores may be this far off; float32 libraries come within a tenth of it.
_EXACT_ERROR = 1e-4


def workloads(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The table split by the question that its rows answer."""
    return [rows for _, rows in table.groupby(WORKLOAD, dropna=False, sort=False)]


def current(table: pd.DataFrame) -> pd.DataFrame:
    """Without earlier commits: each case of an asv history as it was last measured."""
    case = [*WORKLOAD, "n", "strategy", "threads", "workers"]
    newest_first = table.sort_values("date", ascending=False, kind="stable")
    return newest_first.drop_duplicates(case).sort_index()


def succeeded(rows: pd.DataFrame) -> pd.DataFrame:
    """Current rows with a time, and two more columns: `quality` and `proven`.

    Quality is recall, or precision where that is lower, since returning every pair would otherwise
    win. A proven row claims to be exact, and no measurement says otherwise.
    """
    rows = current(rows)
    rows = rows[(rows["status"] == "ok") & (rows["seconds"] > 0)]
    quality = rows[["recall", "precision"]].min(axis=1)
    proven = rows["exact"] & ~(quality < 1) & ~(rows["max_error"] > _EXACT_ERROR)
    return rows.assign(
        quality=quality, proven=proven, label=rows["label"].map(printable).astype("str")
    )


def settings(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Rows split by the cores that they were given: one process first, the most threads first."""
    ordered = rows.assign(cluster=rows["workers"] > 0).sort_values(
        ["cluster", "workers", "threads"], ascending=[True, False, False], kind="stable"
    )
    return [part for _, part in ordered.groupby(["workers", "threads"], sort=False)]


def main_setting(rows: pd.DataFrame) -> pd.DataFrame:
    return rows if rows.empty else settings(rows)[0]


def main_size(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows at the largest size that has at least half as many cases as any other."""
    if rows.empty:
        return rows
    counts = rows["n"].value_counts()
    return rows[rows["n"] == counts[2 * counts >= counts.max()].index.max()]


def heading(rows: pd.DataFrame) -> str:
    """What these rows have in common: the job, the data and the cores."""
    row = rows.iloc[0]
    job = row["job"]
    if pd.notna(row["k"]):
        job = f"top-{row['k']:.0f}"
    elif pd.notna(row["threshold"]):
        job = f"pairs ≥ {row['threshold']:g}"
    parts = [f"{job} on {printable(row['dataset'])}"]
    if rows["n"].nunique() == 1:
        parts.append(f"{row['n']:,} × {row['dim']}" if row["dim"] else f"n = {row['n']:,}")
    if row["queries"]:
        parts.append(f"{row['queries']:,} queries")
    if row["threads"] and len(settings(rows)) == 1:
        parts.append(setting(row))
    return ", ".join(parts)


def setting(row: Any) -> str:
    threads = counted(row.threads, "thread")
    return f"{counted(row.workers, 'worker')} of {threads}" if row.workers else threads


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold control characters, which a terminal obeys and SVG forbids."""
    return "".join(char if char.isprintable() else "?" for char in text)
