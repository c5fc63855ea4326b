"""`simcore report`, and the summary that it and `simcore bench` print."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

# A longer table would push its own start off the screen. summary.csv has every row.
_MOST_ROWS = 40
_PAGE_ONLY = ("repeats", "warmup_seconds")


def report(folder: Path, /, *, out: Path | None = None) -> None:
    """Draw charts, summary.csv and report.html from bench or asv results.

    Parameters
    ----------
    folder
        A folder that simcore bench wrote, or asv's results folder.
    out
        Where to write. By default FOLDER itself, or simcore-results for asv's results.
    """
    from simcore.report import read

    table = read(folder)
    # asv would take a stray file among its results for one of its own.
    beside = Path("simcore-results") if (table["source"] == "asv").any() else folder
    present(table, out or beside)


def present(table: "pd.DataFrame", out: Path) -> None:
    """Write the report's files, and print the results, the answer and where to look."""
    from rich.console import Console

    from simcore.report import page, selection, write

    pictures = write(table, out)
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    for rows in selection.workloads(selection.current(table)):
        console.print(f"\n{selection.heading(rows)}", style="bold")
        _print_results(console, rows)
    for note in page.notes(table):
        console.print(f"\nNote: {note}.")
    _print_answer(console, table)
    console.print(f"\nTable:  {out / 'summary.csv'}\nReport: {out / 'report.html'}")
    if pictures:
        console.print(f"Chart:  {pictures[0]}")


def _print_results(console: "Console", rows: "pd.DataFrame") -> None:
    from rich import box
    from rich.table import Table
    from rich.text import Text

    from simcore.report import cells

    ran = cells.in_order(rows)
    if len(ran) > _MOST_ROWS:
        ran = ran[ran["n"] == ran.groupby("family")["n"].transform("max")]
    hidden = [*_PAGE_ONLY, *["max_error"] * bool(ran["recall"].notna().any())]
    columns = [column for column in cells.columns(ran) if column.source not in hidden]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        if column.numeric:
            grid.add_column(column.title, justify="right", no_wrap=True)
        else:
            grid.add_column(column.title, overflow="fold")
    for row in ran.itertuples():
        grid.add_row(*(Text(column.text(row)) for column in columns))
    if len(ran):
        console.print(grid, soft_wrap=False)
    for status, cases, reason in cells.failures(rows):
        console.print(f"{status}: {cases}: {reason}", style="dim" if status == "skipped" else "red")


def _print_answer(console: "Console", table: "pd.DataFrame") -> None:
    from simcore.report import recommend

    recommendations = recommend(table)
    if not recommendations:
        console.print("\nNo case finished, so there is nothing to recommend.")
    for recommendation in recommendations:
        console.print(f"\nFastest for {recommendation.heading}", style="bold")
        above = None
        for pick in recommendation.picks:
            if above == (pick.spec, pick.ties):
                console.print(f"  {pick.goal:<15}{pick.spec}, as above")
                continue
            above = (pick.spec, pick.ties)
            console.print(f"  {pick.goal:<15}{pick.spec}: {recommendation.sentence(pick)}")
            if pick.ties:
                console.print(f"{'':17}a tie with {'; '.join(pick.ties)}")
            console.print(f"{'':17}{pick.code}", style="cyan")
        for goal in recommendation.unmet:
            console.print(f"  {goal:<15}no case reached it")
