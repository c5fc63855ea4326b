"""Reading a folder of results, and writing the report's files into one."""

import re
from pathlib import Path

import pandas as pd

from simcore.bench import asv_results, asv_store, records
from simcore.bench import table as results_table
from simcore.files import atomic
from simcore.report import page, picture, selection
from simcore.report.charts import CHARTS, history

_PICTURES = ("png", "svg")
# The names of the charts last written to a folder, so that only those are ever removed.
_WRITTEN = ".charts"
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
    table: pd.DataFrame, out: str | Path, *, size: int | None = None, predict: int | None = None
) -> list[Path]:
    """Write summary.csv, report.html and the charts. Returns the PNG files, main chart first.

    `size` is the corpus size to lead with, in place of the largest, and `predict` one to forecast.
    """
    selection.check_size(table, size)
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    write_csv(table.drop(columns=["samples", "estimates"]), out / "summary.csv")

    workloads = selection.workloads(table)
    sections, stems = [], []
    for rows, prefix in zip(workloads, _prefixes(workloads), strict=True):
        plots, current = [], selection.current(rows)
        for chart in CHARTS:
            by_size = chart.plots(rows if chart is history else current, size)
            for place, (n, plot) in enumerate(by_size.items()):
                stems.append(f"{prefix}{chart.name}" + f"-n{n}" * (place > 0))
                picture.save(plot, *(out / f"{stems[-1]}.{ending}" for ending in _PICTURES))
                plots.append((n, plot))
        sections.append((current, plots))
    _remove_earlier_charts(out, stems)

    with atomic(out / "report.html") as scratch:
        scratch.write_text(page.render(table, sections, size, predict), encoding="utf-8")
    stems.sort(key=lambda stem: not stem.endswith("speed-recall"))
    return [out / f"{stem}.png" for stem in stems]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    # A spreadsheet runs a cell that starts with one of these as a formula.
    guarded = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with atomic(path) as scratch:
        guarded.to_csv(scratch, index=False, float_format="%.10g")


def _remove_earlier_charts(out: Path, stems: list[str]) -> None:
    """A chart left by an earlier run would pass for part of this one."""
    listing = out / _WRITTEN
    earlier = {chart.name for chart in CHARTS}
    earlier.update(listing.read_text().split() if listing.exists() else ())
    for stem in earlier - set(stems):
        for ending in _PICTURES:
            (out / Path(f"{stem}.{ending}").name).unlink(missing_ok=True)
    listing.write_text("\n".join(stems))


def _prefixes(workloads: list[pd.DataFrame]) -> list[str]:
    """What tells one workload's files from another's, where there are several."""
    if len(workloads) == 1:
        return [""]
    firsts = pd.concat(rows.head(1) for rows in workloads)
    columns = [*_NAMED_BY, *(name for name in _TOLD_APART_BY if firsts[name].nunique() > 1)]
    prefixes: list[str] = []
    for _, row in firsts.iterrows():
        parts = [row[name].rstrip("/").rpartition("/")[2][:50] for name in columns]
        parts += ["queries"] * bool(row["queries"] and row["job"] != "query")
        name = re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")[:180]
        prefix, number = f"{name}-", 1
        while prefix in prefixes:
            number += 1
            prefix = f"{name}-{number}-"
        prefixes.append(prefix)
    return prefixes
