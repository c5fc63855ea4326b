"""One benchmark at one choice of parameters, and what kind of figure it gives."""

import enum
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from simcore.bench.asv_units import LOSS_UNIT

HIGHER_IS_BETTER = re.compile("recall|precision|accuracy", re.IGNORECASE)
LOWER_IS_BETTER = re.compile("loss|lost|miss|error", re.IGNORECASE)


class Kind(enum.StrEnum):
    TIME = "time"
    MEMORY = "memory"
    QUALITY = "quality"
    OTHER = "other"
    UNJUDGED = "unjudged"


@dataclass(frozen=True)
class Case:
    """`benchmark` is asv's own description, and `index` a place in its grid of parameters."""

    name: str
    benchmark: dict[str, Any] = field(repr=False)
    index: int

    @property
    def unit(self) -> str:
        return str(self.benchmark["unit"])

    @property
    def version(self) -> str:
        return str(self.benchmark["version"])

    @property
    def kind(self) -> Kind:
        if not self.benchmark.get("gated", True):
            return Kind.UNJUDGED
        if self.unit == "seconds":
            return Kind.TIME
        if self.unit == "bytes":
            return Kind.MEMORY
        words = f"{self.benchmark['name'].rpartition('.')[2]} {self.unit}"
        if self.unit == LOSS_UNIT or (
            HIGHER_IS_BETTER.search(words) and not LOWER_IS_BETTER.search(words)
        ):
            return Kind.QUALITY
        return Kind.OTHER


def unroll(benchmarks: Iterable[dict[str, Any]]) -> Iterator[Case]:
    """Every case of every benchmark, named as `asv run --bench` matches it."""
    for benchmark in benchmarks:
        for index, values in enumerate(itertools.product(*benchmark["params"])):
            arguments = f"({', '.join(values)})" if values else ""
            yield Case(benchmark["name"] + arguments, benchmark, index)
