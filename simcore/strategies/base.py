"""What a strategy is given, and what it must provide."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar

from simcore.core.keys import Ranked
from simcore.core.rows import Floats
from simcore.engine.found import Found
from simcore.engine.plan import Plan
from simcore.execution.job import Job
from simcore.strategies.default_plan import DefaultPlan, Search

METHODS = {"matrix": "matrix", "top-k": "top_k", "pairs": "pairs"}


@dataclass(frozen=True)
class Strategy:
    """Subclass as a frozen dataclass whose fields are the parameters, and define its jobs.

    Or list them in `jobs`, and define `fit` to return a plan of your own.
    """

    name: ClassVar[str]
    exact: ClassVar[bool] = False
    peer: ClassVar[bool] = False
    requires: ClassVar[tuple[str, str] | None] = None
    """The module that it needs, and the extra of simcore that installs it."""
    collapses: ClassVar[bool] = False
    """Whether `top_k` is given each distinct row once."""
    own_threads: ClassVar[bool] = False
    """Whether it splits the work over `search.workers`, so that BLAS is held to one thread."""
    warm_up_rows: ClassVar[int] = 256
    """Rows enough for a call to load or compile all that a large call needs."""
    jobs: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        defined = {job for job, method in METHODS.items() if method in vars(cls)}
        cls.jobs = tuple(job for job in METHODS if job in defined or job in cls.jobs)

    def matrix(self, search: Search, out: Floats) -> Floats | None:
        """Fill `out` with every score; or return a new array, if that saves a copy."""
        raise NotImplementedError

    def top_k(self, search: Search, k: int) -> Ranked:
        """Each query's k best rows. There are always at least k to choose from."""
        raise NotImplementedError

    def pairs(self, search: Search, threshold: float) -> Found:
        """Each pair that reaches the threshold, in any order."""
        raise NotImplementedError

    def for_shape(self, shape: tuple[int, int]) -> "Strategy":
        """The strategy that runs for this many queries and corpus rows."""
        return self

    def fit(self, job: Job) -> Plan:
        """Learn from the whole corpus all that comparing its blocks will need."""
        return DefaultPlan(strategy=self, spare=job.spare, **self.labels)

    @property
    def labels(self) -> dict[str, Any]:
        """What a plan tells the answer."""
        return {"spec": self.spec, "estimated_recall": 1.0 if self.exact else None}

    def duplicates_to_leave_in(self, k: int) -> float:
        """The share of duplicates that is not worth collapsing, if that changes no answer."""
        return 0

    def index_facts(self, vectors: Any) -> dict[str, float]:
        """Sizes of what it builds for these vectors, for charts."""
        return {}

    @classmethod
    def sweep(cls, job: str, n: int) -> list[str]:
        """The specs that show it at its best on n rows."""
        return [cls.name] if job in cls.jobs else []

    @classmethod
    def missing(cls) -> str | None:
        """How to install what it needs, or None if it is ready."""
        if cls.requires is None or find_spec(cls.requires[0]):
            return None
        module, extra = cls.requires
        return f'{cls.name} needs {module}: in a clone of simcore, run pip install ".[{extra}]"'

    @cached_property
    def spec(self) -> str:
        """The canonical spec, with every parameter."""
        return self._spec(dataclasses.fields(self))

    @property
    def short_spec(self) -> str:
        """The spec without the parameters that are at their defaults."""
        fields = dataclasses.fields(self)
        return self._spec(tuple(f for f in fields if getattr(self, f.name) != f.default))

    def check_at_least(self, minimum: int, *parameters: str) -> None:
        for parameter in parameters:
            value = getattr(self, parameter)
            if value is not None and value < minimum:
                raise ValueError(f"{self.name}: {parameter} must be {minimum} or more, not {value}")

    def _spec(self, fields: tuple[dataclasses.Field[Any], ...]) -> str:
        settings = ",".join(f"{f.name}={_spell(getattr(self, f.name))}" for f in fields)
        return f"{self.name}:{settings}" if settings else self.name


def _spell(value: object) -> str:
    if value is None:
        return "auto"
    return str(value).lower() if isinstance(value, bool) else str(value)
