"""The `simcore` section of asv.conf.json, for a project that cannot edit its suites."""

import json
import re
from typing import Any

import msgspec

from simcore.bench.gate.cases import Case
from simcore.bench.gate.selection import check_patterns


class Attributes(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    higher_is_better: bool | None = None
    tolerance: float | None = None
    gated: bool | None = None
    control: bool | None = None


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    """`benchmarks` maps regular expressions to attributes; `accepted` lists commits."""

    benchmarks: dict[str, Attributes] = {}
    accepted: list[str] = []

    @classmethod
    def of(cls, section: Any) -> "Settings":
        try:
            settings = msgspec.convert(section or {}, cls)
        except msgspec.ValidationError as error:
            raise ValueError(f'"simcore" in asv\'s configuration: {error}') from None
        check_patterns(settings.benchmarks)
        return settings

    def case(self, name: str, benchmark: dict[str, Any], index: int = 0) -> Case:
        """The case with the attributes of each pattern that matches its name; the last wins."""
        for pattern, attributes in self.benchmarks.items():
            if re.search(pattern, name):
                benchmark = benchmark | msgspec.to_builtins(attributes)
        return Case(name, benchmark, index)


def direction_advice(case: Case) -> str:
    """The line to add so that a case's direction is known."""
    # One attribute serves every parameter, and those may differ in direction.
    pattern = json.dumps(re.sub(r"([()\[\]{}*+?^$|\\])", r"\\\1", case.name) + "$")
    return (
        f"Is a higher {case.name} better? Add `{case.function}.higher_is_better = True` (or "
        f'False) below the benchmark, or `"simcore": {{"benchmarks": {{{pattern}: '
        '{"higher_is_better": true}}}` to asv.conf.json.'
    )
