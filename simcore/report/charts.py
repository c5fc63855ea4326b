"""Each chart as a function from a table of results to a matplotlib figure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simcore.report import picture, plots, selection
from simcore.report.plot import Plot


@dataclass(frozen=True)
class Chart:
    name: str  # Of its file.
    make: Callable[[pd.DataFrame], Plot | None]
    needs: str
    of_one_size: bool = True

    def plots(self, rows: pd.DataFrame, size: int | None = None) -> dict[int | None, Plot]:
        """Its plots of one workload by corpus size, `size` first; None stands for all sizes."""
        parts = {None: rows}
        if self.of_one_size:
            current = selection.current(rows)
            parts = {part["n"].iloc[0]: part for part in selection.sizes(current, size)}
        return {n: plot for n, part in parts.items() if (plot := self.make(part))}

    def __call__(
        self,
        table: pd.DataFrame,
        *,
        size: int | None = None,
        ax: Axes | Sequence[Axes] | None = None,
        panel: int = 0,
    ) -> Figure:
        """Draw the chart of one workload, and return its figure.

        Args:
            table: Results, as from `bench.run` or `report.read`.
            size: The corpus size to draw. By default, the largest that has this chart's data.
            ax: Axes to draw on, without the title and caption. Each of several takes a panel.
            panel: The first panel that `ax` takes.
        """
        selection.check_size(table, size)
        if size is not None and self.of_one_size:
            table = table[table["n"] == size]
        found = (self.plots(rows) for rows in selection.workloads(table))
        drawable = [next(iter(by_size.values())) for by_size in found if by_size]
        if not drawable:
            raise ValueError(f"the {self.name} chart needs {self.needs}")
        if len(drawable) > 1:
            choices = "; ".join(each.subtitle for each in drawable)
            raise ValueError(
                f"a chart shows one workload, so filter the table to one of: {choices}"
            )
        (plot,) = drawable
        if ax is None:
            return picture.draw(plot)
        if not 0 <= panel < len(plot.panels):
            raise ValueError(f"panel must be from 0 to {len(plot.panels) - 1}, not {panel}")
        return picture.draw_on(plot.panels[panel:], list(np.ravel(np.array(ax, object))))


_INDEXES = "results of the query job"
speed_recall = Chart("speed-recall", plots.tradeoff.speed_recall, "results with a recall")
batch_speed_recall = Chart("batch-speed-recall", plots.tradeoff.batch_speed_recall, _INDEXES)
build = Chart("build", plots.tradeoff.build, _INDEXES)
times = Chart("times", plots.ranking.times, "results of a job without recall, such as matrix")
memory = Chart("memory", plots.ranking.memory, "another project's asv results for memory")
bits = Chart("bits", plots.bits.bits, "two or more values of nbits at one size")
buckets = Chart("buckets", plots.bits.buckets, "results of lsh or buckets")
cores = Chart("cores", plots.growth.cores, "two or more counts of threads or workers")
bits_by_size = Chart(
    "bits-by-size", plots.bits.bits_by_size, "a sweep of nbits at two sizes", False
)
time_growth = Chart("time-growth", plots.growth.time_growth, "two or more sizes", False)
memory_growth = Chart("memory-growth", plots.growth.memory_growth, "two or more sizes", False)
estimates = Chart("estimates", plots.estimates.estimates, "results of lsh", False)
history = Chart("history", plots.history.history, "asv results for two or more commits", False)

# In the order of the report.
CHARTS = [chart for chart in list(globals().values()) if isinstance(chart, Chart)]
