"""`simcore compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simcore.report.comparison import Comparison

_FIGURES = ("seconds", "recall", "peak_mb", "value")


def compare(
    base: str,
    head: str | None = None,
    /,
    *,
    results: Path | None = None,
    out: Path = Path("simcore-comparison"),
) -> None:
    """Show two sets of results on one speed-recall chart, and say whether the front moved.

    It measures nothing, and exits with 0 whatever it finds: simcore gate is the judge.

    Parameters
    ----------
    base
        A folder of results, a commit, or the label, model or machine of a run. Given alone, the
        JSON that simcore gate wrote.
    head
        The same, for the other side.
    results
        Where commits and labels are looked up. Default: asv's results, or simcore-results.
    out
        The folder for the charts and comparison.csv.
    """
    import pandas as pd

    from simcore.cli.report import terminal
    from simcore.report import comparison, folder

    if head is not None:
        sides = comparison.sides.find(base, head, results)
    elif Path(base).is_file():
        sides = comparison.sides.of_gate(Path(base).read_text(encoding="utf-8"))
    else:
        raise ValueError(f"name both BASE and HEAD, or a gate's JSON; {base} is not a file")
    comparisons, notes = comparison.compare(*sides)
    if not comparisons:
        raise ValueError("; ".join(["the sides have no job and size in common", *notes[:4]]))

    out.mkdir(parents=True, exist_ok=True)
    plots = list(filter(None, map(comparison.fronts, comparisons)))
    stems = ["comparison", *(f"comparison-{number}" for number in range(2, len(plots) + 1))]
    pictures = folder.write_charts(dict(zip(stems, plots, strict=False)), out, ".comparisons")
    rows = [_row(each, change) for each in comparisons for change in each.changes]
    folder.write_csv(pd.DataFrame(rows), out / "comparison.csv")

    console = terminal()
    # The most telling comes last, where it stays on the screen.
    for each in reversed(comparisons):
        _print(console, each)
    for note in notes:
        console.print(f"\nNot compared: {note}.")
    console.print(f"\nTable: {out / 'comparison.csv'}")
    for picture in pictures:
        console.print(f"Chart: {picture}")


def _row(comparison: "Comparison", change: Any) -> dict[str, Any]:
    row = {"workload": comparison.heading, "case": change.name, "change": change.words}
    for column in (*_FIGURES, "strategy"):
        for side in ("base", "head"):
            measured = getattr(change, side)
            row[f"{side}_{column}"] = None if measured is None else measured[column]
    return row | {"sides_differ_in": "; ".join(comparison.differences)}


def _print(console: Any, comparison: "Comparison") -> None:
    from simcore.bench.table import duration
    from simcore.cli.report import print_grid
    from simcore.report.selection import printable

    spellings = (duration, "{:.4f}".format, "{:,.1f}".format, "{:.5g}".format)
    columns = [
        (title, column, spell)
        for title, column, spell in zip(
            ("time", "recall", "peak MB", "value"), _FIGURES, spellings, strict=True
        )
        if comparison.head.table[column].notna().any()
    ]

    def both(change: Any, column: str, spell: Any) -> str:
        values = [None if row is None else row[column] for row in (change.base, change.head)]
        texts = [spell(value) if value is not None and value == value else "" for value in values]
        return " → ".join(text or "none" for text in texts) if any(texts) else ""

    names = printable(f"{comparison.base.name} → {comparison.head.name}")
    console.print(f"\n{comparison.heading}: {names}", style="bold")
    if comparison.differences:
        console.print(f"The sides differ in: {'; '.join(comparison.differences)}.")
    rows = [
        [change.name, *(both(change, column, spell) for _, column, spell in columns), change.words]
        for change in comparison.changes
    ]
    print_grid(console, ["case", *(title for title, _, _ in columns), "change"], rows)
    for verdict in comparison.verdicts:
        console.print(
            printable(f"{verdict.family}: {verdict.finding} ({verdict.evidence})."), style="cyan"
        )
    if not comparison.verdicts and (comparison.head.table["quality"] < 1).any():
        console.print("No front moved.", style="cyan")
