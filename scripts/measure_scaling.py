"""Compares jobs in blocks with the same jobs in one piece. Linux only.

capped FILE.npy 150MB    under `ulimit -d` that far above the loaded libraries
command FILE.npy 512MB   the whole `simcore` command under that `ulimit -d`
cluster FILE.npy         two one-thread workers, as `--workers 2` starts them
cluster FILE.npy stock   the same with Dask's own settings
"""

import hashlib
import itertools
import multiprocessing
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import simcore
from simcore.bench.peak import release_free_memory
from simcore.core.mapping import release
from simcore.core.memory import parse_size
from simcore.execution.cluster import executor

JOBS = {"top_k": ("ids", "scores"), "pairs": ("left", "right", "scores")}
CASES = [("top_k", {}), ("pairs", {}), ("top_k", {"recall": 0.95})]
FILE_COLUMNS = {"ids": "neighbor", "scores": "score"}
ROUNDS = 5


def digest(columns):
    return hashlib.sha256(b"".join(column.tobytes() for column in columns)).hexdigest()


def run(job, vectors, **options):
    start = time.perf_counter()
    answer = getattr(simcore, job)(vectors, **options)
    return time.perf_counter() - start, answer


def answer_digest(job, answer):
    return digest(getattr(answer, column) for column in JOBS[job])


def alone(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def measure(job, path, cap=None, **options):
    """Seconds, the answer's digest, and the growth in resident memory."""
    vectors = np.load(path, mmap_mode="r" if cap or "memory" in options else None)
    for warm_up in {"strategy": "simd"}, {"recall": 0.9}:
        run(job, np.array(vectors[:30_000]), **warm_up)
    release(vectors)
    release_free_memory()
    before = psutil.Process().memory_info()
    Path("/proc/self/clear_refs").write_text("5")  # starts the peak afresh
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (before.data + cap, resource.RLIM_INFINITY))
    seconds, answer = run(job, vectors, **options)
    resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY,) * 2)
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return seconds, answer_digest(job, answer), peak - before.rss


def capped(path, cap):
    for job, options in CASES:
        rounds = [
            [alone(measure, job, path, limit, **options) for limit in (None, parse_size(cap))]
            for _ in range(3)
        ]
        whole, blocks = (statistics.median(r[side][0] for r in rounds) for side in (0, 1))
        print(
            f"{job} {options}: {whole:.2f} s whole, {blocks:.2f} s capped ({blocks / whole:.2f}×), "
            f"resident memory up {max(r[1][2] for r in rounds) / 1e6:.0f} MB, "
            f"same answer: {all(r[0][1] == r[1][1] for r in rounds)}",
            flush=True,
        )


def command(path, cap):
    import pyarrow.parquet as pq

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (parse_size(cap),) * 2)

    for job, columns in JOBS.items():
        whole, expected, _ = alone(measure, job, path)
        with tempfile.TemporaryDirectory() as folder:
            out, start = Path(folder, "answer.parquet"), time.perf_counter()
            words = [sys.executable, "-m", "simcore", job.replace("_", "-"), path, "-o", out]
            subprocess.run(words, check=True, preexec_fn=limit)
            seconds, table = time.perf_counter() - start, pq.read_table(out)
        found = digest(table[FILE_COLUMNS.get(name, name)].to_numpy() for name in columns)
        print(
            f"{job}: {whole:.1f} s as one call in memory, {seconds:.1f} s as a capped command "
            f"({seconds / whole:.2f}×), same answer: {found == expected}",
            flush=True,
        )


def cluster(path, settings="own"):
    from distributed import Client

    forms = {"in memory": np.load(path), "mapped": np.load(path, mmap_mode="r")}
    stock = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(**stock) if settings == "stock" else executor(None, 2, 2) as client:
        for (form, vectors), (job, options) in itertools.product(forms.items(), CASES):
            rounds = [
                [
                    run(job, vectors, **options, **on)
                    for on in ({"threads": 2}, {"executor": client})
                ]
                for _ in range(1 + ROUNDS)
            ][1:]
            here, spread = (statistics.median(r[side][0] for r in rounds) for side in (0, 1))
            digests = {answer_digest(job, answer) for pair in rounds for _, answer in pair}
            print(
                f"{job} {options}, {form}: {here:.2f} s on two threads, {spread:.2f} s on two "
                f"workers ({spread / here:.2f}×), same answer: {len(digests) == 1}",
                flush=True,
            )


if __name__ == "__main__":
    modes = {"capped": capped, "command": command, "cluster": cluster}
    modes[sys.argv[1]](*sys.argv[2:])
