"""Asks for each recall target on some files of vectors, and reports what was delivered.

    python scripts/measure_recall.py FILE.npy... [noise]

Recall is over every row, against the exact answer. `simd` and `chunked` are compared on the first
30,000 rows, where the quadratic one is quick to time. Each time is one warm call.
"""

import sys
import time
from pathlib import Path

import numpy as np

import simcore


def timed(vectors, **options):
    start = time.perf_counter()
    answer = simcore.top_k(vectors, **options)
    return answer, time.perf_counter() - start


def main():
    rng = np.random.default_rng(0)
    simcore.top_k(rng.standard_normal((20_000, 384)), recall=0.9)
    print("| Data | Rows | Exact | 0.90 | 0.95 | 0.99 | `chunked` / `simd` |")
    for name in sys.argv[1:]:
        vectors = rng.standard_normal((50_000, 384), "f4") if name == "noise" else np.load(name)
        exact, seconds = timed(vectors)
        cells = [Path(name).stem, f"{len(vectors):,}", f"{seconds:.2f} s"]
        for target in 0.9, 0.95, 0.99:
            answer, seconds = timed(vectors, recall=target)
            recall = np.mean(answer.scores >= exact.scores[:, -1:] - 1e-5)
            cells.append(
                f"{'exact' if answer.spec == 'simd' else f'{recall:.3f}'} in {seconds:.2f} s"
            )
        chunked, simd = (timed(vectors[:30_000], strategy=spec)[1] for spec in ("chunked", "simd"))
        print("|", " | ".join([*cells, f"{chunked / simd:.1f}×"]), "|", flush=True)


if __name__ == "__main__":
    main()
