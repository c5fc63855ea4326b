"""`precision="int8"`."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import simcore

pytest.importorskip("sentence_transformers")
if platform.machine().lower() not in ("x86_64", "amd64"):
    pytest.skip("int8 has been run on x86 only", allow_module_level=True)

import torch

from simcore.corpus.embedding import attention, encoder, int8

TEXTS = [" ".join(np.random.default_rng(n).choice(list("abcdefg"), 3 + n % 17)) for n in range(99)]


@pytest.mark.parametrize("architecture", ["bert", "mpnet", "roformer"])
def test_int8_is_close_to_float32_and_cached_apart(save_model, computed, architecture):
    name = save_model(architecture)
    exact, rough = (simcore.embed(TEXTS, name, precision=way) for way in ("float32", "int8"))
    assert simcore.paired(exact, rough).min() > 0.99
    assert np.abs(exact - rough).max(axis=1).min() > 1e-4
    np.testing.assert_array_equal(simcore.embed(TEXTS, name), exact)
    np.testing.assert_array_equal(simcore.embed(TEXTS, name, precision="int8"), rough)
    assert len(computed) == 2 * len(set(TEXTS))


@pytest.mark.parametrize("gelu", [False, True])
@torch.inference_mode()
def test_a_huge_token_takes_no_precision_from_the_others(gelu):
    torch.manual_seed(0)
    layer = torch.nn.Linear(100, 70)
    tokens = torch.randn(5, 100) * torch.tensor([1, 1e4, 8, 0, 1])[:, None]
    tokens[4] = tokens[4].abs()
    expected = torch.nn.functional.gelu(layer(tokens)) if gelu else layer(tokens)
    errors = (int8._Int8Linear(layer, gelu)(tokens) - expected).norm(dim=1)
    assert (errors < 0.03 * expected.norm(dim=1)).all()


def test_gelu_is_within_its_stated_error():
    values = np.linspace(-30, 30, 6001, dtype=np.float32)
    found, zeros = values[None].copy(), np.zeros_like(values)
    int8._decode(found, np.array([[1, 0]], np.float32), zeros, zeros, True)
    expected = torch.nn.functional.gelu(torch.from_numpy(values))
    np.testing.assert_allclose(found[0], expected, atol=2.5e-4)


def test_short_attention_is_the_models_own(model):
    from sentence_transformers import SentenceTransformer

    loaded = SentenceTransformer(model, device="cpu")
    expected = loaded.encode(TEXTS)
    attention.speed_up(loaded)
    assert loaded[0].auto_model.config._attn_implementation != "sdpa"
    np.testing.assert_allclose(loaded.encode(TEXTS), expected, atol=2e-5)


def test_products_do_not_overflow_without_vnni():
    script = """
import torch
from simcore.corpus.embedding import int8
layer, tokens = torch.nn.Linear(64, 64, bias=False).requires_grad_(False), torch.ones(9, 64)
layer.weight[:] = 1
assert int8._highest_code() == 127
assert (int8._Int8Linear(layer, False)(tokens) - 64).abs().max() < 1e-3
"""
    avx2 = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", script], env=avx2, check=True)


def test_int8_that_goes_wrong_is_refused(model, monkeypatch):
    from sentence_transformers import SentenceTransformer

    monkeypatch.setattr(int8, "_highest_code", lambda: np.float32(1000))
    with pytest.raises(ValueError, match="use float32"):
        encoder.Encoder(SentenceTransformer(model, device="cpu"), "int8")


def test_mistakes_are_named(model):
    with pytest.raises(ValueError, match="precision must be"):
        simcore.embed(TEXTS, model, precision="int4")
    with pytest.raises(ValueError, match="runs on the CPU"):
        simcore.embed(TEXTS, model, precision="int8", device="cuda")
