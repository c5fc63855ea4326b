"""A job's input, or some rows of it, read only when they are needed."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simcore.core import work
from simcore.core.mapping import mapped_root, release
from simcore.core.rows import Floats, Ints, Rows, read_rows, sample_ids
from simcore.core.threads import Workers, spans

Result = TypeVar("Result")
Numbers = range | Ints
"""Row numbers that ascend."""

_SAMPLE_ROWS = 4096
BASIS_ROWS = 2048
"""The sample that principal axes are found from."""
_GLANCED_COLUMNS = 8


class Glance(NamedTuple):
    inverse_norms: Floats
    hashes: np.ndarray
    in_place: bool
    """Whether kernels can read every row where it lies, in a mapped file."""


@dataclass(eq=False)
class Source:
    vectors: Any
    """`Rows`, if the input is in memory; otherwise anything that is read by slice."""
    name: str
    positions: Numbers
    """Which rows of `vectors` these are."""
    ids: Numbers
    """What the answer calls them."""
    chunk_rows: int
    """How many rows of `vectors` a thread may read at once."""
    inverse_norms: Floats | None = None
    """Of all of `vectors`, if that is a mapped array whose rows kernels can read where they lie."""
    notes: tuple[np.ndarray, ...] = ()
    """What a plan has worked out for each row, such as its sign bits."""
    cache: dict[Any, Any] = field(default_factory=dict)
    """What was made from exactly these rows, and lasts as long as they do."""
    learned: dict[str, Any] = field(default_factory=dict)
    """What was made from the whole input, which all its selections share. Rows are there by id."""
    kept: bool = False
    """Whether an `Index` holds it, so that the cache outlasts each job."""

    @classmethod
    def of(cls, vectors: Any, name: str = "vectors", chunk_rows: int = 2048) -> "Source":
        every = range(len(vectors) if isinstance(vectors, Rows) else vectors.shape[0])
        return cls(vectors, name, every, every, chunk_rows)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def in_memory(self) -> bool:
        return isinstance(self.vectors, Rows)

    @property
    def dim(self) -> int:
        return self.vectors.dim if self.in_memory else self.vectors.shape[1]

    @property
    def float_bytes(self) -> int:
        """The memory that reading one row takes."""
        return 0 if self.in_memory else float_bytes(self.vectors)

    def select(self, index: slice | Ints) -> "Source":
        """Some of the rows, under the ids that they have here. `index` must ascend."""
        if isinstance(index, slice) and len(range(len(self))[index]) == len(self):
            return self
        positions, ids = _take(self.positions, index), _take(self.ids, index)
        notes = tuple(take_rows(note, index) for note in self.notes)
        codes = self.cache.get("codes") if isinstance(index, slice) else None
        cache = {"codes": tuple(part[index] for part in codes)} if codes else {}
        return replace(self, positions=positions, ids=ids, notes=notes, cache=cache, kept=False)

    def glance(self, workers: Workers) -> "Glance":
        """In one pass, what tells most rows apart at little cost."""
        if glance := self.learned.pop("glance", None):
            return glance
        norms, hashes = np.empty(len(self), np.float32), np.empty(len(self), np.uint64)

        def keep(span: slice, rows: Rows) -> bool:
            norms[span], hashes[span] = rows.inverse_norms, rows.hashes(_GLANCED_COLUMNS)
            return mapped_root(rows.source) is not None

        return Glance(norms, hashes, all(self.map(keep, workers)))

    def measured(self, workers: Workers) -> "Source":
        """A mapped array with its rows' norms kept, so that reading it again costs little."""
        glance = self.glance(workers)
        norms = glance.inverse_norms if glance.in_place else None
        return replace(self, inverse_norms=norms, learned={"glance": glance})

    def loaded(self, workers: Workers) -> "Source":
        """The same rows, in memory."""
        return replace(self, vectors=self.read(workers), positions=range(len(self)), cache={})

    def renumbered(self) -> "Source":
        return replace(self, ids=range(len(self)), cache={}, learned={})

    def forget_sketch(self) -> None:
        if not self.kept:
            self.learned.pop("sketch", None)
            self.cache.pop("sketch", None)

    def read(self, workers: Workers) -> Rows:
        """All the rows at once. They are kept until `close`."""
        if "rows" not in self.cache:
            self.cache["rows"] = self._read(workers)
        return self.cache["rows"]

    def map(self, task: Callable[[slice, Rows], Result], workers: Workers) -> list[Result]:
        """Run `task(span, rows)` on each chunk. A thread reads a chunk and works on it alone."""
        if self.in_memory or "rows" in self.cache:
            rows, size = self.read(workers), self.chunk_rows
            if 0 < len(rows) <= size:
                return [task(slice(0, len(rows)), rows)]
            return workers.map(lambda span: task(span, rows.select(span)), spans(len(self), size))
        chunks = self._chunks()
        results: list[Any] = [None] * len(chunks)
        waiting, turn = enumerate(chunks), threading.Lock()

        def take_next(_: object) -> None:
            # A compressed file is read quickly only in order.
            with turn:
                place, span = next(waiting)
                positions = self.positions[span]
                fetched = self._fetch(positions)
            results[place] = task(span, self._measure(fetched, positions, Workers()))
            release(fetched)

        workers.map(take_next, chunks)
        return results

    def sample(self, count: int, workers: Workers, skip: int = 0) -> tuple[Ints, Rows]:
        """Up to `count` random rows and their numbers: the same ones, however the input is held."""
        if "sample" not in self.cache:
            self.cache["sample"] = sample_ids(len(self), _SAMPLE_ROWS, 0), None
        drawn, rows = self.cache["sample"]
        skip = max(0, min(skip, len(drawn) - count))
        if rows is None or len(rows) < min(len(drawn), skip + count):
            # One pass over the input serves all the samples that a plan takes.
            costly = not self.in_memory and self.inverse_norms is None and self.dim <= 1024
            some = drawn[: max(skip + count, 2 * self.chunk_rows, BASIS_ROWS * costly)]
            order = np.argsort(some)
            rows = self.select(some[order]).read(workers).select(np.argsort(order))
            self.cache["sample"] = drawn, rows
        return drawn[skip : skip + count], rows.select(slice(skip, skip + count))

    def close(self) -> None:
        """Let go of what was read, and of the pages of any mapped file that it lay in."""
        if self.kept:
            return
        if not self.in_memory and "rows" in self.cache:
            release(self.cache["rows"].source)
        for part in *self.notes, *self.cache.get("sketch", ()):
            release(part)
        self.cache.clear()

    def _read(self, workers: Workers) -> Rows:
        positions = self.positions
        if self.in_memory:
            whole = len(positions) == len(self.vectors)
            return self.vectors if whole else self.vectors.select(as_index(positions))
        # Rows of a mapped array that lie close together are not worth copying.
        dense = self.inverse_norms is not None and positions[-1] - positions[0] < 1.1 * len(self)
        if dense or isinstance(positions, range):
            return self._measure(self._fetch(positions), positions, workers)
        values, inverse_norms = np.empty((len(self), self.dim), "f4"), np.empty(len(self), "f4")

        def keep(span: slice, rows: Rows) -> None:
            values[span], inverse_norms[span] = rows.values(), rows.inverse_norms

        self.map(keep, workers)
        return Rows(values, np.arange(len(self), dtype=np.int32), inverse_norms)

    def _chunks(self) -> list[slice]:
        if isinstance(self.positions, range):
            return spans(len(self), self.chunk_rows)
        cuts = (np.flatnonzero(np.diff(self.positions // self.chunk_rows)) + 1).tolist()
        return list(map(slice, [0, *cuts], [*cuts, len(self)])) if len(self) else []

    def _fetch(self, positions: Numbers) -> np.ndarray:
        return np.asarray(self.vectors[int(positions[0]) : int(positions[-1]) + 1])

    def _measure(self, fetched: np.ndarray, positions: Numbers, workers: Workers) -> Rows:
        work.count(bytes_read=fetched.nbytes)
        first, places = int(positions[0]), as_array(positions) - np.int32(positions[0])
        if self.inverse_norms is not None:
            return Rows(fetched, places, self.inverse_norms[as_index(positions)])
        return read_rows(
            fetched[places] if len(places) < len(fetched) else fetched, workers, self.name, first
        )


def float_bytes(vectors: Any) -> int:
    """The bytes of one row, with those of its float32 copy if it needs one."""
    return vectors.shape[1] * (vectors.dtype.itemsize + 4 * (vectors.dtype != np.float32))


def as_index(numbers: Numbers) -> slice | Ints:
    return slice(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers


def as_array(numbers: Numbers) -> Ints:
    if isinstance(numbers, range):
        return np.arange(numbers.start, numbers.stop, dtype=np.int32)
    return numbers.astype(np.int32, copy=False)


def row_chunks(array: np.ndarray, count: int | None = None) -> list[slice]:
    """Spans of about a megabyte, over an array's rows or over `count` rows like them."""
    size = 1 + (1 << 20) // max(1, array.itemsize * math.prod(array.shape[1:]))
    return spans(len(array) if count is None else count, size)


def take_rows(array: np.ndarray, index: slice | Ints) -> np.ndarray:
    """`array[index]`, for an index that ascends, without keeping a mapped array's pages."""
    if isinstance(index, slice):
        return array[index]
    taken = np.empty((len(index), *array.shape[1:]), array.dtype)
    for span in row_chunks(array, len(index)):
        np.take(array, index[span], axis=0, out=taken[span], mode="clip")
        release(array[index[span.start] : index[span.stop - 1] + 1])
    return taken


def _take(numbers: Numbers, index: slice | Ints) -> Numbers:
    if isinstance(numbers, range) and not isinstance(index, slice):
        return (numbers.start + index).astype(np.int32)
    return numbers[index]  # type: ignore[return-value]
