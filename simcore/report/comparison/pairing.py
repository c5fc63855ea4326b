"""Matching the workloads, sizes and cases of two sides."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simcore.bench.table import OTHER_JOB, QUESTION, WORKLOAD
from simcore.report import selection
from simcore.report.comparison.sides import Side
from simcore.report.comparison.verdicts import Change, Verdict, judge

# Workloads pair up on the most that they share. Whatever they differ in is then said.
_MATCHES = (
    WORKLOAD,
    [*QUESTION, "dataset", "data", "model", "dim"],
    [*QUESTION, "dataset", "model", "dim"],
    [*QUESTION, "dataset"],
    QUESTION,
)
_SAID = (
    "dataset",
    "model",
    "dim",
    "machine",
    "cpu",
    "environment",
    "threads",
    "build_threads",
    "workers",
    "run",
)


@dataclass(frozen=True)
class Comparison:
    """One workload at one size."""

    heading: str
    base: Side
    head: Side
    differences: list[str]  # What else differs between the sides, such as the machine.
    changes: list[Change]  # A line for each case, changed or not.
    verdicts: list[Verdict]  # For each family that changed.


def compare(base: Side, head: Side) -> tuple[list[Comparison], list[str]]:
    """The comparisons, those with the most to say first, and notes on what has no counterpart."""
    waiting = [_workloads(base), _workloads(head)]
    comparisons = []
    notes: list[str] = []
    for columns in _MATCHES:
        found: dict[str, tuple[list[pd.DataFrame], ...]] = defaultdict(lambda: ([], []))
        for place, workloads in enumerate(waiting):
            for rows in workloads:
                shared = [*columns, "dataset"] if rows["job"].iloc[0] == OTHER_JOB else columns
                found[repr(list(rows[shared].iloc[0]))][place].append(rows)
        waiting = [[], []]
        for before, after in found.values():
            if len(before) == len(after) == 1:
                comparisons += _by_size(
                    base._replace(table=before[0]), head._replace(table=after[0]), notes
                )
            else:
                waiting = [waiting[0] + before, waiting[1] + after]
    for side, workloads in zip((base, head), waiting, strict=True):
        notes += [
            f"{side.name} has no one counterpart for {selection.heading(rows)}"
            for rows in workloads
        ]

    def interest(each: Comparison) -> tuple[int, ...]:
        rows = each.head.table
        return sum(v.has_front for v in each.verdicts), (rows["quality"] < 1).sum(), rows["n"].max()

    return sorted(comparisons, key=interest, reverse=True), notes


def _workloads(side: Side) -> list[pd.DataFrame]:
    # Cases are followed as they were written, since a default may differ between the sides.
    table = side.table.assign(
        label=side.table["case"].where(side.table["case"] != "", side.table["label"])
    )
    return [selection.current(rows) for rows in selection.workloads(table)] if len(table) else []


def _by_size(base: Side, head: Side, notes: list[str]) -> list[Comparison]:
    """A comparison for each size, and count of threads, that both have. The rest go to `notes`."""
    found = []
    before, after = (dict(list(side.table.groupby("n"))) for side in (base, head))
    for n in before.keys() & after.keys():
        settings = [selection.settings(rows[n]) for rows in (before, after)]
        cores = [{selection.setting(part.iloc[0]): part for part in parts} for parts in settings]
        shared = [name for name in cores[0] if name in cores[1]]
        # Two machines may have no count of threads in common.
        pairs = [(cores[0][name], cores[1][name]) for name in shared] or [
            (settings[0][0], settings[1][0])
        ]
        for old, new in pairs:
            for old_rows, new_rows in zip(selection.modes(old), selection.modes(new), strict=True):
                if len(old_rows) and len(new_rows):
                    found.append(
                        _compare(base._replace(table=old_rows), head._replace(table=new_rows))
                    )
        for side, parts, used in zip((base, head), settings, zip(*pairs, strict=True), strict=True):
            alone = [part for part in parts if not any(part is each for each in used)]
            notes += [f"only {side.name} has {selection.heading(part)}" for part in alone]
    for side, own, other in ((base, before, after), (head, after, before)):
        notes += [
            f"only {side.name} has {selection.heading(own[n])}" for n in own if n not in other
        ]
    return found


def _compare(base: Side, head: Side) -> Comparison:
    old, new = base.table.iloc[0], head.table.iloc[0]
    differences = [
        selection.printable(f"{name} {old[name] or 'unrecorded'} → {new[name] or 'unrecorded'}")
        for name in _SAID
        if old[name] != new[name]
    ]
    if old["data"] and new["data"] and old["data"] != new["data"]:
        differences.append("the vectors")
    for side in (base, head):
        if side.table["source"].iloc[0] == "asv" and side.table["commit"].nunique() > 1:
            differences.append(f"{side.name} has cases from several commits")
    common = head.table.assign(source="", apart="", run="")
    if old["model"] != new["model"]:
        common = common.assign(model="", dim=0)
    changes = _cases(base.table, head.table)
    return Comparison(selection.heading(common), base, head, differences, changes, judge(changes))


def _cases(base: pd.DataFrame, head: pd.DataFrame) -> list[Change]:
    """Cases paired by name or, failing that, by their full spec."""
    old, new = ([row for _, row in _with_bounds(rows).iterrows()] for rows in (base, head))
    changes = []
    for row in new:
        same = [each for key in ("label", "strategy") for each in old if each[key] == row[key]]
        changes.append(Change(row["label"], next(iter(same), None), row))
    known = {*head["label"], *head["strategy"]}
    gone = [row for row in old if known.isdisjoint((row["label"], row["strategy"]))]
    changes += [Change(row["label"], row, None) for row in gone]
    return sorted(
        changes, key=lambda change: (change.family, np.nan_to_num(change.either["quality"]))
    )


def _with_bounds(rows: pd.DataFrame) -> pd.DataFrame:
    low, high = selection.time_bounds(rows)
    return rows.assign(least=low, most=high)
