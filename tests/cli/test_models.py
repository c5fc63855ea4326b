"""Texts are embedded as the vectors were that they are compared with."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simcore.bench.inputs import open_inputs
from simcore.bench.sweep import Sweep
from simcore.corpus import loading

STORING = ["parquet", "npz", "jsonl"]


@pytest.fixture
def calls(monkeypatch):
    """Stands in for models, whose vectors agree only for the same model, prompt and text."""
    seen = []

    def embed(texts, model, **options):
        seen.append({"model": model, **options})
        seeds = (zlib.crc32(f"{model}{options['prompt']}{text}".encode()) for text in texts)
        return np.array([np.random.default_rng(seed).normal(size=32) for seed in seeds], "f4")

    monkeypatch.setattr(loading, "embed", embed)
    return seen


@pytest.fixture
def run(simcore_command, calls):
    Path("s.csv").write_text("text\na\nb\nc\n")
    return simcore_command


def matches(result):
    return result.table[["left", "right"]].values.tolist() == [[0, 0], [1, 1], [2, 2]]


@pytest.mark.parametrize("ending", STORING)
def test_the_stored_model_embeds_the_other_side(run, calls, ending):
    run(f"embed s.csv --model my/a --prompt P: --truncate --precision int8 -o v.{ending}")
    assert matches(run(f"pairs v.{ending} --queries s.csv"))
    assert (calls[-1]["role"], calls[-1]["truncate"], calls[-1]["precision"]) == (
        "query",
        True,
        "int8",
    )
    assert matches(run(f"pairs s.csv --queries v.{ending} --model my/a"))
    assert calls[-1]["role"] == "document"


@pytest.mark.parametrize("ending", ["npy", "csv"])
def test_an_unknown_model_must_be_named(run, ending):
    run(f"embed s.csv --model my/a -o v.{ending}")
    for line in (f"pairs v.{ending} --queries s.csv", f"pairs s.csv --queries v.{ending}"):
        assert "name it with --model" in run(line).err
        assert matches(run(f"{line} --model my/a"))
    assert "name it with --model" in run(f"matrix v.{ending} --queries s.csv -o m.npy").err


def test_two_models_are_never_compared(run):
    Path("parts").mkdir()
    for model in "ab":
        run(f"embed s.csv --model my/{model} -o parts/{model}.parquet")
        run(f"embed s.csv --model my/{model} -o {model}.jsonl")
    run("embed s.csv --model my/b -o b.npy")
    Path("both.jsonl").write_text(Path("a.jsonl").read_text() + Path("b.jsonl").read_text())
    for line in [
        "a.jsonl --queries s.csv --model my/b",
        "a.jsonl --queries b.jsonl",
        "a.jsonl --queries b.npy --model my/b",
        "parts",
        "both.jsonl",
    ]:
        status, _, err = run(f"top-k {line}")
        assert (status, "my/a" in err, "my/b" in err) == (2, True, True)


def test_a_model_folder_that_has_moved_can_be_named_again(run):
    Path("here").mkdir()
    run("embed s.csv --model here -o v.parquet")
    Path("here").rename("there")
    assert "which is gone" in run("pairs v.parquet --queries s.csv").err
    assert run("pairs v.parquet --queries s.csv --model there").status == 0


def test_each_side_gets_its_prompt(run, calls):
    run("top-k s.csv --queries s.csv --prompt D: --query-prompt Q: --unreadable isolate")
    run("embed s.csv --role query -o v.npy")
    seen = [(call["role"], call["prompt"], call["unreadable"]) for call in calls]
    assert seen == [
        ("document", "D:", "isolate"),
        ("query", "Q:", "isolate"),
        ("query", None, "auto"),
    ]


def test_the_stored_model_adds_no_column(run):
    run("embed s.csv -o v.parquet")
    assert list(pd.read_parquet("v.parquet")) == ["row", "text", "embedding"]


@pytest.mark.filterwarnings("ignore::simcore.corpus.records.InputNote")
def test_bench_follows_the_same_rules(run, calls):
    run("embed s.csv --model my/a -o v.parquet")
    run("embed s.csv --model my/a -o v.npy")
    with open_inputs("v.parquet", "s.csv", Sweep(), False):
        assert (calls[-1]["model"], calls[-1]["role"]) == ("my/a", "query")
    with pytest.raises(ValueError, match="--model"), open_inputs("v.npy", "s.csv", Sweep(), False):
        pass
