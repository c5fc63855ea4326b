"""Time and peak memory of command-line jobs whose answer or input is streamed.

python scripts/measure_streaming.py identical
python scripts/measure_streaming.py shards VECTORS.npy MEMORY
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from simcore.corpus.synthetic import synthetic

ROWS, SHARDS = 20_000, 8
# Linux only. The process reports its own peak, as getrusage would include its parent's.
COMMAND = """
from simcore.cli.main import main
assert main() == 0
print(open("/proc/self/status").read())
"""


def run(*arguments: object) -> None:
    words = list(map(str, arguments))
    start = time.perf_counter()
    status = subprocess.check_output([sys.executable, "-c", COMMAND, *words], text=True)
    seconds = time.perf_counter() - start
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    print(f"simcore {' '.join(words)}: {seconds:.1f} s, peak resident {peak:,.0f} MB", flush=True)


def identical() -> None:
    np.save("same.npy", synthetic(1).repeat(ROWS, axis=0))
    run("pairs", "same.npy", "-o", "pairs.parquet")
    count, previous = 0, -1
    for batch in pq.ParquetFile("pairs.parquet").iter_batches(1 << 20):
        left, right = batch["left"].to_numpy(), batch["right"].to_numpy()
        keys = left * ROWS + right
        assert (left < right).all() and (np.diff(keys, prepend=previous) > 0).all()
        assert pc.min(batch["score"]).as_py() == 1
        count, previous = count + len(keys), keys[-1]
    assert count == ROWS * (ROWS - 1) // 2
    print(f"{count:,} pairs, each once, in {Path('pairs.parquet').stat().st_size / 1e6:,.0f} MB")


def shards(vectors: Path, memory: str) -> None:
    for kind in ("npy", "parquet"):
        Path(kind).mkdir()
    for number, part in enumerate(np.array_split(np.load(vectors, mmap_mode="r"), SHARDS)):
        np.save(f"npy/{number}.npy", part)
        column = pa.FixedSizeListArray.from_arrays(part.ravel(), part.shape[1])
        pq.write_table(pa.table({"embedding": column}), f"parquet/{number}.parquet")
    # The first run warms the disk cache and the compiled kernels.
    for _ in range(2):
        run("top-k", vectors, "-o", "whole.parquet")
    for kind in ("npy", "parquet"):
        run("top-k", kind, "--memory", memory, "-o", "blocks.parquet")
        assert pq.read_table("blocks.parquet") == pq.read_table("whole.parquet")


if __name__ == "__main__":
    given = [Path(sys.argv[2]).absolute(), sys.argv[3]] if sys.argv[1] == "shards" else []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        (shards if given else identical)(*given)
