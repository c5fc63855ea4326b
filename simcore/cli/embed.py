"""`simcore embed`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from simcore.cli.inputs import (
    EMBEDDING,
    READING,
    Data,
    Embedding,
    Progress,
    Reading,
    Threads,
)
from simcore.corpus.loading import read_corpus


def embed(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    role: Literal["document", "query"] = "document",
    threads: Threads = None,
    progress: Progress = None,
    reading: Reading = READING,
    embedding: Embedding = EMBEDDING,
) -> None:
    """Turn texts into float32 vectors, a row for each record. An empty text gets zeros.

    Parameters
    ----------
    output
        A .npy file; or a .parquet, .npz, .jsonl or .csv file, which also holds the ids and texts.
        A .parquet, .npz or .jsonl file also holds the model, which then embeds text queries.
    role
        What the texts will be, for a model that has a prompt for each.
    """
    from simcore.corpus.writers.answers import write_rows
    from simcore.corpus.writers.destination import destination
    from simcore.corpus.writers.tables import TABLE_FORMATS

    with destination(output, ("npy", *TABLE_FORMATS), (data,)) as to:
        corpus = read_corpus(data, reading, keep_empty=True)
        if corpus.vectors is not None:
            raise ValueError(f"{data} holds vectors already; name a column of text with --column")
        corpus, _ = embedding.apply(corpus, None, progress, threads=threads, roles=(role, role))
        write_rows(to, "embedding", corpus.vectors, corpus, corpus.embedder)
