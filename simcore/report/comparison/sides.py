"""Finding the results that BASE and HEAD name."""

import ast
import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simcore.bench import asv_results, asv_store
from simcore.bench import table as results_table
from simcore.bench.peak import MEGABYTE
from simcore.report.folder import read

_BENCH_FOLDER = Path("simcore-results")
_GATE_FORMAT = 1
# A gate's finding names its benchmark's method, and the table has a column for each of these.
_COLUMNS = {
    "time_job": "seconds",
    "time_batch": "seconds",
    "time_one_call_each": "single_seconds",
    "time_build": "build_seconds",
    "track_recall_loss": "recall",
    "track_precision_loss": "precision",
    "track_peak_memory": "peak_mb",
    "track_index_bytes": "index_bytes",
}


class Side(NamedTuple):
    name: str
    table: pd.DataFrame


def find(base: str, head: str, results: Path | None = None) -> tuple[Side, Side]:
    """Each is a folder of results, or else a commit, label, model or machine within `results`."""
    stored = pd.DataFrame()
    if results or not (_holds_results(base) and _holds_results(head)):
        results = results or asv_store.find_results(Path.cwd())
        if not (results or _BENCH_FOLDER.is_dir()):
            missing = head if _holds_results(base) else base
            raise ValueError(
                f"{missing} is not a folder of results. To compare commits or labels, run this "
                "in the project, or say where they are stored with --results"
            )
        stored = read(results or _BENCH_FOLDER)
    first, second = (
        Side(name, read(name)) if _holds_results(name) else _within(stored, name)
        for name in (base, head)
    )
    if first.table.equals(second.table):
        raise ValueError(f"{base} and {head} are the same results")
    return first, second


def of_gate(json_text: str) -> tuple[Side, Side]:
    """The two commits in what `simcore gate --json` wrote."""
    try:
        outcome = json.loads(json_text)
        if outcome["format"] > _GATE_FORMAT:
            raise ValueError("a newer simcore wrote it")
        names = outcome["base"][:7], outcome.get("head_name") or outcome["head"][:7]
        base, head = (_gate_table(outcome["findings"], side) for side in ("base", "head"))
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"cannot read this as the JSON of simcore gate: {error!r}") from None
    return Side(names[0], base), Side(names[1], head)


def _holds_results(name: str) -> bool:
    return (Path(name) / "records").is_dir() or bool(asv_store.find_results(Path(name)))


def _within(table: pd.DataFrame, name: str) -> Side:
    commit = asv_store.resolve_commit(name) or name
    # `simcore bench` records a short hash, and asv a full one.
    recorded = table["commit"].str.removesuffix("-dirty")
    hashes = [
        each
        for each in recorded.unique()
        if min(len(each), len(commit)) >= 4 and (each.startswith(commit) or commit.startswith(each))
    ]
    if len(hashes) > 1:
        raise ValueError(f"{name} is the start of several commits; give more of it")
    named = [table[column] == name for column in ("run", "model", "machine")]
    for chosen in (*named, table["model"].str.endswith(f"/{name}"), recorded.isin(hashes)):
        if chosen.any():
            return Side(name if len(name) != 40 else name[:7], table[chosen])
    known = [*table["run"].unique(), *table["model"].unique(), *recorded.str[:7].unique()[-8:]]
    raise ValueError(
        f"no results are stored for {name}; measure it first. "
        f"There are some for: {', '.join(filter(None, known))}"
    )


def _gate_table(findings: list[dict[str, Any]], side: str) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {}
    for finding in findings:
        if (value := finding[side]) is None:
            continue
        benchmark, _, params = finding["name"].removesuffix(")").partition("(")
        suite, _, method = benchmark.rpartition(".")
        low = high = value
        if side == "head" and (ratio := finding["ratio"]):
            low, high = (value * ratio[end] / ratio["estimate"] for end in ("low", "high"))
        repeats = len(finding[f"{side}_readings"])

        if (case := _gate_case(finding, suite, params)) and (column := _COLUMNS.get(method)):
            row = rows.setdefault(repr(case), case | {"strategy": case["case"]})
            row["strategy"] = finding.get(f"{side}_spec") or row["strategy"]
            row[column] = value / MEGABYTE if column == "peak_mb" else value
            if column.endswith("seconds"):
                row |= {f"{column}_low": low, f"{column}_high": high, "repeats": repeats}
        else:
            shown = (params,) if params else ()
            reading = asv_store.Reading(benchmark, None, shown, value, low, high, repeats)
            # Quality comes as a share, whatever unit it was stored in.
            unit = "share" if finding["kind"] == "quality" else finding["unit"]
            rows[finding["name"]] = asv_results.other_row(reading, unit)
    return results_table.frame(asv_results.per_query(row, row) for row in rows.values())


def _gate_case(finding: dict[str, Any], suite: str, params: str) -> dict[str, Any] | None:
    """The case of a finding from simcore's suites. The first release's JSON has no workloads."""
    try:
        spec, n = ast.literal_eval(params)
    except (ValueError, SyntaxError, TypeError):
        return None
    workload = finding.get("workload")
    if "workload" not in finding and isinstance(spec, str) and isinstance(n, int):
        workload = {"dataset": suite, "job": "the job"}
    return workload and asv_results.sized(workload, n) | {"case": spec}
