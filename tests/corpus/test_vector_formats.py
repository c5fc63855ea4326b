import gzip
import io
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from simcore.corpus import load
from simcore.corpus.readers import read, shards
from simcore.corpus.records import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::simcore.corpus.records.InputNote")

# Eighths, so that every format holds them exactly.
X = (np.random.default_rng(0).integers(-40, 40, (30, 9)) / 8).astype(np.float32)
WORDS = [f"word {i}" for i in range(len(X))]
WIDE = pd.DataFrame(X).add_prefix("e")


def lists(x=X):
    return pd.DataFrame({"embedding": [row.tolist() for row in x]})


def npy(x):
    content = io.BytesIO()
    np.save(content, x)
    return content.getvalue()


def fvecs(x):
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in x)


def hdf5(path, distance=None, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        if distance:
            file.attrs["distance"] = distance


def with_nan(x=X):
    x = x.copy()
    x[17, 3] = np.nan
    return x


RAGGED = [*X[:17], X[17, :4], *X[18:]]
FIXED = pa.table({"v": pa.FixedSizeListArray.from_arrays(X.ravel().astype("f2"), 9)})
SAVERS = {
    "a.npy": lambda p: np.save(p, X),
    "fortran-big-endian.npy": lambda p: np.save(p, np.asfortranarray(X.astype(">f8"))),
    "a.npy.gz": lambda p: p.write_bytes(gzip.compress(npy(X))),
    "a.npz": lambda p: np.savez_compressed(p, vectors=X, labels=np.arange(len(X))),
    "a.fvecs": lambda p: p.write_bytes(fvecs(X)),
    "a.h5": lambda p: hdf5(p, **{"group/vectors": X}),
    "a.txt": lambda p: np.savetxt(p, X),
    "bare.csv": lambda p: np.savetxt(p, X, delimiter=","),
    "pandas.csv": pd.DataFrame(X).to_csv,
    "numbered-header.csv": lambda p: pd.DataFrame(X).to_csv(p, index=False),
    "row-numbers.csv": lambda p: pd.DataFrame(X).to_csv(p, header=False),
    "id-and-label.csv": lambda p: WIDE.assign(id=7, label=3).to_csv(p, index=False),
    "decimal-comma.csv": lambda p: WIDE.to_csv(p, sep=";", decimal=",", index=False),
    "title.csv": lambda p: p.write_text("Vectors\n\n" + WIDE.to_csv(index=False)),
    "untidy.csv": lambda p: p.write_text(WIDE.to_csv(index=False) + " \n,,,,,,,,\n"),
    "lists.csv": lambda p: lists().assign(text=WORDS).to_csv(p),
    "a.xlsx": lambda p: WIDE.to_excel(p, index=False),
    "a.jsonl": lambda p: lists().to_json(p, orient="records", lines=True),
    "a.json": lambda p: p.write_text(str(X.tolist())),
    "lists.parquet": lambda p: lists().assign(text=WORDS).to_parquet(p, row_group_size=7),
    "fixed-half.parquet": lambda p: pq.write_table(FIXED, p),
    "wide.parquet": lambda p: WIDE.assign(doc_id=1).to_parquet(p),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_format_gives_the_same_vectors(tmp_path, name):
    SAVERS[name](tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path / name).vectors, X)


FAULTS = {
    "cut.npy": (lambda p: p.write_bytes(npy(X)[:-40]), "cut short in row 28 of 30"),
    "empty.npy": (lambda p: p.touch(), "EOF"),
    "header.npy": (lambda p: p.write_bytes(npy(X).replace(b")", b"[", 1)), "header"),
    "nan.npy": (lambda p: np.save(p, with_nan()), "row 17 holds NaN"),
    "cube.npy": (lambda p: np.save(p, X[None]), "must have shape"),
    "too-wide.npy": (lambda p: np.save(p, np.ones((1, 20_000))), "20,000 dimensions"),
    "cut.npz": (lambda p: p.write_bytes(b"PK\x03\x04"), "cut short"),
    "two.npz": (lambda p: np.savez(p, a=X, b=X), "'a', 'b'; name the one"),
    "cut.fvecs": (lambda p: p.write_bytes(fvecs(X)[:-1]), "cut short in row 29"),
    "ragged.fvecs": (lambda p: p.write_bytes(fvecs(RAGGED)), "row 17 has 4 dimensions"),
    "nan.h5": (lambda p: hdf5(p, x=with_nan()), "row 17 holds NaN"),
    "not.h5": (lambda p: p.write_text("no"), "signature not found"),
    "nan.csv": (lambda p: np.savetxt(p, with_nan(), delimiter=","), "row 17 holds NaN"),
    "hole.csv": (lambda p: pd.DataFrame(with_nan()).to_csv(p), "row 17 is not all numbers"),
    "first-row.csv": (lambda p: p.write_text("n/a,2,3\n4,5,6\n7,8,9"), "row 0 is not all num"),
    "ragged.csv": (lambda p: p.write_text("1,2,3\n4,5\n7,8,9"), r"row 1 \(line 2\) has 2"),
    "thousands.csv": (lambda p: p.write_text('1.5,"1,234"\n2.5,3'), "row 0 is not all numbers"),
    "labelled.csv": (lambda p: WIDE.assign(word=WORDS).to_csv(p), "with --id-column"),
    "ragged.jsonl": (
        lambda p: lists(RAGGED).to_json(p, orient="records", lines=True),
        "row 17 has 4 dimensions",
    ),
    "ragged.parquet": (lambda p: lists(RAGGED).to_parquet(p), "row 17 has 4 dimensions"),
    "nan.parquet": (lambda p: lists(with_nan()).to_parquet(p), "row 17 holds NaN"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_faults_name_the_file_and_the_row(tmp_path, name):
    save, cause = FAULTS[name]
    save(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        load(tmp_path / name)


class LeavesATrace:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_nothing_is_unpickled(tmp_path, name, save):
    save(tmp_path / name, np.array([[LeavesATrace(tmp_path / "trace")]]))
    with pytest.raises(ValueError, match=name):
        load(tmp_path / name)
    assert not (tmp_path / "trace").exists()


def test_npy_is_mapped(tmp_path):
    np.save(tmp_path / "a.npy", X)
    assert isinstance(read(str(tmp_path / "a.npy"), ReadOptions()).vectors, np.memmap)


def test_a_small_table_may_start_with_the_vector_0_1(tmp_path):
    (tmp_path / "a.csv").write_text("0,1\n0.5,0.5\n")
    assert load(tmp_path / "a.csv").vectors.tolist() == [[0, 1], [0.5, 0.5]]


def test_vectors_keep_their_ids_and_texts(tmp_path):
    lists().assign(key=range(100, 130), text=WORDS).to_parquet(tmp_path / "a.parquet")
    corpus = load(tmp_path / "a.parquet", id_column="key")
    assert (corpus.ids, corpus.texts) == (list(range(100, 130)), WORDS)

    WIDE.assign(word=WORDS).to_csv(tmp_path / "a.csv")
    corpus = load(tmp_path / "a.csv", id_column="word")
    assert corpus.ids == WORDS
    np.testing.assert_array_equal(corpus.vectors, X)


@pytest.mark.parametrize("distance", ["angular", np.bytes_("angular")])
def test_a_benchmark_file_gives_base_set_queries_and_metric(tmp_path, distance):
    hdf5(tmp_path / "a.hdf5", distance, train=X[:25], test=X[25:], neighbors=np.zeros((5, 3), int))
    corpus = load(tmp_path / "a.hdf5")
    np.testing.assert_array_equal(corpus.vectors, X[:25])
    np.testing.assert_array_equal(corpus.queries, X[25:])
    assert corpus.metric == "angular"
    np.testing.assert_array_equal(load(tmp_path / "a.hdf5", column="test").vectors, X[25:])


def save_shards(folder, ending, parts):
    (folder / "_SUCCESS").touch()
    for number, part in zip((1, 2, 10, 11), parts, strict=False):
        path = folder / f"part-{number}.{ending}"
        if ending == "npy":
            np.save(path, part)
        else:
            lists(part).to_parquet(path, row_group_size=6)
    return read(str(folder), ReadOptions()).vectors


@pytest.mark.parametrize("ending", ["npy", "parquet"])
def test_shards_read_like_one_array(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(shards, "BLOCK_VALUES", 4 * 9)
    rows = save_shards(tmp_path, ending, np.split(X, [13, 13, 14]))
    assert rows.shape == X.shape
    rng = np.random.default_rng(0)
    for start, stop in [(0, 5), (5, 9), (11, 20), (9, 11), *rng.integers(0, 34, (60, 2))]:
        np.testing.assert_array_equal(rows[start:stop], X[start:stop])
    scattered = rng.integers(0, 30, 12)
    np.testing.assert_array_equal(rows[scattered], X[scattered])
    np.testing.assert_array_equal(np.asarray(pickle.loads(pickle.dumps(rows))), X)


@pytest.mark.parametrize("ending", ["npy", "parquet"])
def test_a_fault_in_a_shard_names_the_shard(tmp_path, ending):
    rows = save_shards(tmp_path, ending, np.split(with_nan(), [13]))
    np.testing.assert_array_equal(rows[:13], X[:13])
    with pytest.raises(ValueError, match=f"part-2.{ending}: row 4 holds NaN"):
        rows[:]
    with pytest.raises(ValueError, match=f"part-2.{ending} has 5 dimensions"):
        save_shards(tmp_path, ending, [X, X[:, :5]])


def test_slices_slightly_out_of_order_do_not_decode_a_row_group_again(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "BLOCK_VALUES", 9)
    lists().to_parquet(tmp_path / "a.parquet")
    rows = read(str(tmp_path / "a.parquet"), ReadOptions()).vectors
    passes, iter_batches = [], pq.ParquetFile.iter_batches
    monkeypatch.setattr(
        pq.ParquetFile, "iter_batches", lambda *given: passes.append(1) or iter_batches(*given)
    )
    for row in np.arange(30) ^ 1:
        np.testing.assert_array_equal(rows[row : row + 1], X[row : row + 1])
    assert len(passes) == 2
