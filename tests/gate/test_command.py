"""`simcore gate` from the command line, with asv really building and running.

The toy's "times" come from a clock of its own, so no test depends on the machine's speed.
"""

import json
from pathlib import Path

import pytest

from simcore.cli.main import main

SUITE = """
import toy

def tracked(name, unit):
    def track():
        return eval(toy.VALUES[name])
    track.__name__, track.unit = f"track_{name}", unit
    return track

for name, unit in dict(
    recall="share", gained_recall="share", miss_rate="share", loss="1 + % lost", memory="bytes",
    small_memory="bytes", breaks="x", fixed="x", silenced="x", never="x", reversioned="x",
).items():
    globals()[f"track_{name}"] = tracked(name, unit)
track_reversioned.version = toy.VALUES["reversioned"]

class Work:
    params = ["steady", "slowed"]
    number, warmup_time, now = 1, 0, 0.0
    higher_is_better, tolerance = True, 0.5  # For tracked values only.

    def setup_cache(self):
        return "cached"

    def timer(self):
        return self.now

    def time_it(self, cached, name):
        assert cached == "cached"
        self.now += toy.VALUES[name]
"""
NAN = "float('nan')"
CHANGES = {
    "recall": ("0.99", "0.98", "worse"),
    "gained_recall": ("0.43", "0.63", "better"),
    "miss_rate": ("0.2", "0.1", "better"),
    "loss": ("2.0", "3.0", "worse"),
    "memory": ("100e6", "130e6", "worse"),
    "small_memory": ("1e6", "2e6", "same"),
    "breaks": ("1", "1 / 0", "failed"),
    "fixed": ("1 / 0", "1", "broken on base"),
    "silenced": ("1", NAN, "turned NaN"),
    "never": (NAN, NAN, "skipped"),
    "reversioned": ("1", "2", "workload changed"),
}
ONE_VALUE = "import toy\ndef track_value(): return toy.VALUE\n"


def run_gate(base, head, *options):
    status = main(["gate", base, head, "--json", "gate.json", *options])
    findings = json.loads(Path("gate.json").read_text())["findings"]
    return status, {finding["name"].removeprefix("suite."): finding for finding in findings}


def test_each_kind_of_change_gets_its_verdict(toy, capsys):
    def commit(side, slowed, extra):
        values = {name: change[side] for name, change in CHANGES.items()}
        package = f"VALUES = {values | {'steady': 1.0, 'slowed': slowed}}"
        return toy.commit({"toy/__init__.py": package, "benchmarks/suite.py": SUITE + extra})

    base = commit(0, 1.0, "def track_dropped(): return 1")
    head = commit(1, 1.1, "def track_added(): return 1")
    status, found = run_gate(base, head, "--markdown", "gate.md")

    assert status == 1
    assert {name: finding["verdict"] for name, finding in found.items()} == {
        **{f"track_{name}": change[2] for name, change in CHANGES.items()},
        "track_dropped": "vanished",
        "track_added": "new",
        "Work.time_it('steady')": "same",
        "Work.time_it('slowed')": "worse",
    }
    assert found["Work.time_it('slowed')"]["ratio"]["estimate"] == pytest.approx(1.1)
    assert (found["track_loss"]["base"], found["track_loss"]["head"]) == (0.99, 0.98)
    assert "ZeroDivisionError" in found["track_breaks"]["detail"]
    assert "| **slower** | `suite.Work.time_it('slowed')` |" in Path("gate.md").read_text()
    assert "Regression from" in capsys.readouterr().out

    harmless = ["-b", "recall|fixed|added|dropped", "--skip", "dropped"]
    assert run_gate(base, head, *harmless)[0] == 1
    assert run_gate(base, head, *harmless, "--recall-tolerance", "0.02")[0] == 0


def test_a_blamed_case_comes_with_the_counts_and_functions_that_grew(toy, capsys):
    package = "import time\nSTEPS = {}\ndef planted(): time.sleep({})\ndef work(): planted()\n"
    suite = """
import toy
class Work:
    number, warmup_time, repeat, now = 1, 0, 1, 0.0
    def timer(self): return self.now
    def time_it(self):
        self.now += toy.STEPS
        toy.work()
    def track_steps(self): return toy.STEPS
    track_steps.higher_is_better = False
"""
    base = toy.commit({"toy/__init__.py": package.format(1, 0), "benchmarks/suite.py": suite})
    head = toy.commit({"toy/__init__.py": package.format(2, 0.03)})
    steps, function, *_ = run_gate(base, head, "-b", "time_it")[1]["Work.time_it"]["causes"]
    assert steps == "steps rose from 1 to 2 (+100.0%)"
    assert function.endswith(
        "in planted ({env}/installed/toy/__init__.py:3); called from work < time_it"
    )
    assert function in capsys.readouterr().out


