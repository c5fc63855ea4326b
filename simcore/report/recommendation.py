"""Which strategy to use: the fastest that is exact, and the fastest at each level of recall."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from simcore.bench.table import BASELINE, duration
from simcore.report import selection

LEVELS = (0.99, 0.95, 0.90)
_CALLS = {"top-k": "top_k", "pairs": "pairs", "matrix": "matrix", "query": "Index"}
# A pick whose scores are further than this from the true cosines gets a remark.
_NOTABLE_ERROR = 1e-3


@dataclass(frozen=True)
class Target:
    """The call that asks for a recall and not a spec, so that it holds when the data changes."""

    code: str
    figures: str  # As measured; empty if this run did not measure it.


@dataclass(frozen=True)
class Pick:
    """The winner for one goal. `ties` are the specs that noise cannot tell from it."""

    goal: str
    spec: str
    seconds: float
    recall: float | None
    speed_up: float  # Over the recommendation's baseline.
    over_exact: float | None  # Over the fastest exact spec, for an approximate winner.
    ties: list[str]
    max_error: float
    code: str
    figures: str  # Its speed and recall, in words.
    target: Target | None  # None where `code` already is that call, or the goal is exactness.


@dataclass(frozen=True)
class Recommendation:
    heading: str
    baseline: str
    picks: list[Pick]
    unmet: list[str]  # Goals that nothing reached.

    def sentence(self, pick: Pick) -> str:
        """The figures behind a pick."""
        parts = [pick.figures]
        if pick.spec == self.baseline:
            parts.append("the baseline (1×)")
        else:
            parts.append(f"{ratio(pick.speed_up)} the speed of {self.baseline}")
        if pick.over_exact and pick.over_exact != pick.speed_up:
            parts.append(f"{ratio(pick.over_exact)} the fastest exact")
        if pick.max_error > _NOTABLE_ERROR:
            parts.append(f"scores off by up to {pick.max_error:.2g}")
        return ", ".join(parts)


def recommend(table: pd.DataFrame, *, size: int | None = None) -> list[Recommendation]:
    """One recommendation for each workload and thread count, at `size` or the largest that ran."""
    selection.check_size(table, size)
    found = []
    for workload in selection.workloads(table):
        rows = selection.succeeded(workload)
        for part in selection.settings(rows[rows["job"].isin(_CALLS)]):
            for mode in selection.modes(part[part["n"] == (size or part["n"].max())]):
                if len(mode):
                    found.append(_recommend(mode.sort_values("seconds")))
    return found


def ratio(value: float) -> str:
    return f"{value:,.0f}×" if value >= 100 else f"{value:.3g}×"


def _recommend(rows: pd.DataFrame) -> Recommendation:
    exact = rows[rows["proven"]]
    goals = [("exact", 1.0, exact)]
    if rows["job"].iloc[0] != "matrix":
        goals += [
            (f"recall ≥ {level:.2f}", level, rows[rows["proven"] | (rows["quality"] >= level)])
            for level in LEVELS
        ]

    # The baseline is what one would use without simcore, when that was measured.
    plain = exact[exact["family"].isin(["matmul", "chunked"])]
    options = (
        exact[exact["label"] == BASELINE],
        exact[exact["peer"]],
        plain,
        exact[::-1],
        rows[::-1],
    )
    baseline = next(option for option in options if len(option)).iloc[0]
    picks = [
        _pick(goal, level, qualified, rows, baseline["seconds"])
        for goal, level, qualified in goals
        if len(qualified)
    ]
    unmet = [goal for goal, _, qualified in goals if qualified.empty]
    return Recommendation(selection.heading(rows), baseline["label"], picks, unmet)


def _pick(
    goal: str, level: float, qualified: pd.DataFrame, rows: pd.DataFrame, baseline: float
) -> Pick:
    winner = qualified.iloc[0]
    low, high = selection.time_bounds(qualified)
    fastest_exact = rows.loc[rows["proven"], "seconds"].min()
    compared = not winner["proven"] and pd.notna(fastest_exact)
    target = None
    if level < 1 and winner["label"] != (targeted := f"auto:recall={level:g}"):
        measured = [_figures(row, rows) for _, row in rows[rows["label"] == targeted].iterrows()]
        target = Target(_code(winner, targeted), "".join(measured[:1]))
    return Pick(
        goal=goal,
        spec=winner["label"],
        seconds=winner["seconds"],
        recall=winner["recall"] if pd.notna(winner["recall"]) else None,
        speed_up=baseline / winner["seconds"],
        over_exact=fastest_exact / winner["seconds"] if compared else None,
        ties=list(qualified["label"][low <= high.iloc[0]].iloc[1:]),
        max_error=winner["max_error"],
        code=_code(winner, winner["label"]) if winner["named"] else "",
        figures=_figures(winner, rows),
        target=target,
    )


def _figures(row: Any, rows: pd.DataFrame) -> str:
    parts = [duration(row["seconds"])]
    if row["job"] == "query":
        parts = [f"{row['queries'] / row['seconds']:,.0f} queries/s"]
    if pd.notna(row["recall"]):
        parts.append(f"recall {row['recall']:.4f}")
    if pd.notna(row["build_seconds"]):
        parts.append(f"built in {duration(row['build_seconds'])}")
    if pd.notna(row["repaid_after"]) and row.get("mode") == selection.SINGLY:
        parts.append(f"repaid after {row['repaid_after']:,.0f} queries")
    if row["source"] == "asv" and rows["commit"].nunique() > 1:
        parts.append(f"at commit {row['commit'][:7]}")
    return ", ".join(parts)


def _code(row: Any, spec: str) -> str:
    arguments = ["x"]
    if pd.notna(row["k"]):
        arguments.append(f"k={row['k']:.0f}")
    if pd.notna(row["threshold"]):
        arguments.append(f"threshold={float(row['threshold'])}")
    if row["queries"] and row["job"] != "query":
        arguments.append("queries=xq")
    if re.fullmatch(r"auto:recall=[\d.]+", spec):
        arguments.append(spec.removeprefix("auto:"))
    else:
        quoted = spec.replace("\\", "\\\\").replace('"', '\\"')
        arguments.append(f'strategy="{quoted}"')
    if row["workers"]:
        arguments.append("executor=client")
    return f"simcore.{_CALLS[row['job']]}({', '.join(arguments)})"
