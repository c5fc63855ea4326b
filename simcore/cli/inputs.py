"""The options that say what to read and how to embed it, shared by the commands."""

import sys
from dataclasses import dataclass, replace
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from simcore.corpus.loading import Corpus, embedded, read_records, select
from simcore.corpus.records import DEFAULT_MODEL, Optionally, ReadOptions

Data = Annotated[
    str,
    Parameter(
        help="A file or folder of texts or vectors, - for standard input, docstrings or synthetic.",
    ),
]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Progress = Annotated[
    bool | None,
    Parameter(negative="--no-progress", help="Show progress. By default, on a terminal."),
]
Threads = Annotated[
    int | None,
    Parameter(validator=Number(gte=1), help="How many threads to use. By default, all cores."),
]


@Parameter(name="*", group="Embedding")
@dataclass(frozen=True, kw_only=True)
class Embedding:
    """
    Parameters
    ----------
    model
        A sentence-transformers name, or a folder that holds a model.
    truncate
        Embed only as much of a long text as fits the model's window.
    device
        The torch device to embed on. By default, a GPU if there is one.
    no_cache
        Neither read nor write the embedding cache.
    """

    model: str = DEFAULT_MODEL
    truncate: bool = False
    device: str | None = None
    no_cache: bool = False

    def apply(self, corpus: Corpus, threads: int | None, progress: bool | None) -> Corpus:
        return embedded(
            corpus,
            model=self.model,
            truncate=self.truncate,
            device=self.device,
            cache=not self.no_cache,
            threads=threads,
            progress=sys.stderr.isatty() if progress is None else progress,
        )


@Parameter(name="*", group="Comparing two sets")
@dataclass(frozen=True, kw_only=True)
class Queries:
    """
    Parameters
    ----------
    queries
        Compare each row of this file with the rows of DATA.
    query_column
        The column of the queries. By default --column, if the queries have it.
    query_id_column
        The ids of the queries. By default --id-column, if the queries have it.
    query_format
        As --format, for the queries.
    """

    queries: str | None = None
    query_column: str | None = None
    query_id_column: str | None = None
    query_format: str | None = None

    def read(self, reading: ReadOptions, keep_empty: bool) -> Corpus | None:
        if self.queries is None:
            if self.query_column or self.query_id_column or self.query_format:
                raise ValueError("the --query-* options need --queries FILE")
            return None
        column, id_column, sheet = (
            name and Optionally(name) for name in (reading.column, reading.id_column, reading.sheet)
        )
        options = replace(
            reading,
            column=self.query_column or column,
            id_column=self.query_id_column or id_column,
            format=self.query_format,
            sheet=sheet,
        )
        return read_corpus(self.queries, options, keep_empty)


# What a command gets when none of a group's options is given.
READING, EMBEDDING, NO_QUERIES = ReadOptions(), Embedding(), Queries()


def read_corpus(data: str, reading: ReadOptions, keep_empty: bool = False) -> Corpus:
    return select(data, read_records(data, reading), keep_empty=keep_empty)
