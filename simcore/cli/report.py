"""`simcore report`, and the summary that it and `simcore bench` print."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console

    from simcore.report.recommendation import Recommendation

# A longer table would push its own start off the screen. summary.csv has every row.
_MOST_ROWS = 40
_MOST_WIDE_TITLES = 9
_NARROWEST_NAME = 20
_PAGE_ONLY = ("repeats", "warmup_seconds", "nbits")


def report(
    folder: Path,
    /,
    *,
    out: Path | None = None,
    size: str | None = None,
    predict: str | None = None,
    branch: str | None = None,
) -> None:
    """Draw charts, summary.csv and report.html from bench or asv results.

    Parameters
    ----------
    folder
        A folder that simcore bench wrote, or any asv project's results folder.
    out
        Where to write. By default FOLDER itself, or simcore-results for asv's results.
    size
        The corpus size to recommend for and to lead with. Default: the largest that ran.
    predict
        Forecast time and memory for this many rows, such as 10M.
    branch
        The branch whose commits make asv's history. Default: the first in asv.conf.json.
    """
    from simcore.bench.sweep import parse_count
    from simcore.report import notes, read

    leading, larger = parse_count(size, "size"), parse_count(predict, "predict")
    table = read(folder, branch=branch)
    # asv would take a stray file among its results for one of its own.
    commits = table.loc[table["source"] == "asv", "commit"].nunique()
    beside = Path("simcore-results") if commits else folder
    present(
        table,
        out or beside,
        leading,
        larger,
        notes.regressions(folder, branch) if commits > 1 else [],
    )


def present(
    table: "pd.DataFrame",
    out: Path,
    size: int | None = None,
    predict: int | None = None,
    remarks: Sequence[str] = (),
) -> None:
    """Write the report's files, and print the results, the answer and where to look."""
    from simcore import report
    from simcore.report import notes, prediction, selection

    pictures = report.write(table, out, size=size, predict=predict, remarks=remarks)
    console = terminal()
    for rows in map(selection.current, selection.workloads(table)):
        console.print(f"\n{selection.heading(rows)}", style="bold")
        _print_results(console, rows, size)
    for recommendation in report.recommend(table, size=size):
        _print_answer(console, recommendation)
    if not (table["status"] == "ok").any():
        console.print("\nNo case finished, so there is nothing to recommend.")
    for forecast in report.predict(table, predict) if predict else ():
        console.print(f"\nPredicted for {forecast.heading}", style="bold")
        print_grid(console, prediction.TITLES, forecast.cells())
        console.print(" ".join(forecast.remarks))
    for note in (*notes.notes(table), *remarks):
        console.print(f"\nNote: {note}.")
    console.print(f"\nTable:  {out / 'summary.csv'}\nReport: {out / 'report.html'}")
    if pictures:
        console.print(f"Chart:  {pictures[0]}")


def terminal() -> "Console":
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 200
    return console


def print_grid(console: "Console", titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """A table whose first column is a name, and whose others are figures."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    grid.add_column(titles[0], overflow="fold")
    for title in titles[1:]:
        if title == "change":
            grid.add_column(title)
        else:
            folded = title.replace(" ", "\n", 1) if len(titles) > _MOST_WIDE_TITLES else title
            grid.add_column(folded, justify="right", no_wrap=True)
    for row in rows:
        grid.add_row(*map(Text, row))
    if rows:
        # A line that the terminal wraps is better than a figure cut short.
        width, unbounded = console.width, console.options.update_width(10_000)
        figures = console.measure(grid, options=unbounded).maximum - max(
            len(row[0]) for row in rows
        )
        console.width = max(width, figures + _NARROWEST_NAME)
        console.print(grid, soft_wrap=False)
        console.width = width


def _print_results(console: "Console", rows: "pd.DataFrame", size: int | None) -> None:
    from simcore.report import cells

    ran = shown = cells.in_order(rows)
    if size:
        shown = ran[ran["n"] == size]
    elif len(ran) > _MOST_ROWS:
        shown = ran[ran["n"] == ran.groupby("label")["n"].transform("max")]
    hidden = set(_PAGE_ONLY)
    if ran["recall"].notna().any():
        hidden.add("max_error")
    if ran["build_seconds"].notna().any():
        hidden |= {"seconds_high", "peak_mb"}
    if columns := [column for column in cells.columns(ran) if column.source not in hidden]:
        texts = [[column.text(row) for column in columns] for row in shown.itertuples()]
        print_grid(console, [column.title for column in columns], texts)
    if len(shown) < len(ran):
        console.print(
            f"{len(ran) - len(shown)} more, of other sizes, are in summary.csv.", style="dim"
        )
    for status, cases, reason in cells.failures(rows):
        console.print(f"{status}: {cases}: {reason}", style="dim" if status == "skipped" else "red")


def _print_answer(console: "Console", recommendation: "Recommendation") -> None:
    console.print(f"\nFastest for {recommendation.heading}", style="bold")
    above, indent = None, " " * 17
    for pick in recommendation.picks:
        if above == (pick.spec, pick.ties):
            console.print(f"  {pick.goal:<15}{pick.spec}, as above")
        else:
            console.print(f"  {pick.goal:<15}{pick.spec}: {recommendation.sentence(pick)}")
            if pick.ties:
                console.print(f"{indent}a tie with {'; '.join(pick.ties)}")
            if pick.code:
                console.print(indent + pick.code, style="cyan")
        repeated, above = above == (pick.spec, pick.ties), (pick.spec, pick.ties)
        if (target := pick.target) and not (repeated and pick.recall == 1):
            remark = "holds when the data changes"
            remark += f"; here {target.figures}" if target.figures else ""
            console.print(f"{indent}{target.code}  # {remark}", style="cyan")
    for goal in recommendation.unmet:
        console.print(f"  {goal:<15}no case reached it")
