"""Asks for each recall target on some files of vectors, and reports what was delivered.

    python scripts/measure_recall.py FILE.npy... [noise] [templates] [dominant]

`templates` is 20,000 synthetic rows, of which 15,000 are variants of three; `dominant` has one
coordinate that outweighs the rest. Each cell is the recall over every row, the time, and that time
over the time of the fastest spec that reaches the target, of exact search and those that `bench`
sweeps for `cells`. A time is the median of the warm calls that fit in two seconds.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import simcore
from simcore.corpus.synthetic import synthetic
from simcore.strategies import expand
from simcore.strategies.cells import Cells

TARGETS = 0.9, 0.95, 0.99


def load(name):
    rng = np.random.default_rng(0)
    if name == "noise":
        return rng.standard_normal((50_000, 384), "f4")
    if name not in ("templates", "dominant"):
        return np.load(name)
    rows = synthetic(20_000)
    if name == "dominant":
        rows[:, 0] += 100 * rows.std()
    else:
        variants = 0.05 * rows.std() * rng.standard_normal((15_000, 384), "f4")
        rows[:15_000] = rows[rng.integers(3, size=15_000)] + variants
    return rows


def timed(vectors, **options):
    simcore.top_k(vectors[:100_000], **options)
    seconds = []
    while len(seconds) < 5 and sum(seconds) < 2:
        start = time.perf_counter()
        answer = simcore.top_k(vectors, **options)
        seconds.append(time.perf_counter() - start)
    return answer, statistics.median(seconds)


def report(name):
    vectors = load(name)
    exact, exact_seconds = timed(vectors)

    def recall(answer):
        return np.mean(answer.scores >= exact.scores[:, -1:] - 1e-5)

    tried = [(1, exact_seconds)]
    for sweep in Cells.sweep("top-k", len(vectors)):
        for spec in expand(sweep):
            answer, seconds = timed(vectors, strategy=spec)
            tried.append((recall(answer), seconds))
            if tried[-1][0] >= max(TARGETS) or seconds > exact_seconds:
                break
    cells = [Path(name).stem, f"{len(vectors):,}", f"{exact_seconds:.2f} s"]
    for target in TARGETS:
        answer, seconds = timed(vectors, recall=target)
        best = min(seconds for reached, seconds in tried if reached >= target)
        found = "exact" if answer.spec == "simd" else f"{recall(answer):.3f}"
        cells.append(f"{found} in {seconds:.2f} s, {seconds / best:.2f}×")
    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    print("| Data | Rows | Exact |", " | ".join(map(str, TARGETS)), "|")
    for each in sys.argv[1:]:
        report(each)
