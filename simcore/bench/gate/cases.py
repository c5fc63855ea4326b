"""One benchmark at one choice of parameters: its kind, its better direction and its tolerance."""

import enum
import math
import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from simcore.bench.asv_units import ERROR_UNIT, LOSS_UNIT

# simcore's suites store each case's full spec and CPU under this name. It measures nothing.
CONDITIONS = "track_conditions"
_PERCENT = ("%", "percent")
# A name gives a direction only if it is the measure itself, as `top1_accuracy` or `recall_at_10`.
# `time_to_recall` and `neg_loss` give none.
_NAME = (
    r"(?!(neg\w*|no[nt]?|inv\w*|false|without)_)([a-z0-9]+_)?"
    r"({})(_?at)?(_?\d+|_k|_rate|_pct|_percent)?"
)
_QUALITY = re.compile(_NAME.format("recall|precision|accuracy"), re.IGNORECASE)
_LOSS = re.compile(_NAME.format("loss|lost|miss|misses|errors?"), re.IGNORECASE)
_LOSS_WORD = re.compile("loss|lost|miss|error", re.IGNORECASE)


class Kind(enum.StrEnum):
    TIME = "time"
    MEMORY = "memory"
    QUALITY = "quality"
    OTHER = "other"
    UNJUDGED = "unjudged"


@dataclass(frozen=True)
class Tolerances:
    """How much worse HEAD may be. `recall` is a difference; the rest are shares of BASE's value.

    `undirected` is how far a value may move either way while its better direction is not known.
    """

    time: float = 0.05
    recall: float = 0.005
    memory: float = 0.1
    memory_floor: int = 2_000_000
    other: float = 0.1
    undirected: float = 0.005

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if not 0 <= value < math.inf:
                raise ValueError(f"the {setting.name} tolerance must be 0 or more, not {value}")


@dataclass(frozen=True)
class Case:
    """`benchmark` is asv's own description, and `index` a place in its grid of parameters."""

    name: str
    benchmark: dict[str, Any] = field(repr=False)
    index: int = 0

    def __post_init__(self) -> None:
        direction, tolerance = self.benchmark.get("higher_is_better"), self.tolerance
        if direction not in (None, True, False):
            raise ValueError(f"{self.name}: higher_is_better is {direction!r}, not true or false")
        if tolerance is not None and not (isinstance(tolerance, int | float) and tolerance >= 0):
            raise ValueError(f"{self.name}: tolerance is {tolerance!r}, not a number from 0 up")

    @property
    def unit(self) -> str:
        return str(self.benchmark["unit"])

    @property
    def version(self) -> str:
        return str(self.benchmark["version"])

    @property
    def tolerance(self) -> float | None:
        return self.benchmark.get("tolerance")

    @property
    def function(self) -> str:
        return str(self.benchmark["name"]).rpartition(".")[2]

    @property
    def subject(self) -> str:
        """The name without its function, which all metrics of one piece of work share."""
        name = self.benchmark["name"]
        return str(name.rpartition(".")[0]) + self.name.removeprefix(name)

    @property
    def never_runs(self) -> bool:
        """Whether the suite lists it under `skip_params`, as a gap in its grid."""
        return self.index in self.benchmark.get("skipped", ())

    @property
    def judges_code(self) -> bool:
        """False for a case that describes the machine, which both sides of a gate share."""
        return self.function != CONDITIONS and not self.benchmark.get("control")

    @cached_property
    def higher_is_better(self) -> bool | None:
        """None if neither the benchmark, its unit nor its name says."""
        if self.benchmark.get("type") in ("time", "memory", "peakmemory"):
            return False
        if self.unit == LOSS_UNIT:
            # Readings are turned back into recall.
            return True
        if (declared := self.benchmark.get("higher_is_better")) is not None:
            return bool(declared)
        if self.unit in ("seconds", "bytes", ERROR_UNIT) or self._is_called(_LOSS):
            return False
        return True if self._names_quality() else None

    @cached_property
    def kind(self) -> Kind:
        if not self.benchmark.get("gated", True):
            return Kind.UNJUDGED
        if self.higher_is_better:
            is_share = self.unit.lower() in (LOSS_UNIT, "share", *_PERCENT)
            return Kind.QUALITY if is_share or self._names_quality() else Kind.OTHER
        return {"seconds": Kind.TIME, "bytes": Kind.MEMORY}.get(self.unit, Kind.OTHER)

    def allowance(self, before: float, after: float, limits: Tolerances) -> float:
        """How far the value may move from `before`, in its own unit."""
        if self.kind is Kind.UNJUDGED:
            return math.inf
        if self.tolerance is not None:
            return self.tolerance * (1 if self.kind is Kind.QUALITY else abs(before))
        if self.kind is Kind.QUALITY:
            in_percent = self.unit.lower() in _PERCENT or max(before, after) > 1 + 1e-6
            # No one allows a tenth of all recall, so such a tolerance is in percent already.
            return limits.recall * (100 if in_percent and limits.recall < 0.1 else 1)
        if self.kind is Kind.MEMORY:
            return max(limits.memory * before, limits.memory_floor)
        if self.kind is Kind.TIME:
            return limits.time * before
        if self.higher_is_better is None:
            return limits.undirected * abs(before)
        if self.higher_is_better and 0 <= min(before, after) <= max(before, after) <= 1:
            return min(limits.recall, limits.other * before)
        return limits.other * abs(before)

    def exceeds(self, before: float, after: float, limits: Tolerances) -> bool:
        """Whether the value moved by more than its allowance, either way."""
        return abs(after - before) > self.allowance(before, after, limits) * (1 + 1e-9)

    def _is_called(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, (self.function.removeprefix("track_"), self.unit)))

    def _names_quality(self) -> bool:
        return self._is_called(_QUALITY) and not _LOSS_WORD.search(f"{self.function} {self.unit}")


def spell(value: float, kind: Kind) -> str:
    if kind is Kind.TIME:
        if value >= 0.9995:
            return f"{value:.3g} s" if value < 999 else f"{value:,.0f} s"
        return f"{value * 1e3:.3g} ms" if value >= 1e-4 else f"{value * 1e6:.3g} µs"
    if kind is Kind.MEMORY:
        return f"{value / 1e6:.2f} MB"
    if kind is Kind.QUALITY:
        return f"{value:.4f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"