def test_an_edit_to_a_benchmark_is_not_taken_for_a_regression(toy):
    suite = "SIZE = {}\ndef track_value(): return SIZE\n"
    base = toy.commit({"benchmarks/suite.py": suite.format(1)})
    head = toy.commit({"benchmarks/suite.py": suite.format(2)})
    status, found = run_gate(base, head)
    assert (status, found["track_value"]["base"], found["track_value"]["head"]) == (0, 2, 2)


def test_base_runs_its_own_suite_when_heads_does_not_import_there(toy):
    suite = "from toy import {} as value\ndef track_loss(): return value\n"
    base = toy.commit({"toy/__init__.py": "old = 1", "benchmarks/suite.py": suite.format("old")})
    head = toy.commit({"toy/__init__.py": "new = 2", "benchmarks/suite.py": suite.format("new")})
    status, found = run_gate(base, head)
    assert (status, found["track_loss"]["verdict"]) == (1, "worse")


@pytest.mark.parametrize(("fault", "status"), [("import nowhere", 1), ("syntax error", 2)])
def test_a_broken_head_never_passes_and_its_fix_does(toy, fault, status):
    good = toy.commit({"toy/__init__.py": "VALUE = 1", "benchmarks/suite.py": ONE_VALUE})
    bad = toy.commit({"toy/__init__.py": fault})
    # asv itself would fall back on this working tip of the branch.
    toy.commit({"toy/__init__.py": "VALUE = 1"})
    assert main(["gate", good, bad]) == status
    passed, found = run_gate(bad, "main")
    assert (passed, found["track_value"]["verdict"]) == (0, "broken on base")


def test_each_commit_gets_its_own_numba_cache(toy):
    files = {
        "toy/__init__.py": "import numba\nfrom .helper import cost\n"
        "@numba.njit(cache=True)\ndef outer(): return cost()\n",
        "benchmarks/suite.py": "import toy\ndef track_cost(): return toy.outer()\n",
    }
    helper = "import numba\n@numba.njit\ndef cost(): return {}\n"
    base = toy.commit(files | {"toy/helper.py": helper.format(1)})
    head = toy.commit({"toy/helper.py": helper.format(2)})
    status, found = run_gate(base, head, "--other-tolerance", "2")
    assert (status, found["track_cost"]["base"], found["track_cost"]["head"]) == (0, 1, 2)
    caches = toy.folder.glob(".asv/env/gate/*/*/numba-cache/*/*/*.nbi")
    assert {cache.parents[1].name for cache in caches} == {base, head}


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["nowhere", "main"], "git fetch origin"),
        (["main", "main", "-b", "("], "not a regular expression"),
        (["main", "main", "--time-tolerance=-1"], "must be 0 or more"),
        (["main", "main", "--json", "absent/gate.json"], "absent"),
        (["main", "main", "--config", "absent.json"], "not found"),
        (["main", "main", "-E", "existing"], "environment that it can create"),
        (["main~", "main", "-b", "matches nothing"], "nothing was measured"),
        (["main", "HEAD"], "the same commit"),
        (["main"], "the working tree is the same"),
        (["main", "main~"], "add --exact"),
    ],
)
def test_what_cannot_be_measured_exits_with_2_and_a_reason(toy, capsys, arguments, advice):
    toy.commit({})
    assert main(["gate", *arguments]) == 2
    assert advice in capsys.readouterr().err.splitlines()[-1]


def test_a_shallow_clone_is_told_how_to_deepen(toy, tmp_path, capsys):
    toy.commit({})
    toy.git("clone", "--depth=1", toy.folder.as_uri(), tmp_path / "shallow")
    assert main(["gate", "HEAD~", "HEAD", "--config", f"{tmp_path}/shallow/asv.conf.json"]) == 2
    assert "git fetch --unshallow" in capsys.readouterr().err
