"""What the gate found. These classes are also the layout of its JSON."""

from dataclasses import dataclass, field
from typing import Any

from simcore.bench.gate.cases import Kind, Tolerances
from simcore.bench.gate.verdicts import Ratio, Verdict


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
    causes: list[str] = field(default_factory=list)
    # Base's and head's first look at a case that was then measured again.
    dropped_readings: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))
    # From simcore's own suites. Specs are read only for a case that changed.
    workload: dict[str, Any] | None = None
    base_spec: str = ""
    head_spec: str = ""


@dataclass(frozen=True)
class Outcome:
    base: str
    head: str
    tolerances: Tolerances
    passed: bool
    notes: list[str]
    findings: list[Finding]
    head_name: str = ""
    format: int = 1

    @property
    def regressed(self) -> bool:
        """Whether a case failed. An outcome that neither passed nor regressed lacks a direction."""
        return any(finding.verdict.fails for finding in self.findings)
