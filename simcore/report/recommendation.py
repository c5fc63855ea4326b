"""Which strategy to use: the fastest that is exact, and the fastest at each level of recall."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simcore.bench.statistics import FEWEST_FOR_TIGHT, TIGHT
from simcore.bench.table import duration
from simcore.report import selection

LEVELS = (0.99, 0.95, 0.90)
# A pick whose scores are further than this from the true cosines gets a remark.
_NOTABLE_ERROR = 1e-3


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


@dataclass(frozen=True)
class Recommendation:
    heading: str
    baseline: str
    picks: list[Pick]
    unmet: list[str]  # Goals that nothing reached.

    def sentence(self, pick: Pick) -> str:
        """The figures behind a pick."""
        parts = [duration(pick.seconds)]
        if pick.recall is not None:
            parts.append(f"recall {pick.recall:.4f}")
        if pick.spec == self.baseline:
            parts.append("the baseline (1×)")
        else:
            parts.append(f"{_ratio(pick.speed_up)} the speed of {self.baseline}")
        if pick.over_exact and pick.over_exact != pick.speed_up:
            parts.append(f"{_ratio(pick.over_exact)} the fastest exact")
        if pick.max_error > _NOTABLE_ERROR:
            parts.append(f"scores off by up to {pick.max_error:.2g}")
        return ", ".join(parts)


def recommend(table: pd.DataFrame) -> list[Recommendation]:
    """One recommendation for each workload and thread count, at the largest size that ran."""
    found = []
    for workload in selection.workloads(table):
        rows = selection.succeeded(workload)
        for part in selection.settings(rows[rows["job"].isin(["top-k", "pairs", "matrix"])]):
            found.append(_recommend(part[part["n"] == part["n"].max()].sort_values("seconds")))
    return found


def _recommend(rows: pd.DataFrame) -> Recommendation:
    exact = rows[rows["proven"]]
    goals = {"exact": exact}
    if rows["job"].iloc[0] != "matrix":
        for level in LEVELS:
            goals[f"recall ≥ {level:.2f}"] = rows[rows["proven"] | (rows["quality"] >= level)]

    # The baseline is what one would use without simcore, when that was measured.
    plain = exact[exact["family"].isin(["matmul", "chunked"])]
    options = (exact[exact["peer"]], plain, exact[::-1], rows[::-1])
    baseline = next(option for option in options if len(option)).iloc[0]
    picks = [
        _pick(goal, qualified, baseline["seconds"], exact["seconds"].min())
        for goal, qualified in goals.items()
        if len(qualified)
    ]
    unmet = [goal for goal, qualified in goals.items() if qualified.empty]
    return Recommendation(selection.heading(rows), baseline["label"], picks, unmet)


def _pick(goal: str, rows: pd.DataFrame, baseline: float, fastest_exact: float) -> Pick:
    winner = rows.iloc[0]
    # A few calls can agree by luck, so they are given the noise that a tight interval may have.
    doubt = TIGHT * ((rows["repeats"] < FEWEST_FOR_TIGHT) | rows["seconds_low"].isna())
    low = np.fmin(rows["seconds_low"], rows["seconds"] * (1 - doubt))
    high = np.fmax(rows["seconds_high"], rows["seconds"] * (1 + doubt))
    compared = not winner["proven"] and pd.notna(fastest_exact)
    return Pick(
        goal=goal,
        spec=winner["label"],
        seconds=winner["seconds"],
        recall=winner["recall"] if pd.notna(winner["recall"]) else None,
        speed_up=baseline / winner["seconds"],
        over_exact=fastest_exact / winner["seconds"] if compared else None,
        ties=list(rows["label"][low <= high.iloc[0]].iloc[1:]),
        max_error=winner["max_error"],
        code=_code(winner),
    )


def _code(row: Any) -> str:
    arguments = ["x"]
    if pd.notna(row["k"]):
        arguments.append(f"k={row['k']:.0f}")
    if pd.notna(row["threshold"]):
        arguments.append(f"threshold={float(row['threshold'])}")
    if row["queries"]:
        arguments.append("queries=xq")
    quoted = row["label"].replace("\\", "\\\\").replace('"', '\\"')
    arguments.append(f'strategy="{quoted}"')
    if row["workers"]:
        arguments.append("executor=client")
    return f"simcore.{row['job'].replace('-', '_')}({', '.join(arguments)})"


def _ratio(value: float) -> str:
    return f"{value:,.0f}×" if value >= 100 else f"{value:.3g}×"
