"""Prompts, models that must be refused, and loading without the hub."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

import simcore
from simcore.corpus.embedding.models import full_name

st = pytest.importorskip("sentence_transformers")

from safetensors.numpy import load_file, save_file  # noqa: E402

TEXTS = ["a cat", "two dogs", "the bank"]


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=2e-5)


def with_prompts(model, folder, prompts, default=None):
    saved = st.SentenceTransformer(model, prompts=prompts, default_prompt_name=default)
    saved.save(str(folder), create_model_card=False)
    return str(folder), saved


def test_each_role_and_prompt_gets_the_librarys_vectors(model, tmp_path):
    prompts = {"query": "q ", "document": "d o c ", "other": "x "}
    name, reference = with_prompts(model, tmp_path / "m", prompts, default="other")
    for _ in ("cold", "warm"):
        assert_close(simcore.embed(TEXTS, name), reference.encode(TEXTS))
        assert_close(simcore.embed(TEXTS, name, role="query"), reference.encode_query(TEXTS))
        assert_close(simcore.embed(TEXTS, name, role="document"), reference.encode_document(TEXTS))
        for prompt in ("", "z "):
            expected = reference.encode(TEXTS, prompt=prompt)
            assert_close(simcore.embed(TEXTS, name, role="query", prompt=prompt), expected)


def test_a_passage_prompt_is_for_documents(model, tmp_path):
    name, reference = with_prompts(model, tmp_path / "m", {"query": "q ", "passage": "p "})
    assert_close(simcore.embed(TEXTS, name, role="document"), reference.encode(TEXTS, prompt="p "))


def test_a_router_sends_each_role_its_own_way(model, tmp_path):
    from sentence_transformers.sentence_transformer.modules import Dense, Router

    router = Router.for_query_document([Dense(32, 32)], [Dense(32, 32)])
    reference = st.SentenceTransformer(modules=[*st.SentenceTransformer(model), router])
    reference.save(name := str(tmp_path / "m"), create_model_card=False)
    assert_close(simcore.embed(TEXTS, name, role="query"), reference.encode_query(TEXTS))
    assert_close(simcore.embed(TEXTS, name, role="document"), reference.encode_document(TEXTS))


def test_roles_share_the_cache_of_a_model_without_prompts(model, computed):
    for role in (None, "query", "document"):
        simcore.embed(TEXTS, model, role=role)
    assert len(computed) == len(TEXTS)


def test_windows_leave_room_for_the_prompt(model):
    documents = ["a " * 19 + "b", "a " * 19 + "c"]
    assert simcore.matrix(simcore.embed(documents, model, prompt="p " * 8))[0, 1] < 0.9999
    with pytest.raises(ValueError, match="prompt fills"):
        simcore.embed(documents, model, prompt="p " * 30)


def set_config(**values):
    def change(folder):
        file = folder / "config.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | values))

    return change


def set_weights(edit):
    def change(folder):
        file = folder / "model.safetensors"
        save_file(edit(load_file(file)), file, {"format": "pt"})

    return change


def without(part):
    return set_weights(lambda weights: {k: v for k, v in weights.items() if part not in k})


OWN_CODE = {"AutoModel": "modeling.Own", "AutoConfig": "modeling.OwnConfig"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (set_config(auto_map=OWN_CODE), "its own code"),
        (set_config(auto_map=OWN_CODE, model_type="own"), "its own code"),
        (without("layer.1."), "lack some of its weights"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "tokenizer"),
    ],
)
def test_an_unsound_model_is_refused_even_if_cached(
    model, tmp_path, cache_as_released, change, cause
):
    change(folder := shutil.copytree(model, tmp_path / "m"))
    cache_as_released(str(folder), dict.fromkeys(TEXTS, np.ones(32)))
    with pytest.raises(ValueError, match=cause):
        simcore.embed(TEXTS, folder)


def test_weights_that_are_never_used_may_be_absent(model, tmp_path):
    without("pooler")(folder := shutil.copytree(model, tmp_path / "m"))
    assert_close(simcore.embed(TEXTS, folder), simcore.embed(TEXTS, model))


def test_nan_from_a_model_is_refused_and_not_cached(model, tmp_path, computed):
    spoil = set_weights(lambda weights: {k: v * np.nan for k, v in weights.items()})
    spoil(folder := shutil.copytree(model, tmp_path / "m"))
    for _ in range(2):
        with pytest.raises(ValueError, match="NaN or infinity for 'a cat'"):
            simcore.embed(["a cat"], folder)
    assert len(computed) == 2


def test_a_model_has_one_full_name(model, monkeypatch):
    monkeypatch.chdir(Path(model).parent)
    assert full_name(Path(model).name) == str(Path(model).resolve())
    assert full_name("tiny") == full_name("sentence-transformers/tiny")


def test_a_downloaded_model_loads_while_the_hub_is_down(model, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(503)

        do_HEAD = do_GET

    def download(name):
        repository = tmp_path / "hub" / f"models--own--{name}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs/main").write_text("a" * 40)
        return repository / "snapshots" / ("a" * 40)

    with_prompts(model, download("listed"), {})
    shutil.copytree(model, download("bare"))
    script = "import simcore; [simcore.embed(['a'], m) for m in ('own/listed', 'own/bare')]"
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
        hub.shutdown()
    # Only the hub knows whether a model that came without a module list has one.
    assert [path for path in asked if "own/" in path] == ["/own/bare/resolve/main/modules.json"]
