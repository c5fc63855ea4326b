"""Running a strategy's jobs, and judging the answers against float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simcore import api
from simcore.index import Index
from simcore.strategies import Strategy

TOLERANCE = 1e-5


def expect(condition: Any, otherwise: str) -> None:
    if not np.all(condition):
        raise AssertionError(otherwise)


def true_cosines(queries: Any, corpus: Any) -> np.ndarray:
    def unit(vectors: Any) -> np.ndarray:
        rows = np.asarray(vectors).astype(np.float64)
        rows /= np.maximum(np.abs(rows).max(axis=1, keepdims=True, initial=0), 1e-308)
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-308)

    return unit(queries) @ unit(corpus).T


@dataclass(frozen=True)
class Subject:
    strategy: Strategy
    cluster: Any = None

    @property
    def estimates(self) -> bool:
        """Whether its scores are estimates from codes, and not cosines."""
        return getattr(self.strategy, "rerank", None) == 0

    @property
    def jobs(self) -> tuple[str, ...]:
        return self.strategy.jobs

    def run(self, job: str, vectors: Any, goal: Any = None, **options: Any) -> list[np.ndarray]:
        """The arrays of one job's answer."""
        options["strategy"] = self.strategy
        if job == "matrix":
            return [api.matrix(vectors, **options)]
        if job == "top-k":
            neighbors = api.top_k(vectors, 5 if goal is None else goal, **options)
            return [neighbors.ids, neighbors.scores]
        found = api.pairs(vectors, 0.7 if goal is None else goal, **options)
        return [found.left, found.right, found.scores]

    def verify(
        self, vectors: Any, queries: Any = None, k: int = 5, threshold: float = 0.7, **options: Any
    ) -> None:
        """Do each job, and check all that any answer must satisfy."""
        truth = true_cosines(vectors if queries is None else queries, vectors)
        symmetric = queries is None
        if "matrix" in self.jobs:
            (scores,) = self.run("matrix", vectors, queries=queries, **options)
            if self.strategy.peer:  # its matrix is handed over with its own rounding
                expect(np.abs(scores - truth) <= 10 * TOLERANCE, "a score is wrong")
            else:
                self._verify_scores(scores, truth)
        if "top-k" in self.jobs:
            ids, scores = self.run("top-k", vectors, k, queries=queries, **options)
            self._verify_neighbors(ids, scores, truth, k, symmetric)
        if "pairs" in self.jobs:
            left, right, scores = self.run("pairs", vectors, threshold, queries=queries, **options)
            self._verify_pairs(left, right, scores, truth, threshold, symmetric)

    def verify_index(self, index: Index, vectors: Any, queries: Any, k: int = 5) -> None:
        """Ask in a batch and one at a time."""
        truth = true_cosines(queries, vectors)
        for answers in [index.top_k(queries, k)], [index.top_k(query, k) for query in queries]:
            ids, scores = (
                np.concatenate([vars(each)[name] for each in answers]) for name in ("ids", "scores")
            )
            self._verify_neighbors(ids, scores, truth, k, False)
        found = index.pairs(queries, 0.7)
        self._verify_pairs(found.left, found.right, found.scores, truth, 0.7, False)

    def _verify_scores(self, scores: np.ndarray, truth: np.ndarray) -> None:
        expect(scores.dtype == np.float32, f"scores are {scores.dtype}, not float32")
        expect(scores.shape == truth.shape, f"the shape is {scores.shape}, not {truth.shape}")
        expect(np.abs(scores) <= 1, "a score lies outside [-1, 1]")
        error = np.abs(scores - truth).max(initial=0)
        expect(self.estimates or error <= TOLERANCE, f"a score is off by {error:.2g}")

    def _verify_neighbors(
        self, ids: np.ndarray, scores: np.ndarray, truth: np.ndarray, k: int, symmetric: bool
    ) -> None:
        count, corpus = truth.shape
        shape = count, max(0, min(k, corpus - symmetric))
        expect(ids.shape == shape, f"ids have shape {ids.shape}, not {shape}")
        expect((ids >= 0) & (ids < corpus), "an id is not a row")
        expect(np.diff(np.sort(ids), axis=1) > 0, "a row lists an id twice")
        expect(not symmetric or (ids != np.arange(count)[:, None]).all(), "a row lists itself")
        listed = np.take_along_axis(truth, ids, axis=1)
        self._verify_scores(scores, listed)
        drops, id_steps = np.diff(scores, axis=1), np.diff(ids, axis=1)
        expect((drops < 0) | ((drops == 0) & (id_steps > 0)), "not best first, then lowest id")
        if self.strategy.exact and ids.size:
            others = np.where(np.eye(count, corpus, dtype=bool) & symmetric, -np.inf, truth)
            kth = np.sort(others, axis=1)[:, -shape[1], None]
            expect(listed >= kth - TOLERANCE, "a true neighbor is missing")

    def _verify_pairs(
        self,
        left: np.ndarray,
        right: np.ndarray,
        scores: np.ndarray,
        truth: np.ndarray,
        threshold: float,
        symmetric: bool,
    ) -> None:
        expect(np.diff(left * truth.shape[1] + right) > 0, "pairs are not sorted, each once")
        expect(not symmetric or (left < right).all(), "left is not below right")
        self._verify_scores(scores, truth[left, right])
        expect(scores >= threshold, "a pair is below the threshold")
        if self.strategy.exact:
            missing = (truth >= threshold + TOLERANCE) | (threshold == -1)
            missing[left, right] = False
            expect(~(np.triu(missing, 1) if symmetric else missing), "a true pair is missing")
