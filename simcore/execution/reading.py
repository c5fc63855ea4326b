"""Reading part of a job's input, and letting go of it again."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from simcore.core.mapping import release
from simcore.core.rows import Ints, Rows, read_rows
from simcore.core.threads import Workers

Result = TypeVar("Result")


@dataclass(frozen=True)
class Piece:
    """Some consecutive rows, and the block that they are fetched with."""

    name: str
    block: range
    rows: range
    first_id: int = field(compare=False)
    """What neighbor lists call its first row. Copies that are left out take no id."""
    distinct: Ints | None = field(compare=False)
    """Those of `rows` that take part, if some are left out as copies."""

    @classmethod
    def of(cls, name: str, count: int, distinct: Ints | None = None) -> "Piece":
        """The whole of an input."""
        return cls(name, range(count), range(count), 0, distinct)

    def __len__(self) -> int:
        return len(self.rows if self.distinct is None else self.distinct)

    def part(self, span: slice) -> "Piece":
        """Those of its rows that lie in this span of the input."""
        rows = range(max(span.start, self.rows.start), min(span.stop, self.rows.stop))
        if self.distinct is None:
            return replace(self, rows=rows, first_id=rows.start)
        low, high = np.searchsorted(self.distinct, (rows.start, rows.stop)).tolist()
        return Piece(self.name, self.block, rows, self.first_id + low, self.distinct[low:high])

    def as_block(self) -> "Piece":
        return replace(self, block=self.rows)

    @property
    def key(self) -> tuple[str, range]:
        return self.name, self.block

    @property
    def span(self) -> slice:
        return slice(self.rows.start, self.rows.stop)

    def ids_in(self, whole: "Piece") -> slice:
        """Where its rows are among those of a piece that holds it."""
        return slice(self.first_id - whole.first_id, self.first_id - whole.first_id + len(self))


@dataclass(frozen=True)
class Reader:
    """A piece, and its block: an array, or anything that is read by slice."""

    piece: Piece
    block: Any

    def part(self, span: slice) -> "Reader":
        return Reader(self.piece.part(span), self.block)

    @contextmanager
    def open(self, workers: Workers) -> Iterator[Rows]:
        with self._checked(self._fetch(), workers) as rows:
            yield rows

    def map(
        self, work: Callable[[Piece, Rows], Result], spans: list[slice], workers: Workers
    ) -> list[Result]:
        """Each thread reads a span and works on it alone, so that none waits for the others."""
        parts = [part for part in map(self.part, spans) if len(part.piece)]
        results: list[Any] = [None] * len(parts)
        waiting, turn = enumerate(parts), threading.Lock()

        def take_next(_: object) -> None:
            # A compressed file is read quickly only in order.
            with turn:
                place, part = next(waiting)
                vectors = part._fetch()
            with part._checked(vectors, Workers()) as rows:
                results[place] = work(part.piece, rows)

        workers.map(take_next, parts)
        return results

    def _fetch(self) -> np.ndarray:
        skipped = self.piece.rows.start - self.piece.block.start
        return np.asarray(self.block[skipped : skipped + len(self.piece.rows)])

    @contextmanager
    def _checked(self, vectors: np.ndarray, workers: Workers) -> Iterator[Rows]:
        piece = self.piece
        try:
            rows = read_rows(vectors, workers, piece.name, piece.rows.start)
            yield rows if piece.distinct is None else rows.select(piece.distinct - piece.rows.start)
        finally:
            release(vectors)
