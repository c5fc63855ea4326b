"""Vectors that could be taken for prose, passed over, or read with a row or a column too many."""

import base64
import json
import pickle
import warnings
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

from simcore.corpus.readers import read
from simcore.corpus.records import InputNote, ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::simcore.corpus.records.InputNote")

# Odd sixteenths, which every format holds exactly, bfloat16 included.
X = (np.random.default_rng(0).integers(-20, 20, (14, 24)) / 8 + 1 / 16).astype(np.float32)
ROWS = X.tolist()
LABELS = [f"kind {'ab'[i % 2]}" for i in range(len(X))]
WORDS = ["the", "1990", "#", ". . .", "\xa0", "3.5", *"abcdefgh"]
NAMED = pd.DataFrame(X, columns=[f"f_{letter}" for letter in "abcdefghijklmnopqrstuvwx"])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def vectors(name, **options):
    return np.asarray(read(name, ReadOptions(**options)).vectors)


def joined(row, between=" "):
    return between.join(map(str, row))


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def lines(items):
    content = "".join(f"{item}\n" for item in items)
    return lambda name: write(name, content)


def objects(shape):
    return lines(
        json.dumps({"label": label} | shape(row)) for label, row in zip(LABELS, ROWS, strict=True)
    )


def parquet(**columns):
    return lambda name: pq.write_table(pa.table({"label": LABELS, **columns}), name)


PRINTED = {
    "numpy's str": str,
    "numpy's repr": repr,
    "a list of numpy scalars": lambda x: str(list(x)),
    "a batch of one": lambda x: repr(x[None]),
    "a tuple": lambda x: str(tuple(x.tolist())),
    "torch": lambda x: f"tensor({x.tolist()}, device='cuda:0',\n grad_fn=<SelectBackward0>)",
    "a list of tensors": lambda x: f"[{', '.join(f'tensor({value})' for value in x)}]",
    "TensorFlow": lambda x: f"<tf.Tensor: shape=(24,), dtype=float32, numpy={x!r}>",
    "Postgres": lambda x: "{" + joined(x, ",") + "}",
    "pgvector": lambda x: f"'[{joined(x, ',')}]'::vector(24)",
    "R": lambda x: f"c({joined(x, ', ')})",
    "Spark": lambda x: f"DenseVector({x.tolist()})",
    "a reply": lambda x: f"Embedding(embedding={x.tolist()}, index=0, object='embedding')",
    "Postgres with bounds": lambda x: "[0:23]={" + joined(x, ",") + "}",
    "quoted numbers": lambda x: json.dumps(list(map(str, x))),
    "spaces": joined,
    "commas": lambda x: joined(x, ","),
    "semicolons": lambda x: joined(x, ";"),
    "bars": lambda x: joined(x, "|"),
    "exponents": lambda x: " ".join(f"{value:.6E}" for value in x),
    "decimal commas": lambda x: joined(x).replace(".", ","),
}


@pytest.mark.parametrize("form", PRINTED)
@pytest.mark.parametrize("name", ["a.csv", "bare.csv", "a.jsonl", "a.parquet", "a.json", "a.txt"])
def test_a_printed_vector_is_a_vector(name, form):
    cells = [PRINTED[form](row) for row in X]
    frame = pd.DataFrame({"label": LABELS, "embedding": cells})
    {
        "a.csv": frame.to_csv,
        "bare.csv": lambda name: frame.embedding.to_csv(name, index=False, header=False),
        "a.jsonl": lambda name: frame.to_json(name, orient="records", lines=True),
        "a.parquet": frame.to_parquet,
        "a.json": lambda name: write(name, json.dumps(cells)),
        "a.txt": lines(cells),
    }[name](name)
    np.testing.assert_array_equal(vectors(name), X)


def safetensors(name, **tensors):
    header, body = {"__metadata__": {"format": "pt"}}, b""
    for key, (dtype, array) in tensors.items():
        ends = [len(body), len(body) + array.nbytes]
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": ends}
        body += array.tobytes()
    text = json.dumps(header).encode()
    write(name, len(text).to_bytes(8, "little") + text + body)


def arrow_stream(name):
    table = pa.table({"label": LABELS, "embedding": ROWS})
    with pa.ipc.new_stream(name, table.schema) as writer:
        writer.write_table(table, 5)


def big_ann(x):
    return np.array(x.shape, "<u4").tobytes() + x.tobytes()


