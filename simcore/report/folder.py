"""Reading a folder of results, and writing the report's files into one."""

import re
import warnings
from pathlib import Path

import pandas as pd

from simcore.bench import asv_results, records
from simcore.bench import table as results_table
from simcore.files import atomic
from simcore.report import charts, page, picture, selection
from simcore.report.plot import Plot

_PNG_DPI = 160
_PICTURES = ("png", "svg")


def read(folder: str | Path) -> pd.DataFrame:
    """The table for a folder that `simcore bench` or asv has written results to."""
    folder = Path(folder)
    folder.stat()
    if found := records.latest(folder):
        return results_table.frame(record.row() for record in found)
    for candidate in (folder, folder / "results", folder / ".asv" / "results"):
        if asv_results.holds_results(candidate):
            return asv_results.read(candidate)
    raise ValueError(f"{folder} holds no results of simcore bench or of asv")


def write(table: pd.DataFrame, out: str | Path) -> list[Path]:
    """Write summary.csv, report.html and the charts. Returns the PNG files, main chart first."""
    out = Path(out)
    out.mkdir(parents=True, exist_ok=True)
    table = table.reset_index(drop=True)
    _write_summary(table, out / "summary.csv")

    workloads = selection.workloads(table)
    sections, pictures = [], []
    for rows, prefix in zip(workloads, _prefixes(workloads), strict=True):
        plots = {name: plot for name, make in charts.PLOTS.items() if (plot := make(rows))}
        sections.append((rows, list(plots.values())))
        pictures += [_save(plot, out / f"{prefix}{name}") for name, plot in plots.items()]
    # A chart left by an earlier run would pass for part of this one.
    for name in charts.PLOTS:
        if out / f"{name}.png" not in pictures:
            for ending in _PICTURES:
                (out / f"{name}.{ending}").unlink(missing_ok=True)

    with atomic(out / "report.html") as scratch:
        scratch.write_text(page.render(table, sections), encoding="utf-8")
    return sorted(pictures, key=lambda path: not path.stem.endswith("speed-recall"))


def _write_summary(table: pd.DataFrame, path: Path) -> None:
    summary = table.drop(columns=["samples", "estimates"])
    for name, (kind, _) in results_table.COLUMNS.items():
        if kind == "str":
            # A spreadsheet runs a cell that starts with one of these as a formula.
            summary[name] = summary[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    with atomic(path) as scratch:
        summary.to_csv(scratch, index=False, float_format="%.10g")


def _prefixes(workloads: list[pd.DataFrame]) -> list[str]:
    """What tells one workload's files from another's, where there are several."""
    if len(workloads) == 1:
        return [""]
    prefixes: list[str] = []
    for rows in workloads:
        row = rows.iloc[0]
        parts = [row["dataset"][:60], row["job"], *["queries"] * bool(row["queries"])]
        name = re.sub(r"[^a-z0-9]+", "-", "-".join(parts).lower()).strip("-")
        taken = sum(bool(re.fullmatch(rf"{name}-(\d+-)?", prefix)) for prefix in prefixes)
        prefixes.append(f"{name}-{taken + 1}-" if taken else f"{name}-")
    return prefixes


def _save(plot: Plot, stem: Path) -> Path:
    with warnings.catch_warnings():
        # A file's name may have letters that the font lacks. They are drawn as boxes.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = picture.draw(plot)
        for ending in _PICTURES:
            with atomic(stem.with_suffix(f".{ending}")) as scratch:
                figure.savefig(scratch, format=ending, dpi=_PNG_DPI)
    return stem.with_suffix(".png")
