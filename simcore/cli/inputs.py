"""The options that say what to read and how to embed it, shared by the commands."""

import sys
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from simcore.corpus.loading import Corpus, embedded, read_corpus
from simcore.corpus.records import ReadOptions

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
        A sentence-transformers name, or a folder that holds a model. By default, the model of the
        vectors that the texts are compared with, or else paraphrase-MiniLM-L6-v2.
    prompt
        Text to put before each text, in place of the model's own prompts.
    query_prompt
        As --prompt, for the queries alone.
    unreadable
        Texts that the model cannot read match only their copies. auto refuses if there are many,
        isolate never refuses, and embed gives them to the model all the same.
    precision
        int8 embeds faster, with slightly different vectors. By default, the precision of the
        vectors that the texts are compared with, or else float32.
    truncate
        Embed only as much of a long text as fits the model's window.
    device
        The torch device to embed on. By default, a GPU if there is one.
    no_cache
        Neither read nor write the embedding cache.
    """

    model: str | None = None
    prompt: str | None = None
    query_prompt: str | None = None
    unreadable: Literal["auto", "isolate", "embed"] = "auto"
    precision: Literal["float32", "int8"] | None = None
    truncate: bool = False
    device: str | None = None
    no_cache: bool = False

    def apply(
        self, corpus: Corpus, other: Corpus | None, progress: bool | None, **options: Any
    ) -> tuple[Corpus, Corpus | None]:
        """Both inputs with vectors, of one model and one width."""
        options |= vars(self)
        options["cache"] = not options.pop("no_cache")
        progress = sys.stderr.isatty() if progress is None else progress
        corpus, other = embedded(corpus, other, progress=progress, **options)
        if other is not None and other.vectors.shape[1] != corpus.vectors.shape[1]:
            raise ValueError(
                f"{other.name}: row 0 has {other.vectors.shape[1]} dimensions, "
                f"but {corpus.name} has {corpus.vectors.shape[1]}"
            )
        return corpus, other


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

    def read(self, reading: ReadOptions, **others: Any) -> Corpus | None:
        """`others` are the keywords of `read_corpus`."""
        if self.queries is None:
            if self.query_column or self.query_id_column or self.query_format:
                raise ValueError("the --query-* options need --queries FILE")
            return None
        options = reading.for_queries()
        options = replace(
            options,
            column=self.query_column or options.column,
            id_column=self.query_id_column or options.id_column,
            format=self.query_format,
        )
        return read_corpus(self.queries, options, **others)


# What a command gets when none of a group's options is given.
READING, EMBEDDING, NO_QUERIES = ReadOptions(), Embedding(), Queries()
