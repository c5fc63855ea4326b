"""Whether a family's speed-recall front moved, or a setting only slid along it."""

from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas as pd

from simcore.bench.table import OTHER_JOB
from simcore.report.plots.tradeoff import nines, pareto
from simcore.report.recommendation import ratio

# Smaller changes are not told from noise: a difference of recall, and a ratio of times.
_RECALL, _TIME = 0.005, 1.05
# A front is known only at its measured points, so between them a point may be this far off it.
_BETWEEN_POINTS = 1.2


@dataclass(frozen=True)
class Change:
    """One case on both sides, as table rows. One of them may be None."""

    name: str
    base: Any
    head: Any

    @property
    def either(self) -> Any:
        return self.base if self.head is None else self.head

    @property
    def family(self) -> str:
        return self.either["family"]

    @property
    def is_paired(self) -> bool:
        return all(row is not None and row["status"] == "ok" for row in (self.base, self.head))

    @property
    def faster(self) -> int:
        """1, -1, or 0 where the times are within their noise."""
        if not self.is_paired:
            return 0
        old, new = self.base, self.head
        slower = new["least"] > old["most"] and new["seconds"] > _TIME * old["seconds"]
        return int(old["least"] > new["most"] and old["seconds"] > _TIME * new["seconds"]) - int(
            slower
        )

    @property
    def gain(self) -> int:
        """1 or -1 where recall rose or fell by more than its noise, and else 0."""
        if not self.is_paired:
            return 0
        old, new = self.base, self.head
        overlap = (
            new["recall_low"] <= old["recall_high"] and old["recall_low"] <= new["recall_high"]
        )
        difference = new["quality"] - old["quality"]
        unsure = overlap and new["quality"] == new["recall"]
        return int(np.sign(difference)) if abs(difference) > _RECALL and not unsure else 0

    @property
    def words(self) -> str:
        """What changed, or nothing."""
        for side, row in (("base", self.base), ("head", self.head)):
            if row is None or row["status"] != "ok":
                return f"{'absent' if row is None else row['status']} on {side}"
        parts = []
        if self.gain:
            parts.append(f"recall {self.base['quality']:.3f} → {self.head['quality']:.3f}")
        if self.faster:
            parts.append(_speed(self.head["seconds"] / self.base["seconds"]))
        return ", ".join(parts)


@dataclass(frozen=True)
class Verdict:
    family: str
    finding: str  # In a few words.
    evidence: str
    has_front: bool


def judge(changes: list[Change]) -> list[Verdict]:
    """A verdict for each family in which something changed, those with a front first."""
    families: dict[str, list[Change]] = {}
    for change in changes:
        if change.either["job"] != OTHER_JOB:
            families.setdefault(change.family, []).append(change)
    verdicts = filter(None, (_verdict(*family) for family in families.items()))
    return sorted(verdicts, key=lambda verdict: not verdict.has_front)


def _verdict(family: str, changes: list[Change]) -> Verdict | None:
    points = [
        change.base
        for change in changes
        if change.base is not None and change.base["seconds"] > 0 and change.base["quality"] >= 0
    ]
    front = pd.DataFrame(points)
    if len(front):
        front = front[pareto(front)].sort_values("quality")
    has_front = any(change.either["quality"] < 1 for change in changes)

    found: dict[str, list[Change]] = {"forward": [], "back": [], "along": [], "unknown": []}
    for change in changes:
        if direction := _direction(change, front):
            found[direction].append(change)
    moved = [direction for direction in ("forward", "back") if found[direction]]
    named = [change for direction in moved for change in found[direction]]
    if moved and has_front:
        finding = f"the front moved {' and '.join(moved)}"
        offsets = [each for change in named if (each := _offset(change.head, front))]
        if (
            len(moved) == 1
            and offsets
            and abs(np.log(typical := geometric_mean(offsets))) > np.log(_TIME)
        ):
            finding += f", {_speed(typical)} at the same recall"
    elif moved:
        finding = " and ".join({"forward": "better", "back": "worse"}[each] for each in moved)
    elif named := found["unknown"]:
        finding = "speed and recall were traded, and no sweep reaches far enough to judge the front"
    elif named := found["along"]:
        what = "the default" if all(change.name == family for change in named) else "settings"
        finding = f"the front did not move; only {what} slid along it"
    else:
        return None
    evidence = "; ".join(f"{c.name} {c.words if c.is_paired else 'is new'}" for c in named)
    return Verdict(family, finding, evidence, has_front)


def _direction(change: Change, front: pd.DataFrame) -> str | None:
    """How one case's change bears on the base's front."""
    offset = _offset(change.head, front)
    by_front = None
    if offset:
        off = abs(np.log(offset)) > np.log(_BETWEEN_POINTS)
        by_front = ("back" if offset > 1 else "forward") if off else "along"
    if change.base is None:
        # A new setting can improve a front, but not spoil it.
        return by_front if by_front == "forward" else None
    if not (change.gain or change.faster):
        return None
    # Better in one way and no worse in the other leaves no doubt, unless the setting itself moved.
    by_itself = None
    if change.gain * change.faster >= 0:
        by_itself = "forward" if change.gain + change.faster > 0 else "back"
    old, new = change.base["strategy"], change.head["strategy"]
    may_have_slid = change.gain and (old != new or new == change.family)
    return ((by_front or by_itself) if may_have_slid else (by_itself or by_front)) or "unknown"


def _offset(row: Any, front: pd.DataFrame) -> float | None:
    """A point's time over the front's at the same recall; None where the front does not reach."""
    if row is None or front.empty or not row["seconds"] > 0:
        return None
    if not front["quality"].min() - _RECALL <= row["quality"] <= front["quality"].max() + _RECALL:
        return None
    level = np.interp(
        nines(row["quality"]), nines(front["quality"].to_numpy()), np.log(front["seconds"])
    )
    return float(row["seconds"] / np.exp(level))


def _speed(time_ratio: float) -> str:
    return f"{ratio(time_ratio)} slower" if time_ratio > 1 else f"{ratio(1 / time_ratio)} faster"
