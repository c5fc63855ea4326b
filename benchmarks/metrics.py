"""What is measured. A unit other than those here needs `higher_is_better`, or `gated` off."""

from collections.abc import Callable
from dataclasses import dataclass

from simcore.bench import asv_units, truth
from simcore.bench.peak import PeakMemory

from .workloads import SCORED_ROWS


@dataclass(frozen=True)
class Metric:
    """`column` is its place in the results table. `rules` is part of the benchmark's version."""

    name: str
    column: str
    unit: str
    measure: Callable
    warm: bool = False
    gated: bool = True
    rules: tuple = ()
    higher_is_better: bool | None = None
    tolerance: float | None = None


def _peak(trial):
    with PeakMemory() as peak:
        trial.run()
    return peak.bytes


def _loss(mark):
    return Metric(
        f"track_{mark}_loss",
        mark,
        asv_units.LOSS_UNIT,
        lambda trial: asv_units.to_loss(getattr(trial.quality(), mark)),
        rules=(truth.TOLERANCE, SCORED_ROWS),
    )


def _index_fact(fact, unit, gated):
    def measure(trial):
        return float(trial.strategy.index_facts(trial.vectors)[fact])

    return Metric(f"track_{fact}", fact, unit, measure, gated=gated)


TIME = Metric(
    "time_job", "seconds", "seconds", lambda trial: trial.run(), warm=True, rules=("settled",)
)
# asv's own peakmem_ counts imports and set-up, which would drown the call.
MEMORY = Metric("track_peak_memory", "peak_bytes", "bytes", _peak, warm=True)
RECALL, PRECISION = _loss("recall"), _loss("precision")
ERROR = Metric(
    "track_max_error",
    "max_error",
    asv_units.ERROR_UNIT,
    lambda trial: asv_units.ERROR_FLOOR + trial.quality().max_error,
)
INDEX = (
    _index_fact("index_bytes", "bytes", gated=True),
    # Occupancy explains time and recall, and has no better direction of its own.
    _index_fact("buckets_used", "buckets", gated=False),
    _index_fact("bucket_mean", "rows", gated=False),
    _index_fact("bucket_largest", "rows", gated=False),
)
