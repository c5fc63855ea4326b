"""The three jobs."""

import numpy as np

from simcore import memory as mem
from simcore.answers import Neighbors, Pairs
from simcore.strategies import Search, parse
from simcore.strategies.running import run_matrix, run_pairs, run_top_k
from simcore.vectors import as_rows, read_rows
from simcore.workers import Workers, default_threads


def _search(x, queries, threads, progress):
    w = Workers(threads or default_threads(), progress)
    c = read_rows(as_rows(x), w)
    return Search(c, c if queries is None else read_rows(as_rows(queries), w, "queries"), w)


def matrix(
    x,
    *,
    queries=None,
    strategy="auto",
    threads=None,
    progress=False,
    executor=None,
    memory=None,
    out=None,
):
    s = _search(x, queries, threads, progress)
    mem.require(4 * s.shape[0] * s.shape[1], None, "the matrix", "use top_k")
    out = np.empty(s.shape, np.float32) if out is None else out
    run_matrix(parse(strategy), s, out)
    return out


def top_k(
    x,
    k=10,
    *,
    queries=None,
    strategy="auto",
    threads=None,
    progress=False,
    executor=None,
    memory=None,
    recall=None,
):
    s = _search(x, queries, threads, progress)
    (ids, scores), c = run_top_k(
        parse(f"auto:recall={recall}" if recall else strategy), s, min(k, s.shape[1] - s.symmetric)
    )
    return Neighbors(ids.astype(np.int64), scores, s.shape, c.strategy.spec, c.estimated_recall)


def pairs(
    x,
    threshold=0.9,
    *,
    queries=None,
    strategy="auto",
    threads=None,
    progress=False,
    executor=None,
    memory=None,
    recall=None,
):
    s = _search(x, queries, threads, progress)
    f, c = run_pairs(parse(f"auto:recall={recall}" if recall else strategy), s, threshold)
    return Pairs(*f, s.shape, range(s.shape[0]), c.strategy.spec, c.estimated_recall)


def iter_top_k(*a, start=0, **k):
    yield top_k(*a, **k)


def iter_pairs(*a, start=0, **k):
    yield pairs(*a, **k)