def two_rows(index):
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["emb"], range(24)]))
    return lambda name: frame.to_csv(name, index=index)


WORD_LINES = [f"{word} {joined(row)} " for word, row in zip(WORDS, X, strict=True)]
SPARK_DENSE = pa.struct(
    {"type": pa.int8(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
)
CHROMA = {"ids": WORDS, "embeddings": ROWS, "metadatas": [{"a": "b"}] * 14, "included": ["x"]}
SAVERS = {
    "glove.txt": lines(WORD_LINES),
    "word2vec.txt": lines(["14 24", *WORD_LINES]),
    "fasttext.vec": lines(["14 24", *WORD_LINES]),
    "node2vec.txt": lines(["14 24", *(f"{90 - i} {joined(row)}" for i, row in enumerate(X))]),
    "numbered.txt": lines(f"{90 - i} {joined(row)}" for i, row in enumerate(X)),
    "counted.txt": lines(["14 24", *map(joined, X)]),
    "sentences.txt": lines(f"Is it {i} or so?\t{joined(row)}" for i, row in enumerate(X)),
    "labeled-lists.txt": lines(f"word {i}: {row}" for i, row in enumerate(ROWS)),
    "labeled-commas.txt": lines(f"w{i}\t{joined(row, ',')}" for i, row in enumerate(X)),
    "word-and-commas.txt": lines(f"w{i},{joined(row, ',')}" for i, row in enumerate(X)),
    "comments.txt": lambda name: np.savetxt(name, X, header="made in May\n14 24", footer="end"),
    "title.txt": lines(["My vectors", *(f"{joined(row)} # a row" for row in X)]),
    "sums.txt": lambda name: np.savetxt(name, [*X, X.sum(axis=0)]),
    "words.tsv": lines(f"w{i}\t" + joined(row, "\t") for i, row in enumerate(X)),
    "bare-lists.csv": lines(ROWS),
    "tabs.txt": lambda name: np.savetxt(name, X, delimiter="\t"),
    "header.txt": lambda name: NAMED.to_csv(name, sep=" ", index=False),
    "unicode-text.txt": lambda name: pd.DataFrame(X).to_csv(name, sep="\t", encoding="utf-16"),
    "pandas.txt": lambda name: pd.DataFrame(X).to_csv(name, index=False),
    "print.txt": lines([X]),
    "repr.txt": lines([repr(X)]),
    "one-line.txt": lines([ROWS]),
    "indented.txt": lines([json.dumps(ROWS, indent=1)]),
    "spaces.csv": lambda name: np.savetxt(name, X),
    "commented-header.csv": lambda name: np.savetxt(
        name, X, delimiter=",", header=",".join(f"e{i}" for i in range(24))
    ),
    "from-one.csv": lambda name: NAMED.to_csv(name, header=range(1, 25), index=False),
    "repeated-name.csv": lambda name: NAMED.to_csv(
        name, header=["emb", *(f"emb.{i}" for i in range(1, 24))], index=False
    ),
    "sorted-names.csv": pd.DataFrame(X).add_prefix("e").sort_index(axis=1).to_csv,
    "two-row-header.csv": two_rows(index=False),
    "two-row-header-and-index.csv": two_rows(index=True),
    "decimal-commas.csv": lambda name: NAMED.to_csv(name, sep=";", decimal=",", header=False),
    "unquoted-lists.csv": lines(f"{i};{row}" for i, row in enumerate(ROWS)),
    "sums.csv": lambda name: np.savetxt(name, [*X, X.sum(axis=0) + 1e-4], delimiter=","),
    "totals.csv": lambda name: pd.DataFrame([*X, X.sum(0)], [*range(14), "Total"]).to_csv(name),
    "means.xlsx": lambda name: pd.DataFrame([*X, X.mean(0)], [*range(14), "Mean"]).to_excel(name),
    "as-embed-writes.csv": lambda name: pd.DataFrame(X).assign(text=LABELS).to_csv(name),
    "nested.jsonl": objects(lambda row: {"result": {"model": "m", "embedding": row}}),
    "batch.jsonl": objects(lambda row: {"body": {"data": [{"index": 0, "embedding": row}]}}),
    "values.jsonl": objects(lambda row: {"embedding": {"values": row}}),
    "batch-of-one.jsonl": objects(lambda row: {"embedding": [row]}),
    "typed-array.jsonl": objects(lambda row: {"embedding": dict(enumerate(row))}),
    "chroma.json": lambda name: write(name, json.dumps(CHROMA)),
    "response.json": lambda name: write(name, json.dumps({"model": "m", "embeddings": ROWS})),
    "tensor.parquet": parquet(embedding=pa.FixedShapeTensorArray.from_numpy_ndarray(X[:, None])),
    "struct.parquet": parquet(result=[{"n": 1, "inner": {"vector": row}} for row in ROWS]),
    "spark.parquet": parquet(
        embedding=pa.array([{"type": 1, "values": x} for x in ROWS], SPARK_DENSE)
    ),
    "decimals.parquet": parquet(embedding=[list(map(Decimal, row)) for row in ROWS]),
    "batch-of-one.parquet": parquet(embedding=[[row] for row in ROWS]),
    "far-dates.parquet": parquet(
        embedding=ROWS,
        until=pa.array([2**62] * 14, pa.timestamp("us")),
        seen=pa.array([[2**30]] * 14, pa.list_(pa.date32())),
    ),
    "a.feather": lambda name: pd.DataFrame({"embedding": ROWS}).to_feather(name, chunksize=4),
    "stream.arrow": arrow_stream,
    "a.fbin": lambda name: write(name, big_ann(X)),
    "a.f16bin": lambda name: write(name, big_ann(X.astype("<f2"))),
    "a.safetensors": lambda name: safetensors(name, ids=("U8", np.ones(3, "u1")), x=("F32", X)),
    "bfloat.safetensors": lambda name: safetensors(name, x=("BF16", X.view("<u2")[:, 1::2])),
}


@pytest.mark.parametrize("name", SAVERS)
def test_the_vectors_are_read_whole_and_alone(name):
    SAVERS[name](name)
    found = read(name, ReadOptions()).vectors
    np.testing.assert_array_equal(np.asarray(pickle.loads(pickle.dumps(found))), X)
    np.testing.assert_array_equal(found[9:], X[9:])


def test_word_vectors_keep_their_words():
    SAVERS["glove.txt"]("a.txt")
    assert read("a.txt", ReadOptions()).ids == [word.strip() for word in WORDS]


def encoded(encode):
    return lambda name: pd.DataFrame({"label": LABELS, "data": map(encode, X)}).to_csv(name)


def hdf5(**items):
    def save(name):
        with h5py.File(name, "w") as file:
            file.update(items)

    return save


def stored_elsewhere(name):
    X.tofile("other.bin")
    with h5py.File(name, "w") as file:
        file.create_dataset("x", X.shape, X.dtype, external=[("other.bin", 0, X.nbytes)])


def appended(name):
    with Path(name).open("wb") as file:
        np.save(file, X)
        np.save(file, X)


CSR = {"X/data": X[0], "X/indices": np.arange(24), "X/indptr": [0, 24]}
BASE64 = [base64.b64encode(row).decode() for row in X]
UNREADABLE = "which simcore cannot read"
REFUSED = {
    "base64.csv": (encoded(lambda x: base64.b64encode(x).decode()), f"'data' .*{UNREADABLE}"),
    "bytea.csv": (encoded(lambda x: "\\x" + x.tobytes().hex()), f"'data' .*{UNREADABLE}"),
    "bytes.csv": (encoded(lambda x: str(x.tobytes())), f"'data' .*{UNREADABLE}"),
    "dict.csv": (encoded(lambda x: str(dict(enumerate(x.tolist())))), f"'data' .*{UNREADABLE}"),
    "base64.txt": (lines(BASE64), "mostly numbers or base64"),
    "base64.json": (lines([json.dumps(BASE64)]), "mostly numbers or base64"),
    "libsvm.txt": (
        lines(" ".join(f"{i}:{value}" for i, value in enumerate(row)) for row in X),
        "mostly numbers",
    ),
    "elided.txt": (lines([np.array2string(X, threshold=5)]), r"printed with \.\.\."),
    "elided.csv": (
        lambda name: pd.DataFrame({"v": [np.tile(row, 64) for row in X]}).to_csv(name),
        r"printed with \.\.\.",
    ),
    "cut-list.txt": (lambda name: write(name, "\n".join(map(str, ROWS))[:-3]), "cut short"),
    "cut.vec": (lines(["14 24", *WORD_LINES[:-1]]), "cut short.*14 rows, not 13"),
    "longer-row.txt": (lines([*WORD_LINES, f"z 0.5 {joined(X[0])}"]), "row 14 has 25 dim"),
    "tokens.jsonl": (objects(lambda row: {"embedding": [row, row]}), UNREADABLE),
    "sparse.jsonl": (objects(lambda x: {"v": {"indices": [*range(24)], "values": x}}), UNREADABLE),
    "beside-text.jsonl": (objects(lambda row: {"text": "a", "vector": BASE64[0]}), UNREADABLE),
    "late.jsonl": (
        lines([*['{"text": "a"}'] * 100, '{"text": "a", "embedding": [1, 2]}']),
        "row 0 holds no list",
    ),
    "binary.parquet": (parquet(features=[row.tobytes() for row in X]), UNREADABLE),
    "sparse.parquet": (
        parquet(v=[{"indices": [*range(24)], "values": x} for x in ROWS]),
        UNREADABLE,
    ),
    "images.parquet": (
        parquet(v=pa.FixedShapeTensorArray.from_numpy_ndarray(X.reshape(14, 4, 6))),
        UNREADABLE,
    ),
    "class.csv": (lambda name: NAMED.assign(y=[0, 1] * 7).to_csv(name), "'y' looks like a key"),
    "year.parquet": (NAMED.assign(year=2024).to_parquet, "'year' looks like a key"),
    "time.csv": (NAMED.assign(at=1.7e9 + X[:, 0].astype(float)).to_csv, "'at' looks like a key"),
    "key.csv": (
        lambda name: np.savetxt(name, np.c_[np.arange(14) * 3 + 5, X * 16], "%d", ","),
        "'column1' looks like a key",
    ),
    "price.csv": (NAMED.assign(price=X[:, 0] + 30).to_csv, "'price' looks like a key"),
    "keyed.json": (lines([[[7 * i, *row] for i, row in enumerate(ROWS)]]), "looks like a key"),
    "fields.parquet": (parquet(point=NAMED.to_dict("records")), "name the one"),
    "labeled-base64.txt": (lines(f"a word {text}" for text in BASE64), "base64"),
    "class.txt": (lambda name: np.savetxt(name, np.c_[X, [0, 1] * 7]), "number 25 .* a key"),
    "two-runs.csv": (
        lambda name: NAMED.to_csv(name, header=[f"{s}{i}" for s in "ab" for i in range(12)]),
        "FIRST:LAST",
    ),
    "appended.npy": (appended, "several arrays"),
    "link.h5": (hdf5(x=h5py.ExternalLink("other.h5", "x"), pca=X[:, :2]), "'x' is a link"),
    "stored-elsewhere.h5": (stored_elsewhere, "'x' is a link"),
    "sparse.h5": (hdf5(**CSR, pca=X[:, :2]), "'X' is a sparse matrix"),
    "sparse.npz": (lambda name: scipy.sparse.save_npz(name, scipy.sparse.csr_array(X)), "sparse"),
    "pickled.npz": (
        lambda name: np.savez(name, embeddings=X.astype(object), labels=np.eye(14)),
        "'embeddings' cannot be read",
    ),
    "cut.fbin": (lambda name: write(name, big_ann(X)[:-96]), "cut short.*14 rows of 24"),
    "floats.u8bin": (lambda name: write(name, big_ann(X)), "of another type"),
    "cut.arrow": (lambda name: write(name, b"ARROW1\0\0"), "cut short"),
    "not.safetensors": (lambda name: write(name, "no header here"), "not safetensors"),
    "two.safetensors": (lambda name: safetensors(name, a=("F32", X), b=("F32", X)), "name the one"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_for_certain_is_refused(name):
    save, cause = REFUSED[name]
    save(name)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        vectors(name)


@pytest.mark.parametrize("options", [{"id_column": "y"}, {"column": "f_a:f_x"}])
def test_an_option_settles_a_key_beside_the_dimensions(options):
    REFUSED["class.csv"][0]("a.csv")
    np.testing.assert_array_equal(vectors("a.csv", **options), X)


def test_naming_a_column_of_base64_does_not_send_it_to_the_model():
    REFUSED["base64.csv"][0]("a.csv")
    with pytest.raises(ValueError, match="--as-text"):
        vectors("a.csv", column="data")
    assert read("a.csv", ReadOptions(column="data", as_text=True)).texts == BASE64


def shard(name, rows=ROWS):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame({"embedding": rows})
    (frame.to_feather if name.endswith("arrow") else frame.to_parquet)(name)


@pytest.mark.parametrize(
    ("data", "others"),
    [
        ("d/data/train.parquet", ["README.md", "LICENSE.txt", "CITATION.cff", "data/readme"]),
        ("d/a.parquet", ["_old/a.parquet", "_backup.parquet", ".trash/a.parquet"]),
        ("d/_day=1/a.parquet", ["_temporary/0/a.parquet", "_committed_1.parquet"]),
        ("d/data-0.arrow", ["state.json", "cache-0123456789abcdef.arrow"]),
    ],
)
def test_a_folder_gives_its_data_and_not_what_lies_beside_it(data, others):
    shard(data)
    for name in others:
        write(f"d/{name}", "something else")
    np.testing.assert_array_equal(vectors("d"), X)


def test_a_folder_of_two_kinds_needs_a_choice():
    shard("d/a.parquet")
    write("d/notes.txt", "a note")
    with pytest.raises(ValueError, match=r"1 parquet and 1 txt files; name the kind .* --format"):
        vectors("d")
    np.testing.assert_array_equal(vectors("d", format="parquet"), X)
    assert read("d", ReadOptions(format="txt")).texts == ["a note"]


def test_a_readme_is_not_read_in_place_of_a_table():
    write("d/README.md", "About")
    write("d/train.csv", "text\na")
    with pytest.raises(ValueError, match=r"'train\.csv' cannot be read as part of a folder"):
        vectors("d")


def test_a_delta_table_gives_its_current_files():
    def commit(version, *actions):
        lines(map(json.dumps, actions))(f"d/_delta_log/{version:020}.json")

    shard("d/a.parquet", ROWS[:5])
    shard("d/day=1 May/b.parquet")
    shard("d/never-committed.parquet")
    commit(0, {"metaData": {}}, {"add": {"path": "a.parquet"}})
    commit(1, {"add": {"path": "day=1%20May/b.parquet"}}, {"remove": {"path": "a.parquet"}})
    np.testing.assert_array_equal(vectors("d"), X)

    commit(2, {"add": {"path": "a.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(ValueError, match="marked as deleted"):
        vectors("d")
    Path(f"d/_delta_log/{0:020}.json").unlink()
    with pytest.raises(ValueError, match="does not go back to the first version"):
        vectors("d")


GAUSSIAN = np.random.default_rng(1).normal(size=(50, 64))
SIGNED = (GAUSSIAN * 30).round().astype(np.int8)
BITS = np.packbits(GAUSSIAN > 0, axis=1)


@pytest.mark.parametrize("name", ["a.npy", "a.csv", "a.parquet"])
@pytest.mark.parametrize(
    ("stored", "scheme", "meant"),
    [
        ((SIGNED.astype(int) + 128).astype(np.uint8), "offset", SIGNED),
        (BITS, "bits", np.sign(GAUSSIAN)),
        ((BITS.astype(int) - 128).astype(np.int8), "bits", np.sign(GAUSSIAN)),
    ],
)
def test_quantized_vectors_are_pointed_out_and_decoded(name, stored, scheme, meant):
    np.save("a.npy", stored)
    np.savetxt("a.csv", stored, "%d", ",")
    shard("a.parquet", stored.tolist())
    with pytest.warns(InputNote, match=f"look quantized.*--quantized .*{scheme}"):
        np.testing.assert_array_equal(vectors(name), stored)
    np.testing.assert_array_equal(vectors(name, quantized=scheme), meant)


@pytest.mark.parametrize("stored", [SIGNED, np.minimum(GAUSSIAN**2 * 27, 218).astype(np.uint8)])
def test_other_integer_vectors_are_read_without_a_word(stored):
    np.save("a.npy", stored)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(vectors("a.npy"), stored)


@pytest.mark.parametrize("name", ["a.npy", "a.parquet"])
def test_rows_of_zeros_are_counted_once(name):
    x = X * (np.arange(14) % 5 > 0)[:, None]
    x[1, [0, -1]] = 0
    np.save("a.npy", x)
    shard("a.parquet", x.tolist())
    with pytest.warns(InputNote) as notes:
        found = read(name, ReadOptions()).vectors
        for part in (slice(4, 14), slice(0, 8), slice(0, 14)):
            found[part]
    assert sum("3 of 14 vectors are all zeros" in str(note.message) for note in notes) == 1
