"""Git, as far as the gate needs it: names to hashes, with advice when that fails."""

import subprocess
from pathlib import Path


def _git(repository: Path, *arguments: str) -> str | None:
    done = subprocess.run(
        ["git", "-C", str(repository), *arguments], capture_output=True, text=True, check=False
    )
    return done.stdout.strip() if done.returncode == 0 else None


def resolve(repository: Path, name: str) -> str:
    """The full hash of the commit called `name`."""
    shallow = _git(repository, "rev-parse", "--is-shallow-repository")
    if shallow is None:
        raise ValueError(f"git cannot read {repository}; check `repo` in asv's configuration")
    if shallow == "true":
        raise ValueError(
            "this is a shallow clone, which asv cannot build from: run `git fetch --unshallow`, "
            "or set `fetch-depth: 0` on actions/checkout"
        )
    commit = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if commit is None:
        raise ValueError(
            f"unknown commit {name!r}: check the name, or run `git fetch origin` and name a "
            "remote branch as origin/BRANCH"
        )
    return commit


def tree_id(repository: Path, commit: str, folder: Path) -> str | None:
    """Git's hash of the files in `folder` at `commit`, or None if the commit has none there."""
    if not folder.is_relative_to(repository):
        return None
    inside = folder.relative_to(repository).as_posix()
    return _git(repository, "rev-parse", "--verify", f"{commit}:{inside}")
