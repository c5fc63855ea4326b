"""Every strategy on each job, against corpus size."""

from simcore.workers import default_threads

from .metrics import ERROR, MEMORY, PRECISION, RECALL, TIME
from .profiles import PROFILE, STRATEGIES
from .suite import Suite
from .workloads import Workload


def _cases(job):
    return {
        spec: PROFILE.sizes.get(tier) for spec, (tier, jobs) in STRATEGIES.items() if job in jobs
    }


class TopK(Suite):
    """Each row's ten nearest rows."""

    workload = Workload("top-k")
    metrics = (TIME, MEMORY, RECALL)
    cases = _cases("top-k")


class Pairs(Suite):
    """Every pair of near-duplicates."""

    workload = Workload("pairs")
    metrics = (TIME, MEMORY, RECALL, PRECISION)
    cases = _cases("pairs")


class Matrix(Suite):
    """The whole matrix of cosines."""

    workload = Workload("matrix")
    metrics = (TIME, MEMORY, ERROR)
    cases = _cases("matrix")


def track_threads():
    """asv records the machine's cores, of which a container may allow fewer."""
    return default_threads()


vars(track_threads).update(unit="threads", gated=False, column="threads", version="1")
