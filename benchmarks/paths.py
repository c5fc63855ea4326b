"""The paths that make simcore fast on large inputs, each checked to have run, and their work."""

import functools

import simcore

from .metrics import MEMORY, RECALL, TIME, Metric
from .profiles import PROFILE
from .suite import Suite
from .workloads import Trial, Workload

try:
    from simcore.core import work
except ImportError:  # a commit that counts nothing can still be timed
    work = None


def _case(spec):
    return {spec: PROFILE.sizes.get("paths")}


def _count(name):
    return Metric(
        f"track_{name}",
        name,
        "count",
        lambda trial: getattr(trial.counted(), name),
        higher_is_better=False,
        tolerance=0.01,
    )


COUNTS = tuple(map(_count, ("pairs_screened", "words_screened", "pairs_rescored", "bytes_read")))


class PathTrial(Trial):
    def __init__(self, suite, spec, n):
        super().__init__(suite.workload, spec, n)
        self.suite = suite

    def run(self, limit=None, threads=2):
        """Plans follow the threads, so their number is fixed."""
        job = getattr(simcore, self.workload.job.replace("-", "_"))
        options = {"strategy": self.spec, "memory": self.suite.memory, "threads": threads}
        return job(self.vectors[:limit], **options, **self.workload.question())

    def counted(self):
        """On one thread, the counts repeat exactly."""
        if work is None:
            raise NotImplementedError("this commit counts no work")
        with work.counted() as done:
            answer = self.run(threads=1)
        ran = {*done.phases, answer.spec.partition(":")[0]}
        if missing := set(self.suite.paths) - ran:
            raise AssertionError(f"{self.spec} did not take these paths: {sorted(missing)}")
        return done


class Path(Suite):
    """`paths` names the phases, and the strategy, that must have run."""

    memory = None

    @classmethod
    @functools.cache
    def trial(cls, workload, spec, n):
        return PathTrial(cls, spec, n)


class ExactTopK(Path):
    """A warm start from cells, and then a scan of the leading principal axes."""

    workload = Workload("top-k", dim=384, name="paths")
    metrics = (TIME, RECALL, *COUNTS)
    cases = _case("auto")
    paths = ("warm start", "pruning")


class ExactPairs(Path):
    """A scan of a few principal axes."""

    workload = Workload("pairs", dim=384, name="paths")
    metrics = (TIME, *COUNTS)
    cases = _case("auto")
    paths = ("pruning",)


class Tuned(Path):
    """`recall=`, tuned on a sample and met by cells."""

    workload = Workload("top-k", dim=384, name="paths")
    metrics = (TIME, RECALL, *COUNTS)
    cases = _case("auto:recall=0.95")
    paths = ("tuning", "cells")


class Blocks(Path):
    """Exact search in too little memory for the whole job."""

    workload = Workload("top-k", dim=384, name="paths-in-blocks")
    metrics = (TIME, MEMORY, *COUNTS)
    cases = _case("auto")
    memory = "16MB"
    paths = ("blocks", "pruning")
