import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from simcore.cli.main import COMMANDS
from simcore.corpus.synthetic import synthetic

SIMCORE = [sys.executable, "-m", "simcore"]


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from simcore.cli.main import main; main(['--help']);"
        "assert not {'numpy', 'pandas', 'pyarrow'} & set(sys.modules)"
    )
    shown = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert all(name in shown for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(simcore_command, name):
    status, out, _ = simcore_command(f"{name} --help")
    assert status == 0
    assert f"Usage: simcore {name}" in out


def test_an_unknown_command_is_one_line(simcore_command):
    status, _, err = simcore_command("pears")
    assert (status, err.count("\n")) == (2, 1)
    assert "pairs" in err


def test_a_closed_pipe_is_quiet(tmp_path):
    np.save(tmp_path / "x.npy", synthetic(500, 8))
    command = [*SIMCORE, "top-k", tmp_path / "x.npy", "-k", "100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"row,rank,neighbor,score\n"
        process.stdout.close()
        assert process.stderr.read() == b""


def test_it_works_without_a_home_or_a_utf8_locale(tmp_path):
    (tmp_path / "x.jsonl").write_text('{"text": "é", "vector": [1, 2]}\n' * 2, "utf-8")
    environment = {key: value for key, value in os.environ.items() if "CACHE" not in key}
    environment |= {
        "HOME": os.devnull,
        "LC_ALL": "C",
        "PYTHONCOERCECLOCALE": "0",
        "PYTHONUTF8": "0",
    }
    out = subprocess.check_output([*SIMCORE, "pairs", tmp_path / "x.jsonl"], env=environment)
    assert out.decode().endswith('0,1,1,"é","é"\n')


def test_cache_shows_and_clears_only_its_own_folders(simcore_command, monkeypatch, tmp_path):
    monkeypatch.setenv("SIMCORE_CACHE", str(tmp_path))
    for name in ("embeddings/model-abc.sqlite", "photos/cat.png"):
        Path(name).parent.mkdir()
        Path(name).write_bytes(bytes(2_500_000))
    assert "2.5 MB model-abc" in " ".join(simcore_command("cache").out.split())
    assert simcore_command("cache clear").status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["photos"]
