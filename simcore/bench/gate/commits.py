"""Git, as far as the gate needs it: which two commits to compare, the working tree as one."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

WORKING_TREE = "the working tree"
# A larger untracked file is data: benchmarks reach it by a link, and git need not store it.
_LARGEST_UNTRACKED = 5_000_000
# The same edits always make the same commit, whose build asv then has.
_SNAPSHOT = {
    f"GIT_{role}_{name}": value
    for role in ("AUTHOR", "COMMITTER")
    for name, value in (("NAME", "simcore"), ("EMAIL", "none"), ("DATE", "1000000000 +0000"))
}


@dataclass(frozen=True)
class Sides:
    """Two different commits. `head_name` is what to call `head` in a sentence."""

    base: str
    head: str
    head_name: str
    notes: list[str]


def git(
    repository: Path, *arguments: str, feed: str = "", check: bool = False, **variables: str
) -> str | None:
    """What a git command prints. If it fails, None, or with `check` a ValueError."""
    done = subprocess.run(
        ["git", "-C", str(repository), *arguments],
        input=feed,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if done.returncode and check:
        raise ValueError(f"git {arguments[0]} failed: {done.stderr}")
    return None if done.returncode else done.stdout.rstrip("\n")


def resolve(repository: Path, name: str) -> str:
    """The full hash of the commit called `name`."""
    shallow = git(repository, "rev-parse", "--is-shallow-repository")
    if shallow is None:
        raise ValueError(f"git cannot read {repository}; check `repo` in asv's configuration")
    if shallow == "true":
        raise ValueError(
            "this is a shallow clone, which asv cannot build from: run `git fetch --unshallow`, "
            "or set `fetch-depth: 0` on actions/checkout"
        )
    commit = git(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if commit is None:
        raise ValueError(
            f"unknown commit {name!r}: check the name, or run `git fetch origin` and name a "
            "remote branch as origin/BRANCH"
        )
    return commit


def choose(
    repository: Path, base: str, head: str | None, exact: bool, products: Sequence[Path]
) -> Sides:
    """The commits that the user's names stand for. `products` never count as edits.

    Without `head` it is the working tree. `base` may be a range, A...B or A..B, as for `git diff`.
    """
    if head is None and ".." in base:
        exact = exact or "..." not in base
        base, _, head = base.partition("..." if "..." in base else "..")
        base, head = base or "HEAD", head or "HEAD"
    named, tip = resolve(repository, base), resolve(repository, head or "HEAD")
    has_files = git(repository, "rev-parse", "--is-inside-work-tree") == "true"
    if head is None and not has_files:
        raise ValueError("this folder is not a checkout of asv's `repo`, so name two commits")
    checked_out = has_files and tip == git(repository, "rev-parse", "HEAD")
    edits = _edits(repository, products) if checked_out else []
    judged = _snapshot(repository, tip, edits) if head is None and edits else tip
    if judged != tip:
        kept = set(_names(repository, "diff", "--name-only", "--no-renames", tip, judged))
        edits = [name for name in edits if name not in kept]

    start = named if exact else git(repository, "merge-base", named, judged)
    if start is None:
        raise ValueError(f"{base} and {head or 'HEAD'} share no history; add --exact")
    if start == judged:
        raise ValueError(_nothing_to_compare(base, head, named == judged, bool(edits)))
    notes = []
    if start != named:
        notes.append(
            f"Base is {start[:8]}, the merge base with `{base}`, which has since moved on. "
            "`--exact` compares with its tip."
        )
    if edits:
        more = f" and {len(edits) - 5} more" if len(edits) > 5 else ""
        listed = ", ".join(f"`{name}`" for name in edits[:5])
        advice = f" `simcore gate {base}` judges the working tree." if head else ""
        notes.append(f"Uncommitted changes are left out: {listed}{more}.{advice}")
    return Sides(start, judged, judged[:8] if judged == tip else WORKING_TREE, notes)


def _nothing_to_compare(base: str, head: str | None, same: bool, edited: bool) -> str:
    if not same:
        return (
            f"{head or 'HEAD'} has no commit that {base} lacks, so there is nothing to judge; "
            "to compare the two as they are, add --exact"
        )
    if head is None:
        return f"the working tree is the same as {base}, so there is nothing to compare"
    advice = f"; `simcore gate {base}` judges the uncommitted changes" if edited else ""
    return f"{base} and {head} are the same commit, so there is nothing to compare{advice}"


def tree_id(repository: Path, commit: str, folder: Path) -> str | None:
    """Git's hash of the files in `folder` at `commit`, or None if the commit has none there."""
    if not folder.is_relative_to(repository):
        return None
    inside = folder.relative_to(repository).as_posix()
    return git(repository, "rev-parse", "--verify", f"{commit}:{inside}")


def link_untracked(repository: Path, checkout: Path, products: Sequence[Path]) -> None:
    """Link the data that git does not track into `checkout`, where benchmarks will look for it."""
    for name in _names(repository, "ls-files", "--others", "--directory"):
        _link(repository / name, checkout / name, products)


def _link(source: Path, link: Path, products: Sequence[Path]) -> None:
    is_code = source.name == "__pycache__" or source.suffix in (".py", ".pyc", ".so", ".pyd")
    if is_code or source in products or link.is_symlink():
        return
    # A link to a folder that holds the checkout would make a loop.
    if source.is_dir() and (link.is_dir() or link.is_relative_to(source)):
        for inner in source.iterdir():
            _link(inner, link / inner.name, products)
    elif not link.exists():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source, source.is_dir())


def _names(repository: Path, command: str, *arguments: str) -> list[str]:
    return list(filter(None, (git(repository, command, "-z", *arguments) or "").split("\0")))


def _edits(repository: Path, products: Sequence[Path]) -> list[str]:
    """The files that differ from HEAD or are new, without those that git ignores."""
    inside = [path for path in products if repository in path.parents]
    paths = ["--", ".", *(f":(exclude,literal){path.relative_to(repository)}" for path in inside)]
    changed = _names(repository, "diff", "--name-only", "--no-renames", "HEAD", *paths)
    new = _names(repository, "ls-files", "--others", "--exclude-standard", *paths)
    return sorted({*changed, *(name for name in new if "__pycache__/" not in name)})


def _snapshot(repository: Path, parent: str, edits: list[str]) -> str:
    """A commit of the working tree, on no branch. The user's index and files stay as they are."""
    untracked = set(_names(repository, "ls-files", "--others", "--exclude-standard"))
    small = [
        name
        for name in edits
        if name not in untracked or (repository / name).lstat().st_size <= _LARGEST_UNTRACKED
    ]
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: str, feed: str = "") -> str:
            variables = _SNAPSHOT | {"GIT_INDEX_FILE": f"{folder}/index"}
            return git(repository, *arguments, feed=feed, check=True, **variables) or ""

        run("read-tree", parent)
        files = "".join(f"{name}\0" for name in small if not name.endswith("/"))
        run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", feed=files)
        tree = run("write-tree")
        if tree == run("rev-parse", f"{parent}^{{tree}}"):
            return parent
        merging = git(repository, "rev-parse", "--verify", "MERGE_HEAD")
        parents = [f"-p{each}" for each in (parent, merging) if each]
        return run("commit-tree", "--no-gpg-sign", *parents, "-m", "Uncommitted changes", tree)
