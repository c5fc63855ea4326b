import json

import pandas as pd
import pytest

from simcore import bench, strategies
from simcore.cli.main import main
from simcore.report import comparison
from simcore.report.comparison.sides import Side

# nbits: seconds and recall.
FRONT = {64: (1.0, 0.5), 128: (1.3, 0.7), 256: (1.9, 0.87), 512: (3.0, 0.95), 1024: (5.0, 0.99)}


def commit(default=512, slower=1.0, loss=0.0, swept=(64, 1024, 128), n=1000):
    def case(nbits):
        seconds, recall = FRONT[nbits]
        return seconds * slower, recall - loss, strategies.parse(f"lsh:nbits={nbits}").spec

    cases = {(f"lsh:nbits={nbits}", n): case(nbits) for nbits in swept}
    return cases | {("lsh", n): case(default), ("simd", n): (4, 1, "simd")}


@pytest.mark.parametrize(
    ("base", "head", "finding"),
    [
        (commit(), commit(slower=1.02), None),
        (commit(), commit(default=128), "only the default slid"),
        (commit(), commit(default=256), "only the default slid"),
        (commit(), commit(slower=1.3), "moved back, 1.3× slower at the same recall"),
        (commit(), commit(slower=0.5), "moved forward, 2× faster"),
        (commit(), commit(loss=0.02), "moved back"),
        (commit(), commit(default=128, slower=1.5), "moved back"),
        (commit(swept=()), commit(default=128, swept=()), "no sweep reaches"),
    ],
)
def test_a_front_that_moved_is_told_from_a_default_that_slid(project, base, head, finding):
    sides = comparison.sides.find(project.record(base), project.record(head))
    (found,), notes = comparison.compare(*sides)
    assert notes == []
    assert [finding in verdict.finding for verdict in found.verdicts] == [True] * bool(finding)


def test_the_command_on_a_branch_and_main(project, capsys):
    project.record(commit() | commit(n=500))
    project.git("checkout", "-qb", "shorter")
    project.record(commit(default=256))
    assert main(["compare", "main", "shorter", "--out", "out"]) == 0
    printed = capsys.readouterr().out
    assert "only the default slid along it (lsh recall 0.950 → 0.870, 1.58× faster)" in printed
    assert "Not compared: only main has top-10 on synthetic, 500 × 384" in printed
    assert "recall 0.950 → 0.870" in (project.folder / "out" / "comparison.svg").read_text()
    row = pd.read_csv("out/comparison.csv").set_index("case").loc["lsh"]
    assert (row.base_seconds, row.head_seconds) == (3, 1.9)

    for arguments, cause in [(["main", "main"], "the same"), (["main", "nope"], "no results are")]:
        assert main(["compare", *arguments]) == 2
        assert cause in capsys.readouterr().err


def test_two_folders_or_two_labels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    settings = {"strategies": "chunked", "repeats": 1}
    for label, out, size in (("a", "one", 50), ("b", "one", 50), ("c", "two", 60), ("d", "3", 60)):
        bench.run("synthetic", sizes=size, label=label, out=out, **settings)
    for arguments in (["a", "b", "--results", "one"], ["two", "3"]):
        assert main(["compare", *arguments]) == 0
        assert "recall" in capsys.readouterr().out
    assert main(["compare", "a", "two", "--results", "one"]) == 2
    assert "no job and size in common" in capsys.readouterr().err


def test_what_else_differs_is_said(results):
    other = results.assign(model="large", dim=768, machine="a laptop")
    found, _ = comparison.compare(Side("a", results.assign(model="small")), Side("b", other))
    said = ["model small → large", "dim 384 → 768", "machine a test machine → a laptop"]
    assert found[0].differences == said
    assert "; ".join(said) in comparison.fronts(found[0]).caption


@pytest.mark.parametrize("released", [False, True])
def test_a_gates_json(project, released, capsys):
    before, after = commit(), commit(slower=1.5)
    findings = [
        {
            "name": f"jobs.TopK.{method}{case!r}",
            "kind": kind,
            "unit": "seconds",
            "base": before[case][place],
            "head": after[case][place],
            "ratio": None if place else {"estimate": 1.5, "low": 1.4, "high": 1.6},
            "base_readings": [1] * 6,
            "head_readings": [1] * 6,
        }
        | ({} if released else {"workload": project.WORKLOAD})
        for case in before
        for place, (method, kind) in enumerate(
            [("time_job", "time"), ("track_recall_loss", "quality")]
        )
    ]
    other = findings[0] | {"name": "io.Read.time_open(PosixPath('a'))", "workload": None}
    outcome = {"format": 1, "base": "a" * 40, "head": "b" * 40, "findings": [*findings, other]}
    (project.folder / "gate.json").write_text(json.dumps(outcome))
    assert main(["compare", "gate.json"]) == 0
    printed = capsys.readouterr().out
    assert "lsh: the front moved back, 1.5× slower" in printed
    assert "Read.time_open(PosixPath('a'))" in printed

    chart = project.folder / "gate.png"
    assert not comparison.chart_gate(json.dumps(outcome | {"findings": [other]}), chart)
    assert comparison.chart_gate(json.dumps(outcome), chart) and chart.exists()
