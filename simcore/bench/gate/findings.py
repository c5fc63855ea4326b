"""What the gate found. These classes are also the layout of its JSON."""

from dataclasses import dataclass, field

from simcore.bench.gate.cases import Kind
from simcore.bench.gate.verdicts import Ratio, Tolerances, Verdict


@dataclass(frozen=True)
class Finding:
    """One case. Quality is given as recall or precision, however asv stores it."""

    name: str
    kind: Kind
    unit: str
    verdict: Verdict
    base: float | None = None
    head: float | None = None
    ratio: Ratio | None = None
    base_readings: list[float] = field(default_factory=list)
    head_readings: list[float] = field(default_factory=list)
    remeasured: bool = False
    detail: str = ""


@dataclass(frozen=True)
class Outcome:
    base: str
    head: str
    tolerances: Tolerances
    passed: bool
    notes: list[str]
    findings: list[Finding]
    format: int = 1
