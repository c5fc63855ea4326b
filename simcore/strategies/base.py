"""What a strategy is given, and what it must provide."""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar, NamedTuple

from simcore.core.rows import Floats, Ints, Rows
from simcore.core.threads import Workers
from simcore.strategies.moments import Frame, mean_of

Ranked = tuple[Ints, Floats]
"""Ids and scores, of shape (queries, k), best first."""
Found = tuple[Ints, Ints, Floats]
"""Left ids, right ids and scores."""

_METHODS = {"matrix": "matrix", "top-k": "top_k", "pairs": "pairs"}


@dataclass(frozen=True)
class Search:
    """Checked input with at least one row on each side, and the means to work on it."""

    corpus_rows: Rows
    query_rows: Rows
    workers: Workers = field(default_factory=Workers)
    memory: int | None = None
    copies: Ints | None = None
    """How many identical rows each corpus row stands for, where they were collapsed."""
    job_frame: Frame | None = None
    """The frame of the whole corpus, where this search is of a block of it."""

    @property
    def symmetric(self) -> bool:
        """Whether the corpus is compared with itself, so that a row is not its own neighbor."""
        return self.query_rows is self.corpus_rows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.query_rows), len(self.corpus_rows)

    @property
    def dim(self) -> int:
        return self.corpus_rows.dim

    @property
    def pair_count(self) -> int:
        queries, corpus = self.shape
        return corpus * (corpus - 1) // 2 if self.symmetric else queries * corpus

    @cached_property
    def frame(self) -> Frame:
        return self.job_frame or Frame(mean_of(self.corpus_rows))

    @cached_property
    def corpus(self) -> Floats:
        """A copy of the corpus as unit rows."""
        return self.corpus_rows.unit()

    @cached_property
    def queries(self) -> Floats:
        """A copy of the queries as unit rows; the corpus, in a symmetric search."""
        return self.corpus if self.symmetric else self.query_rows.unit()


class Choice(NamedTuple):
    """The strategy that runs for a spec, and the recall expected of it, if known."""

    strategy: "Strategy"
    estimated_recall: float | None
    runner: Any = None
    """Does the job in the strategy's place, reusing what was built while choosing."""


@dataclass(frozen=True)
class Strategy:
    """Subclass as a frozen dataclass whose fields are the parameters, and define its jobs."""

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
        defined = {job for job, method in _METHODS.items() if method in vars(cls)}
        cls.jobs = tuple(job for job in _METHODS if job in defined or job in cls.jobs)

    def matrix(self, search: Search, out: Floats) -> Floats:
        """Every score: in `out`, or in a new array if that saves a copy."""
        raise NotImplementedError

    def top_k(self, search: Search, k: int) -> Ranked:
        """Each query's k best rows. There are always at least k to choose from."""
        raise NotImplementedError

    def pairs(self, search: Search, threshold: float) -> Found:
        """Each pair that reaches the threshold, in any order."""
        raise NotImplementedError

    def choose(self, search: Search, job: str, goal: float) -> Choice:
        """What to run on this input, where `goal` is k or the threshold."""
        return Choice(self, 1.0 if self.exact else None)

    def prefers_collapsed(self, search: Search, k: int, distinct: int) -> bool:
        """Whether, given that it `collapses`, it wants to when this many rows are distinct."""
        return True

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

    @property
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
