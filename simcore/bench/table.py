"""The one table of results, a row for each case, that bench runs and asv runs both become."""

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
    # Lists, left out of the CSV: each call's seconds, and pairs of [true, estimated] cosines.
    "samples": ("object", None),
    "estimates": ("object", None),
}

# Rows that agree on these answered the same question, so their times can be compared.
WORKLOAD = ["dataset", "job", "dim", "k", "threshold", "queries", "machine"]


def frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """The table for rows that give any of the columns. What a spec implies is filled in."""
    defaults = {name: default for name, (_, default) in COLUMNS.items()}
    filled = [defaults | describe(row["strategy"]) | dict(row) for row in rows]
    table = pd.DataFrame(filled, columns=list(COLUMNS))
    table["date"] = pd.to_datetime(table["date"], utc=True)
    return table.astype({name: kind for name, (kind, _) in COLUMNS.items()})


def describe(spec: str) -> dict[str, Any]:
    """The columns that follow from a spec."""
    bits = re.search(r"[:,]nbits=(\d+)", spec)
    columns = {"family": spec.partition(":")[0], "label": spec, "nbits": bits and int(bits[1])}
    try:
        strategy = strategies.parse(spec)
    except ValueError:
        # Results outlive the plug-in or the parameter that they measured.
        return columns
    return columns | {
        "label": strategy.short_spec,
        "exact": strategy.exact,
        "peer": strategy.peer,
        "nbits": getattr(strategy, "nbits", None),
    }


def duration(seconds: float) -> str:
    """A time to three figures, in a unit that suits it."""
    if seconds >= 99.95:
        return f"{seconds:,.0f} s"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
