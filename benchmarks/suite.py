"""The base of every suite: from a workload, metrics and cases to asv's benchmarks."""

import functools
import hashlib
import itertools
import os

from simcore import strategies

from .profiles import PROFILE
from .workloads import Trial


def require(missing):
    """Skip for want of a package, unless asv built this environment and should have it."""
    if missing and "ASV_ENV_DIR" in os.environ:
        raise ImportError(f"{missing}. If the ci profile built this environment, delete .asv/env")
    if missing:
        raise NotImplementedError(missing)


class Suite:
    """A subclass sets `workload`, `metrics`, and `cases`: {spec: its corpus sizes}.

    Each metric becomes a method. Its version follows the workload, where asv's would follow the
    source text, and it carries what `simcore report` needs into asv's benchmarks.json.
    """

    param_names = ("strategy", "n")
    timeout = PROFILE.timeout
    warmup_time = 0
    min_run_count = 1
    repeat = (2, 10, 0.25)

    def __init_subclass__(cls):
        if not hasattr(cls, "workload"):
            return
        cases = {spec: cls.workload.feasible(sizes) for spec, sizes in cls.cases.items() if sizes}
        cls.params = [list(cases), sorted(set().union(*cases.values()))]
        cls.skip_params = [(s, n) for s, n in itertools.product(*cls.params) if n not in cases[s]]
        for metric in cls.metrics if cases else ():
            setattr(cls, metric.name, _benchmark(cls, metric))

    @staticmethod
    @functools.cache
    def trial(workload, spec, n):
        if spec.partition(":")[0] not in strategies.registry():
            raise NotImplementedError(f"this commit has no {spec}")
        require(strategies.parse(spec).missing())
        return Trial(workload, spec, n)

    def setup_cache(self):
        """Its presence makes asv give all cases one working folder, where they keep their data."""


def _benchmark(suite, metric):
    workload = suite.workload

    def benchmark(self, spec, n):
        return metric.measure(suite.trial(workload, spec, n))

    def setup(spec, n):
        # asv calls this before every sample, so the trial is kept and warms up only once.
        trial = suite.trial(workload, spec, n)
        if metric.warm:
            trial.warm_up()

    definition = (workload.columns(), workload.fingerprint(), metric.unit, metric.rules)
    vars(benchmark).update(
        setup=setup,
        unit=metric.unit,
        gated=metric.gated,
        column=metric.column,
        workload=workload.columns(),
        version=hashlib.sha256(repr(definition).encode()).hexdigest()[:16],
        pretty_source=f"# {suite.__doc__}\n# {metric.column} of {workload.columns()}",
    )
    return benchmark
