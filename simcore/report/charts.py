"""Each chart as a function from a table of results to a matplotlib figure."""

from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from simcore.report import picture, selection
from simcore.report.plot import Plot
from simcore.report.plots import growth, hashing, tradeoff
from simcore.report.plots.history import history as across_commits

# By file name, in the order of the report.
PLOTS: dict[str, Callable[[pd.DataFrame], Plot | None]] = {
    "speed-recall": tradeoff.speed_recall,
    "times": tradeoff.times,
    "time-growth": growth.time_growth,
    "memory-growth": growth.memory_growth,
    "cores": growth.cores,
    "bits": hashing.bits,
    "buckets": hashing.buckets,
    "estimates": hashing.estimates,
    "history": across_commits,
}


def speed_recall(table: pd.DataFrame) -> Figure:
    """Speed against recall at one size, with a Pareto line for each family."""
    return _draw("speed-recall", table, "results of top-k or pairs")


def times(table: pd.DataFrame) -> Figure:
    """The time of each strategy, for a job that has no recall."""
    return _draw("times", table, "results of a job without recall, such as matrix")


def time_growth(table: pd.DataFrame) -> Figure:
    """Time against corpus size, with the fitted exponent."""
    return _draw("time-growth", table, "two or more sizes")


def memory_growth(table: pd.DataFrame) -> Figure:
    """Peak memory against corpus size, with the fitted exponent."""
    return _draw("memory-growth", table, "peak memory at two or more sizes")


def cores(table: pd.DataFrame) -> Figure:
    """Time against the number of threads and of Dask workers."""
    return _draw("cores", table, "two or more counts of threads or workers")


def bits(table: pd.DataFrame) -> Figure:
    """Recall, time and index size against nbits."""
    return _draw("bits", table, "two or more values of nbits")


def buckets(table: pd.DataFrame) -> Figure:
    """Buckets used, and the rows in the mean and the largest, against nbits."""
    return _draw("buckets", table, "results of lsh or buckets")


def estimates(table: pd.DataFrame) -> Figure:
    """The cosine estimated from LSH codes against the true one, beside the theory."""
    return _draw("estimates", table, "results of lsh")


def history(table: pd.DataFrame) -> Figure:
    """Each metric across commits."""
    return _draw("history", table, "asv results for two or more commits")


def _draw(name: str, table: pd.DataFrame, needs: str) -> Figure:
    workloads = selection.workloads(table.reset_index(drop=True))
    drawable = [found for found in map(PLOTS[name], workloads) if found]
    if not drawable:
        raise ValueError(f"the {name} chart needs {needs}")
    if len(drawable) > 1:
        choices = "; ".join(found.subtitle for found in drawable)
        raise ValueError(f"a chart shows one workload, so filter the table to one of: {choices}")
    return picture.draw(drawable[0])
