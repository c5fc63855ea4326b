"""Time the commands that deduplicate and index, each in a new process, beside `simcore pairs`.

python scripts/measure_commands.py VECTORS.npy TEXTS.txt ROWS... [--only WORD...] [--repeats N]

The input is a Parquet file of ids, texts, labels and vectors. 200 further rows are the queries.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

QUERIES = 200
COMMANDS = [
    "pairs x.parquet -o out.parquet",
    "pairs x.parquet --groups --carry label -o out.parquet",
    "dedupe x.parquet -o out.parquet",
    "dedupe x.parquet -o out.parquet --removed removed.csv --label label",
    "dedupe x.parquet --thresholds 0.85,0.9,0.95",
    "index x.parquet --id-column id -o x.index",
    "top-k x.index --queries new.parquet -o out.csv",
    "index new.parquet -o copy.index --add --matches out.csv",
]


def save(path: Path, vectors: np.ndarray, texts: list[str], rows: range) -> None:
    values = np.ascontiguousarray(vectors[rows.start : rows.stop]).ravel()
    columns = {
        "id": list(rows),
        "text": texts[rows.start : rows.stop],
        "label": [f"kind {row % 7}" for row in rows],
        "embedding": pa.FixedSizeListArray.from_arrays(values, vectors.shape[1]),
    }
    pq.write_table(pa.table(columns), path)


def seconds(command: str, folder: Path) -> float:
    if "copy.index" in command:
        shutil.copy(folder / "x.index", folder / "copy.index")
    start = time.perf_counter()
    line = [sys.executable, "-m", "simcore", *command.split()]
    subprocess.run(line, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vectors", type=Path)
    parser.add_argument("texts", type=Path)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--only", nargs="+", default=[""], help="commands with one of these words")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    vectors, texts = np.load(given.vectors, mmap_mode="r"), given.texts.read_text().split("\n")
    print("| command | rows | median, s |\n|---|---:|---:|")
    for rows in given.rows:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            save(folder / "x.parquet", vectors, texts, range(rows))
            save(folder / "new.parquet", vectors, texts, range(rows, rows + QUERIES))
            for command in COMMANDS:
                if any(word in command for word in given.only):
                    taken = median(seconds(command, folder) for _ in range(given.repeats))
                    print(f"| `{command}` | {rows:,} | {taken:.2f} |", flush=True)
