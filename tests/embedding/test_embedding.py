"""Embedding, windows and the cache."""

import os
import shutil
import sqlite3
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

import simcore
from simcore.corpus import embedding
from simcore.corpus.embedding.models import model_revision
from simcore.corpus.embedding.settings import Settings
from simcore.corpus.embedding.store import Store
from simcore.corpus.embedding.windows import cut

st = pytest.importorskip("sentence_transformers")

import torch  # noqa: E402

from simcore.corpus.embedding import encoder, onednn  # noqa: E402

RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(list(string.ascii_lowercase), 5 + n % 17)) for n in range(150)]


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize("architecture", ["bert", "mpnet", "roformer"])
def test_vectors_are_the_librarys_own(save_model, architecture):
    name = save_model(architecture)
    reference = st.SentenceTransformer(name, device="cpu")
    threads = torch.get_num_threads()
    found = simcore.embed(TEXTS, name, device="cpu")
    assert found.dtype == np.float32
    assert_close(found, reference.encode(TEXTS))
    assert torch.get_num_threads() == threads
    is_fast = encoder.load_encoder(name, model_revision(name), "cpu", "float32").is_fast
    assert is_fast == onednn.suits(reference)
    assert not (is_fast and architecture == "roformer")


def test_a_fast_path_that_changes_the_answer_is_dropped(model, monkeypatch):
    monkeypatch.setattr(onednn, "_packed", lambda layer, _: lambda x: x @ layer.weight.T * 2)
    found = encoder.Encoder(st.SentenceTransformer(model)).encode(
        TEXTS, Settings(), 1, lambda: None
    )
    assert_close(found, st.SentenceTransformer(model).encode(TEXTS))


def test_each_distinct_text_is_embedded_once_ever(model, computed):
    first = simcore.embed([*TEXTS[:5], TEXTS[0], " ", ""], model)
    assert sorted(computed) == sorted(TEXTS[:5])
    np.testing.assert_array_equal(first[5], first[0])
    assert not first[6:].any()

    second = simcore.embed(TEXTS[:8], model)
    assert sorted(computed) == sorted(TEXTS[:8])
    np.testing.assert_array_equal(second[:5], first[:5])


def test_no_texts_and_no_cache(model, cache):
    assert simcore.embed(["a"], model, cache=False).shape == (1, 32)
    assert not cache.exists()
    assert simcore.embed([], model).shape == (0, 32)
    assert simcore.embed([""], model).shape == (1, 32)


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ("one text", "list of strings"),
        (["a", None], "row 1"),
        (pa.array(["a", None]), "row 1"),
        (["x" * 10_000_001], "limit"),
        ({"id": "a text"}, "dict"),
    ],
)
def test_bad_texts(model, texts, cause):
    with pytest.raises(ValueError, match=cause):
        simcore.embed(texts, model)


def test_arrow_strings_are_texts(model):
    expected = simcore.embed(TEXTS[:4], model)
    chunked = pa.chunked_array([TEXTS[:1], TEXTS[1:4]], pa.large_string())
    for column in (pa.array(TEXTS[:4]), pa.array(TEXTS[:4]).dictionary_encode(), chunked):
        np.testing.assert_array_equal(simcore.embed(column, model), expected)


def test_a_model_that_cannot_be_loaded(tmp_path):
    for name in (tmp_path, tmp_path / "absent"):
        with pytest.raises(ValueError, match="the model"):
            simcore.embed(["a"], name)


def test_a_changed_model_does_not_get_the_old_vectors(model, tmp_path, computed):
    copy = shutil.copytree(model, tmp_path / "copy")
    simcore.embed(["a b"], copy)
    os.utime(copy / "model.safetensors", (0, 0))
    simcore.embed(["a b"], copy)
    assert computed == ["a b", "a b"]


