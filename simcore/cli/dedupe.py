"""`simcore dedupe`."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from cyclopts import Parameter
from numpy.typing import NDArray

from simcore.cli.inputs import EMBEDDING, READING, Data, Embedding, Queries, Reading
from simcore.cli.main import say
from simcore.cli.searching import SEARCHING, THRESHOLD, Carry, Job, Recall, Searching, column_list
from simcore.cli.summaries import counted
from simcore.corpus.loading import Corpus

if TYPE_CHECKING:
    from simcore.deduplication import Deduplication

EXAMPLES, EXAMPLE_WIDTH = 3, 80


@Parameter(name="*", group="Comparing two sets")
@dataclass(frozen=True, kw_only=True)
class Against:
    """
    Parameters
    ----------
    against
        Also remove the rows that repeat a row of this file, such as a test set.
    against_column
        Its column. By default --column, if it has that.
    against_id_column
        Its ids. By default --id-column, if it has that.
    against_format
        As --format, for that file.
    """

    against: str | None = None
    against_column: str | None = None
    against_id_column: str | None = None
    against_format: str | None = None

    def as_queries(self) -> Queries:
        if self.against is None and any(vars(self).values()):
            raise ValueError("the --against-* options need --against FILE")
        return Queries(
            queries=self.against,
            query_column=self.against_column,
            query_id_column=self.against_id_column,
            query_format=self.against_format,
        )


def dedupe(
    data: Data,
    /,
    *,
    threshold: Annotated[float, THRESHOLD] = 0.9,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    removed: Path | None = None,
    thresholds: str | None = None,
    label: str | None = None,
    carry: Carry = None,
    recall: Recall = None,
    reading: Reading = READING,
    against: Against = Against(),
    embedding: Embedding = EMBEDDING,
    searching: Searching = SEARCHING,
) -> None:
    """Write the input without the rows that repeat an earlier kept row.

    Parameters
    ----------
    threshold
        The lowest cosine at which a row repeats another.
    output
        The kept rows, with the input's own columns: a file in the input's format, or a .csv, .tsv,
        .jsonl, .parquet, .arrow or .xlsx file. By default, standard output.
    removed
        A .csv, .jsonl or .parquet file for the removed rows: row,duplicate_of,score.
    thresholds
        Write no rows, but show what each of these would remove, such as 0.85,0.9,0.95.
    label
        Report the duplicates that differ in this column.
    """
    from simcore.corpus.writers.answers import write_removed
    from simcore.corpus.writers.destination import destination
    from simcore.corpus.writers.kept import KEPT_FORMATS, check_format, write_kept
    from simcore.deduplication import dedupe_at

    if thresholds is not None and (output or removed):
        raise ValueError("--thresholds only reports; choose one with --threshold to write files")
    if removed and (output or Path("-")).resolve() == removed.resolve():
        raise ValueError("--removed needs a file of its own")
    levels = [threshold] if thresholds is None else _cosines(thresholds)
    carried = [*filter(None, [label]), *column_list(carry)]
    job = Job("pairs", data, reading, against.as_queries(), embedding, searching, carried)
    with ExitStack() as stack:
        inputs = (data, against.against)
        to = stack.enter_context(destination(output, KEPT_FORMATS, inputs))
        if removed:
            log = stack.enter_context(destination(removed, ("csv", "jsonl", "parquet"), inputs))
        # An empty text repeats nothing, so its record stays.
        stored, other = job.read(keep_empty=True, keep_table=thresholds is None)
        if thresholds is None:
            if to.path is None and stored.table.own_formats:
                to = replace(to, format=stored.table.own_formats[0])
            check_format(to.format, stored.table)
        if label and not _column(stored, label):
            raise ValueError(f"{data}: no column {label!r}")

        corpus, other = job.embed(stored, other, roles=("document", "document"))
        with job.arguments(corpus, other) as arguments:
            arguments |= {"against": other and other.vectors, "recall": recall}
            answers = dedupe_at(corpus.vectors, levels, **arguments)
        reports = [_Report(found, corpus, other, label) for found in answers]
        if thresholds is not None:
            _compare(reports)
            return
        write_kept(to, stored.table, answers[0].duplicate_of < 0, stored.embedder)
        if removed:
            more = {"labels_differ": reports[0].labels_differ} if label else {}
            write_removed(log, answers[0], corpus, other, **more)
    for line in reports[0].conclusion():
        say(line)


def _cosines(listed: str) -> list[float]:
    try:
        cosines = [float(part) for part in listed.split(",")]
    except ValueError:
        cosines = [np.nan]
    if not all(-1 <= cosine <= 1 for cosine in cosines):
        raise ValueError(f"--thresholds takes cosines, such as 0.85,0.9,0.95, not {listed!r}")
    return cosines


def _column(side: Corpus, name: str) -> list:
    found = (x for key, x in side.carried.items() if key.casefold() == name.strip().casefold())
    return next(found, [])


@dataclass(frozen=True)
class _Report:
    """What one threshold removes, in words."""

    found: "Deduplication"
    corpus: Corpus
    against: Corpus | None
    label: str | None

    def _partner(self, row: int) -> tuple[Corpus, int]:
        side = self.against if self.against and self.found.in_against[row] else self.corpus
        return side, int(self.found.duplicate_of[row])

    def _label(self, side: Corpus, row: int) -> str:
        labels = _column(side, self.label or "")
        return str(labels[row]) if labels else ""

    @cached_property
    def labels_differ(self) -> NDArray[np.bool_]:
        """For each row, whether it and the row that it repeats have labels, and not the same."""
        sides = filter(None, (self.corpus, self.against))
        columns = (_column(side, self.label or "") or [""] * side.rows for side in sides)
        labels = np.array(list(map(str, chain(*columns))), object)
        found, own = self.found, labels[: self.corpus.rows]
        partners = labels[found.duplicate_of + len(own) * found.in_against]
        return (found.duplicate_of >= 0) & (own != partners) & (own != "") & (partners != "")

    def example(self, row: int) -> tuple[str, str]:
        """A removed row, and the row that it repeats."""
        return self._describe(self.corpus, row), self._describe(*self._partner(row))

    def _describe(self, side: Corpus, row: int) -> str:
        where = f"row {row}" if side is self.corpus else f"row {row} of {side.name}"
        label = f" [{self._label(side, row)}]" if self.label and self._label(side, row) else ""
        names = side.texts or side.ids
        text = f" {str(names[row])[:EXAMPLE_WIDTH]!r}" if names else ""
        return "".join(char if char.isprintable() else " " for char in where + label + text)

    def conclusion(self) -> list[str]:
        found, lines = self.found, []
        if self.label:
            rows = np.flatnonzero(self.labels_differ)
            for row in rows[np.argsort(-found.scores[rows], kind="stable")[:EXAMPLES]]:
                lines.append("{:.3f}: {} repeats {}".format(found.scores[row], *self.example(row)))
            lines.append(
                f"{len(rows):,} of {counted(len(found.removed), 'removed row')} differ in "
                f"{self.label!r} from the row that they repeat"
            )
        others = self.against and f", {found.in_against.sum():,} of them for {self.against.name}"
        return [
            *lines,
            f"kept {len(found.keep):,} of {counted(self.corpus.rows, 'row')}; "
            f"removed {len(found.removed):,} at {found.threshold:g} or more{others or ''}",
        ]


def _compare(reports: list[_Report]) -> None:
    """A line for each threshold, and then the least alike duplicates that each removes."""
    label = reports[0].label
    print(
        f"{'threshold':>9} {'removed':>11} {'share':>7} {'kept':>11}",
        *["labels_differ"] * bool(label),
    )
    for report in reports:
        found = report.found
        gone, kept = len(found.removed), len(found.keep)
        differ = [f"{report.labels_differ.sum():>13,}"] if label else []
        print(
            f"{found.threshold:>9g} {gone:>11,} {gone / (gone + kept):>7.1%} {kept:>11,}", *differ
        )
    for report in reports:
        found = report.found
        borderline = found.removed[np.argsort(found.scores[found.removed], kind="stable")]
        if len(borderline):
            print(f"\nBorderline at {found.threshold:g}:")
        for row in borderline[:EXAMPLES]:
            print(
                "  {:.3f}  removes {}\n         keeps   {}".format(
                    found.scores[row], *report.example(row)
                )
            )
