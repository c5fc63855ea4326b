"""report.html: one file that holds its data, its styles and its scripts."""

from collections.abc import Sequence
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from simcore.report import cells, interactive, selection
from simcore.report.plot import Plot, Series
from simcore.report.recommendation import recommend

_MACHINE_FACTS = {
    "Machine": "machine",
    "Threads": "threads",
    "Kernel": "kernel",
    "BLAS": "blas",
    "Versions": "versions",
    "Commit": "commit",
}


def render(table: pd.DataFrame, sections: Sequence[tuple[pd.DataFrame, list[Plot]]]) -> str:
    """The page for a table, given each of its workloads with that workload's plots."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simcore.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    latest = selection.current(table)
    return environment.get_template("report.html.jinja").render(
        datasets=", ".join(map(selection.printable, table["dataset"].unique())),
        recommendations=recommend(table),
        notes=notes(table),
        sections=[_section(rows, plots) for rows, plots in sections],
        from_asv=(table["source"] == "asv").all(),
        machine={title: _distinct(latest[column]) for title, column in _MACHINE_FACTS.items()},
        date=table["date"].dropna().dt.strftime("%Y-%m-%d").max(),
        plotly=Markup(get_plotlyjs()),
    )


def notes(table: pd.DataFrame) -> list[str]:
    """What a reader must know before believing the figures."""
    found = [selection.printable(note) for note in table["note"].unique() if note]
    # A plug-in's hash is appended to simcore's own.
    versions = table.loc[table["status"] == "ok", "code"].str[:16].nunique()
    if versions > 1:
        found.append(
            f"these cases were measured on {versions} different versions of simcore's code"
        )
    return found


def _section(rows: pd.DataFrame, plots: list[Plot]) -> dict[str, Any]:
    rows = selection.current(rows)
    ran = cells.in_order(rows)
    columns = cells.columns(ran)
    return {
        "heading": selection.heading(rows),
        "charts": [
            {"plot": plot, "figures": interactive.figures(plot), "key": _key(plot)}
            for plot in plots
        ],
        "columns": columns,
        "rows": [
            (row.strategy, [(column.text(row), _sort_key(column, row)) for column in columns])
            for row in ran.itertuples()
        ],
        "failures": cells.failures(rows),
    }


def _sort_key(column: cells.Column, row: Any) -> Any:
    if column.source == "seconds_high":
        return (row.seconds_high - row.seconds_low) / row.seconds
    return getattr(row, column.source)


def _key(plot: Plot) -> list[Series]:
    """Panels side by side share one legend."""
    named = {s.name: s for panel in plot.panels for s in panel.series if s.label == "legend"}
    return list(named.values()) if len(plot.panels) > 1 else []


def _distinct(values: pd.Series) -> str:
    parts = (str(value) for value in values.unique() if value)
    if values.name in ("blas", "versions"):
        parts = (part for value in parts for part in value.split(", "))
    return "; ".join(dict.fromkeys(parts))
