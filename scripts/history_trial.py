"""Try `simcore history` on real measurements, in a scratch clone.

    python scripts/history_trial.py /tmp/history simcore       # 20 commits with planted changes
    python scripts/history_trial.py /tmp/history-toy toy       # the same in a pure Python project
    python scripts/history_trial.py /tmp/history shuffle /tmp/trial/unchanged-*.json

`shuffle` deals the readings of unchanged gate runs out to those 20 commits, and counts alarms.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

from gate_trial import MISS, REPOSITORY, git, spin, unchanged_readings, wrap_top_k

from simcore.bench.history.changes import State, review
from simcore.cli.main import main as simcore

COMMITS = 20
CASES = r"^control|jobs\.TopK\.(time_control|(time_job|track_recall_loss)\('(half|simd|lsh)')"
SLOWER, LOSS, DRIFT, LOADED = 4, 6, range(8, 13), range(15, 18)
TOY_CONFIG = {
    "version": 1,
    "repo": ".",
    "branches": ["main"],
    "results_dir": ".asv/results",
    "environment_type": "virtualenv",
    "launch_method": "forkserver",
}
TOY_SUITE = """
version, rounds, repeat, number, warmup_time = "1", 6, 4, 1, 0.005
def time_control(): sum(n * n for n in range(100_000))
def time_add(): sum(n + 3 for n in range(int(100_000 * {slower})))
def time_count(): sum(1 for n in range(int(100_000 * {drift})) if n & 1)
def time_largest(): max(n % 7 for n in range(100_000))
def track_recall(): return {recall}
"""


def plant_in_simcore(clone, slower, drift, lossy):
    if not clone.exists():
        git(REPOSITORY, "clone", "--quiet", ".", clone)
        git(clone, "switch", "--quiet", "-C", "main")
    after = spin(f"dict(simd={slower}, half={drift}).get(options['strategy'], 1)")
    if lossy:
        after += f"\n    if options['strategy'] == 'lsh': {MISS}"
    git(clone, "restore", f"--source={git(REPOSITORY, 'rev-parse', 'HEAD')}", "simcore/api.py")
    wrap_top_k(clone, after=after)


def plant_in_toy(clone, slower, drift, lossy):
    if not clone.exists():
        git(clone.parent, "init", "--quiet", "--initial-branch=main", clone)
        (clone / "asv.conf.json").write_text(json.dumps(TOY_CONFIG))
        (clone / "benchmarks").mkdir()
        (clone / "benchmarks/__init__.py").touch()
    suite = TOY_SUITE.format(slower=slower, drift=drift, recall=0.94 if lossy else 0.95)
    (clone / "benchmarks/suite.py").write_text(suite)


def make_commits(clone, plant):
    subjects = {SLOWER: "Slow one case by 10%", LOSS: "Lose 0.01 of recall"}
    subjects |= dict.fromkeys(DRIFT, "Slow another by 2%")
    for place in range(COMMITS):
        plant(
            clone, 1.1 ** (place >= SLOWER), 1.02 ** sum(place >= p for p in DRIFT), place >= LOSS
        )
        git(clone, "add", "--all")
        git(
            clone, "commit", "--quiet", "--allow-empty", "-m", subjects.get(place, "Change nothing")
        )


def hashes(clone):
    return git(clone, "rev-list", "--reverse", f"--max-count={COMMITS}", "main").split()


@contextlib.contextmanager
def busy(processes):
    loops = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(processes)]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()


def record(clone, plant, cases):
    if not clone.exists():
        make_commits(clone, plant)
    variables = os.environ | {"SIMCORE_PROFILE": "ci", "HOME": str(clone.parent)}

    def asv(*arguments):
        subprocess.run(
            [sys.executable, "-m", "asv", *arguments], cwd=clone, env=variables, check=True
        )

    asv("machine", "--yes")
    for place, commit in enumerate(hashes(clone)):
        if not any(clone.glob(f".asv/results/*/{commit[:8]}*")):
            git(clone, "switch", "--quiet", "--detach", commit)
            with busy(os.cpu_count() if place in LOADED else 0):
                asv("run", "--python=same", "--set-commit-hash", commit, "--bench", cases)
    simcore(["history", str(clone / ".asv/results"), "--chart", str(clone.parent / "steps.png")])


def shuffle(clone, outcomes, shuffles):
    pools = {
        name: [each for pair in pairs for each in pair]
        for name, pairs in unchanged_readings(outcomes).items()
        if 2 * len(pairs) >= COMMITS
    }
    results = clone / ".asv/shuffled"
    (results / "machine").mkdir(parents=True, exist_ok=True)
    listed = {name: {"name": name, "unit": "seconds"} for name in pools}
    (results / "benchmarks.json").write_text(json.dumps(listed | {"version": 2}))
    shared = {"version": 2, "date": 0, "params": {"machine": "machine"}, "python": ""}
    rng, seen, commits = random.Random(0), Counter(), hashes(clone)
    for _ in range(shuffles):
        dealt = {name: rng.sample(pool, COMMITS) for name, pool in pools.items()}
        for place, commit in enumerate(commits):
            rows = {name: [[values[place]]] for name, values in dealt.items()}
            run = shared | {"commit_hash": commit, "result_columns": ["result"], "results": rows}
            (results / "machine" / f"{commit}.json").write_text(json.dumps(run))
        seen.update({change.state for change in review(results).changes})
    print(f"{len(pools)} timed cases, {shuffles} shuffles: {seen[State.STANDING]} alarms")
    for state, count in seen.items():
        print(f"    {count} with a change that is {state}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("trial", choices=("simcore", "toy", "shuffle"))
    parser.add_argument("outcomes", type=Path, nargs="*", help="JSON files of unchanged gate runs")
    parser.add_argument("--shuffles", type=int, default=200)
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    clone = options.scratch.resolve() / "clone"
    if options.trial == "simcore":
        record(clone, plant_in_simcore, CASES)
    elif options.trial == "toy":
        record(clone, plant_in_toy, ".")
    else:
        shuffle(clone, options.outcomes, options.shuffles)


if __name__ == "__main__":
    main()
