"""The steps of action.yml: `python scripts/action.py locate|judge|share`.

Inputs come as environment variables, beside those that GitHub sets. Only `share` has the token.
"""

import base64
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from asv.config import Config
from asv.machine import Machine

from simcore.bench import asv_store
from simcore.bench.gate.commits import git

# On these events, a fork's code would run with the repository's secrets.
UNSAFE_EVENTS = ("pull_request_target", "workflow_run", "issue_comment")
# GitHub drops a queued run when a newer one comes, so a run also makes up for those before it.
MOST_MISSED = 20
LONGEST_COMMENT = 65_000
BOT = ("github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com")
env = os.environ


def event():
    return json.loads(Path(env["GITHUB_EVENT_PATH"]).read_text(encoding="utf-8"))


def folder():
    return Path(env["RUNNER_TEMP"], "simcore-output")


def append(variable, text):
    with Path(env[variable]).open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def run(module, *arguments):
    # -P keeps the project's own files from standing in for the tool.
    return subprocess.call([sys.executable, "-P", "-m", module, *map(str, arguments)])


def locate():
    if env["MODE"] not in ("gate", "history"):
        raise ValueError(f"mode is {env['MODE']!r}; choose gate or history")
    if env["GITHUB_EVENT_NAME"] in UNSAFE_EVENTS:
        raise ValueError(
            f"this runs the code that it measures, so not on {env['GITHUB_EVENT_NAME']}"
        )
    if env["MODE"] == "history" and "pull_request" in event():
        raise ValueError("history records a branch, so run it on push")
    shutil.rmtree(folder(), ignore_errors=True)
    folder().mkdir()
    append("GITHUB_OUTPUT", f"environments={Path(Config.load().env_dir).resolve()}")
    append("GITHUB_OUTPUT", f"folder={folder()}")


def judge():
    summary = folder() / "summary.md"
    options = ["--markdown", summary, *shlex.split(env.get("ARGUMENTS", ""))]
    status = gate(options) if env["MODE"] == "gate" else history(options)
    if not summary.exists():
        # Or the comment would go on showing an earlier run's verdict.
        summary.write_text("### No verdict\n\nNothing could be measured; the job's log says why.\n")
    append("GITHUB_STEP_SUMMARY", summary.read_text(encoding="utf-8"))
    append("GITHUB_OUTPUT", f"status={status if status in (0, 1) else 2}")


def gate(options):
    facts = event()
    if pull := facts.get("pull_request"):
        # The merge base with this is right whether the merge or the branch was checked out.
        base, text = f"origin/{pull['base']['ref']}", pull.get("body") or ""
    else:
        base, text = facts.get("merge_group", {}).get("base_sha") or pushed_onto(), ""
    description = Path(env["RUNNER_TEMP"], "simcore-description.md")
    description.write_text(text, encoding="utf-8")
    files = ["--description", description, "--json", folder() / "gate.json"]
    return run("simcore", "gate", base, "HEAD", *files, *options)


def pushed_onto():
    """The commit that a push started from; HEAD's parent if there is none to be had."""
    before = event().get("before")
    return (before and git(Path(), "merge-base", before, "HEAD")) or "HEAD~"


def history(options):
    results, branch = Path(Config.load().results_dir).resolve(), env["RESULTS_BRANCH"]
    if git(Path(), "rev-parse", "--verify", f"origin/{branch}"):
        git(Path(), "worktree", "add", "-B", branch, str(results), f"origin/{branch}", check=True)
    else:
        git(Path(), "worktree", "add", "--detach", "--no-checkout", str(results), check=True)
        git(results, "symbolic-ref", "HEAD", f"refs/heads/{branch}", check=True)

    # asv's site draws a line for each value of these, so only the CPU may follow the runner.
    own, machine = Machine.get_defaults(), ["--machine", env["MACHINE"]]
    facts = {"os": "Ubuntu", "arch": own["arch"], "cpu": own["cpu"], "num_cpu": "any", "ram": "any"}
    run("asv", "machine", *machine, *(f"--{name}={value}" for name, value in facts.items()))
    failed = 0
    if commits := unmeasured(results):
        listing = Path(env["RUNNER_TEMP"], "simcore-commits.txt")
        listing.write_text("\n".join(commits))
        failed = run("asv", "run", f"HASHFILE:{listing}", *machine, "--show-stderr")

    site = folder()
    status = run(
        "simcore", "history", results, "--confirm", "--chart", site / "steps.png", *options
    )
    unpublished = run("simcore", "report", results, "--out", site)
    unpublished |= run("asv", "publish", "--no-pull", "--html-dir", site / "asv")
    if (site / "report.html").exists():
        shutil.copy(site / "report.html", site / "index.html")
    if failed or unpublished:
        print(f"::error::{'A build or a benchmark' if failed else 'The report'} failed; see above")
    return status or 2 * bool(failed or unpublished)


