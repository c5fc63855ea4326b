"""Compares jobs in blocks with the same jobs in one piece. Linux only.

capped FILE.npy 150MB    with that `memory=`, and under `ulimit -d` that far above the libraries
command FILE.npy 512MB   the whole `simcore` command under that `ulimit -d`
cluster FILE.npy         two one-thread workers, as `--workers 2` starts them
cluster FILE.npy stock   the same with Dask's own settings

CASES chooses among "top_k pairs recall", and ROUNDS sets how many times each is run.
"""

import hashlib
import itertools
import multiprocessing
import os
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
CASES = {"top_k": ("top_k", {}), "pairs": ("pairs", {}), "recall": ("top_k", {"recall": 0.95})}
CASES = [CASES[name] for name in os.environ.get("CASES", " ".join(CASES)).split()]
FILE_COLUMNS = {"ids": "neighbor", "scores": "score"}
ROUNDS = int(os.environ.get("ROUNDS", 5))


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
    ways = {"whole": {}, "memory=": {"memory": cap}, "ulimit -d": {"cap": parse_size(cap)}}
    for job, options in CASES:
        rounds = [
            {name: alone(measure, job, path, **way, **options) for name, way in ways.items()}
            for _ in range(ROUNDS)
        ]
        whole = statistics.median(each["whole"][0] for each in rounds)
        for name in ways:
            seconds, digests, rises = zip(*(each[name] for each in rounds), strict=True)
            print(
                f"{job} {options}, {name}: {statistics.median(seconds):.2f} s "
                f"({statistics.median(seconds) / whole:.2f}×), "
                f"resident memory up {max(rises) / 1e6:.0f} MB, "
                f"same answer: {set(digests) == {rounds[0]['whole'][1]}}",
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
