"""From what the user names, a file or a built-in data set, to vectors."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.corpus.embedding import embed
from simcore.corpus.embedding.models import can_embed
from simcore.corpus.records import DEFAULT_MODEL, InputNote, ReadOptions, Records

SYNTHETIC_ROWS = 100_000


@dataclass(frozen=True)
class Corpus:
    """Vectors, and for each of them its text, its id and its record's number in the input."""

    name: str
    vectors: Any
    texts: list[str] | None = None
    ids: list[Any] | None = None
    # None when nothing was left out, so that the rows are the records.
    numbers: NDArray[np.int64] | None = None
    # From an HDF5 file in the ann-benchmarks layout: its `test` rows and its `distance`.
    queries: Any = None
    metric: str | None = None

    @property
    def rows(self) -> int:
        return len(self.texts or ()) if self.vectors is None else len(self.vectors)


def default_dataset() -> str:
    return "docstrings" if can_embed() else "synthetic"


def load(
    data: str | Path,
    *,
    limit: int | None = None,
    model: str = DEFAULT_MODEL,
    progress: bool = False,
    **options: Any,
) -> Corpus:
    """A file, a folder, "docstrings" or "synthetic" as an array. `options` are `ReadOptions`.

    `limit` takes a seeded sample, before any embedding. It is shuffled, so that its first rows are
    a fair sample too, and the same ones that a smaller limit gives.
    """
    records = read_records(str(data), ReadOptions(**options), limit)
    # Synthetic rows are made to size, and are in random order already.
    sample = None if data == "synthetic" else limit
    corpus = embedded(select(str(data), records, sample), model=model, progress=progress)
    return replace(corpus, vectors=np.asarray(corpus.vectors))


def read_records(data: str, options: ReadOptions, synthetic_rows: int | None = None) -> Records:
    if data == "synthetic":
        from simcore.corpus.synthetic import synthetic

        return Records(vectors=synthetic(synthetic_rows or SYNTHETIC_ROWS))
    if data == "docstrings":
        from simcore.corpus.docstrings import sentences

        return Records(texts=sentences())
    from simcore.corpus.readers import read

    return read(data, options)


def select(
    data: str, records: Records, limit: int | None = None, *, keep_empty: bool = False
) -> Corpus:
    """The records that take part. An empty text must match nothing, so it is left out."""
    if limit is not None and limit < 1:
        raise ValueError(f"a sample needs at least one row, not {limit}")
    whole = Corpus(Path(data).name or data, **vars(records))
    numbers = None
    if records.vectors is None and records.texts and (empty := records.texts.count("")):
        message = f"{data}: {empty:,} of {len(records):,} records have no text and match nothing"
        warnings.warn(message, InputNote, stacklevel=2)
        if not keep_empty:
            numbers = np.flatnonzero([bool(text) for text in records.texts])
    if limit is not None:
        population = len(records) if numbers is None else numbers
        numbers = np.random.default_rng(0).permutation(population)[:limit]
    if numbers is None:
        return whole

    rows = numbers.tolist()
    return replace(
        whole,
        vectors=None if records.vectors is None else records.vectors[numbers],
        texts=records.texts and [records.texts[row] for row in rows],
        ids=records.ids and [records.ids[row] for row in rows],
        numbers=numbers,
    )


def embedded(corpus: Corpus, **options: Any) -> Corpus:
    """The corpus with vectors. `options` are those of `embed`."""
    if corpus.vectors is not None:
        return corpus
    return replace(corpus, vectors=embed(corpus.texts or [], **options))
