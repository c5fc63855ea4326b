"""Reading a folder of results, and writing the report's files into one."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from simcore.bench import asv_results, asv_store, records
from simcore.bench import table as results_table
from simcore.files import atomic
from simcore.report import page, picture, selection
from simcore.report.charts import CHARTS, history
from simcore.report.plot import Plot

_PICTURES = ("png", "svg")
_NAMED_BY = ("dataset", "job")
_TOLD_APART_BY = ("model", "run", "machine")


def read(folder: str | Path, *, branch: str | None = None) -> pd.DataFrame:
    """The table for a folder that `simcore bench` or asv has written results to.

    asv's commits are placed along `branch`, by default the first in the project's configuration.
    """
    folder = Path(folder)
    folder.stat()
    if found := records.latest_rows(folder):
        return results_table.frame(found)
    if results := asv_store.find_results(folder):
        return asv_results.read(results, branch)
    raise ValueError(f"{folder} holds no results of simcore bench or of asv")


def write(
    table: pd.DataFrame,
    out: str | Path,
    *,
    size: int | None = None,
    predict: int | None = None,
    remarks: Sequence[str] = (),
) -> list[Path]:
    """Write summary.csv, report.html and the charts. Returns the PNG files, main chart first.

    `size` is the corpus size to lead with, in place of the largest, and `predict` one to forecast.
    `remarks` join the notes at the top of the page.
    """
    selection.check_size(table, size)
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    write_csv(table.drop(columns=["samples", "estimates"]), out / "summary.csv")

    workloads = selection.workloads(table)
    sections, by_stem = [], {}
    for rows, prefix in zip(workloads, _prefixes(workloads), strict=True):
        plots, current = [], selection.current(rows)
        for chart in CHARTS:
            by_size = chart.plots(rows if chart is history else current, size)
            for place, (n, plot) in enumerate(by_size.items()):
                by_stem[f"{prefix}{chart.name}" + (f"-n{n}" if place else "")] = plot
                plots.append((n, plot))
        sections.append((current, plots))
    pictures = write_charts(by_stem, out, ".charts", [chart.name for chart in CHARTS])

    with atomic(out / "report.html") as scratch:
        scratch.write_text(page.render(table, sections, size, predict, remarks), encoding="utf-8")
    return sorted(pictures, key=lambda path: not path.stem.endswith("speed-recall"))


def write_charts(
    plots: dict[str, Plot], out: Path, listing: str, reserved: Sequence[str] = ()
) -> list[Path]:
    """Write each plot under its name, and return the PNG files.

    A chart left by an earlier run would pass for part of this one, so those that the file
    `listing` names are removed, and those with a `reserved` name.
    """
    for stem, plot in plots.items():
        picture.save(plot, *(out / f"{stem}.{ending}" for ending in _PICTURES))
    earlier = (out / listing).read_text().split() if (out / listing).exists() else []
    for stem, ending in itertools.product({*earlier, *reserved} - plots.keys(), _PICTURES):
        (out / Path(f"{stem}.{ending}").name).unlink(missing_ok=True)
    (out / listing).write_text("\n".join(plots))
    return [out / f"{stem}.png" for stem in plots]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    # A spreadsheet runs a cell that starts with one of these as a formula.
    guarded = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with atomic(path) as scratch:
        guarded.to_csv(scratch, index=False, float_format="%.10g")


def _prefixes(workloads: list[pd.DataFrame]) -> list[str]:
    """What tells one workload's files from another's, where there are several."""
    if len(workloads) == 1:
        return [""]
    firsts = pd.concat(rows.head(1) for rows in workloads)
    columns = [*_NAMED_BY, *(name for name in _TOLD_APART_BY if firsts[name].nunique() > 1)]
    prefixes: list[str] = []
    for _, row in firsts.iterrows():
        parts = [row[name].rstrip("/").rpartition("/")[2][:50] for name in columns]
        if row["queries"] and row["job"] != "query":
            parts.append("queries")
        name = re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")[:180]
        prefix, number = f"{name}-", 1
        while prefix in prefixes:
            number += 1
            prefix = f"{name}-{number}-"
        prefixes.append(prefix)
    return prefixes
