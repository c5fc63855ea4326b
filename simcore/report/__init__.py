"""From a table of results to an answer, charts, a CSV file and a web page."""

from simcore.report.charts import (
    bits,
    buckets,
    cores,
    estimates,
    history,
    memory_growth,
    speed_recall,
    time_growth,
    times,
)
from simcore.report.folder import read, write
from simcore.report.recommendation import recommend

__all__ = [
    "bits",
    "buckets",
    "cores",
    "estimates",
    "history",
    "memory_growth",
    "read",
    "recommend",
    "speed_recall",
    "time_growth",
    "times",
    "write",
]
