"""The base of every suite: from a workload, metrics and cases to asv's benchmarks."""

import functools
import hashlib
import itertools

from simcore import strategies
from simcore.bench.machine import cpu_name
from simcore.bench.settling import let_threads_settle
from simcore.workers import default_threads

from . import control, extras
from .profiles import PROFILE
from .workloads import Trial

# asv forks each case, and OpenBLAS then starts its threads again.
_settle_once = functools.cache(let_threads_settle)


class Suite:
    """A subclass sets `workload`, `metrics`, and `cases`: {spec: its corpus sizes}.

    Each metric becomes a method. Its version follows the workload, where asv's would follow the
    source text, and it carries what `simcore report` needs into asv's benchmarks.json.
    """

    param_names = ("strategy", "n")
    timeout = PROFILE.timeout
    warmup_time = 0
    min_run_count = 1
    rounds, repeat = PROFILE.rounds, PROFILE.repeat

    def __init_subclass__(cls):
        if not hasattr(cls, "workload"):
            return
        cases = {spec: cls.workload.feasible(sizes) for spec, sizes in cls.cases.items() if sizes}
        if not cases:
            return
        cls.params = [list(cases), sorted(set().union(*cases.values()))]
        cls.skip_params = [(s, n) for s, n in itertools.product(*cls.params) if n not in cases[s]]
        if PROFILE.needs_extras:
            cls.timeout += extras.INSTALL_SECONDS
        methods = {metric.name: _benchmark(cls, metric) for metric in cls.metrics}
        methods["track_conditions"] = _conditions(cls)
        if any(metric.unit == "seconds" for metric in cls.metrics):
            methods["time_control"] = control.as_control(lambda self: control.share_data())
        for name, method in methods.items():
            if label := getattr(cls.workload, "label", None):
                # asv keeps one result for each name, so other data needs other names.
                module = cls.__module__.partition(".")[2]
                method.benchmark_name = f"{label}.{module}.{cls.__name__}.{name}"
            setattr(cls, name, method)

    @staticmethod
    def full_spec(spec):
        """The spec with this commit's defaults written out."""
        return _strategy(spec).spec

    @staticmethod
    @functools.cache
    def trial(workload, spec, n):
        if needs := _strategy(spec).requires:
            extras.require(*needs)
        return Trial(workload, spec, n)

    def setup_cache(self):
        """Its presence makes asv give all cases one working folder, where they keep their data."""


def _strategy(spec):
    if spec.partition(":")[0] not in strategies.registry():
        raise NotImplementedError(f"this commit has no {spec}")
    return strategies.parse(spec)


def _version(workload, metric):
    definition = (workload.columns(), workload.fingerprint(), metric.unit, metric.rules)
    return hashlib.sha256(repr(definition).encode()).hexdigest()[:16]


def _benchmark(suite, metric):
    workload = suite.workload

    def benchmark(self, spec, n):
        return metric.measure(suite.trial(workload, spec, n))

    def setup(spec, n):
        # asv calls this before every sample, so the trial is kept and warms up only once.
        trial = suite.trial(workload, spec, n)
        if metric.warm:
            trial.warm_up()
        if metric.unit == "seconds":
            _settle_once()

    # A run on the user's data rewrites benchmarks.json, which must still explain earlier results.
    described = (workload, getattr(workload, "synthetic", workload))
    vars(benchmark).update(
        setup=setup,
        unit=metric.unit,
        gated=metric.gated,
        column=metric.column,
        workload=workload.columns(),
        workloads={_version(each, metric): each.columns() for each in described},
        version=_version(workload, metric),
        pretty_source=f"# {suite.__doc__}\n# {metric.column} of {workload.columns()}",
    )
    for name in ("higher_is_better", "tolerance"):
        if getattr(metric, name) is not None:
            setattr(benchmark, name, getattr(metric, name))
    return benchmark


def _conditions(suite):
    """A benchmark that stores what a case meant at its commit, and where it ran."""
    workload = suite.workload

    def benchmark(self, spec, n):
        conditions = {
            "spec": suite.full_spec(spec),
            "cpu": cpu_name(),
            "threads": default_threads(),
            "workload": workload.columns(),
            "data": hashlib.sha256(repr(workload.fingerprint()).encode()).hexdigest()[:16],
        }
        # A result must be a number, but asv stores a timing's `number` as it comes.
        return {"samples": [1], "number": conditions}

    def setup(spec, n):
        suite.full_spec(spec)

    vars(benchmark).update(
        setup=setup,
        unit="recorded",
        gated=False,
        version="1",
        pretty_source="# The full spec, the data and the CPU; see `asv show --details`.",
    )
    return benchmark
