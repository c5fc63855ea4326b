"""The Action's steps, against a local repository and a stand-in for GitHub's API."""

import json
import re
import runpy
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
SUITE = "import toy\ndef track_recall(): return toy.RECALL\n"
PULL = {"number": 7, "base": {"ref": "main"}, "head": {"repo": {"full_name": "owner/toy"}}}


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        page = int(self.path.rpartition("=")[2])
        self.reply(self.server.comments[100 * (page - 1) : 100 * page])

    def do_POST(self):
        assert self.path == "/repos/owner/toy/issues/7/comments"
        comments = self.server.comments
        comments.append({"id": len(comments), "user": {"type": "Bot"}} | self.sent())
        self.reply({})

    def do_PATCH(self):
        number = self.path.removeprefix("/repos/owner/toy/issues/comments/")
        self.server.comments[int(number)] |= self.sent()
        self.reply({})

    def sent(self):
        assert self.headers["Authorization"] == "Bearer made-up"
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def reply(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())


@pytest.fixture
def api():
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.comments = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def action(toy, api, tmp_path, monkeypatch):
    """Runs steps of the Action, and returns its outputs."""
    address = f"http://127.0.0.1:{api.server_port}"
    files = ("GITHUB_EVENT_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    variables = {name: tmp_path / name for name in files} | {
        "HOME": tmp_path,
        "RUNNER_TEMP": tmp_path,
        "GITHUB_API_URL": address,
        "GITHUB_SERVER_URL": address,
        "no_proxy": "127.0.0.1",
        "GITHUB_REPOSITORY": "owner/toy",
        "GITHUB_JOB": "gate",
        "TOKEN": "made-up",
        "MACHINE": "runner",
        "RESULTS_BRANCH": "asv-results",
    }
    toy.git("init", "--bare", "--initial-branch=main", tmp_path / "origin.git")
    toy.git("remote", "add", "origin", tmp_path / "origin.git")
    script = runpy.run_path(ROOT / "scripts/action.py")

    def run(mode, name, event, steps=("locate", "judge", "share")):
        for key, value in (variables | {"MODE": mode, "GITHUB_EVENT_NAME": name}).items():
            monkeypatch.setenv(key, str(value))
        variables["GITHUB_EVENT_PATH"].write_text(json.dumps(event))
        for step in steps:
            script[step]()
        return dict(re.findall("(.*?)=(.*)", variables["GITHUB_OUTPUT"].read_text()))

    return run


def test_a_pull_request_keeps_one_comment_and_a_fork_gets_none(toy, action, api):
    toy.commit({"toy/__init__.py": "RECALL = 0.95", "benchmarks/suite.py": SUITE})
    toy.git("push", "origin", "main")
    toy.commit({"toy/__init__.py": "RECALL = 0.9"})
    quoting = {"user": {"type": "User"}, "body": "<!-- simcore gate: gate -->"}
    api.comments += [quoting] * 120

    assert action("gate", "pull_request", {"pull_request": PULL})["status"] == "1"
    assert "quality fell" in api.comments[120]["body"]
    skipped = PULL | {"body": "Gate-skip: ("}
    assert action("gate", "pull_request", {"pull_request": skipped})["status"] == "2"
    assert ["No verdict" in each["body"] for each in api.comments[119:]] == [False, True]

    api.comments.clear()
    fork = PULL | {"head": {"repo": {"full_name": "other/toy"}}}
    action("gate", "pull_request", {"pull_request": fork}, ["share"])
    assert api.comments == []
    with pytest.raises(ValueError, match="not on pull_request_target"):
        action("gate", "pull_request_target", {"pull_request": fork})


def test_every_commit_of_a_push_is_measured_kept_and_published(toy, action, tmp_path, monkeypatch):
    before = toy.commit({"toy/__init__.py": "RECALL = 0.95", "benchmarks/suite.py": SUITE})
    pushed = [toy.commit({}), toy.commit({"toy/__init__.py": "RECALL = 0.9"})]
    toy.git("push", "origin", "main")
    outputs = action("history", "push", {"before": before})

    site = Path(outputs["folder"])
    assert outputs["status"] == "1"
    assert pushed[1][:7] in (site / "summary.md").read_text()
    assert all((site / name).is_file() for name in ("index.html", "steps.png", "asv/index.html"))
    kept = toy.git("ls-tree", "-r", "--name-only", "origin/asv-results")
    assert set(re.findall(r"runner/(\w{8})-", kept)) == {commit[:8] for commit in pushed}

    # The run for the first of these two pushes was dropped from the queue.
    later = [toy.commit({}), toy.commit({})]
    Path(tmp_path / "GITHUB_EVENT_PATH").write_text(json.dumps({"before": later[0]}))
    assert runpy.run_path(ROOT / "scripts/action.py")["unmeasured"](Path("results")) == later[::-1]


def test_the_light_install_has_all_that_the_gate_imports_and_no_numeric_stack():
    light = tomllib.loads((ROOT / "gate/pyproject.toml").read_text())["project"]["dependencies"]
    installed, waiting = {"simcore"}, list(map(Requirement, light))
    while waiting:
        need = waiting.pop()
        if not need.marker or need.marker.evaluate({"extra": ""}):
            installed.add(canonicalize_name(need.name))
            waiting += map(Requirement, requires(need.name) or [])
    absent = [
        module
        for module, packages in packages_distributions().items()
        if installed.isdisjoint(map(canonicalize_name, packages))
        and module not in sys.stdlib_module_names
    ]
    assert {"numpy", "scipy"} <= set(absent)
    modules = "simcore.cli.history, simcore.bench.gate.compare, simcore.bench.history.output"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import {modules}"
    subprocess.run([sys.executable, "-c", code + ", simcore.bench.history.confirm"], check=True)
