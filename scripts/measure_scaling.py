"""Compares jobs in blocks with the same jobs in one piece.

python scripts/measure_scaling.py capped FILE.npy 150MB   # `ulimit -d` that far above the libraries
python scripts/measure_scaling.py cluster FILE.npy        # two one-thread workers, as `--workers 2`
python scripts/measure_scaling.py cluster FILE.npy stock  # the same with Dask's own settings
"""

import hashlib
import itertools
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
from distributed import Client

import simcore
from simcore.blocks.cluster import executor
from simcore.blocks.headroom import load_libraries
from simcore.memory import parse_size
from simcore.strategies.simd import Simd
from simcore.workers import default_threads

JOBS = {"top_k": ("ids", "scores"), "pairs": ("left", "right", "scores")}
CLUSTERS = {
    "own": lambda: executor(None, workers=2, threads=2),
    "stock": lambda: Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
}


def run(job, vectors, **options):
    start = time.perf_counter()
    answer = getattr(simcore, job)(vectors, **options)
    seconds, digest = time.perf_counter() - start, hashlib.sha256()
    for column in JOBS[job]:
        digest.update(getattr(answer, column))
    return seconds, digest.hexdigest()


def run_in_this_process(job, path, cap):
    vectors = np.load(path, mmap_mode="r" if cap else None)
    load_libraries(Simd(), job.replace("_", "-"), default_threads())
    run(job, vectors[:4096])
    before = psutil.Process().memory_info()
    if cap:
        limit = before.data + cap
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    seconds, digest = run(job, vectors)
    return seconds, digest, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before.rss


def capped(path, cap):
    for job in JOBS:
        results = []
        for limit in None, parse_size(cap):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results.append(pool.submit(run_in_this_process, job, path, limit).result())
        (whole, expected, _), (blocks, digest, peak) = results
        print(
            f"{job}: {whole:.1f} s whole, {blocks:.1f} s capped ({blocks / whole:.2f}×), "
            f"resident memory up {peak / 1e6:.0f} MB, same answer: {digest == expected}",
            flush=True,
        )


def cluster(path, kind="own"):
    forms = {"in memory": np.load(path), "mapped": np.load(path, mmap_mode="r")}
    with CLUSTERS[kind]() as client:
        for (form, vectors), job in itertools.product(forms.items(), JOBS):
            rounds = [
                (run(job, vectors, threads=2), run(job, vectors, executor=client)) for _ in range(8)
            ][1:]
            alone, spread = (statistics.median(r[side][0] for r in rounds) for side in (0, 1))
            same = all(here[1] == there[1] for here, there in rounds)
            print(
                f"{job}, {form}: {alone:.2f} s on two threads, {spread:.2f} s on two workers "
                f"({spread / alone:.2f}×), same answer: {same}",
                flush=True,
            )


if __name__ == "__main__":
    {"capped": capped, "cluster": cluster}[sys.argv[1]](*sys.argv[2:])
