"""asv's stored results, read into the same table as the results of `simcore bench`."""

import ast
import datetime
import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from simcore import strategies
from simcore.bench import table
from simcore.bench.asv_units import from_stored
from simcore.bench.peak import MEGABYTE

ASV_FORMAT = 2


def holds_results(folder: Path) -> bool:
    """Whether `folder` is the `results_dir` of an asv project."""
    return (Path(folder) / "benchmarks.json").is_file()


def read(folder: Path) -> pd.DataFrame:
    """A row for each case, commit and machine, with the metrics of that case side by side.

    As on asv's site, results of an earlier version of a benchmark are left out: they measured
    another workload.
    """
    benchmarks = _load(Path(folder) / "benchmarks.json")
    rows = []
    for path in sorted(Path(folder).glob("*/*.json")):
        if path.name != "machine.json":
            try:
                rows += _run_rows(_load(path), benchmarks)
            except (KeyError, TypeError) as error:
                raise ValueError(f"{path} is not a file of asv results: {error!r}") from error
    if not rows:
        raise ValueError(f"{folder} holds no results of simcore's suites; `asv run` records them")
    # A run of a few benchmarks does not record its threads, and should still join the history.
    threads = {row["machine"]: row["threads"] for row in rows if "threads" in row}
    rows = [{"threads": threads.get(row["machine"], 0)} | row for row in rows]
    return table.frame(rows).sort_values("date", kind="stable", ignore_index=True)


def _load(path: Path) -> dict[str, Any]:
    # asv writes a bare NaN for a skipped case, which only the standard parser accepts.
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from error
    if not isinstance(content, dict) or content.pop("version", None) != ASV_FORMAT:
        raise ValueError(f"{path} is not in asv's format {ASV_FORMAT}; try `asv update`")
    return content


def _run_rows(run: dict[str, Any], benchmarks: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of one commit on one machine."""
    shared = {
        "source": "asv",
        "commit": run["commit_hash"],
        "date": datetime.datetime.fromtimestamp(run["date"] / 1000, datetime.UTC),
        "machine": run["params"]["machine"],
        "versions": f"python {run['python']}",
    }
    rows: dict[str, dict[str, Any]] = {}
    for name, stored in run["results"].items():
        benchmark = benchmarks.get(name, {})
        result = dict(zip(run["result_columns"], stored, strict=False))
        if "column" not in benchmark or result.get("version") != benchmark["version"]:
            continue
        for arguments, cell in _cells(result):
            value = cell["result"]
            if value is not None and math.isnan(value):
                continue
            if not arguments:
                shared[benchmark["column"]] = value or 0
                continue
            case = _case(benchmark["workload"], *arguments)
            row = rows.setdefault(repr(case), case)
            if value is None:
                row.update(status="error", reason=f"{name} failed or timed out")
            elif benchmark["column"] not in row:
                row.update(_measured(benchmark, cell))
    return [shared | row for row in rows.values()]


def _cells(result: dict[str, Any]) -> Iterator[tuple[list[Any], dict[str, Any]]]:
    """Each choice of parameters with its own figures. A column that is all null is one null."""
    columns = ("result", "stats_ci_99_a", "stats_ci_99_b", "stats_repeat", "samples")
    for index, arguments in enumerate(itertools.product(*result["params"])):
        cell = {name: result[name][index] if result.get(name) else None for name in columns}
        yield [ast.literal_eval(argument) for argument in arguments], cell


def _case(workload: dict[str, Any], spec: str, n: int) -> dict[str, Any]:
    case = workload | {"strategy": _full_spec(spec), "n": n}
    if corpus := case.pop("corpus", 0):
        case.update(n=corpus, queries=n)
    return case


def _full_spec(spec: str) -> str:
    try:
        return strategies.parse(spec).spec
    except ValueError:
        # A rung of the text ladder, or a strategy that is gone.
        return spec


def _measured(benchmark: dict[str, Any], cell: dict[str, Any]) -> dict[str, Any]:
    column, value = benchmark["column"], from_stored(cell["result"], benchmark["unit"])
    if column == "peak_bytes":
        return {"peak_mb": value / MEGABYTE}
    if column != "seconds":
        return {column: value}
    low, high = cell["stats_ci_99_a"], cell["stats_ci_99_b"]
    # With few samples, asv's interval is unbounded or reaches below zero.
    bounded = low is not None and high is not None and low > 0 and math.isfinite(high)
    return {
        "seconds": value,
        "seconds_low": low if bounded else None,
        "seconds_high": high if bounded else None,
        "repeats": cell["stats_repeat"] or 0,
        "samples": cell["samples"],
    }
