"""`simcore bench --job embed`."""

import numpy as np
import pytest

import simcore
from simcore import bench
from simcore.cli.main import main

TEXTS = [" ".join(np.random.default_rng(n).choice(list("abcdefg"), 12)) for n in range(150)]


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS + TEXTS[:9]))
    return tmp_path / "texts.txt"


def test_each_precision_is_scored_by_float32s_neighbors(model, texts, tmp_path, computed):
    settings = {"job": "embed", "model": model, "k": 5, "repeats": 2, "out": tmp_path / "out"}
    table = bench.run(texts, **settings).set_index("label")
    assert table["n"].to_dict() == {"float32": 150, "int8": 150}
    assert table["repeats"].tolist() == [2, 2]

    computed.clear()
    assert bench.run(texts, **settings)["seconds"].tolist() == table["seconds"].tolist()
    assert not computed

    true, found = (
        simcore.top_k(simcore.embed(TEXTS, model, precision=way), 5).ids for way in table.index
    )
    recall = (true[:, :, None] == found[:, None]).sum() / true.size
    assert 0.8 < recall < 1
    assert table["recall"].tolist() == pytest.approx([1, recall], abs=0.005)


def test_the_command_draws_the_trade(model, texts, tmp_path, capsys):
    options = ["--job", "embed", "--model", model, "--repeats", "1", "--out", str(tmp_path / "out")]
    assert main(["bench", str(texts), *options]) == 0
    assert "embedding for top-10 on texts.txt" in capsys.readouterr().out
    assert (tmp_path / "out/speed-recall.png").exists()


def test_mistakes_are_named(texts, tmp_path):
    with pytest.raises(ValueError, match="no use for strategies"):
        bench.run(texts, job="embed", strategies=["lsh"])
    np.save(tmp_path / "x.npy", np.eye(9))
    with pytest.raises(ValueError, match="needs at least 2 texts"):
        bench.run(tmp_path / "x.npy", job="embed")
