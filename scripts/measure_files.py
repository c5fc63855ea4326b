"""Time each reader and writer beside the plain pandas, pyarrow or numpy call for the same job.

python scripts/measure_files.py texts|vectors|answers ROWS... [--only FORMAT...]
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path
from statistics import median

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from simcore.corpus import Corpus, load
from simcore.corpus.readers import read
from simcore.corpus.records import ReadOptions
from simcore.corpus.synthetic import synthetic
from simcore.corpus.writers.answers import write_neighbors
from simcore.corpus.writers.destination import destination

DIM = 384


def seconds(call, *arguments) -> float:
    """The median of up to nine calls after a warm-up; a call of over two seconds is run once."""
    times: list[float] = []
    while len(times) < 10 and sum(times) < 2:
        start = time.perf_counter()
        call(*arguments)
        times.append(time.perf_counter() - start)
    return median(times[1:] or times)


def sentences(rows: int) -> list[str]:
    return [f'Why is my card, number {i}, still "pending" at the café?' for i in range(rows)]


def texts(rows: int):
    frame = pd.DataFrame({"id": range(rows), "text": sentences(rows), "topic": "cards"})

    def save_folder(path):
        path.mkdir()
        for row, text in enumerate(frame.text):
            (path / f"{row}.txt").write_text(text)

    def as_list(reader, **options):
        return lambda path: reader(path, **options).text.tolist()

    cases = {
        "txt": (lambda p: p.write_text("\n".join(frame.text)), lambda p: p.read_text().split("\n")),
        "csv": (lambda p: frame.to_csv(p, index=False), as_list(pd.read_csv)),
        "csv.gz": (lambda p: frame.to_csv(p, index=False), as_list(pd.read_csv)),
        "jsonl": (
            lambda p: frame.to_json(p, orient="records", lines=True),
            as_list(pd.read_json, lines=True),
        ),
        "json": (lambda p: frame.to_json(p, orient="records"), as_list(pd.read_json)),
        "parquet": (frame.to_parquet, as_list(pd.read_parquet, columns=["text"])),
        "xlsx": (
            lambda p: frame.to_excel(p, index=False),
            as_list(pd.read_excel, engine="calamine"),
        ),
        "folder": (save_folder, lambda p: [file.read_text() for file in sorted(p.iterdir())]),
    }
    return cases, lambda path: read(str(path), ReadOptions())


def vectors(rows: int):
    x = synthetic(rows, DIM)
    table = pa.table({"embedding": pa.FixedSizeListArray.from_arrays(x.ravel(), DIM)})

    def save_hdf5(path):
        with h5py.File(path, "w") as file:
            file["x"] = x

    def read_hdf5(path):
        with h5py.File(path) as file:
            return file["x"][()]

    cases = {
        "npy": (lambda p: np.save(p, x), np.load),
        "npz": (lambda p: np.savez(p, x=x), lambda p: np.load(p)["x"]),
        "fvecs": (
            lambda p: np.c_[np.full(rows, DIM, "i4"), x.view("i4")].tofile(p),
            lambda p: np.fromfile(p, "f4").reshape(rows, -1)[:, 1:],
        ),
        "hdf5": (save_hdf5, read_hdf5),
        "parquet": (
            lambda p: pq.write_table(table, p),
            lambda p: pq.read_table(p)[0].combine_chunks().flatten().to_numpy(),
        ),
        "csv": (
            lambda p: np.savetxt(p, x, "%.7g", ","),
            lambda p: pd.read_csv(p, header=None).to_numpy(),
        ),
        "jsonl": (
            lambda p: table.to_pandas().to_json(p, orient="records", lines=True),
            lambda p: np.array(pd.read_json(p, lines=True).embedding.tolist()),
        ),
    }
    return cases, load


def answers(rows: int):
    """Ten neighbors a row, with both texts."""
    rng = np.random.default_rng(0)
    count = rows // 10
    corpus = Corpus("texts", None, sentences(count))
    batch = {
        "row": np.arange(count).repeat(10),
        "rank": np.tile(np.arange(1, 11), count),
        "neighbor": rng.integers(0, count, 10 * count),
        "score": rng.random(10 * count, np.float32),
    }

    def frame():
        known = pd.array(corpus.texts)
        labels = {f"{side}_text": known.take(batch[side]) for side in ("row", "neighbor")}
        return pd.DataFrame(batch | labels)

    def write(path):
        with destination(path, [path.suffix[1:]]) as to:
            write_neighbors(to, [batch], corpus, None)

    writers = {
        "csv": lambda p: frame().to_csv(p, index=False),
        "jsonl": lambda p: frame().to_json(p, orient="records", lines=True),
        "parquet": lambda p: frame().to_parquet(p),
        "npz": lambda p: np.savez(p, **batch, texts=np.array(corpus.texts)),
    }
    return {ending: (Path.touch, plain) for ending, plain in writers.items()}, write


if __name__ == "__main__":
    kinds = {kind.__name__: kind for kind in (texts, vectors, answers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--only", nargs="+")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| format | rows | simcore, ms | plain, ms | speed-up |\n|---|---:|---:|---:|---:|")
    for rows in given.rows:
        cases, ours = kinds[given.kind](rows)
        for ending in given.only or cases:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"data.{ending}")
                save, plain = cases[ending]
                save(path)
                a, b = 1000 * seconds(ours, path), 1000 * seconds(plain, path)
            print(f"| {ending} | {rows:,} | {a:,.1f} | {b:,.1f} | {b / a:.2f} |", flush=True)
