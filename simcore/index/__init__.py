"""`Index`: a corpus that is fitted once, and then searched, grown and saved."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from simcore import api
from simcore.core import keys, memory
from simcore.core.answers import Neighbors, Pairs
from simcore.core.rows import Rows, as_rows, read_rows
from simcore.core.source import row_chunks
from simcore.core.threads import Workers
from simcore.engine import found
from simcore.engine.plan import Plan
from simcore.engine.planes import pack_bits
from simcore.index import storage
from simcore.index.segment import Segment
from simcore.index.single import SingleSearch, SingleSearches, single_search
from simcore.kernels.layout import aligned, read_only
from simcore.strategies import Strategy, parse
from simcore.strategies.hashing import HammingPlan, distinct_codes

_GROWTH = 4
"""Each segment is at least this many times the next, so few are searched and few are refitted."""


class Index:
    """A copy of a corpus, encoded for search. Many threads may search it at once.

    Args:
        vectors: The corpus, a vector a row.
        strategy: A spec such as "lsh:nbits=256". "auto" is exact.
        recall: The share of true neighbors that new queries should get. It picks the strategy.
        k: How many neighbors `recall` is meant for.
        queries: A sample of the queries to come, to tune on in place of the corpus's own rows.
        threads: For building. By default, every core.
        progress: Show progress on standard error.
    """

    def __init__(
        self,
        vectors: Any,
        *,
        strategy: str | Strategy = "auto",
        recall: float | None = None,
        k: int = 10,
        queries: Any = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> None:
        self._strategy = api.checked_strategy(strategy, recall, "top-k")
        self._k, self._adding = api.whole_number("k", k, 1), threading.Lock()
        self._segments: tuple[Segment, ...] = ()
        self.extras: Mapping[str, Any] = {}
        """Arrays of numbers, and JSON values, that were saved with the index."""
        self._sample = None
        if queries is not None:
            self._sample = _copy(as_rows(queries, "queries"), Workers(), "queries")
        self._set(())
        self.add(vectors, threads=threads, progress=progress)

    def __len__(self) -> int:
        return _length(self._segments)

    def __repr__(self) -> str:
        return f"<simcore.Index of {len(self):,} rows: {self.spec}>"

    @property
    def spec(self) -> str:
        """The strategy that answers queries, with the settings that tuning chose."""
        return self._segments[0].plan.spec if self._segments else self._strategy.spec

    @property
    def nbytes(self) -> int:
        """The rows and their codes. A peer's own index is not counted."""
        return storage.size_of([segment.state() for segment in self._segments])

    @property
    def vectors(self) -> np.ndarray:
        """The rows, in float32 and read-only. After `add` they may have to be copied together."""
        return read_only(np.asarray(_all_values(self._segments), np.float32))

    def add(self, vectors: Any, *, threads: int | None = None, progress: bool = False) -> None:
        """Add rows, whose ids go on from `len(index)`."""
        workers = api.workers_for(threads, progress)
        with self._adding:
            kept, rows = list(self._segments), _copy(self._checked(vectors, "vectors"), workers)
            if not len(rows):
                return
            if self._sample is not None and len(self._sample) and self._sample.dim != rows.dim:
                raise ValueError(
                    f"queries has {self._sample.dim} dimensions, but vectors has {rows.dim}"
                )
            parts = [rows]
            while kept and len(kept[-1].rows) < _GROWTH * sum(map(len, parts)):
                parts.insert(0, kept.pop().rows)
            # Every segment hashes with the first one's planes.
            plan = kept[0].plan if kept and isinstance(kept[0].plan, HammingPlan) else None
            count = sum(map(len, parts))
            memory.require(
                count * (7 * rows.dim + 600),
                None,
                f"indexing {count:,} rows",
                "use top_k, which works in blocks",
            )
            settings = self._strategy, self._k, self._sample, workers
            self._set((*kept, Segment.fit(_joined(parts), _length(kept), *settings, plan)))

    def top_k(self, queries: Any = None, k: int = 10, *, threads: int | None = None) -> Neighbors:
        """The k best rows for each query, or for one vector; without queries, for each row."""
        if type(queries) is np.ndarray and type(k) is int:
            search = self._singles.by_k.get(k) or self._single_search(k)
            if search and (answer := search(queries)):
                return answer
        segments, workers = self._segments, api.workers_for(threads)
        if queries is None:
            return api.top_k(_all_values(segments), k, strategy=self._strategy, threads=threads)
        asked, count = self._queries(queries, workers), _length(segments)
        k = min(api.whole_number("k", k, 1), count)
        memory.require(
            28 * k * len(asked),
            None,
            f"{k:,} neighbors for each of {len(asked):,} queries",
            "ask for fewer",
        )
        plans = [s.plan.for_batch((max(1, len(asked)), len(s.source)), max(1, k)) for s in segments]
        if not (k and len(asked)):
            ids, scores = np.empty((len(asked), k), np.int64), np.empty((len(asked), k), "f4")
        elif len(segments) == 1:
            ids, scores = segments[0].top_k(plans[0], self._strategy, asked, k, workers)
        else:
            parts = (
                s.top_k(plan, self._strategy, asked, k, workers)
                for s, plan in zip(segments, plans, strict=True)
            )
            ids, scores = keys.unpack(keys.best(k, *(keys.pack(*part) for part in parts)))
        spec = plans[0].spec if plans else self.spec
        return Neighbors(ids, scores, (len(asked), count), spec, self._recall(plans, k), 0, True)

    def pairs(
        self, queries: Any = None, threshold: float = 0.9, *, threads: int | None = None
    ) -> Pairs:
        """Each query's rows at or above the threshold; without queries, the corpus's own pairs.

        A graph, or a peer that has no such search, finds them exactly.
        """
        segments, workers = self._segments, api.workers_for(threads)
        strategy = self._strategy if "pairs" in self._strategy.jobs else parse("simd")
        if queries is None:
            return api.pairs(_all_values(segments), threshold, strategy=strategy, threads=threads)
        asked, threshold = self._queries(queries, workers), api.checked_threshold(threshold)
        answers = [
            segment.pairs(strategy, asked, threshold, workers) for segment in segments if len(asked)
        ]
        left, right, scores = found.in_order([(a.left, a.right, a.scores) for a in answers])
        spec, recall = (
            (answers[0].spec, answers[0].estimated_recall) if answers else (self.spec, 1.0)
        )
        return Pairs(
            left,
            right,
            scores,
            (len(asked), _length(segments)),
            range(len(asked)),
            spec,
            recall,
            True,
        )

    def codes(self, queries: Any = None) -> np.ndarray:
        """The sign bits of each row or query, as bool; in `buckets`, table after table."""
        planes = self._hashing("codes").planes
        if queries is None:
            packed = np.concatenate([segment.note_of_each_row(0) for segment in self._segments])
        else:
            workers = api.workers_for(None)
            packed = planes.signs(Segment.source_of(self._queries(queries, workers)), workers).codes
        bits = np.unpackbits(packed, axis=1, count=planes.nbits).view(bool)
        return bits[0] if queries is not None and np.ndim(queries) == 1 else bits

    def buckets(self, table: int = 0) -> dict[str, np.ndarray]:
        """The ids in each bucket of one hash table, by its code, such as "0110"."""
        plan = self._hashing("buckets")
        tables = plan.planes.tables
        if api.whole_number("table", table, 0) >= tables:
            raise ValueError(f"table must be below {tables}, not {table}")
        bits = np.split(self.codes(), tables, axis=1)[table]
        labels = distinct_codes(pack_bits(bits), bits.shape[1])[1]
        groups = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        return dict(
            sorted(((bits[ids[0]] + np.uint8(48)).tobytes().decode(), ids) for ids in groups)
        )

    def save(self, path: str | PathLike[str], extras: Mapping[str, Any] | None = None) -> None:
        """Write one file, which replaces any that is there only once it is whole."""
        parse(self._strategy.spec)  # a strategy that is not installed could not be loaded
        storage.write(Path(path), *self._contents(extras))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Index":
        """Map a saved index, after checking that it is whole."""
        return cls._of(*storage.read(Path(path)))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, self._contents(None)

    def _contents(self, extras: Mapping[str, Any] | None) -> tuple[Any, Any]:
        """All that it can be fitted from, and what fitting made."""
        segments = self._segments
        essential = {
            "strategy": self._strategy,
            "k": self._k,
            "queries": None if self._sample is None else self._sample.source,
            "rows": [segment.rows.source for segment in segments],
            "extras": dict(self.extras if extras is None else extras),
        }
        return essential, [segment.state() for segment in segments]

    @classmethod
    def _of(cls, essential: Any, fitted: Any) -> "Index":
        index = cls(
            [], strategy=essential["strategy"], k=essential["k"], queries=essential["queries"]
        )
        index.extras = essential["extras"]
        if fitted is not None:
            index._set(tuple(Segment.restore(*state) for state in fitted))
        elif essential["rows"]:  # made on another instruction set, or with other codes
            index.add(np.concatenate(essential["rows"]))
        return index

    def _set(self, segments: tuple[Segment, ...]) -> None:
        self._segments, self._singles = segments, SingleSearches()

    def _single_search(self, k: int) -> SingleSearch | None:
        singles, segments = self._singles.by_k, self._segments
        if k not in singles and 1 <= k <= min(1024, _length(segments)):
            singles[k] = single_search(
                segments, k, self.spec, self._recall([s.plan for s in segments], k)
            )
        return singles.get(k)

    def _recall(self, plans: list[Plan], k: int) -> float | None:
        recalls = [plan.estimated_recall for plan in plans]
        lowest = None if None in recalls else min(filter(None, recalls), default=1.0)
        return lowest if lowest == 1 or k == self._k else None

    def _checked(self, vectors: Any, name: str) -> Any:
        vectors = as_rows([vectors] if _is_one_vector(vectors) else vectors, name)
        if (
            self._segments
            and vectors.shape[0]
            and vectors.shape[1] != (dim := self._segments[0].rows.dim)
        ):
            raise ValueError(f"{name} has {vectors.shape[1]} dimensions, but the index has {dim}")
        return vectors

    def _queries(self, queries: Any, workers: Workers) -> Rows:
        return read_rows(self._checked(queries, "queries"), workers, "queries")

    def _hashing(self, what: str) -> HammingPlan:
        if not (self._segments and isinstance(plan := self._segments[0].plan, HammingPlan)):
            raise ValueError(
                f"only an lsh or buckets index with rows has {what}, and this is {self!r}"
            )
        return plan


def _is_one_vector(vectors: Any) -> bool:
    shape = getattr(vectors, "shape", None)
    flat = len(shape) == 1 if shape is not None else isinstance(vectors, list | tuple)
    return (
        flat
        and len(vectors) > 0
        and np.ndim(next(iter(vectors))) == 0
        and not isinstance(next(iter(vectors)), str)
    )


def _length(segments: Any) -> int:
    return sum(len(segment.rows) for segment in segments)


def _copy(vectors: Any, workers: Workers, name: str = "vectors") -> Rows:
    """Checked rows that no change to the caller's array can reach."""
    rows = read_rows(vectors, workers, name)
    if not (isinstance(vectors, np.ndarray) and np.may_share_memory(rows.source, vectors)):
        return rows
    values = aligned(rows.source.shape, np.float32)
    workers.map(lambda span: np.copyto(values[span], rows.source[span]), row_chunks(values))
    return replace(rows, source=values)


def _joined(parts: list[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    values, norms = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("source", "inverse_norms")
    )
    return Rows(values, np.arange(len(values), dtype=np.int32), norms)


def _all_values(segments: tuple[Segment, ...]) -> Any:
    return _joined([segment.rows for segment in segments]).source if segments else []
