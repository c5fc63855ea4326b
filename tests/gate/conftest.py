"""A small asv project, unrelated to simcore, in a real git repository."""

import json
import subprocess

import pytest

# An asv environment that borrows this interpreter's packages, so that no test needs an index.
PLUGIN = """
import os, pathlib, site, venv
from asv.plugins.virtualenv import Virtualenv

class Borrowed(Virtualenv):
    tool_name = "borrowed"

    def check_presence(self):
        return os.path.isdir(self._path)

    def _setup(self):
        venv.create(self._path, symlinks=True)
        (packages,) = pathlib.Path(self._path).glob("lib/*/site-packages")
        paths = [os.path.join(self._path, "installed"), *site.getsitepackages()]
        (packages / "borrowed.pth").write_text("\\n".join(paths))
"""
CONFIG = {
    "version": 1,
    "project": "toy",
    "repo": ".",
    "branches": ["main"],
    "plugins": [".borrowed_environment"],
    "environment_type": "borrowed",
    "launch_method": "forkserver",
    "env_dir": ".asv/env",
    "build_command": ["python -m py_compile toy/__init__.py"],
    "uninstall_command": [
        "python -c 'import shutil, sys; shutil.rmtree(sys.argv[1], True)' {env_dir}/installed"
    ],
    "install_command": [
        "python -c 'import shutil, sys; shutil.copytree(*sys.argv[1:])' toy {env_dir}/installed/toy"
    ],
}


class Toy:
    def __init__(self, folder):
        self.folder = folder
        self.git("init", "--initial-branch=main")
        self.commit(
            {
                ".gitignore": ".asv\n__pycache__\n",
                "asv.conf.json": json.dumps(CONFIG),
                "borrowed_environment.py": PLUGIN,
                "toy/__init__.py": "",
                "benchmarks/__init__.py": "",
            }
        )

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def configure(self, **settings):
        (self.folder / "asv.conf.json").write_text(json.dumps(CONFIG | settings))

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    monkeypatch.chdir(tmp_path / "toy")
    return Toy(tmp_path / "toy")
