"""Which rows of the table can be compared with one another, and what to call them."""

from typing import Any

import numpy as np
import pandas as pd

from simcore.bench.statistics import FEWEST_FOR_TIGHT, TIGHT
from simcore.bench.table import OTHER_JOB, WORKLOAD

# An exact strategy's scores may be this far off; float32 libraries come within a tenth of it.
_EXACT_ERROR = 1e-4
SINGLY = "one at a time"
_CASE = ["n", "label", "threads", "workers"]
# A heading names these only where they differ among rows that agree on the columns given.
_TOLD_APART_WITHIN = {
    "data": ["dataset", "job", "model", "dim", "queries"],
    "machine": ["source"],
    "environment": ["machine"],
    "build_threads": ["job"],
}


def workloads(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The table split into rows that may be compared, each with a column `apart`.

    That holds what a heading must add to tell this workload from the others.
    """
    apart = pd.Series("", table.index, dtype="str")
    for column, within in _TOLD_APART_WITHIN.items():
        varies = table.groupby(within, dropna=False)[column].transform("nunique") > 1
        words = f", {column.replace('_', ' ')} " + table[column].astype("str").replace(
            "", "unrecorded"
        )
        apart += words.where(varies, "")
    table = table.assign(apart=table.get("apart", apart))
    return [rows for _, rows in table.groupby(WORKLOAD, dropna=False, sort=False)]


def oldest_first(rows: pd.DataFrame) -> pd.DataFrame:
    """A workload's rows along the main branch; those of other branches only if it has none."""
    if rows["on_branch"].any():
        rows = rows[rows["on_branch"]]
    return rows.sort_values(["position", "date"], kind="stable", na_position="first")


def current(rows: pd.DataFrame) -> pd.DataFrame:
    """One workload's cases, each at its newest commit, with the columns `quality` and `proven`.

    Quality is recall, or precision where that is lower, since returning every pair would otherwise
    win. A proven row claims to be exact, and no measurement says otherwise.
    """
    if "proven" in rows:
        return rows
    rows = oldest_first(rows)
    rows = rows[rows["commit"] == rows.groupby(_CASE)["commit"].transform("last")]
    if rows.duplicated(case := [*_CASE, "status"]).any():
        # Two suites may measure one spec, each with figures that the other lacks.
        figures = rows.select_dtypes("float").columns
        rows = rows.assign(**rows.groupby(case)[figures].transform("last"))
    rows = rows.drop_duplicates(case, keep="last").sort_index()
    quality = rows[["recall", "precision"]].min(axis=1)
    proven = rows["exact"] & ~(quality < 1) & ~(rows["max_error"] > _EXACT_ERROR)
    label = rows["label"].map(printable).astype("str")
    return rows.assign(quality=quality, proven=proven, label=label).copy()


def succeeded(rows: pd.DataFrame) -> pd.DataFrame:
    """The current rows that have a time."""
    rows = current(rows)
    return rows[(rows["status"] == "ok") & (rows["seconds"] > 0)]


def modes(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Succeeded rows as they are, or for the query job, one query a call and then in a batch.

    In each, `seconds` is the time for all the queries, and `recall` is of that way to ask.
    """
    if rows.empty or rows["job"].iloc[0] != "query":
        return [rows]
    recall = rows["single_recall"].fillna(rows["recall"])
    shift = recall - rows["recall"]
    single = rows.assign(
        **{
            f"seconds{end}": rows[f"single_seconds{end}"] * rows["queries"]
            for end in ("", "_low", "_high")
        },
        **{f"recall{end}": (rows[f"recall{end}"] + shift).clip(0, 1) for end in ("_low", "_high")},
        recall=recall,
        quality=recall,
        proven=rows["proven"] & ~(recall < 1),
        mode=SINGLY,
    )
    return [single.dropna(subset="seconds"), rows.assign(mode="in a batch")]


def time_bounds(rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The least and the most that each time may be. Times whose bounds overlap are a tie."""
    # A few calls can agree by luck, so they are given the noise that a tight interval may have.
    doubt = TIGHT * ((rows["repeats"] < FEWEST_FOR_TIGHT) | rows["seconds_low"].isna())
    low = np.fmin(rows["seconds_low"], rows["seconds"] * (1 - doubt))
    return low, np.fmax(rows["seconds_high"], rows["seconds"] * (1 + doubt))


def settings(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """Rows split by the cores that they were given: one process first, the most threads first."""
    workers, threads = rows["workers"].to_numpy(), rows["threads"].to_numpy()
    given = set(zip(workers, threads, strict=True))
    if len(given) == 1:
        return [rows]
    ordered = sorted(given, key=lambda cores: (cores[0] > 0, -cores[0], -cores[1]))
    return [rows[(workers == cores[0]) & (threads == cores[1])] for cores in ordered]


def main_setting(rows: pd.DataFrame) -> pd.DataFrame:
    return rows if rows.empty else settings(rows)[0]


def sizes(rows: pd.DataFrame, first: int | None = None) -> list[pd.DataFrame]:
    """Rows split by corpus size: `first` if it is there, and then from the largest."""
    parts = [part for _, part in rows.groupby("n")]
    return sorted(parts, key=lambda part: (part["n"].iloc[0] != first, -part["n"].iloc[0]))


def check_size(table: pd.DataFrame, size: int | None) -> None:
    measured = sorted(set(table.loc[table["status"] == "ok", "n"]))
    if size is not None and size not in measured:
        known = ", ".join(map(str, measured)) or "none"
        raise ValueError(f"no case finished at size {size}; the sizes are {known}")


def heading(rows: pd.DataFrame) -> str:
    """What these rows have in common: the job, the data, the cores and the commit."""
    row = rows.iloc[0]
    parts = [row["dataset"] if row["job"] == OTHER_JOB else f"{_job(row)} on {row['dataset']}"]
    if row["model"]:
        parts[0] += f" by {row['model'].removeprefix('sentence-transformers/')}"
    if rows["n"].nunique() == 1 and row["n"]:
        parts.append(f"{row['n']:,} × {row['dim']}" if row["dim"] else f"n = {row['n']:,}")
    elif row["dim"]:
        parts.append(counted(row["dim"], "dimension"))
    if row["queries"]:
        parts.append("1 query" if row["queries"] == 1 else f"{row['queries']:,} queries")
    if row.get("mode"):
        parts[-1] += f" {row['mode']}"
    if row["threads"] and len(settings(rows)) == 1:
        parts.append(setting(row))
    if row["run"]:
        parts.append(f"run {row['run']}")
    if row["source"] == "asv":
        commits = rows["commit"].nunique()
        parts.append(f"commit {row['commit'][:7]}" if commits == 1 else f"{commits} commits")
    return printable(", ".join(parts) + row.get("apart", ""))


def _job(row: Any) -> str:
    if row["job"] == "embed":
        return f"embedding for top-{row['k']:.0f}"
    if pd.notna(row["k"]):
        return f"top-{row['k']:.0f}" + (" from an index" if row["job"] == "query" else "")
    return f"pairs ≥ {row['threshold']:g}" if pd.notna(row["threshold"]) else row["job"]


def setting(row: Any) -> str:
    threads = counted(row.threads, "thread")
    return f"{counted(row.workers, 'worker')} of {threads}" if row.workers else threads


def machine(rows: pd.DataFrame) -> str:
    """A caption's last sentence."""
    row = rows.iloc[0]
    return printable(f"Machine: {row['machine']}" + (f" ({row['cpu']})." if row["cpu"] else "."))


def shortened(name: str, most: int = 56) -> str:
    """A name that fits a chart. A long one loses its middle, since parameters differ at the end."""
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold control characters, which a terminal obeys and SVG forbids."""
    return "".join(char if char.isprintable() else "?" for char in text)
