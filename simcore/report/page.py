"""report.html: one file that holds its data, its styles and its scripts."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from simcore.bench.table import OTHER_JOB, duration
from simcore.report import cells, interactive, prediction, selection
from simcore.report.notes import notes
from simcore.report.plot import Plot, Series, size_in_bytes
from simcore.report.plots.bits import fewest_bits
from simcore.report.plots.tradeoff import FINEST_MISS
from simcore.report.recommendation import LEVELS, recommend

_MACHINE_FACTS = {
    "Machine": "machine",
    "CPU": "cpu",
    "Model": "model",
    "Threads": "threads",
    "Kernel": "kernel",
    "BLAS": "blas",
    "Versions": "versions",
    "Commit": "commit",
}

# Each plot with the corpus size that it is of, or None if it is of them all.
Plots = list[tuple[int | None, Plot]]


def render(
    table: pd.DataFrame,
    sections: Sequence[tuple[pd.DataFrame, Plots]],
    size: int | None,
    predict: int | None,
    remarks: Sequence[str],
) -> str:
    """The page for a table, given each workload's current rows and its plots."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("simcore.report", "web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    latest = pd.concat(rows for rows, _ in sections)
    own = table[table["job"] != OTHER_JOB]
    datasets = [selection.printable(name) for name in own["dataset"].unique()]
    web = files("simcore.report") / "web"
    # The largest workload leads, since only the first is open.
    ordered = sorted(sections, key=lambda section: (not section[0]["n"].any(), -len(section[0])))
    return environment.get_template("report.html.jinja").render(
        datasets=", ".join(datasets[:3]) + (" and others" if datasets[3:] else ""),
        notes=[*notes(table), *remarks],
        finished=(table["status"] == "ok").any(),
        sections=[_section(rows, plots, size, predict) for rows, plots in ordered],
        prediction_titles=prediction.TITLES,
        from_asv=(table["source"] == "asv").all(),
        jobs=list(table["job"].unique()),
        machine={title: _distinct(latest[column]) for title, column in _MACHINE_FACTS.items()},
        date=table["date"].dropna().dt.strftime("%Y-%m-%d").max(),
        finest_miss=FINEST_MISS,
        style=Markup((web / "report.css").read_text(encoding="utf-8")),
        scripts=[Markup(get_plotlyjs()), Markup((web / "report.js").read_text(encoding="utf-8"))],
    )


def _section(
    rows: pd.DataFrame, plots: Plots, size: int | None, predict: int | None
) -> dict[str, Any]:
    ran = cells.in_order(rows)
    columns = cells.columns(ran)
    by_size = {part["n"].iloc[0]: part for part in selection.sizes(ran, size)}
    return {
        "heading": selection.heading(rows),
        "sizes": [
            {
                "n": n,
                "recommendations": recommend(part),
                "charts": [_chart(plot) for of, plot in plots if of == n],
                "fewest_bits": _fewest_bits(part),
            }
            for n, part in by_size.items()
        ],
        "charts": [_chart(plot) for of, plot in plots if of is None],
        "predictions": prediction.predict(rows, predict) if predict else [],
        "columns": columns,
        "has_recall": ran["recall"].notna().any(),
        "rows": [
            (row, [(column.text(row), _sort_key(column, row)) for column in columns])
            for row in ran.itertuples()
        ],
        "failures": cells.failures(rows),
    }


def _chart(plot: Plot) -> dict[str, Any]:
    return {"plot": plot, "figures": interactive.figures(plot), "key": _key(plot)}


def _fewest_bits(rows: pd.DataFrame) -> list[tuple[str, ...]]:
    return [
        (
            row.line,
            f"{row.level:.2f}",
            f"{row.nbits:,.0f}",
            f"{row.quality:.4f}",
            duration(row.seconds),
            size_in_bytes(row.index_bytes) if pd.notna(row.index_bytes) else "",
        )
        for row in fewest_bits(rows, LEVELS).itertuples()
    ]


def _sort_key(column: cells.Column, row: Any) -> Any:
    if column.source == "seconds_high":
        return (row.seconds_high - row.seconds_low) / row.seconds
    return getattr(row, column.source)


def _key(plot: Plot) -> list[Series]:
    """One legend for all the panels."""
    named = {s.name: s for panel in plot.panels for s in panel.series if s.label != "none"}
    return list(named.values())


def _distinct(values: pd.Series) -> str:
    parts = (str(value) for value in values.unique() if value)
    if values.name in ("blas", "versions"):
        parts = (part for value in parts for part in value.split(", "))
    return "; ".join(dict.fromkeys(parts))
