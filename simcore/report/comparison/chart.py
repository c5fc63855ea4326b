"""Both sides' speed-recall fronts on one chart."""

from dataclasses import replace

import numpy as np
import pandas as pd

from simcore.report import plot, selection
from simcore.report.comparison.pairing import Comparison
from simcore.report.comparison.verdicts import Change
from simcore.report.plot import Plot, Series
from simcore.report.plots import tradeoff

_MOST_FAMILIES, _MOST_NAMED = 4, 3


def fronts(comparison: Comparison) -> Plot | None:
    """None where neither side has an approximate result."""
    sides = (comparison.base, comparison.head)
    marked = [selection.succeeded(side.table).dropna(subset="quality") for side in sides]
    if any(rows.empty for rows in marked) or all(rows["proven"].all() for rows in marked):
        return None
    marked = [tradeoff.with_speed(rows) for rows in marked]
    both = pd.concat(marked)
    changed = [verdict.family for verdict in comparison.verdicts if verdict.has_front]
    by_speed = both[~both["proven"]].sort_values("seconds")["family"]
    families = list(dict.fromkeys([*changed, *by_speed]))
    drawn = families[:_MOST_FAMILIES]

    lines, exact = [], []
    for side, rows, is_base in zip(sides, marked, (True, False), strict=True):
        look = {"hollow": is_base, "dash": "dash" if is_base else "solid"}
        name = selection.shortened(side.name, 24)
        for family, part in rows[~rows["proven"] & rows["family"].isin(drawn)].groupby("family"):
            best = tradeoff.pareto(part)
            if not best.all():
                rest = look | {"dash": None, "faint": True, "label": "none"}
                lines.append(tradeoff.points(family, part[~best], "speed", **rest))
            line = tradeoff.front(family, part[best], **look)
            if is_base:
                # A setting that both sides have is written once.
                new = ~part[best].sort_values("quality")["strategy"].isin(marked[1]["strategy"])
                line = replace(line, notes=list(np.where(new, line.notes, "")))
            lines.append(replace(line, name=f"{line.name}, {name}", label="legend"))
        if len(fastest := rows[rows["proven"]].nsmallest(1, "seconds")):
            exact.append(tradeoff.exact_mark(name, fastest, **look))

    moved = [c for c in comparison.changes if c.family in drawn and (c.gain or c.faster)]
    arrows = [arrow for change in moved if (arrow := _arrow(change))]
    arrows.sort(key=lambda arrow: -np.hypot(np.ptp(arrow.x), np.ptp(np.log10(arrow.y))))
    lines += [
        replace(a, label="near" if rank < _MOST_NAMED else "none") for rank, a in enumerate(arrows)
    ]
    panel = tradeoff.panel(both[both["proven"] | both["family"].isin(drawn)], lines, exact)

    findings = [f"{v.family}: {v.finding}" for v in comparison.verdicts if v.has_front]
    title = selection.shortened(findings[0], 96) if findings else "No front moved"
    sentences = [
        *(f"{finding}." for finding in findings[1:]),
        "Hollow and dashed is before, and an arrow is a case that changed by more than its noise.",
    ]
    if len(drawn) < len(families):
        sentences.append(f"In the table only: {', '.join(families[_MOST_FAMILIES:])}.")
    if comparison.differences:
        sentences.append(f"The sides differ in: {'; '.join(comparison.differences)}.")
    if both["machine"].nunique() == 1 and both["machine"].iloc[0]:
        sentences.append(selection.machine(both))
    names = " → ".join(selection.shortened(side.name, 30) for side in sides)
    panels = [replace(panel, title=title)]
    return Plot(names, comparison.heading, panels, " ".join(sentences), (10, 6.4))


def _arrow(change: Change) -> Series | None:
    ends = tradeoff.with_speed(pd.DataFrame([change.base, change.head]))
    if ends["proven"].any() or ends[["quality", "speed"]].isna().any(axis=None):
        return None
    x, y = tradeoff.nines(ends["quality"].to_numpy()), ends["speed"].to_numpy(float)
    name = f"{selection.shortened(change.name, 30)}:\n{change.words}"
    return Series(name, x, y, plot.INK, arrow=True)
