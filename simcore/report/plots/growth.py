"""How time and memory grow with the corpus, and how time falls with more cores."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from simcore.bench.table import duration
from simcore.report import plot, selection
from simcore.report.plot import Panel, Plot

_MOST_LINES = 12
_USEFUL_RECALL = 0.95
# Below this, a peak is a few pages of noise.
_SMALLEST_MB = 0.05


def exponent(n: np.ndarray, values: np.ndarray) -> float:
    """The power of n that fits best."""
    return float(np.polyfit(np.log(n), np.log(values), 1)[0])


def time_growth(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    return _growth(rows, "seconds", "Time", "Time for the whole job", duration)


def memory_growth(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_setting(selection.succeeded(rows))
    rows = rows[rows["peak_mb"] > _SMALLEST_MB]
    return _growth(rows, "peak_mb", "Memory", "The call's own peak memory", _megabytes)


def cores(rows: pd.DataFrame) -> Plot | None:
    rows = selection.main_size(selection.succeeded(rows))
    rows = rows.assign(cores=rows["threads"] * rows["workers"].clip(lower=1))
    if len(selection.settings(rows)) < 2:
        return None
    series = []
    for variant, spec in _chosen_specs(rows):
        # One line for threads in one process, and one for each size of worker.
        kinds = spec.groupby(spec["threads"].where(spec["workers"] > 0, 0))
        for offset, (threads, part) in enumerate(kinds):
            name = part["label"].iloc[0]
            name += f", workers of {selection.counted(threads, 'thread')}" if threads else ""
            place = _place(part, rows, "cores")
            series.append(plot.line(name, part, "cores", "seconds", variant + offset, label=place))
    panel = Panel(
        plot.measured_axis("Threads in all", plot.extent(series, "x")),
        plot.log_axis("Time for the whole job", plot.extent(series, "y"), duration),
        series,
    )
    return Plot("Time against cores", selection.heading(rows), [panel], "Median times.")


def _growth(
    rows: pd.DataFrame, column: str, title: str, axis: str, spell: Callable[[float], str]
) -> Plot | None:
    if rows["n"].nunique() < 2:
        return None
    series = []
    for variant, spec in _chosen_specs(rows):
        name = spec["label"].iloc[0]
        if len(spec) > 1:
            name += f"  slope {exponent(spec['n'], spec[column]):.2f}"
        series.append(plot.line(name, spec, "n", column, variant, label=_place(spec, rows, "n")))
    panel = Panel(
        plot.measured_axis("Rows in the corpus (n)", plot.extent(series, "x"), "{:,.0f}".format),
        plot.log_axis(axis, plot.extent(series, "y"), spell),
        series,
    )
    caption = "The slope is the fitted exponent: 1 is linear in n, and 2 is quadratic."
    if rows["label"].nunique() > _MOST_LINES:
        caption += (
            f" One spec of each family is shown: its fastest at recall {_USEFUL_RECALL}, "
            "or else its most accurate."
        )
    return Plot(f"{title} against corpus size", selection.heading(rows), [panel], caption)


def _place(line: pd.DataFrame, rows: pd.DataFrame, x: str) -> str:
    """Where a line's name goes. A leader from an early end to the margin would look like data."""
    return "right" if line[x].max() == rows[x].max() else "near"


def _chosen_specs(rows: pd.DataFrame) -> Iterator[tuple[int, pd.DataFrame]]:
    """Each spec to draw with its number in its family: all if they are few, else one a family."""
    specs = [spec for _, spec in rows.groupby("label", sort=False)]
    crowded = len(specs) > _MOST_LINES
    seen: Counter[str] = Counter()
    for spec in sorted(specs, key=_preference) if crowded else specs:
        family = spec["family"].iloc[0]
        if not (crowded and seen[family]):
            yield seen[family], spec
        seen[family] += 1


def _preference(spec: pd.DataFrame) -> tuple[float, ...]:
    last = spec.sort_values("n").iloc[-1]
    shortfall = np.fmax(0, _USEFUL_RECALL - last["quality"])
    return len(spec) < 2, -last["n"], not last["proven"], shortfall, last["seconds"]


def _megabytes(size: float) -> str:
    return f"{size / 1000:g} GB" if size >= 1000 else f"{size:g} MB"
