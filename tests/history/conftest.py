import json
import subprocess

import pytest

from simcore.cli.main import main

COLUMNS = ["result", "params", "version"]


class Stored:
    """A repository of empty commits, and asv results for them that a test makes up."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        self.results = folder / "results"
        self.configure()
        self.git("init", "--quiet", "--initial-branch=main")
        self.commits = []

    def configure(self, **settings):
        config = {"version": 1, "repo": ".", "branches": ["main"], "simcore": settings}
        (self.folder / "asv.conf.json").write_text(json.dumps(config))

    def git(self, *arguments, feed=None):
        return subprocess.check_output(["git", *arguments], cwd=self.folder, text=True, input=feed)

    def commit(self, count, messages=None):
        texts = [(messages or {}).get(place, f"Commit {place}") for place in range(count)]
        header = "commit refs/heads/main\ncommitter t <t@example.invalid> 0 +0000"
        self.git(
            "fast-import", "--quiet", feed="".join(f"{header}\ndata <<E\n{t}\nE\n" for t in texts)
        )
        self.commits = self.git("rev-list", "--reverse", "main").split()

    def store(self, values, cpus=None, attributes=None, machine="m"):
        """`values` maps each benchmark to a value for each commit; ... is not measured."""
        count = len(next(iter(values.values())))
        if not self.commits:
            self.commit(count)
        listed = {
            name: {"name": name, "unit": "seconds" if "time_" in name else "unit", "version": "1"}
            | (attributes or {}).get(name, {})
            for name in values
        }
        (self.results / machine).mkdir(parents=True, exist_ok=True)
        (self.results / "benchmarks.json").write_text(json.dumps(listed | {"version": 2}))
        for place, commit in enumerate(self.commits[:count]):
            rows = {n: [[v[place]], [], "1"] for n, v in values.items() if v[place] is not ...}
            run = {
                "version": 2,
                "commit_hash": commit,
                # Dates are no guide to the order.
                "date": 1000 * (count - place),
                "params": {"machine": machine, "cpu": cpus[place] if cpus else "cpu"},
                "python": "3.11",
                "result_columns": COLUMNS,
                "results": rows,
            }
            if rows:
                (self.results / machine / f"{commit[:8]}-env.json").write_text(json.dumps(run))

    def history(self, *options):
        status = main(["history", str(self.results), *options])
        return status, self.capsys.readouterr().out


@pytest.fixture
def stored(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Stored(tmp_path, capsys)
