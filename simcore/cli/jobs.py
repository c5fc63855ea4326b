"""`simcore top-k`, `simcore pairs` and `simcore matrix`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

import simcore
from simcore.cli.inputs import EMBEDDING, NO_QUERIES, READING, Data, Embedding, Queries, Reading
from simcore.cli.main import say
from simcore.cli.searching import (
    SEARCHING,
    THRESHOLD,
    Carry,
    Job,
    Recall,
    Searching,
    column_list,
    reaching,
)
from simcore.cli.summaries import Tally, describe_groups
from simcore.core.threads import spans
from simcore.corpus.loading import Corpus

if TYPE_CHECKING:
    from simcore.corpus.writers.destination import Destination
    from simcore.corpus.writers.tables import Batch

PICTURE_FORMATS = ("png", "svg", "pdf")
QUERIES_AT_ONCE = 1 << 14

Output = Annotated[
    Path | None,
    Parameter(
        alias="-o",
        help="A .csv, .jsonl, .parquet or .npz file. By default, CSV on standard output.",
    ),
]


def top_k(
    data: Data,
    /,
    *,
    k: Annotated[int, Parameter(name=("-k", "--k"), validator=Number(gte=1))] = 10,
    threshold: Annotated[float | None, THRESHOLD] = None,
    output: Output = None,
    carry: Carry = None,
    recall: Recall = None,
    reading: Reading = READING,
    queries: Queries = NO_QUERIES,
    embedding: Embedding = EMBEDDING,
    searching: Searching = SEARCHING,
) -> None:
    """List each row's nearest neighbors: row,rank,neighbor,score.

    Parameters
    ----------
    k
        How many neighbors to list for each row.
    threshold
        Leave out the neighbors that score below this cosine.
    """
    from simcore.corpus.writers.answers import write_neighbors

    job = Job("top-k", data, reading, queries, embedding, searching, column_list(carry))
    with _answer(job, simcore.iter_top_k, k, recall, output) as (to, batches, corpus, asked):
        tally = Tally(corpus, asked)
        listed = map(reaching, batches, repeat(threshold))
        write_neighbors(to, map(tally.add_neighbors, listed), corpus, asked)
    say(tally.describe_neighbors(threshold))


def pairs(
    data: Data,
    /,
    *,
    threshold: Annotated[float, THRESHOLD] = 0.9,
    groups: bool = False,
    output: Output = None,
    carry: Carry = None,
    recall: Recall = None,
    reading: Reading = READING,
    queries: Queries = NO_QUERIES,
    embedding: Embedding = EMBEDDING,
    searching: Searching = SEARCHING,
) -> None:
    """List every pair whose cosine reaches a threshold: left,right,score.

    Parameters
    ----------
    threshold
        The lowest cosine to list.
    groups
        List the groups that the pairs connect instead, each with its lowest cosine.
    """
    from simcore.corpus.writers.answers import write_groups, write_pairs
    from simcore.corpus.writers.groups import find_groups

    if groups and queries.queries is not None:
        raise ValueError("--groups joins the rows of one input, so it cannot go with --queries")
    job = Job("pairs", data, reading, queries, embedding, searching, column_list(carry))
    with _answer(job, simcore.iter_pairs, threshold, recall, output) as (
        to,
        batches,
        corpus,
        asked,
    ):
        if groups:
            found = find_groups(batches, corpus.vectors, searching.threads)
            write_groups(to, found, corpus)
        else:
            tally = Tally(corpus, asked)
            write_pairs(to, map(tally.add_pairs, batches), corpus, asked)
    say(describe_groups(found, corpus.rows) if groups else tally.describe_pairs(threshold))


def matrix(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    reading: Reading = READING,
    queries: Queries = NO_QUERIES,
    embedding: Embedding = EMBEDDING,
    searching: Searching = SEARCHING,
) -> None:
    """Write the cosine of every row with every row, or draw it as a heat map.

    Parameters
    ----------
    output
        A .npy file, which may be larger than memory; a .csv, .jsonl, .parquet or .npz table; or a
        .png, .svg or .pdf heat map.
    """
    from simcore.corpus.writers.answers import write_rows
    from simcore.corpus.writers.destination import destination
    from simcore.corpus.writers.mapped import write_mapped
    from simcore.corpus.writers.tables import TABLE_FORMATS

    job = Job("matrix", data, reading, queries, embedding, searching)
    formats = ("npy", *TABLE_FORMATS, *PICTURE_FORMATS)
    with destination(output, formats, (data, queries.queries)) as to:
        # A row's place in the matrix is its number, so empty records keep theirs.
        corpus, asked = job.read(keep_empty=True)
        shape = ((asked or corpus).rows, corpus.rows)
        if to.format in PICTURE_FORMATS:
            from simcore.corpus.writers.heat_map import MAX_ROWS, draw_heat_map

            if not 1 <= min(shape) <= max(shape) <= MAX_ROWS:
                raise ValueError(f"a heat map shows 1 to {MAX_ROWS:,} rows; write a .npy file")
        corpus, asked = job.embed(corpus, asked)
        with job.arguments(corpus, asked) as arguments:

            def compute(out: Any = None, rows: slice | None = None) -> Any:
                strip = asked and asked.vectors if rows is None else (asked or corpus).vectors[rows]
                return simcore.matrix(corpus.vectors, queries=strip, out=out, **arguments)

            if to.format in PICTURE_FORMATS:
                draw_heat_map(to, compute(), asked or corpus, corpus)
            elif to.format == "npy" and to.path and to.checkpoints:
                identity = (job.name, searching.strategy)
                write_mapped(compute, to.path, to.checkpoints, _vectors(corpus, asked), identity)
            else:
                write_rows(to, "scores", compute(), asked or corpus)


def _vectors(corpus: Corpus, asked: Corpus | None) -> list[Any]:
    return [side.vectors for side in (corpus, asked) if side is not None]


@contextmanager
def _answer(
    job: Job, search: Callable[..., Any], size: float, recall: float | None, output: Path | None
) -> Iterator[tuple["Destination", Iterator["Batch"], Corpus, Corpus | None]]:
    """Where to write, the answer in batches, and the inputs whose rows it names."""
    from simcore.corpus.writers.destination import destination
    from simcore.corpus.writers.journal import resumable
    from simcore.corpus.writers.tables import TABLE_FORMATS

    with destination(output, TABLE_FORMATS, (job.data, job.queries.queries)) as to:
        corpus, asked = job.embed(*job.read())
        if corpus.stored is not None:
            yield to, _ask_index(job, corpus, asked, size, recall), corpus, asked
            return
        with job.arguments(corpus, asked) as arguments:
            arguments |= {"queries": asked and asked.vectors, "recall": recall}

            def search_from(start: int) -> Iterator[Any]:
                for batch in search(corpus.vectors, size, start=start, **arguments):
                    if recall and batch.rows.start == start and batch.estimated_recall:
                        say(f"using {batch.spec}; estimated recall {batch.estimated_recall:.3f}")
                    yield batch
                    del batch

            inputs = _vectors(corpus, asked)
            identity = (job.name, size, recall, job.searching.strategy)
            yield to, resumable(search_from, to.checkpoints, inputs, identity), corpus, asked


def _ask_index(
    job: Job, corpus: Corpus, asked: Corpus | None, size: float, recall: float | None
) -> Iterator["Batch"]:
    """The answer of a saved index, which has chosen its strategy already."""
    from simcore.corpus.writers.answers import as_batch

    options, index = job.searching, corpus.stored.index
    if recall or replace(options, threads=None, progress=None) != SEARCHING:
        raise ValueError(
            f"{job.data} is searched as it was built, with {index.spec}; leave out --recall, "
            "--strategy, --memory, --workers and --scheduler"
        )
    search = index.top_k if job.name == "top-k" else index.pairs
    if asked is None:
        return iter([as_batch(search(None, size, threads=options.threads))])

    def answer(rows: slice) -> "Batch":
        batch = dict(as_batch(search(asked.vectors[rows], size, threads=options.threads)))
        side = "row" if job.name == "top-k" else "left"
        return batch | {side: batch[side] + rows.start}

    return map(answer, spans(asked.rows, QUERIES_AT_ONCE))
