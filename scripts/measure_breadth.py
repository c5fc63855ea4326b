"""Times default `top_k`, `pairs` and `matrix` beside plain numpy, on many shapes of input.

    python scripts/measure_breadth.py [--real EMBEDDINGS.npy]... [--only REGEX] [--csv FILE]

Each cell is the median of up to five warm calls. `numpy` is what a careful user writes: normalize,
multiply in chunks (over the triangle, for pairs), and select. The worst ratios are listed last.
"""

import argparse
import re
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import simcore
from simcore.core.threads import spans
from simcore.corpus.synthetic import synthetic


def unit(vectors):
    vectors = np.asarray(vectors, np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def numpy_top_k(vectors, k, queries):
    corpus = unit(vectors)
    asked = corpus if queries is None else unit(queries)
    k = min(k, len(corpus) - (queries is None))
    ids, best = np.empty((len(asked), k), np.int64), np.empty((len(asked), k), np.float32)
    for rows in spans(len(asked), max(256, 4_000_000 // len(corpus))):
        scores = asked[rows] @ corpus.T
        if queries is None:
            np.fill_diagonal(scores[:, rows], -2)
        picks = scores.argmax(axis=1)[:, None] if k == 1 else np.argpartition(scores, -k)[:, -k:]
        picked = np.take_along_axis(scores, picks, axis=1)
        order = np.argsort(-picked)
        ids[rows], best[rows] = (
            np.take_along_axis(each, order, axis=1) for each in (picks, picked)
        )
    return ids, best


def numpy_pairs(vectors, threshold, queries):
    corpus = unit(vectors)
    asked = corpus if queries is None else unit(queries)
    parts = []
    for rows in spans(len(asked), max(256, 2_000_000 // len(corpus))):
        first = rows.start if queries is None else 0
        scores = asked[rows] @ corpus[first:].T
        left, right = np.divmod(np.flatnonzero(scores >= threshold), scores.shape[1])
        if queries is None:
            left, right = left[left < right], right[left < right]
        parts.append((left + rows.start, right + first, scores[left, right]))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def numpy_matrix(vectors, goal, queries):
    corpus = unit(vectors)
    return (corpus if queries is None else unit(queries)) @ corpus.T


def simcore_matrix(vectors, goal, **options):
    return simcore.matrix(vectors, **options)


JOBS = {
    "top-k": (simcore.top_k, numpy_top_k),
    "pairs": (simcore.pairs, numpy_pairs),
    "matrix": (simcore_matrix, numpy_matrix),
}
USUAL = [("top-k", 10), ("pairs", 0.9)]
EVERY_GOAL = [("top-k", k) for k in (1, 10, 200, 1000)] + [("pairs", t) for t in (0.3, 0.6, 0.9, 1)]


def inputs(real_files):
    """Each input's name, a function that makes (vectors, queries), and its jobs."""

    def made(n, dim=384, change=lambda rows: rows):
        return lambda: (change(synthetic(n, dim, seed=7)), None)

    def split(queries, corpus):
        return lambda: np.split(synthetic(queries + corpus, seed=7), [corpus])

    for n in 10, 100, 1000, 2000:
        yield f"n={n}", made(n), [*USUAL, ("matrix", 0)]
    for n in 3000, 12_000:
        yield f"n={n}", made(n), [*EVERY_GOAL, ("matrix", 0)]
    yield "n=40000", made(40_000), USUAL
    for dim in 3, 50, 768, 1536, 3072:
        yield f"n=3000 d={dim}", made(3000, dim), EVERY_GOAL
        yield f"n=10000 d={dim}", made(10_000, dim), USUAL
    for queries, corpus in (1, 10**6), (20, 200_000), (200_000, 5), (200_000, 100), (3000, 30_000):
        yield f"{queries} queries, n={corpus}", split(queries, corpus), USUAL
    noise = np.random.default_rng(7).standard_normal
    changes = {
        "float16": lambda rows: rows.astype(np.float16),
        "float64": lambda rows: rows.astype(np.float64),
        "int8": lambda rows: (rows * (127 / np.abs(rows).max())).astype(np.int8),
        "half copies": lambda rows: np.tile(rows[::2], (2, 1)),
        "noise": lambda rows: noise(rows.shape, np.float32),
    }
    for n in 3000, 12_000:
        for name, change in changes.items():
            yield f"n={n} {name}", made(n, change=change), USUAL
        cone = made(n, change=lambda rows: unit(rows) + np.float32(0.25))
        yield f"n={n} narrow cone", cone, [("top-k", 10), ("pairs", 0.995)]
    for path in real_files:
        yield path.stem, lambda path=path: (np.load(path)[:13_000], None), EVERY_GOAL


def seconds(call):
    # BLAS threads spin for a moment after a product, and would be timed with what follows.
    time.sleep(0.12)
    samples = []
    while len(samples) < 6 and sum(samples) < (0.4 if len(samples) != 1 else 3):
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[1:] or samples)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, action="append", default=[])
    parser.add_argument("--only", default="")
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()
    for run, _ in JOBS.values():
        run(synthetic(4096), 1, strategy="simd")

    cells = []
    for name, make, jobs in inputs(options.real):
        jobs = [
            (job, goal) for job, goal in jobs if re.search(options.only, f"{name} {job} {goal}")
        ]
        vectors, queries = make() if jobs else (None, None)
        for job, goal in jobs:
            ours, plain = (partial(run, vectors, goal, queries=queries) for run in JOBS[job])
            times = {spec: seconds(partial(ours, strategy=spec)) for spec in ("auto", "simd")}
            # Past this, chunked is several times slower and only costs time to measure.
            if times["auto"] < 0.1:
                times["chunked"] = seconds(partial(ours, strategy="chunked"))
            numpy_time = seconds(plain)
            cell = {
                "input": name,
                "job": job,
                "goal": goal,
                "fewest_rows": min(len(vectors), len(vectors if queries is None else queries)),
                "auto_ms": round(1e3 * times["auto"], 2),
                "numpy_ms": round(1e3 * numpy_time, 2),
                "speed_up": round(numpy_time / times["auto"], 2),
                "auto_over_best": round(times["auto"] / min(times.values()), 2),
            }
            cells.append(cell)
            print(*cell.values(), sep="\t", flush=True)
    table = pd.DataFrame(cells)
    if options.csv:
        table.to_csv(options.csv, index=False)
    print(table.nsmallest(12, "speed_up").to_string(index=False))


if __name__ == "__main__":
    main()
