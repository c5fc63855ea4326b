"""The one table of results, a row for each case, that bench runs and asv runs both become."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from simcore import strategies

# Name: (type, value when a row leaves it out).
COLUMNS: dict[str, tuple[str, Any]] = {
    "dataset": ("str", ""),
    "job": ("str", ""),
    "n": ("int64", 0),
    "dim": ("int64", 0),
    "strategy": ("str", ""),  # The full spec.
    "threads": ("int64", 0),
    "status": ("str", "ok"),  # ok, timeout, memory, error or skipped.
    "seconds": ("float64", None),  # The median.
    "recall": ("float64", None),
    "peak_mb": ("float64", None),
    "reason": ("str", ""),  # Why the status is not ok.
    "seconds_low": ("float64", None),
    "seconds_high": ("float64", None),
    "recall_low": ("float64", None),
    "recall_high": ("float64", None),
    "precision": ("float64", None),
    "max_error": ("float64", None),
    "repeats": ("int64", 0),
    "seeds": ("int64", 0),
    "warmup_seconds": ("float64", None),
    "k": ("float64", None),
    "threshold": ("float64", None),
    "queries": ("int64", 0),  # Rows of queries; 0 is the corpus against itself.
    "workers": ("int64", 0),  # Dask workers; 0 is no cluster.
    "label": ("str", ""),  # The spec without its default values.
    "family": ("str", ""),
    "exact": ("bool", False),  # What the strategy claims; recall says whether it holds.
    "peer": ("bool", False),
    "nbits": ("float64", None),
    "index_bytes": ("float64", None),
    "buckets_used": ("float64", None),
    "bucket_mean": ("float64", None),
    "bucket_largest": ("float64", None),
    "kernel": ("str", ""),
    "blas": ("str", ""),
    "machine": ("str", ""),
    "versions": ("str", ""),
    "note": ("str", ""),  # What a reader should know about the data.
    "code": ("str", ""),  # A hash of the source that was measured.
    "commit": ("str", ""),
    "date": ("datetime64[ns, UTC]", None),  # Of the commit for asv, of the run for bench.
    "source": ("str", "bench"),  # bench or asv.
    "model": ("str", ""),  # What embedded the texts; empty for vectors.
    "named": ("bool", True),  # Whether `label` is a spec, and not a contestant's own name.
    "run": ("str", ""),  # The name given with --label.
    "data": ("str", ""),  # Tells apart different data of one name.
    "cpu": ("str", ""),  # Of an asv machine, whose name need not say.
    "environment": ("str", ""),  # asv's, or numba's settings for the CPU.
    "case": ("str", ""),  # The spec as it was asked for, whatever its defaults then were.
    "position": ("float64", None),  # The commit's place along the main branch, where known.
    "on_branch": ("bool", True),
    "value": ("float64", None),  # What another project's asv benchmark tracks, in `unit`.
    "unit": ("str", ""),
    # The query job. Its `seconds` are for all the queries in one batch.
    "build_seconds": ("float64", None),
    "build_threads": ("int64", 0),
    "single_seconds": ("float64", None),  # The mean time of a call with one query.
    "single_seconds_low": ("float64", None),
    "single_seconds_high": ("float64", None),
    "single_recall": ("float64", None),
    "p50_seconds": ("float64", None),
    "p99_seconds": ("float64", None),
    "batch_qps": ("float64", None),
    "single_qps": ("float64", None),
    "repaid_after": ("float64", None),  # Queries, one at a time, against the baseline.
    "pairs_screened": ("float64", None),
    "words_screened": ("float64", None),
    "pairs_rescored": ("float64", None),
    "bytes_read": ("float64", None),
    # Lists, left out of the CSV: each call's seconds, and pairs of [true, estimated] cosines.
    "samples": ("object", None),
    "estimates": ("object", None),
}

# The job of a benchmark from a suite that is not simcore's.
OTHER_JOB = "benchmark"
# What the query job measures every index against: a product and a partition for each query.
BASELINE = "numpy"

# Rows that agree on these answered the same question, so their times can be compared.
QUESTION = ["job", "k", "threshold", "queries"]
WORKLOAD = [
    *QUESTION,
    "dataset",
    "data",
    "model",
    "dim",
    "machine",
    "environment",
    "run",
    "build_threads",
]


def frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """The table for rows that give any of the columns. What a spec implies is filled in."""
    defaults = {name: default for name, (_, default) in COLUMNS.items()}
    described = functools.cache(describe)
    filled = [
        defaults | ({} if row["job"] == OTHER_JOB else described(row["strategy"])) | dict(row)
        for row in rows
    ]
    table = pd.DataFrame(filled, columns=list(COLUMNS))
    table["date"] = pd.to_datetime(table["date"], utc=True)
    return _with_rates(table.astype({name: kind for name, (kind, _) in COLUMNS.items()}))


def _with_rates(table: pd.DataFrame) -> pd.DataFrame:
    """With queries a second, and the queries after which an index has repaid its build."""
    costs = table[["build_seconds", "single_seconds"]]
    peers = [table[name] for name in (*WORKLOAD, "n", "threads", "commit")]
    plain = costs.where(table["strategy"] == BASELINE).groupby(peers, dropna=False)
    extra = costs - plain.transform("last")
    repaid = (extra["build_seconds"].clip(lower=0) / -extra["single_seconds"]).round()
    return table.assign(
        batch_qps=(table["queries"] / table["seconds"]).where(table["job"] == "query"),
        single_qps=1 / table["single_seconds"],
        repaid_after=repaid.where(extra["single_seconds"] < 0),
    )


def describe(spec: str) -> dict[str, Any]:
    """The columns that follow from a spec.

    A stored spec is never filled in with today's defaults: they may not be those it ran with.
    """
    bits = re.search(r"[:,]nbits=(\d+)", spec)
    columns = {"family": spec.partition(":")[0], "label": spec, "nbits": bits and int(bits[1])}
    try:
        strategy = strategies.parse(spec)
    except ValueError:
        # Results outlive the plug-in or the parameter that they measured.
        return columns
    # A full spec loses the defaults of today, so that its label, when run, means the same.
    if set(re.findall(r"(\w+)=", strategy.spec)) <= set(re.findall(r"(\w+)=", spec)):
        columns["label"] = strategy.short_spec
    return columns | {"exact": strategy.exact, "peer": strategy.peer}


def duration(seconds: float) -> str:
    """A time to three figures, in a unit that suits it."""
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} h"
    if seconds >= 99.95:
        return f"{seconds:,.0f} s"
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"
