"""The suites under plain asv, and the reader of what it stores. scripts/check-suites runs all."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from simcore import strategies
from simcore.bench import asv_results, asv_store, machine
from simcore.corpus.synthetic import synthetic

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
# One neighbor in a hundred becomes a copy of the next.
FAULT = """
import simcore

def _top_k(*arguments, right=simcore.top_k, **options):
    answer = right(*arguments, **options)
    answer.ids[::10, 0] = answer.ids[::10, 1]
    return answer

simcore.top_k = _top_k
"""
NEW_DEFAULT = """
def parse(spec, released=parse):
    return released("lsh:nbits=24" if spec == "lsh" else spec)
"""


@pytest.fixture
def asv(toy, tmp_path, monkeypatch):
    """Runs asv on a copy of the suites, in this environment."""
    shutil.copytree(BENCHMARKS, "benchmarks", dirs_exist_ok=True)
    # It pays off over hundreds of cases, not a few.
    Path("benchmarks/preload.py").unlink()
    machine = {"version": 1, "test": {"machine": "test"}}
    (tmp_path / ".asv-machine.json").write_text(json.dumps(machine))
    monkeypatch.setenv("SIMCORE_PROFILE", "smoke")

    def run(*arguments):
        command = [sys.executable, "-m", "asv", *arguments]
        variables = os.environ | {"HOME": str(tmp_path)}
        return subprocess.run(command, env=variables, capture_output=True, text=True).stdout

    return run


def record(asv, commit, cases):
    return asv("run", "--python=same", "--quick", "-b", cases, "--set-commit-hash", commit)


def versions(asv):
    record(asv, "HEAD", "just-discover")
    listed = json.loads(Path("results/benchmarks.json").read_text())
    return {name: each["version"] for name, each in listed.items() if name != "version"}


def stored_conditions():
    (path,) = Path("results/test").glob("*-*.json")
    run = json.loads(path.read_text())
    column = run["result_columns"].index("stats_number")
    rows = [row for name, row in run["results"].items() if name.endswith("track_conditions")]
    return [each for row in rows for each in row[column] if each]


def edit(name, old, new):
    path = Path("benchmarks", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    shutil.rmtree("benchmarks/__pycache__", ignore_errors=True)


def test_every_strategy_is_in_the_suites_with_each_of_its_jobs():
    listed = runpy.run_path(BENCHMARKS / "profiles.py")["STRATEGIES"]
    for name, kind in strategies.registry().items():
        if kind.__module__.startswith("simcore."):
            assert name in listed, f"add {name} to STRATEGIES in benchmarks/profiles.py"
            # The matrix of a hashing strategy is an estimate, which has a suite of its own.
            jobs = set(kind.jobs) - (set() if kind.exact or name == "auto" else {"matrix"})
            assert set(listed[name][1]) == jobs, name


def test_a_version_follows_the_workload_and_not_the_source_text(asv):
    def changed_by(*change):
        before = versions(asv)
        edit(*change)
        return {name for name, version in versions(asv).items() if version != before[name]}

    assert changed_by("suite.py", "before every sample", "often") == set()
    assert "jobs.TopK.time_job" in changed_by("workloads.py", "SEED = 0", "SEED = 1")
    rescored = changed_by("workloads.py", "SCORED_ROWS = 1_000", "SCORED_ROWS = 900")
    assert "jobs.TopK.track_recall_loss" in rescored
    assert "jobs.TopK.time_job" not in rescored


def test_plain_asv_calls_a_loss_of_recall_worse_and_the_reader_agrees(asv, toy):
    cases = r"jobs.TopK.*'(lsh|chunked)'|threads"
    base = toy.commit({})
    record(asv, base, cases)
    head = toy.commit({"benchmarks/__init__.py": FAULT})
    record(asv, head, cases)

    lines = asv("compare", base, head).splitlines()
    marks = {line.split("|")[5].strip(): line[2] for line in lines if "recall" in line}
    assert marks["jobs.TopK.track_recall_loss('lsh', 300)"] == "+"
    assert marks["jobs.TopK.track_recall_loss('chunked', 300)"] == "!"

    assert asv_store.holds_results(Path("results"))
    rows = asv_results.read(Path("results")).set_index(["family", "commit"])
    assert len(rows) == 4
    assert rows.recall["lsh", base] - rows.recall["lsh", head] == pytest.approx(0.01, abs=0.001)
    assert rows.status["chunked", head] == "error"
    right = rows.loc["chunked", base]
    assert (right.strategy, right.recall) == (strategies.parse("chunked").spec, 1)
    assert (right.dataset, right.job, right.n, right.k) == ("synthetic", "top-k", 300, 10)
    assert min(right.seconds, right.peak_mb, right.threads) > 0


def test_a_run_on_the_users_vectors_is_stored_beside_the_synthetic_one(asv, toy, monkeypatch):
    cases = r"jobs.TopK.track_(recall_loss|conditions)\('chunked'"
    record(asv, "HEAD", cases)
    np.save("my-own.npy", synthetic(120, dim=16))
    monkeypatch.setenv("SIMCORE_DATA", "my-own.npy")
    record(asv, "HEAD", cases)

    plain, own = sorted(stored_conditions(), key=lambda each: -each["workload"]["dim"])
    assert (plain["workload"]["dataset"], own["workload"]["dataset"]) == ("synthetic", "my-own.npy")
    assert plain["data"] != own["data"]
    (run,) = asv_store.runs(Path("results"))
    recalls = [each for each in run.readings if "recall" in each.name and each.value]
    assert sorted(each.params[1] for each in recalls) == ["120", "300"]
    described = asv_store.benchmarks(Path("results"))[max(each.benchmark for each in recalls)]
    assert described["workloads"].keys() == {each.version for each in recalls}


def test_the_edited_checkout_is_measured_and_its_defaults_are_stored(asv, toy):
    shutil.copytree(
        BENCHMARKS.parent / "simcore", "simcore", ignore=shutil.ignore_patterns("__pycache__")
    )
    with Path("simcore/strategies/__init__.py").open("a") as source:
        source.write(NEW_DEFAULT)
    record(asv, "HEAD", r"jobs.TopK.track_conditions\('lsh'")
    (conditions,) = stored_conditions()
    assert conditions["spec"] == strategies.parse("lsh:nbits=24").spec
    assert conditions["cpu"] == machine.cpu_name()
    # asv's own commands must bear what is stored.
    assert "nbits=24" in asv("show", "HEAD", "--details")
    asv("publish")
    assert Path("html/regressions.json").is_file()


def test_sizes_and_bits_can_be_chosen(monkeypatch):
    def profile(sizes, nbits=""):
        monkeypatch.setenv("SIMCORE_SIZES", sizes)
        monkeypatch.setenv("SIMCORE_NBITS", nbits)
        return runpy.run_path(BENCHMARKS / "profiles.py")["PROFILE"]

    chosen = profile("2000000, 500", "96/48")
    assert (chosen.sizes["tuned"], chosen.sizes["python"]) == ((500, 2_000_000), (500,))
    assert (chosen.nbits, chosen.largest_matrix) == ((48, 96), 500)
    for mistake in ("10,000", "1e4", "-5"):
        with pytest.raises(ValueError, match="SIMCORE_SIZES"):
            profile(mistake)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "not JSON"), ('{"version": 1}', "asv update"), ('{"version": 2}', "no results")],
)
def test_a_folder_that_cannot_be_read_names_the_cause(tmp_path, content, cause):
    assert not asv_store.holds_results(tmp_path)
    (tmp_path / "benchmarks.json").write_text(content)
    with pytest.raises(ValueError, match=cause):
        asv_results.read(tmp_path)
