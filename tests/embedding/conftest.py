"""Tiny models that are made here, so that nothing is downloaded."""

import hashlib
import sqlite3
import string
from contextlib import closing
from pathlib import Path

import pytest
import xxhash

from simcore.corpus.embedding.models import model_revision

WINDOW = 24
# Like an English vocabulary: words in Latin letters, and a few single letters of other scripts.
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase, *"?€да中"]
TOKENS += [
    first + second for first in ["##q", "##z", "q", "z"] for second in string.ascii_lowercase
]
TOKENS += [f"##{letter}" for letter in string.ascii_lowercase]


@pytest.fixture(scope="session")
def save_model(tmp_path_factory):
    """Returns the folder of a new model. `more_tokens` extends its vocabulary."""
    transformers = pytest.importorskip("transformers")
    import torch

    def save(architecture="bert", more_tokens=(), hidden_size=32):
        folder, tokens = tmp_path_factory.mktemp(architecture), [*TOKENS, *more_tokens]
        tokenizer = transformers.BertTokenizer({token: i for i, token in enumerate(tokens)})
        tokenizer.model_max_length = WINDOW
        tokenizer.save_pretrained(folder)
        config = transformers.AutoConfig.for_model(
            architecture,
            vocab_size=len(tokens),
            hidden_size=hidden_size,
            embedding_size=hidden_size,
            intermediate_size=64,
            num_hidden_layers=2,
            num_attention_heads=2,
            initializer_range=0.3,
        )
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def model(save_model):
    return save_model()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SIMCORE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "embeddings"


@pytest.fixture
def computed(monkeypatch):
    """The texts that reached the model."""
    from simcore.corpus.embedding.encoder import Encoder

    seen, encode = [], Encoder.encode

    def watched(self, texts, *options):
        seen.extend(texts)
        return encode(self, texts, *options)

    monkeypatch.setattr(Encoder, "encode", watched)
    return seen


@pytest.fixture
def cache_as_released(cache):
    """Stores vectors as version 0.1.0 did."""

    def put(model, vectors):
        cache.mkdir(parents=True)
        file = cache / f"{Path(model).name}-{model_revision(model)[:16]}-v1.sqlite"
        with closing(sqlite3.connect(file)) as connection, connection:
            connection.execute("CREATE TABLE vectors (key BLOB UNIQUE, checksum BLOB, vector BLOB)")
            for text, vector in vectors.items():
                key = hashlib.blake2b(text.encode(), digest_size=16, person=b"windows").digest()
                data = vector.astype("<f4").tobytes()
                entry = (key, xxhash.xxh3_64_digest(key + data), data)
                connection.execute("INSERT INTO vectors VALUES (?, ?, ?)", entry)

    return put
