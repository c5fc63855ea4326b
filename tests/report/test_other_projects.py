import json

from simcore import report
from simcore.cli.main import main


def test_any_asv_project_gets_time_memory_and_history_charts(project, capsys):
    listed = {"io.Read.time_open": {"unit": "seconds"}, "io.track_lines": {"unit": "lines"}}
    (project.results / "benchmarks.json").write_text(json.dumps(listed | {"version": 2}))
    for seconds in (2e-6, 2e-6, 3e-6):
        commit = project.record({("simd", 1): (1, 1)})
        (path,) = project.results.glob(f"*/{commit[:8]}*")
        results = {
            "io.Read.time_open": [[seconds, None], [["PosixPath('a')", "<object>"]], "v"],
            # No longer listed, so only its name says what it measures.
            "io.Read.peakmem_open": [[5e6], [], "v"],
            "io.track_lines": [[-7], []],
        }
        path.write_text(json.dumps(json.loads(path.read_text()) | {"results": results}))

    assert main(["report", ".", "--out", "out"]) == 0
    printed = capsys.readouterr().out
    for expected in ("3 µs", "5.0", "-7 lines", "error: Read.time_open(<object>)"):
        assert expected in printed
    assert {path.stem for path in project.folder.glob("out/*.png")} == {
        "times",
        "memory",
        "history",
    }
    (plot,) = report.history.plots(report.read(".")).values()
    (slower,) = plot.panels[0].series
    assert (slower.name, list(slower.y)) == ("Read.time_open(PosixPath('a'))", [1, 1, 1.5])
