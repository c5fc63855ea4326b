"""Running a strategy on one search that fits in memory."""

from contextlib import AbstractContextManager
from dataclasses import replace

import numpy as np

from simcore.core.blas import blas_threads
from simcore.core.rows import Floats, Ints
from simcore.strategies import found
from simcore.strategies.base import Choice, Found, Ranked, Search, Strategy
from simcore.strategies.copies import Copies


def run_matrix(strategy: Strategy, search: Search, out: Floats) -> Floats:
    with _blas_for(strategy, search):
        return strategy.choose(search, "matrix", 0).strategy.matrix(search, out)


def run_pairs(strategy: Strategy, search: Search, threshold: float) -> tuple[Found, Choice]:
    with _blas_for(strategy, search):
        found.refuse_hopeless(search, threshold)
        choice = strategy.choose(search, "pairs", threshold)
        return found.in_order((choice.runner or choice.strategy).pairs(search, threshold)), choice


def run_top_k(strategy: Strategy, search: Search, k: int) -> tuple[Ranked, Choice]:
    with _blas_for(strategy, search):
        copies = Copies.find(search.corpus_rows, search.workers) if strategy.collapses else None
        if copies is None or not strategy.prefers_collapsed(search, k, len(copies.distinct)):
            return _rank(strategy, search, k)
        distinct = search.corpus_rows.select(copies.distinct)
        queries = distinct if search.symmetric else search.query_rows
        collapsed = replace(search, corpus_rows=distinct, query_rows=queries, copies=copies.counts)
        ranked, choice = _rank(strategy, collapsed, min(k, len(distinct) - search.symmetric))
        if not search.symmetric:
            return copies.expand_queries(ranked, k, search.workers), choice

        def ranked_of(groups: Ints) -> Ranked:
            return ranked[0][groups], ranked[1][groups]

        return copies.expand_self(ranked_of, slice(0, search.shape[0]), k, search.workers), choice


def _rank(strategy: Strategy, search: Search, k: int) -> tuple[Ranked, Choice]:
    choice = strategy.choose(search, "top-k", k)
    if k == 0:
        return (np.empty((1, 0), np.int64), np.empty((1, 0), np.float32)), choice
    return (choice.runner or choice.strategy).top_k(search, k), choice


def _blas_for(strategy: Strategy, search: Search) -> AbstractContextManager[None]:
    return blas_threads(1 if strategy.own_threads else search.workers.threads)
