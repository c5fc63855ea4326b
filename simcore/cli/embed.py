"""`simcore embed`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from simcore.cli.inputs import (
    EMBEDDING,
    READING,
    Data,
    Embedding,
    Progress,
    Reading,
    Threads,
    read_corpus,
)


def embed(
    data: Data,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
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
    """
    from simcore.corpus.writers.answers import write_rows
    from simcore.corpus.writers.destination import destination
    from simcore.corpus.writers.tables import TABLE_FORMATS

    with destination(output, ("npy", *TABLE_FORMATS), (data,)) as to:
        corpus = read_corpus(data, reading, keep_empty=True)
        if corpus.vectors is not None:
            raise ValueError(f"{data} holds vectors already; name a column of text with --column")
        corpus = embedding.apply(corpus, threads, progress)
        write_rows(to, "embedding", corpus.vectors, corpus)
