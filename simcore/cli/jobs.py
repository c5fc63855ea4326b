"""`simcore top-k`, `simcore pairs` and `simcore matrix`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
from cyclopts.validators import Number

import simcore
from simcore.cli.inputs import (
    EMBEDDING,
    NO_QUERIES,
    READING,
    Data,
    Embedding,
    Progress,
    Queries,
    Reading,
    Threads,
)
from simcore.cli.main import say
from simcore.core.memory import parse_size
from simcore.corpus.loading import Corpus, read_corpus
from simcore.corpus.records import ReadOptions
from simcore.execution.cluster import executor

if TYPE_CHECKING:
    from simcore.corpus.writers.destination import Destination
    from simcore.corpus.writers.tables import Batch

PICTURE_FORMATS = ("png", "svg", "pdf")
# A search of fewer scores is over before a progress bar could be read.
LONG_SEARCH = 2_000_000_000

Output = Annotated[
    Path | None,
    Parameter(
        alias="-o",
        help="A .csv, .jsonl, .parquet or .npz file. By default, CSV on standard output.",
    ),
]
Recall = Annotated[
    float | None,
    Parameter(
        group="Searching",
        validator=Number(gt=0, lte=1),
        help="Take the fastest way to this recall, such as 0.95. By default the answer is exact.",
    ),
]


@Parameter(name="*", group="Searching")
@dataclass(frozen=True, kw_only=True)
class Searching:
    """
    Parameters
    ----------
    strategy
        A spec such as lsh:nbits=512. `simcore info` lists the strategies.
    memory
        The most memory to take, such as 2GB. By default, a share of what is free.
    scheduler
        The address of a Dask scheduler to run on.
    workers
        Start a Dask cluster of this many processes on this machine.
    """

    strategy: Annotated[str, Parameter(alias="-s")] = "auto"
    threads: Threads = None
    memory: str | None = None
    scheduler: str | None = None
    workers: Annotated[int | None, Parameter(validator=Number(gte=1))] = None
    progress: Progress = None


def top_k(
    data: Data,
    /,
    *,
    k: Annotated[int, Parameter(name=("-k", "--k"), validator=Number(gte=1))] = 10,
    output: Output = None,
    recall: Recall = None,
    reading: Reading = READING,
    queries: Queries = NO_QUERIES,
    embedding: Embedding = EMBEDDING,
    searching: Searching = Searching(),
) -> None:
    """List each row's nearest neighbors: row,rank,neighbor,score.

    Parameters
    ----------
    k
        How many neighbors to list for each row.
    """
    from simcore.corpus.writers.answers import write_neighbors

    job = _Job("top-k", data, reading, queries, embedding, searching)
    with job.answer(simcore.iter_top_k, k, recall, output) as (to, batches, corpus, asked):
        write_neighbors(to, batches, corpus, asked)


def pairs(
    data: Data,
    /,
    *,
    threshold: Annotated[float, Parameter(alias="-t", validator=Number(gte=-1, lte=1))] = 0.9,
    groups: bool = False,
    output: Output = None,
    recall: Recall = None,
    reading: Reading = READING,
    queries: Queries = NO_QUERIES,
    embedding: Embedding = EMBEDDING,
    searching: Searching = Searching(),
) -> None:
    """List every pair whose cosine reaches a threshold: left,right,score.

    Parameters
    ----------
    threshold
        The lowest cosine to list.
    groups
        List the groups that the pairs connect instead: group,size,row.
    """
    from simcore.corpus.writers.answers import write_groups, write_pairs

    if groups and queries.queries is not None:
        raise ValueError("--groups joins the rows of one input, so it cannot go with --queries")
    job = _Job("pairs", data, reading, queries, embedding, searching)
    with job.answer(simcore.iter_pairs, threshold, recall, output) as (to, batches, corpus, asked):
        if groups:
            write_groups(to, batches, corpus)
        else:
            write_pairs(to, batches, corpus, asked)


def matrix(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    reading: Reading = READING,
    queries: Queries = NO_QUERIES,
    embedding: Embedding = EMBEDDING,
    searching: Searching = Searching(),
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

    job = _Job("matrix", data, reading, queries, embedding, searching)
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
                strip = {} if rows is None else {"queries": (asked or corpus).vectors[rows]}
                return simcore.matrix(corpus.vectors, out=out, **arguments | strip)

            if to.format in PICTURE_FORMATS:
                draw_heat_map(to, compute(), asked or corpus, corpus)
            elif to.format == "npy" and to.path and to.checkpoints:
                identity = (job.name, searching.strategy)
                write_mapped(compute, to.path, to.checkpoints, _vectors(corpus, asked), identity)
            else:
                write_rows(to, "scores", compute(), asked or corpus)


def _vectors(corpus: Corpus, asked: Corpus | None) -> list[Any]:
    return [side.vectors for side in (corpus, asked) if side is not None]


@dataclass(frozen=True)
class _Job:
    """The steps that the three commands share. Options and files are checked before embedding."""

    name: str
    data: str
    reading: ReadOptions
    queries: Queries
    embedding: Embedding
    searching: Searching

    def read(self, keep_empty: bool = False) -> tuple[Corpus, Corpus | None]:
        from simcore.strategies import parse

        strategy = parse(self.searching.strategy)
        if self.name not in strategy.jobs:
            raise ValueError(f"the strategy {strategy.name} cannot do {self.name}")
        if missing := strategy.missing():
            raise ImportError(missing)
        if self.searching.memory is not None:
            parse_size(self.searching.memory)
        if self.queries.queries == self.data == "-":
            raise ValueError("only one of DATA and --queries can be standard input")
        corpus = read_corpus(self.data, self.reading, keep_empty=keep_empty)
        return corpus, self.queries.read(self.reading, keep_empty)

    def embed(self, corpus: Corpus, asked: Corpus | None) -> tuple[Corpus, Corpus | None]:
        options = self.searching
        return self.embedding.apply(corpus, asked, options.progress, threads=options.threads)

    @contextmanager
    def arguments(self, corpus: Corpus, asked: Corpus | None) -> Iterator[dict[str, Any]]:
        """The library's keyword arguments, valid while any cluster is up."""
        options = self.searching
        is_long = corpus.rows * (asked or corpus).rows >= LONG_SEARCH
        by_default = is_long and sys.stderr.isatty()
        with executor(options.scheduler, options.workers, options.threads) as client:
            yield {
                "queries": asked and asked.vectors,
                "strategy": options.strategy,
                "threads": options.threads,
                "memory": options.memory,
                "progress": by_default if options.progress is None else options.progress,
                "executor": client,
            }

    @contextmanager
    def answer(
        self, search: Callable[..., Any], size: float, recall: float | None, output: Path | None
    ) -> Iterator[tuple["Destination", Iterator["Batch"], Corpus, Corpus | None]]:
        """Where to write, the answer in batches, and the inputs whose rows it names."""
        from simcore.corpus.writers.destination import destination
        from simcore.corpus.writers.journal import resumable
        from simcore.corpus.writers.tables import TABLE_FORMATS

        with destination(output, TABLE_FORMATS, (self.data, self.queries.queries)) as to:
            corpus, asked = self.embed(*self.read())
            with self.arguments(corpus, asked) as arguments:

                def search_from(start: int) -> Iterator[Any]:
                    found = search(corpus.vectors, size, recall=recall, start=start, **arguments)
                    for batch in found:
                        if recall and batch.rows.start == start and batch.estimated_recall:
                            say(
                                f"using {batch.spec}; estimated recall {batch.estimated_recall:.3f}"
                            )
                        yield batch
                        del batch

                inputs = _vectors(corpus, asked)
                identity = (self.name, size, recall, self.searching.strategy)
                yield to, resumable(search_from, to.checkpoints, inputs, identity), corpus, asked
