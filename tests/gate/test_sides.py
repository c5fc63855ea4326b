"""The gate compares what the user meant, and the sides differ in nothing else."""

import json
import zipfile
from pathlib import Path

from simcore.bench.gate import commits
from simcore.cli.main import main

COST = """
import toy
class Work:
    higher_is_better = False
    def track_cost(self): return toy.COST
"""


def costing(cost):
    return {"toy/__init__.py": f"COST = {cost}", "benchmarks/suite.py": COST}


def gate(capsys, *arguments):
    status = main(["gate", *arguments])
    shown = capsys.readouterr()
    return status, shown.out or shown.err.splitlines()[-1]


def test_a_url_as_repo_still_means_the_users_checkout(toy, tmp_path, capsys):
    toy.commit(costing(1))
    toy.git("clone", "--bare", ".", tmp_path / "upstream.git")
    toy.git("switch", "--create", "branch")
    toy.configure(repo=(tmp_path / "upstream.git").as_uri(), dvcs="git", project="other-name")
    toy.commit(costing(2))
    assert gate(capsys, "main", "HEAD")[0] == 1


def test_the_working_tree_is_judged_and_left_as_it_was(toy, capsys):
    toy.commit(costing(1))
    Path("toy/__init__.py").write_text("from .new import COST")
    Path("toy/new.py").write_text("COST = 2")
    before = toy.git("status", "--porcelain")
    status, shown = gate(capsys, "main")
    assert (status, "to the working tree" in shown) == (1, True)
    assert toy.git("status", "--porcelain") == before
    status, shown = gate(capsys, "main", "HEAD")
    assert (status, "`simcore gate main` judges" in shown) == (2, True)


def test_which_commits_the_names_stand_for(toy):
    fork = toy.commit(costing(2))
    improved = toy.commit(costing(1))
    toy.git("switch", "--create", "docs", fork)
    docs = toy.commit({"README": "Words."})
    Path("toy/__init__.py").unlink()
    Path("gate.json").touch()

    def choose(base, head=None, exact=False):
        return commits.choose(toy.folder, base, head, exact, [toy.folder / "gate.json"])

    for sides in (choose("main", "HEAD"), choose("main...HEAD"), choose("main...")):
        assert (sides.base, sides.head) == (fork, docs)
        assert "merge base" in sides.notes[0]
        assert "left out: `toy/__init__.py`." in sides.notes[1]
    assert choose("main", "HEAD", exact=True).base == choose("main..HEAD").base == improved
    edited = choose("main")
    assert toy.git("diff", "--name-status", docs, edited.head) == "D\ttoy/__init__.py"
    assert (edited.base, edited.head) == (fork, choose("main").head)


def test_paths_as_parameters_and_ignored_data_pass(toy, capsys):
    suite = """
import pathlib, tempfile, toy
HERE = pathlib.Path(__file__).parent
def track_loss(path, unused): return len(path.read_text())
FILES = [HERE / "rows.dat", HERE.parent / "data/more"]
track_loss.params = FILES, [toy.__file__, tempfile.TemporaryDirectory().name]
"""
    files = {".gitignore": ".asv\n*.dat\ndata/", "benchmarks/rows.dat": "1", "data/more": "22"}
    toy.commit(files | {"benchmarks/suite.py": suite})
    toy.commit({})
    status, shown = gate(capsys, "HEAD~", "HEAD")
    assert (status, shown.endswith(": 4 same\n")) == (0, True)


def test_a_suite_that_imports_its_checkout_does_not_hide_a_regression(toy, capsys):
    prelude = "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parents[1]))\n"
    toy.commit(costing(1) | {"benchmarks/__init__.py": prelude})
    toy.commit(costing(2) | {"benchmarks/__init__.py": prelude + "# edited"})
    assert gate(capsys, "HEAD~", "HEAD")[0] == 1


def test_asvs_own_complaints_reach_the_user(toy, capsys):
    toy.git("rm", "benchmarks/__init__.py")
    toy.commit(costing(1))
    toy.commit({})
    assert "No __init__.py file in 'benchmarks'" in gate(capsys, "HEAD~", "HEAD")[1]
    toy.configure(build_command=["python {nonsense}"])
    assert "{nonsense} not available" in gate(capsys, "HEAD~", "HEAD")[1]


def test_an_unknown_direction_exits_with_2_until_it_is_set(toy, capsys):
    toy.commit(
        costing(0.95) | {"benchmarks/suite.py": "import toy\ndef track_f1(): return toy.COST"}
    )
    toy.commit({"toy/__init__.py": "COST = 0.5"})
    status, shown = gate(capsys, "HEAD~", "HEAD")
    assert (status, "track_f1.higher_is_better = True" in shown) == (2, True)
    toy.configure(simcore={"benchmarks": {"f1": {"higher_is_better": True}}})
    Path("pull.md").write_text("<!--\nGate-skip: f1\n-->\n\nGate-skip: f2")
    status, shown = gate(capsys, "HEAD~", "HEAD", "--description", "pull.md")
    assert (status, "Ignored 1" in shown, "`f2` matches no case" in shown) == (1, True, True)


def release(index, version):
    """A wheel of `toydep` whose cost is its version."""
    with zipfile.ZipFile(index / f"toydep-{version}-py3-none-any.whl", "w") as wheel:
        info = f"toydep-{version}.dist-info"
        wheel.writestr("toydep.py", f"COST = {version}")
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toydep\nVersion: {version}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "toydep.py,,\n" + f"{info}/METADATA,,\n{info}/WHEEL,,")


def test_a_dependencys_release_is_blamed_only_on_a_branch_that_asks_for_it(
    toy, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    install = json.loads(Path("asv.conf.json").read_text())["install_command"]
    toy.configure(install_command=[*install, "python -m pip install -qU -r requirements.txt"])
    files = {"toy/__init__.py": "from toydep import COST", "requirements.txt": "toydep"}
    base = toy.commit(costing(1) | files)
    release(tmp_path, 1)
    assert gate(capsys, base, toy.commit({}))[0] == 0

    release(tmp_path, 2)
    assert gate(capsys, base, toy.commit({}))[0] == 0
    release(tmp_path, 3)
    status, shown = gate(capsys, base, toy.commit({"requirements.txt": "toydep>=3"}))
    assert (status, "`toydep` 2 → 3" in shown) == (1, True)
