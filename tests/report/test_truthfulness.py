"""Nothing is dropped, merged or compared across sizes, data, models or machines unless said."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simcore import bench, report, strategies
from simcore.cli.main import main
from simcore.corpus import loading
from simcore.corpus.synthetic import synthetic
from simcore.report import selection
from simcore.report.notes import notes
from simcore.report.plots import bits, history

# Written by version 0.1.0.
RELEASED = Path(__file__).parent / "released"


def lsh(nbits):
    return strategies.parse(f"lsh:nbits={nbits}").spec


def test_each_commit_keeps_the_spec_that_it_ran(project):
    project.record({("lsh", 1000): (1, 0.95, lsh(512))})
    project.record({("lsh", 1000): (1, 0.51, lsh(128))})
    shown = selection.current(report.read(project.results))
    assert shown[["nbits", "recall"]].to_numpy().tolist() == [[512, 0.95], [128, 0.51]]
    _, recall = history.history(report.read(project.results)).panels
    assert [list(line.y) for line in recall.series] == [[0.95, 0.51]]


def test_a_spec_stored_as_written_is_not_expanded_or_merged(project):
    project.record({("lsh", 1000): (1, 0.51), ("lsh:nbits=512", 1000): (2, 0.95)})
    table = report.read(project.results)
    assert list(table.strategy) == list(table.label) == ["lsh", "lsh:nbits=512"]
    assert table.nbits.isna().tolist() == [True, False]
    assert "without their full spec" in "".join(notes(table))


@pytest.mark.parametrize("later_sizes", [(1000, 5000), (5000,)])
def test_history_shows_a_collapse_when_the_sizes_differ(project, later_sizes):
    project.record({("lsh", 1000): (1, 0.95)})
    for _ in range(2):
        project.record({("lsh", n): (1, 0.51) for n in later_sizes})
    plot = history.history(report.read(project.results))
    named = [line for line in plot.panels[1].series if line.label == "legend"]
    assert {value for line in named for value in line.y} == {0.95, 0.51}
    assert ("sizes changed" in plot.caption) == (1000 not in later_sizes)


def test_history_follows_the_main_branch_and_names_what_it_leaves_out(project):
    first = project.record({("lsh", 1000): (1, 0.95)}, date=5)
    project.git("checkout", "-qb", "idea")
    aside = project.record({("lsh", 1000): (1, 0.2)}, date=9)
    project.git("checkout", "-q", "main")
    # After a rebase, a later commit can have an earlier date.
    last = project.record({("lsh", 1000): (1, 0.94)}, date=1)

    table = report.read(project.results)
    assert [text for _, text in history.history(table).panels[0].x.ticks] == [first[:7], last[:7]]
    assert report.recommend(table)[0].picks[0].recall == 0.94
    assert len(table) == 3
    assert aside[:7] in "".join(notes(table))
    assert list(selection.current(report.read(project.results, branch="idea")).recall) == [0.2]


def test_the_terminal_says_which_commit_each_row_is_from(project, capsys):
    old = project.record({("lsh", 1000): (1, 0.95), ("simd", 1000): (2, 1)})
    new = project.record({("simd", 1000): (3, 1)})
    assert main(["report", str(project.results)]) == 0
    printed = capsys.readouterr().out
    rows = [line.split()[:2] for line in printed.splitlines() if line.startswith(("lsh", "simd"))]
    assert rows == [["lsh", old[:7]], ["simd", new[:7]]]
    assert "at an earlier commit" in printed


def test_machines_and_environments_get_their_own_headings(project):
    commit = project.record({("simd", 1000): (1, 1)})
    project.record({("simd", 1000): (2, 1)}, commit=commit, machine="laptop")
    project.record({("simd", 1000): (3, 1)}, commit=commit, machine="laptop", environment="py3.13")
    answers = report.recommend(report.read(project.results))
    assert len({answer.heading for answer in answers}) == 3


def test_released_asv_results_open_whole_even_after_a_run_on_other_data(tmp_path):
    folder = shutil.copytree(RELEASED / "asv", tmp_path / "asv")
    before = report.read(folder)
    assert len(before) == 50
    assert set(before.dataset) == {"synthetic"}
    assert before.recall.notna().all() and (before.threads == 2).all()

    listed = json.loads((folder / "benchmarks.json").read_text())
    for benchmark in listed.values():
        if isinstance(benchmark, dict) and "workload" in benchmark:
            benchmark["version"] = "other"
            benchmark["workload"] |= {"dataset": "mine.npy", "dim": 16}
    (folder / "benchmarks.json").write_text(json.dumps(listed))
    pd.testing.assert_frame_equal(report.read(folder), before)


def test_results_of_an_unknown_version_are_kept_apart(project):
    project.record({("simd", 1000): (1, 1)}, version="before")
    project.record({("simd", 1000): (2, 1)})
    table = report.read(project.results).dropna(subset="seconds")
    assert [name.split()[0] for name in table.dataset] == ["unrecorded", "synthetic"]


def test_released_records_open_whole():
    table = report.read(RELEASED / "bench")
    # The second and third runs were on other data of the same name.
    assert len(table) == len(list((RELEASED / "bench" / "records").iterdir())) == 4
    assert sorted(map(len, selection.workloads(table))) == [1, 1, 2]
    assert len({answer.heading for answer in report.recommend(table)}) == 3


def test_two_models_in_one_folder_are_both_shown_and_named(tmp_path, monkeypatch, capsys):
    def embed(texts, model, **_):
        return synthetic(len(texts), 16, seed=len(model))

    monkeypatch.setattr(loading, "embed", embed)
    monkeypatch.setattr(loading, "full_name", str)
    (tmp_path / "texts.txt").write_text("".join(f"text {number}\n" for number in range(50)))
    settings = {"strategies": "chunked", "repeats": 1, "out": tmp_path}
    for models in ("small", ["a/larger", "third one"]):
        bench.run(tmp_path / "texts.txt", model=models, **settings)
    assert main(["report", str(tmp_path)]) == 0
    for output in (capsys.readouterr().out, (tmp_path / "report.html").read_text()):
        assert "texts.txt by small" in output and "texts.txt by a/larger" in output
    assert list(pd.read_csv(tmp_path / "summary.csv").model) == ["small", "a/larger", "third one"]


def test_the_exact_baseline_of_the_bits_chart_is_of_the_same_size(results_of):
    swept = [(f"lsh:nbits={nbits}", 1, 0.9, {"n": 8000}) for nbits in (32, 64, 128, 256)]
    larger = [("lsh:nbits=256", 1, 0.9), ("simd", 2, 1)]
    table = results_of(*swept, *larger, ("simd", 0.4, 1, {"n": 8000}))
    (plot,) = report.bits.plots(table).values()
    rule = plot.panels[1].series[-1]
    assert "8,000" in plot.subtitle
    np.testing.assert_allclose(rule.y, 0.1)
    assert "No exact search" in bits.bits(results_of(*swept)).caption


def test_the_report_names_the_commit_that_lost_recall(project, capsys):
    commits = [project.record({("lsh", 1000): (1, recall)}) for recall in (0.95, 0.95, 0.85, 0.85)]
    assert main(["report", ".", "--out", "out"]) == 0
    for output in (capsys.readouterr().out, Path("out/report.html").read_text()):
        assert f"since {commits[2][:7]} Change 3: " in output and "0.950 → 0.850" in output
