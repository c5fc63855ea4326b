"""The options and the steps that the searching commands share."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter
from cyclopts.validators import Number
from numpy.typing import NDArray

from simcore.cli.inputs import Embedding, Progress, Queries, Threads
from simcore.core.memory import parse_size
from simcore.corpus.loading import Corpus, read_corpus
from simcore.corpus.records import Optionally, ReadOptions
from simcore.execution.cluster import executor

# A search of fewer scores is over before a progress bar could be read.
LONG_SEARCH = 2_000_000_000


def _cosine(_: type, value: float | None) -> None:
    if value is not None and not -1 <= value <= 1:
        raise ValueError("A cosine is from -1 to 1.")


THRESHOLD = Parameter(alias="-t", validator=_cosine)
Carry = Annotated[
    str | None,
    Parameter(help="Columns of the input to show beside each row, such as label,date."),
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


SEARCHING = Searching()


def column_list(names: str | None) -> list[str]:
    return [name.strip() for name in (names or "").split(",") if name.strip()]


def reaching(batch: Mapping[str, NDArray], threshold: float | None) -> Mapping[str, NDArray]:
    """The part of an answer that scores at least `threshold`."""
    if threshold is None:
        return batch
    reaches = batch["score"] >= np.float32(threshold)
    return {name: values[reaches] for name, values in batch.items()}


@dataclass(frozen=True)
class Job:
    """One command's inputs and options. Both are checked before anything is embedded."""

    name: str
    data: str
    reading: ReadOptions
    queries: Queries
    embedding: Embedding
    searching: Searching
    carry: Sequence[str] = ()

    def read(
        self, keep_empty: bool = False, keep_table: bool = False
    ) -> tuple[Corpus, Corpus | None]:
        from simcore.strategies import parse

        strategy = parse(self.searching.strategy)
        if self.name not in strategy.jobs:
            raise ValueError(f"the strategy {strategy.name} cannot do {self.name}")
        if missing := strategy.missing():
            raise ImportError(missing)
        if self.searching.memory is not None:
            parse_size(self.searching.memory)
        if self.queries.queries == self.data == "-":
            raise ValueError("only one of the two inputs can be standard input")
        # Of two inputs, either may have a carried column.
        carry = [*map(Optionally, self.carry)] if self.queries.queries else self.carry
        options: dict[str, Any] = {"carry": carry, "keep_empty": keep_empty}
        corpus = read_corpus(self.data, self.reading, keep_table=keep_table, **options)
        reading = corpus.stored.about.reading(self.reading) if corpus.stored else self.reading
        asked = self.queries.read(reading, **options)
        found = {name.casefold() for name in (*corpus.carried, *(asked or corpus).carried)}
        if missing_names := [name for name in self.carry if name.casefold() not in found]:
            raise ValueError(f"neither input has a column {missing_names[0]!r}")
        return corpus, asked

    def embed(
        self, corpus: Corpus, asked: Corpus | None, **others: Any
    ) -> tuple[Corpus, Corpus | None]:
        options = self.searching
        return self.embedding.apply(
            corpus, asked, options.progress, threads=options.threads, **others
        )

    @contextmanager
    def arguments(self, corpus: Corpus, asked: Corpus | None) -> Iterator[dict[str, Any]]:
        """The library's keyword arguments, valid while any cluster is up."""
        options = self.searching
        is_long = corpus.rows * (asked or corpus).rows >= LONG_SEARCH
        by_default = is_long and sys.stderr.isatty()
        with executor(options.scheduler, options.workers, options.threads) as client:
            yield {
                "strategy": options.strategy,
                "threads": options.threads,
                "memory": options.memory,
                "progress": by_default if options.progress is None else options.progress,
                "executor": client,
            }
