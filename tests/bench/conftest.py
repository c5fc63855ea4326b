import os
import shutil
import sys
from pathlib import Path

import pytest

from simcore.corpus.synthetic import synthetic


@pytest.fixture
def vectors():
    return synthetic(300, dim=24)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Make a folder look like site-packages with one more package, and return the folder."""
    site = tmp_path / "site"

    def install(package, entry_points):
        info = site / f"{package}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        lines = [f"{name} = {target}" for name, target in entry_points.items()]
        (info / "entry_points.txt").write_text("\n".join(["[simcore.strategies]", *lines]))
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
        return site

    yield install
    for module in site.glob("*.py"):
        sys.modules.pop(module.stem, None)


@pytest.fixture
def misbehaving(install, tmp_path, monkeypatch):
    classes = ["Logged", "Faulty", "Cheat", "Pooled", "Absent"]
    points = {name.lower(): f"misbehaving:{name}" for name in classes}
    site = install("misbehaving", points | {"slow-to-load": "misbehaving:SlowToLoad"})
    shutil.copy(Path(__file__).with_name("misbehaving.py"), site)
    monkeypatch.setenv("CALL_LOG", str(tmp_path / "calls.log"))
    return site


@pytest.fixture
def calls(misbehaving, tmp_path):
    """A function that gives [tag, seed, pid, threads] for each call of the `logged` strategy."""
    log = tmp_path / "calls.log"
    log.touch()
    return lambda: [line.split() for line in log.read_text().splitlines()]
