"""asv's stored results, read into the same table as the results of `simcore bench`."""

import ast
from pathlib import Path
from typing import Any

import pandas as pd

from simcore.bench import asv_store, table
from simcore.bench.asv_store import Reading, Run
from simcore.bench.asv_units import from_stored
from simcore.bench.peak import MEGABYTE

# The first release stored no workload with a result, and a run on other data rewrites the list
# that had it. These are that release's versions for its default data.
_RELEASED_SYNTHETIC = {
    *("192b1b8f921a808b", "365a2563f8015015", "e1cd7fc3b7816564", "d32577b8400eca82"),
    *("d46f9a3742794e88", "e7d7027753aff0fb", "c6c640a7bf98e874", "eb0b38cca1c209d7"),
    *("37dc1781f1e2b866", "d397234a66f3bebc", "d17e4bd13175d2ee"),
}
_AS_WRITTEN = (
    "some results were stored without their full spec. They are shown as the suite wrote them, "
    "with whatever defaults their commit had"
)
# The column for a benchmark that is not simcore's, by its unit or else by the start of its name.
_COLUMN_OF_UNIT = {"seconds": "seconds", "bytes": "peak_bytes"}
_UNIT_OF_KIND = {"time": "seconds", "timeraw": "seconds", "mem": "bytes", "peakmem": "bytes"}


def read(folder: Path, branch: str | None = None) -> pd.DataFrame:
    """A row for each case, commit and machine, with the metrics of that case side by side.

    A benchmark of another suite than simcore's has a row for each choice of its parameters.
    """
    benchmarks = asv_store.benchmarks(folder)
    runs = asv_store.runs(folder)
    # A version follows the workload, so one result's conditions speak for all of that version.
    workloads = {
        reading.version: facts["workload"] | {"data": facts["data"][:8]}
        for run in runs
        for reading in run.readings
        if (facts := reading.conditions)
    }
    line = asv_store.branch_commits(Path(folder), branch) or []
    places = {commit: place for place, commit in enumerate(line)}
    # A checkout that has none of them on its branch may be of another project.
    placed = any(run.commit in places for run in runs)
    rows = [
        row | {"position": places.get(run.commit), "on_branch": run.commit in places or not placed}
        for run in runs
        for row in _run_rows(run, benchmarks, workloads)
    ]
    if not rows:
        raise ValueError(f"{folder} holds no results; `asv run` records them")
    # A run of a few benchmarks may not record its threads, and should still join the history.
    threads = {row["machine"]: row["threads"] for row in rows if row.get("threads")}
    return table.frame({"threads": threads.get(row["machine"], 0)} | row for row in rows)


def sized(workload: dict[str, Any], n: int) -> dict[str, Any]:
    """A suite's workload at its parameter `n`, which counts queries where the corpus is fixed."""
    corpus = workload.get("corpus")
    return workload | ({"n": corpus, "queries": n} if corpus else {"n": n})


def per_query(figures: dict[str, Any], case: dict[str, Any]) -> dict[str, Any]:
    """The suites time single queries all together, and the table has the time of one."""
    return {
        name: value / case["queries"] if value and name.startswith("single_seconds") else value
        for name, value in figures.items()
    }


def other_row(reading: Reading, unit: str | None) -> dict[str, Any]:
    """The table row for a benchmark that is not simcore's. Each module is a workload."""
    module, _, name = reading.name.partition(".")
    kind = reading.benchmark.rpartition(".")[2].partition("_")[0]
    unit = unit or _UNIT_OF_KIND.get(kind, "")
    column = _COLUMN_OF_UNIT.get(unit, "value")
    return {
        "dataset": module,
        "job": table.OTHER_JOB,
        **dict.fromkeys(("strategy", "label", "case"), name),
        "family": reading.benchmark,
        "threads": 0,
        "unit": unit if column == "value" else "",
        "code": (reading.version or "")[:16],
    } | _figures(reading, column, unit)


def _run_rows(
    run: Run, benchmarks: dict[str, Any], workloads: dict[str | None, Any]
) -> list[dict[str, Any]]:
    shared: dict[str, Any] = {
        "source": "asv",
        "commit": run.commit,
        "date": run.date,
        "machine": run.machine,
        "cpu": run.cpu,
        "environment": run.environment,
        "versions": f"python {run.python}",
    }
    rows: dict[str, dict[str, Any]] = {}
    for reading in run.readings:
        benchmark = _benchmark(reading, benchmarks)
        if benchmark.get("control"):
            continue  # It times the machine, for `simcore history`.
        if "column" not in benchmark:
            rows[reading.name] = other_row(reading, benchmark.get("unit"))
        elif reading.params:
            case = _case(reading, workloads.get(reading.version) or _workload(reading, benchmark))
            row = rows.setdefault(repr(sorted(case.items())), case)
            figures = _figures(reading, benchmark["column"], benchmark["unit"])
            figures = per_query(figures, case)
            # Where two suites have one case, the first to measure a figure gives it.
            row.update(figures | row)
        elif reading.value:
            shared[benchmark["column"]] = reading.value
    return [shared | row for row in rows.values()]


def _benchmark(reading: Reading, benchmarks: dict[str, Any]) -> dict[str, Any]:
    """What asv's list says of a reading. The list has only the names of the latest run."""
    if reading.benchmark in benchmarks:
        return benchmarks[reading.benchmark]
    # The user's data puts a prefix before a name, and every suite measures a method alike.
    for parts in (3, 1) if reading.conditions else (3,):
        ending = reading.benchmark.split(".")[-parts:]
        for name, benchmark in benchmarks.items():
            if benchmark.keys() & {"column", "control"} and name.split(".")[-parts:] == ending:
                return benchmark
    return {}


def _case(reading: Reading, workload: dict[str, Any]) -> dict[str, Any]:
    written, n = map(ast.literal_eval, reading.params)
    spec = reading.conditions.get("spec") or written
    case = sized(workload, n) | {"case": written, "strategy": spec}
    if threads := reading.conditions.get("threads"):
        case.setdefault("threads", threads)
    if not reading.conditions and case["job"] != "text":
        case["note"] = _AS_WRITTEN
    return case


def _workload(reading: Reading, benchmark: dict[str, Any]) -> dict[str, Any]:
    """The workload of a result whose version no stored conditions explain."""
    listed = {benchmark["version"]: benchmark["workload"]} | benchmark.get("workloads", {})
    if reading.version in listed:
        return listed[reading.version]
    if reading.version in _RELEASED_SYNTHETIC:
        return benchmark["workload"] | {"dataset": "synthetic", "dim": 384}
    earlier = f"unrecorded data (benchmark version {str(reading.version)[:8]})"
    return benchmark["workload"] | {"dataset": earlier, "dim": 0}


def _figures(reading: Reading, column: str, unit: str) -> dict[str, Any]:
    if reading.value is None:
        return {"status": "error", "reason": f"{reading.benchmark} failed or timed out"}
    value = from_stored(reading.value, unit)
    if column == "peak_bytes":
        return {"peak_mb": value / MEGABYTE}
    figures: dict[str, Any] = {column: value}
    # From two samples, asv's interval is a hundred times as wide as the gap between them.
    if reading.repeats != 2:
        figures |= {f"{column}_low": reading.low, f"{column}_high": reading.high}
    if column == "seconds":
        figures |= {"repeats": reading.repeats, "samples": reading.samples}
    return figures
