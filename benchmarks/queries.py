"""An index that is built once and then asked, against corpus size and the length of its codes."""

import functools

import simcore

from .metrics import RECALL, Metric
from .profiles import PROFILE
from .suite import Suite
from .workloads import OWN, Trial, Workload


class Lookups(Workload):
    """Top-k from an index, for `queries` rows that it does not hold."""

    def columns(self):
        return super().columns() | {"job": "query", "threads": 1}

    def feasible(self, sizes):
        most = len(OWN.vectors) - self.queries if self.own else max(sizes)
        return sorted({min(n, most) for n in sizes if most > 0})


class IndexTrial(Trial):
    """Builds on every core, and searches on one."""

    def build(self):
        if not hasattr(simcore, "Index"):
            raise NotImplementedError("this commit has no Index")
        return simcore.Index(self.vectors, strategy=self.spec, k=self.workload.k)

    @functools.cached_property
    def index(self):
        return self.build()

    def run(self, limit=None):
        return self.index.top_k(self.queries, self.workload.k, threads=1)

    def one_call_each(self):
        for query in self.queries:
            self.index.top_k(query, self.workload.k, threads=1)

    def warm_up(self):
        if not self._warm:
            self.index.top_k(self.queries[0], self.workload.k)
        super().warm_up()


BUILD = Metric("time_build", "build_seconds", "seconds", IndexTrial.build, warm=True)
BATCH = Metric("time_batch", "seconds", "seconds", IndexTrial.run, warm=True)
SINGLE = Metric(
    "time_one_call_each", "single_seconds", "seconds", IndexTrial.one_call_each, warm=True
)
SIZE = Metric("track_index_bytes", "index_bytes", "bytes", lambda trial: trial.index.nbytes)


class IndexSuite(Suite):
    @staticmethod
    @functools.cache
    def trial(workload, spec, n):
        Suite.full_spec(spec)
        trial = IndexTrial(workload, spec, n)
        trial.index  # noqa: B018 - a commit that cannot build it is skipped during set-up
        return trial


class Queries(IndexSuite):
    """The ten nearest rows of 200 new queries."""

    workload = Lookups("top-k", queries=200)
    metrics = (BUILD, BATCH, SINGLE, RECALL, SIZE)
    cases = dict.fromkeys(("auto", "graph"), PROFILE.sizes["tuned"])


class QueryBits(IndexSuite):
    """The same with LSH, against the length of its codes."""

    workload = Lookups("top-k", queries=200)
    metrics = (BATCH, SINGLE, RECALL, SIZE)
    cases = dict.fromkeys(map("lsh:nbits={}".format, PROFILE.nbits), PROFILE.sizes["nbits"])
