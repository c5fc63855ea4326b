"""Times self-joins of a large file of vectors, beside pynndescent. One warm call each.

    python scripts/measure_large.py FILE.npy [simcore] [exact] [once] [DEGREE...]

Recall is over 8,000 evenly spread rows. In place of a file, a number makes that many synthetic
rows, and `once` runs only recall=0.95, logging its phases. Any other number is a degree to
run pynndescent at.
"""

import logging
import sys
import time

import numpy as np

import simcore
from simcore.bench.peak import PeakMemory
from simcore.corpus.synthetic import synthetic

rows = synthetic(int(sys.argv[1])) if sys.argv[1].isdecimal() else np.load(sys.argv[1])
scored = np.arange(0, len(rows), max(1, len(rows) // 8000))
# A query that is a row finds itself first.
kth = simcore.top_k(rows, 11, queries=rows[scored]).scores[:, -1:]


def measure(job, vectors=rows, **options):
    job(rows[:30_000], **options)
    with PeakMemory() as peak:
        start = time.perf_counter()
        answer = job(vectors, **options)
        seconds = time.perf_counter() - start
    if job is simcore.pairs:
        found = f"{len(answer):,} pairs"
    else:
        found = (
            f"recall {np.mean(answer.scores[scored] >= kth - 1e-5):.3f}" if vectors is rows else ""
        )
    print(
        job.__name__,
        f"{len(vectors):,}",
        options,
        f"{seconds:.2f} s,",
        found,
        f"{peak.bytes / 1e6:,.0f} MB,",
        answer.spec,
        flush=True,
    )


simcore.top_k(rows[:5000], strategy="cells:refine=15,dims=64")
for part in sys.argv[2:]:
    if part == "simcore":
        for recall in 0.9, 0.95, 0.99:
            measure(simcore.top_k, recall=recall)
        measure(simcore.top_k, rows[: len(rows) // 10], recall=0.95)
        measure(simcore.pairs, recall=0.99)
        measure(simcore.pairs, strategy="buckets:recall=0.99")
        measure(simcore.top_k, strategy="buckets:planes=cross-polytope,rerank=15")
    elif part == "once":
        logging.basicConfig(level=logging.INFO, format="  %(message)s")
        measure(simcore.top_k, recall=0.95)
    elif part == "exact":
        measure(simcore.pairs)
        measure(simcore.top_k)
    else:
        measure(simcore.top_k, strategy=f"pynndescent:degree={part}")