def test_a_downloaded_model_is_known_by_its_commit(tmp_path, monkeypatch):
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path))
    assert model_revision("tiny") is None
    repository = tmp_path / "models--sentence-transformers--tiny"
    for name, content in {"refs/main": "abc123", "snapshots/abc123/modules.json": "[]"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(content)
    assert model_revision("tiny") == model_revision("sentence-transformers/tiny") == "abc123"


def test_long_documents_are_read_to_the_end(model):
    start = " ".join(TEXTS[:6])
    documents = [f"{start} a b c d e f", f"{start} z z z z z z"]
    assert simcore.matrix(simcore.embed(documents, model))[0, 1] < 0.9999
    truncated = simcore.embed(documents, model, truncate=True)
    assert_close(truncated, st.SentenceTransformer(model).encode(documents))
    assert_close(truncated[0], truncated[1])


@pytest.mark.parametrize("text", ["word " * 999, "字" * 999, "a" * 300 + " b c", "x y " * 60_000])
def test_windows_fit_and_lose_nothing(text):
    windows = cut(["short", text], lambda texts: list(map(len, texts)), 50)
    assert max(window.tokens for window in windows) <= 50
    kept = "".join(window.text for window in windows if window.owner == 1)
    assert sorted(kept.replace(" ", "")) == sorted(text.replace(" ", ""))


def test_an_interrupted_run_keeps_its_finished_chunks(model, monkeypatch, computed):
    monkeypatch.setattr(embedding, "CHUNK_TEXTS", 50)
    put = Store.put

    def put_and_stop(*given):
        put(*given)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "put", put_and_stop)
        simcore.embed(TEXTS, model)
    assert len(computed) == 50
    simcore.embed(TEXTS, model)
    assert sorted(computed) == sorted(TEXTS)


def test_a_damaged_entry_is_rebuilt(model, cache, computed):
    expected = simcore.embed(TEXTS[:9], model)
    with closing(sqlite3.connect(next(cache.iterdir()))) as connection, connection:
        connection.execute("UPDATE vectors SET vector = zeroblob(128) WHERE rowid = 3")
    for _ in range(2):
        assert_close(simcore.embed(TEXTS[:9], model), expected)
    assert len(computed) == 10


@pytest.mark.parametrize("damage", [lambda data: data[:20_000], lambda data: b"x" * len(data)])
def test_a_damaged_file_is_rebuilt(model, cache, computed, damage):
    expected = simcore.embed(TEXTS, model)
    file = next(cache.iterdir())
    file.write_bytes(damage(file.read_bytes()))
    for _ in range(2):
        assert_close(simcore.embed(TEXTS, model), expected)
    assert len(computed) == 2 * len(TEXTS)


def test_an_unwritable_cache_is_a_warning(model, cache):
    cache.parent.touch()
    with pytest.warns(UserWarning, match="without the embedding cache"):
        assert simcore.embed(TEXTS[:3], model).shape == (3, 32)


WRITER = """
import itertools, sys, numpy as np
from simcore.corpus.embedding.store import Settings, Store
store = Store("model", "1")
for chunk in itertools.count():
    numbers = np.arange(chunk * 200, (chunk + 1) * 200)
    store.put([str(n) for n in numbers], Settings(), numbers[:, None] * np.ones(384, "f4"))
    print(flush=True)
"""


@pytest.mark.filterwarnings("error")
def test_the_cache_survives_two_writers_that_are_killed():
    def write_until_killed(_):
        command = [sys.executable, "-W", "error", "-c", WRITER]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
            finished = [writer.stdout.readline() for _ in range(10)]
            writer.kill()
        return all(finished)

    with ThreadPoolExecutor(2) as pool:
        assert all(pool.map(write_until_killed, range(2)))
    with closing(Store("model", "1")) as store:
        found = list(store.get([str(n) for n in range(2000)], Settings()))
    assert sum(len(rows) for rows, _ in found) == 2000
    assert all((vectors == np.array(rows)[:, None]).all() for rows, vectors in found)


def test_a_warm_cache_needs_no_torch(model, tmp_path):
    simcore.embed(TEXTS, model)
    (tmp_path / "a.txt").write_text("\n".join(TEXTS))
    script = (
        "import sys; from simcore.cli.main import main;"
        "assert main(sys.argv[1:]) == 0 and 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "pairs", tmp_path / "a.txt", "--model", model]
    assert subprocess.check_output(command, text=True).startswith("left,right,score,left_text")
