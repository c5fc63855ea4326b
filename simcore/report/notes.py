"""What a reader must know before believing the figures."""

from pathlib import Path

import pandas as pd

from simcore.bench.processes import OUT_OF_BUDGET
from simcore.report import selection
from simcore.report.selection import counted

_MOST_COMMITS_NAMED = 5
_MIXED_COMMITS = (
    "some cases were last measured at an earlier commit than others; the commit column says which"
)


def notes(table: pd.DataFrame) -> list[str]:
    """Sentences, without their full stops, on whatever is missing, left out or mixed."""
    table = table.reset_index(drop=True)
    found: list[str] = []
    for rows in selection.workloads(table):
        shown = selection.current(rows)
        found += [*shown["note"].unique(), _cut_short(shown), _mixed(shown)]
    found.append(_off_branch(table))
    return [selection.printable(note) for note in dict.fromkeys(found) if note]


def regressions(folder: Path, branch: str | None = None) -> list[str]:
    """A note for each of the latest commits that `simcore history` blames in asv's results."""
    from simcore.bench.history import changes, confirm

    try:
        review = changes.review(folder, branch=branch)
    except ValueError as error:
        return [selection.printable(f"simcore history cannot judge these commits: {error}")]
    confirm.apply_answers(review)
    standing = [change for change in review.changes if change.state is changes.State.STANDING]
    found = [
        f"a regression stands since {review.culprit(change)}: {changes.describe(change.moves[0])}"
        for change in sorted(standing, key=lambda change: change.span)[-_MOST_COMMITS_NAMED:]
    ]
    if found:
        found[-1] += (
            f". simcore history lists every case of {counted(len(standing), 'such change')}"
        )
    return list(map(selection.printable, found))


def _cut_short(rows: pd.DataFrame) -> str:
    missing = rows.loc[rows["reason"] == OUT_OF_BUDGET, "n"].value_counts().sort_index()
    if missing.empty:
        return ""
    planned = rows["n"].value_counts()
    counts = ", ".join(f"{count} of {planned[n]} at n = {n:,}" for n, count in missing.items())
    return (
        f"this run is incomplete. The budget ran out before some cases were measured ({counts}), "
        "and one of them may be the fastest. Run the same command again to go on, or raise --budget"
    )


def _mixed(rows: pd.DataFrame) -> str:
    if rows["source"].iloc[0] == "asv":
        return _MIXED_COMMITS if rows["commit"].nunique() > 1 else ""
    # A plug-in's hash is appended to simcore's own.
    versions = rows.loc[rows["status"] == "ok", "code"].str[:16].nunique()
    if versions < 2:
        return ""
    return f"these cases were measured on {versions} different versions of simcore's code"


def _off_branch(table: pd.DataFrame) -> str:
    history = table[table["source"] == "asv"]
    if history["commit"].nunique() > 1 and history["position"].isna().all():
        return (
            "commits are in order of date, and may be of several branches: no checkout with them "
            "on its main branch was found around the results or in the working directory"
        )
    drawn = pd.concat(map(selection.oldest_first, selection.workloads(table)))
    others = [commit[:7] for commit in table["commit"].drop(drawn.index).unique()]
    if not others:
        return ""
    named = others if len(others) <= _MOST_COMMITS_NAMED else [*others[:_MOST_COMMITS_NAMED], "…"]
    return (
        f"left out as not on the main branch: {counted(len(others), 'commit')} "
        f"({', '.join(named)}). summary.csv has them; to see them use --branch or simcore compare"
    )
