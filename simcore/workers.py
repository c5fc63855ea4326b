"""How many threads a job gets by default. The asv suites import it from here on every commit."""

import os
from functools import cache

from simcore.core import cgroups

# Read once, because reading them takes longer than a small job.
_cpu_quotas = cache(cgroups.cpu_quotas)


def default_threads() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_cpu_quotas()])