def unmeasured(results):
    """Newest first: this push's commits, and those since the last one that was measured."""
    runs = asv_store.runs(results) if asv_store.holds_results(results) else []
    measured = {each.commit for each in runs if each.machine == env["MACHINE"]}
    branch = git(Path(), "rev-list", "--first-parent", "HEAD", check=True).split()
    pushed = (git(Path(), "rev-list", "--first-parent", f"{pushed_onto()}..HEAD") or "").split()
    missed = itertools.takewhile(lambda commit: commit not in measured, branch)
    wanted = [*pushed, *itertools.islice(missed, len(pushed) + MOST_MISSED if measured else 1)]
    return [commit for commit in dict.fromkeys(wanted) if commit not in measured]


def share():
    if env["MODE"] == "history":
        keep_results()
    elif pull := event().get("pull_request"):
        comment(pull)


def keep_results():
    results, branch = Path(Config.load().results_dir).resolve(), env["RESULTS_BRANCH"]
    if git(results, "symbolic-ref", "--short", "HEAD") != branch:
        raise ValueError(f"{results} is not a checkout of {branch}, so there is nothing to keep")
    git(results, "add", "--all", check=True)
    if not git(results, "status", "--porcelain"):
        return
    identity = ["-c", f"user.name={BOT[0]}", "-c", f"user.email={BOT[1]}"]
    message = f"Record {git(Path(), 'rev-parse', '--short', 'HEAD')}"
    git(results, *identity, "commit", "--no-verify", "--message", message, check=True)
    secret = base64.b64encode(f"x-access-token:{env['TOKEN']}".encode()).decode()
    # In variables the token reaches no file. The empty header drops one that checkout left.
    settings = {"GIT_CONFIG_COUNT": "2"}
    for number, header in enumerate(("", f"Authorization: basic {secret}")):
        settings[f"GIT_CONFIG_KEY_{number}"] = f"http.{env['GITHUB_SERVER_URL']}/.extraheader"
        settings[f"GIT_CONFIG_VALUE_{number}"] = header
    git(results, "push", "--no-verify", "origin", branch, check=True, **settings)


def comment(pull):
    """Post the summary, or put it in the place of this job's earlier one."""
    if (pull["head"].get("repo") or {}).get("full_name") != env["GITHUB_REPOSITORY"]:
        print("::notice::A fork's token cannot comment; the result is in the job summary")
        return
    marker = f"<!-- simcore gate: {env['GITHUB_JOB']} -->"
    text = (folder() / "summary.md").read_text(encoding="utf-8")
    if len(text) > LONGEST_COMMENT:
        text = text[:LONGEST_COMMENT].rpartition("\n")[0] + "\n\nThe job summary has the rest."
    body, thread = {"body": f"{marker}\n{text}"}, f"issues/{pull['number']}/comments"
    try:
        pages = (github("GET", f"{thread}?per_page=100&page={n}") for n in itertools.count(1))
        for earlier in itertools.chain.from_iterable(itertools.takewhile(bool, pages)):
            if earlier["user"]["type"] == "Bot" and earlier["body"].startswith(marker):
                github("PATCH", f"issues/comments/{earlier['id']}", body)
                return
        github("POST", thread, body)
    except urllib.error.URLError as error:
        # The verdict must not depend on the comment.
        print(f"::warning::Could not comment ({error}); the job needs `pull-requests: write`")


def github(method, path, body=None):
    request = urllib.request.Request(
        f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/{path}",
        data=body and json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {env['TOKEN']}", "Content-Type": "application/json"},
        method=method,
    )
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)


if __name__ == "__main__":
    try:
        {"locate": locate, "judge": judge, "share": share}[sys.argv[1]]()
    except ValueError as error:
        sys.exit(f"::error::{error}")
