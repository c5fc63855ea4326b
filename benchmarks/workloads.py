"""A job on a data set, and one strategy's trial of it. SIMCORE_DATA names the user's vectors."""

import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import simcore
from simcore import strategies
from simcore.bench import scoring, truth
from simcore.corpus.synthetic import synthetic
from simcore.files import atomic

from .profiles import PROFILE

SEED = 0
SCORED_ROWS = 1_000
# Enough rows for every strategy to take the path that it takes on a large corpus.
WARM_UP_ROWS = 10_000


def _own_vectors(name):
    from simcore.corpus.loading import read_records, select
    from simcore.corpus.records import ReadOptions

    # asv runs benchmarks in a temporary folder, and names its own only in environments it built.
    project = os.environ.get("ASV_CONF_DIR", Path(__file__).parents[1])
    path = str(project / Path(name).expanduser())
    records = read_records(path, ReadOptions())
    if records.vectors is None:
        raise ValueError(f"SIMCORE_DATA needs vectors: run `simcore embed {name} -o vectors.npy`")
    return select(path, records, PROFILE.largest)


OWN = _own_vectors(os.environ["SIMCORE_DATA"]) if os.environ.get("SIMCORE_DATA") else None


@functools.cache
def _probe():
    return synthetic(256, seed=SEED)


@functools.cache
def _own_digest():
    return truth.digest(OWN.vectors)


@dataclass(frozen=True)
class Workload:
    """Everything that defines a benchmark's work, except its strategy and its size.

    A `dim` asks for synthetic rows even when the user has vectors, and `reshape` alters them.
    With `queries`, that many further rows are searched for; with `corpus`, the n rows are searched
    for among that many.
    """

    job: str
    k: int = 10
    threshold: float = 0.9
    dim: int | None = None
    name: str = "synthetic"
    reshape: Callable[[np.ndarray], np.ndarray] = np.asarray
    queries: int = 0
    corpus: int = 0
    replaceable: bool = True

    @property
    def own(self):
        return OWN is not None and self.dim is None and self.replaceable

    @property
    def synthetic(self):
        """This workload as it is without the user's vectors."""
        return replace(self, replaceable=False)

    @property
    def label(self):
        """What stands before the names of benchmarks on the user's vectors; None on other data."""
        return re.sub(r"\W", "_", f"{OWN.name}_{_own_digest()[:6]}") if self.own else None

    def feasible(self, sizes):
        """The user's vectors stand in, whole, for the sizes that they do not reach."""
        if self.own:
            sizes = (min(n, len(OWN.vectors)) for n in sizes)
        if self.job == "matrix":
            sizes = (min(n, PROFILE.largest_matrix) for n in sizes)
        return sorted(set(sizes))

    def columns(self):
        """What the results table says about each of this workload's rows."""
        return {
            "dataset": OWN.name if self.own else self.name,
            "job": self.job,
            "dim": OWN.vectors.shape[1] if self.own else self.dim or _probe().shape[1],
            **self.question(),
            "queries": self.queries,
            "corpus": self.corpus,
        }

    def question(self):
        return {"top-k": {"k": self.k}, "pairs": {"threshold": self.threshold}}.get(self.job, {})

    def fingerprint(self):
        """Changes with the data's values, whichever seed or formula changed them."""
        if self.own:
            return _own_digest()
        # Rounded, because the last bits differ between machines.
        return [f"{total:.2f}" for total in self.reshape(_probe())[:, :4].sum(0, np.float64)]

    def rows(self, n):
        if self.own:
            return np.array(OWN.vectors[:n])
        # asv's cases share a working folder for the length of a run.
        path = Path(f"synthetic-{n}-{self.dim}.npy")
        if not path.exists():
            with atomic(path) as scratch, scratch.open("wb") as file:
                np.save(file, synthetic(n, self.dim or _probe().shape[1], SEED))
        return self.reshape(np.load(path))


class Trial:
    """One strategy on one workload at one size."""

    def __init__(self, workload, spec, n):
        self.workload, self.spec = workload, spec
        self.strategy = strategies.parse(spec)
        rows = workload.rows(n + workload.queries + workload.corpus)
        self.vectors, others = np.split(rows, [workload.corpus or n])
        self.queries = others if len(others) else None
        self._job = getattr(simcore, workload.job.replace("-", "_"))
        self._warm = False

    def run(self, limit=None):
        return self._job(
            self.vectors[:limit],
            queries=self.queries,
            strategy=self.spec,
            **self.workload.question(),
        )

    def warm_up(self):
        if not self._warm:
            self.run(WARM_UP_ROWS)
            self._warm = True

    def quality(self):
        """Marks against exact cosine. An exact strategy has no tolerance: any miss is a failure."""
        job, question = self.workload.job, self.workload.question()
        sample = None if job == "matrix" else SCORED_ROWS
        exact = truth.exact(job, self.vectors, self.queries, sample=sample, **question)
        marks = scoring.score(self.run(), exact, self.vectors, self.queries)
        perfect = {marks.recall, marks.precision} <= {
            None,
            1,
        } and marks.max_error <= truth.TOLERANCE
        if self.strategy.exact and not perfect:
            raise AssertionError(f"{self.spec} claims to be exact, but scored {marks}")
        return marks
