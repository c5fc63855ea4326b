"""From a table of results to an answer, charts, a CSV file and a web page."""

from simcore.report.charts import (
    batch_speed_recall,
    bits,
    bits_by_size,
    buckets,
    build,
    cores,
    estimates,
    history,
    memory,
    memory_growth,
    speed_recall,
    time_growth,
    times,
)
from simcore.report.folder import read, write
from simcore.report.prediction import predict
from simcore.report.recommendation import recommend

__all__ = [
    "batch_speed_recall",
    "bits",
    "bits_by_size",
    "buckets",
    "build",
    "cores",
    "estimates",
    "history",
    "memory",
    "memory_growth",
    "predict",
    "read",
    "recommend",
    "speed_recall",
    "time_growth",
    "times",
    "write",
]
