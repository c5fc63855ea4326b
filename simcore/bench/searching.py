"""The query job: an index is built, and then searched in a batch and one query at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

import simcore
from simcore.bench.contestants import Function, as_answer
from simcore.bench.scoring import score
from simcore.bench.truth import Truth
from simcore.strategies import Strategy

# A turn asks single queries until it has spent this long and asked this many, or asked them all.
_TURN_SECONDS, _FEWEST_QUERIES = 0.3, 100
_UNTIMED_QUERIES = 5
_SCORES_AT_ONCE = 2**24


@dataclass(frozen=True)
class Searcher:
    """A built index. `one` takes a vector and `many` takes rows; both return neighbors."""

    one: Callable[[np.ndarray], Any]
    many: Callable[[np.ndarray], Any]
    nbytes: int | None  # None where only releasing it can tell.
    wrapping: int = 0  # The bytes of simcore's own around a peer's index.


def build(
    strategy: Strategy | Function, vectors: np.ndarray, k: int, build_threads: int, threads: int
) -> Searcher:
    if isinstance(strategy, Function):
        search = strategy.bound(vectors, {}, threads=build_threads)()
        return Searcher(
            lambda query: search(query[None], k),
            lambda queries: search(queries, k),
            getattr(search, "nbytes", None),
        )
    index = simcore.Index(vectors, strategy=strategy, k=k, threads=build_threads)

    def top_k(queries: np.ndarray) -> Any:
        return index.top_k(queries, k=k, threads=threads)

    if strategy.peer:
        # The adapter keeps the rows as given, and the unit rows that it gave the library.
        return Searcher(top_k, top_k, None, index.nbytes + 4 * vectors.size)
    return Searcher(top_k, top_k, index.nbytes)


class PlainNumpy:
    """The baseline: unit rows, a product with the query, and a partition of the scores."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._unit = _unit(vectors)
        self.nbytes = self._unit.nbytes

    def __call__(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        step = max(1, _SCORES_AT_ONCE // len(self._unit))
        parts = [self._best(queries[at : at + step], k) for at in range(0, len(queries), step)]
        return np.vstack([ids for ids, _ in parts]), np.vstack([scores for _, scores in parts])

    def _best(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        unit = _unit(queries)
        scores = (self._unit @ unit[0])[None] if len(unit) == 1 else unit @ self._unit.T
        ids = np.argpartition(scores, -k, axis=1)[:, -k:]
        ids = np.take_along_axis(ids, np.argsort(-np.take_along_axis(scores, ids, 1)), 1)
        return ids, np.take_along_axis(scores, ids, 1)


def ask_singly(
    searcher: Searcher, queries: np.ndarray, rows: np.ndarray
) -> tuple[list[float], list[Any]]:
    """The seconds and the answer of a call for each of the first of `rows`, for one turn."""
    for row in rows[-_UNTIMED_QUERIES:]:
        searcher.one(queries[row])
    latencies: list[float] = []
    answers = []
    end = time.perf_counter() + _TURN_SECONDS
    for query in queries[rows]:
        started = time.perf_counter()
        answer = searcher.one(query)
        ended = time.perf_counter()
        latencies.append(ended - started)
        answers.append(answer)
        if ended > end and len(answers) >= _FEWEST_QUERIES:
            break
    return latencies, answers


def single_gain(
    answers: list[Any],
    places: np.ndarray,
    batch: Any,
    truth: Truth,
    vectors: np.ndarray,
    queries: np.ndarray,
) -> float:
    """How much more recall single calls had than the batch, on these `places` of the truth.

    An index may search a batch another way. Comparing the same queries keeps a short turn's
    sampling error out of the figure.
    """
    part = replace(truth, rows=truth.rows[places], target=truth.target[places])
    ids = np.array(batch.ids)
    ids[part.rows] = [np.ravel(as_answer(answer, "top-k").ids) for answer in answers]
    single, together = (
        score(SimpleNamespace(ids=each, scores=None), part, vectors, queries).recall or 0
        for each in (ids, batch.ids)
    )
    return single - together


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = np.asarray(rows, np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)
