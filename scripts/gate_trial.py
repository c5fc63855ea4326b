"""Try the gate on unchanged code and on planted faults, in a scratch clone.

    python scripts/gate_trial.py /tmp/trial unchanged --runs 5
    python scripts/gate_trial.py /tmp/trial slightly-slower --runs 10 --time-tolerance 0.025
    python scripts/gate_trial.py /tmp/trial slower --runs 10 --stock
    python scripts/gate_trial.py /tmp/trial resample --runs 300

`resample` measures nothing: it replays the gate on readings drawn from the `unchanged` runs.
`--stock` needs `asv machine --yes` to have been run once. The clone and its builds are reused.
Each run is added to runs.jsonl there, and the counts so far are printed at the end.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

import pandas as pd

from simcore.bench.gate.cases import Case, Tolerances
from simcore.bench.gate.rounds import Pair, measure
from simcore.bench.gate.verdicts import Verdict

REPOSITORY = Path(__file__).resolve().parents[1]
BASELINES = r"jobs\.TopK\..*'(half|chunked)'"
MEMORY = r"jobs\.TopK\.track_peak_memory\('chunked'"
RECALL = r"jobs\.TopK\.track_recall_loss\('{}'"
COUNTS = r"paths\.\w+\.track_(pairs|words|bytes)"
KERNEL = r"jobs\.TopK\.time_job\('(chunked|simd)'"

WRAPPER = """

_top_k = top_k


def top_k(*arguments, **options):
    import time

    import numpy as np

    start = time.perf_counter()
    {before}
    answer = _top_k(*arguments, **options)
    {after}
    return answer
"""
# One neighbor in a hundred becomes a copy of the next, which does not count twice.
MISS = "answer.ids[::10, 0] = answer.ids[::10, 1]"
WASTE = """    for length in range(a.source.shape[1] - 8, a.source.shape[1]):
        dot += np.float32(0) * float_dot(source_row(a, i), source_row(b, j), length)
"""


def spin(factor):
    """Code that keeps the processor busy until the call has taken `factor` times as long."""
    return f"""until = start + {factor} * (time.perf_counter() - start)
    while time.perf_counter() < until:
        pass"""


def wrap_top_k(clone, before="", after=""):
    with (clone / "simcore/api.py").open("a") as api:
        api.write(WRAPPER.format(before=before, after=after))


def add_ballast(clone):
    """Hold 30% of what the call takes now, for the length of the call."""
    finding = run_gate(clone, "start~", "start", MEMORY)[0]
    wrap_top_k(clone, before=f"ballast = np.ones({int(0.3 * finding['base'])}, np.uint8)")


def slow_helper(clone):
    """Waste work in a helper that the cached kernel in scan.py calls from another file."""
    edit("kernels/panels.py", r"(?m)^(?=    value = dot \* )", WASTE)(clone)


def edit(name, pattern, replacement):
    """A plant that makes one substitution in a source file."""

    def plant(clone):
        path = clone / "simcore" / name
        text, count = re.subn(pattern, replacement, path.read_text())
        if count != 1:
            sys.exit(f"{path} has changed: this plant needs a new place")
        path.write_text(text)

    return plant


# Name: (how it is planted, the cases that are measured).
PLANTS = {
    "unchanged": (lambda clone: None, "."),
    "slower": (lambda clone: wrap_top_k(clone, after=spin(1.1)), BASELINES),
    "slightly-slower": (lambda clone: wrap_top_k(clone, after=spin(1.05)), BASELINES),
    "memory": (add_ballast, MEMORY),
    "recall-drop": (lambda clone: wrap_top_k(clone, after=MISS), RECALL.format("lsh")),
    "recall-gain": (lambda clone: wrap_top_k(clone, after=MISS), RECALL.format("lsh")),
    "inexact": (lambda clone: wrap_top_k(clone, after=MISS), RECALL.format("chunked")),
    "no-pruning": (edit("engine/pruning.py", r"if not heads or", "if True or"), COUNTS),
    "no-warm-start": (edit("engine/costs.py", r"(WORTH_A_WARM_START_NS =).*", r"\1 1e99"), COUNTS),
    "no-tuning": (edit("engine/costs.py", r"(WORTH_TUNING_NS =).*", r"\1 1e99"), COUNTS),
    "half-blocks": (
        edit("execution/cutting.py", r"( +)room -= .*\n", r"\g<0>\1room /= 2\n"),
        COUNTS,
    ),
    "more-rescored": (edit("strategies/cells.py", r"(RESCORE_MARGIN =).*", r"\1 0.0049"), COUNTS),
    "numba-helper": (slow_helper, KERNEL),
}


def git(clone, *arguments):
    identity = ["-c", "user.name=trial", "-c", "user.email=trial@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=clone, text=True).strip()


def plant(clone, name):
    """The two commits to compare."""
    if not clone.exists():
        git(REPOSITORY, "clone", "--quiet", ".", clone)
        git(clone, "tag", "start")
    if not git(clone, "tag", "--list", name):
        git(clone, "switch", "--quiet", "--detach", "start")
        PLANTS[name][0](clone)
        git(clone, "commit", "--quiet", "--all", "--allow-empty", "--message", name)
        git(clone, "tag", name)
    return (name, "start") if name == "recall-gain" else ("start", name)


def tool(clone, *arguments, allowed=(0,)):
    done = subprocess.run(
        [sys.executable, "-P", "-m", *arguments],
        cwd=clone,
        env=os.environ | {"SIMCORE_PROFILE": "ci"},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    print(done.stdout)
    if done.returncode not in allowed:
        sys.exit(f"{arguments[0]} exited with {done.returncode}")
    return done.stdout


def run_gate(clone, base, head, cases, tolerance=0.05):
    """The gate's findings. Its JSON is kept beside the clone, as PLANT-NUMBER.json."""
    result = clone.parent / f"{head}-{len(list(clone.parent.glob(f'{head}-*.json')))}.json"
    options = ["--exact", "-b", cases, "--json", result, f"--time-tolerance={tolerance}"]
    tool(clone, "simcore", "gate", base, head, *options, allowed=(0, 1))
    return json.loads(result.read_text())["findings"]


def blamed_by_gate(clone, base, head, cases, tolerance):
    findings = run_gate(clone, base, head, cases, tolerance)
    return {"simcore gate": [each["name"] for each in findings if Verdict(each["verdict"]).fails]}


def blamed_by_asv(clone, base, head, cases, tolerance):
    """As it comes, and the same samples judged at the gate's tolerance."""
    factor = f"--factor={1 + tolerance}"
    outputs = {
        "asv continuous": tool(clone, "asv", "continuous", base, head, "-b", cases, allowed=(0, 1)),
        f"asv {factor}": tool(clone, "asv", "compare", base, head, factor),
    }
    worse = re.compile(r"^\| [+!] .*\| (\S.*?) *\|$", re.MULTILINE)
    return {judge: worse.findall(output) for judge, output in outputs.items()}


def unchanged_readings(outcomes):
    """For each timed case in these JSON files, every pair of readings over its run's median."""
    pairs = defaultdict(list)
    for path in outcomes:
        for each in json.loads(path.read_text())["findings"]:
            if each["ratio"]:
                base, head = each["dropped_readings"]
                base, head = base + each["base_readings"], head + each["head_readings"]
                usual = statistics.median(base + head)
                pairs[each["name"]] += [
                    (b / usual, h / usual) for b, h in zip(base, head, strict=True)
                ]
    return pairs


class Replay:
    """Both sides of a gate: each two reads of a case get one recorded pair, in any order."""

    def __init__(self, recorded, rng):
        self.recorded, self.rng, self.pair = recorded, rng, {}

    def side(self, number):
        def read(case):
            if not self.pair:
                # A case has few pairs, and their chance lean would be drawn again and again.
                drawn = self.rng.choice(self.recorded[case.name])
                self.pair = dict(enumerate(self.rng.sample(drawn, 2)))
            return self.pair.pop(number)

        return SimpleNamespace(read=read, restart=lambda: None)


def resample(scratch, runs, tolerance):
    recorded = unchanged_readings(sorted(scratch.glob("unchanged-*.json")))
    replay, limits = Replay(recorded, random.Random(0)), Tolerances(time=tolerance)
    cases = [Case(name, {"name": name, "unit": "seconds", "version": ""}) for name in recorded]
    alarms = []
    for _ in range(runs):
        pairs = [Pair(case, case) for case in cases]
        measure(pairs, replay.side(0), replay.side(1), limits, lambda message: None)
        alarms += [pair.head_case.name for pair in pairs if pair.verdict(limits).fails][:1]
    count = sum(map(len, recorded.values()))
    print(f"{len(cases)} timed cases, {count} pairs: alarm in {len(alarms)} of {runs} resamples")
    for case, count in Counter(alarms).most_common():
        print(f"    {count} × {case}")


def summarize(log):
    runs = pd.read_json(log, lines=True)
    for (name, judge), group in runs.groupby(["plant", "judge"], sort=False):
        alarms, seconds = group.blamed.map(bool).sum(), group.seconds.median()
        print(f"{name}, {judge}: alarm in {alarms} of {len(group)} runs, {seconds:.0f} s a run")
        for case, count in sorted(Counter(group.blamed.explode().dropna()).items()):
            print(f"    {count} × {case}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scratch", type=Path)
    parser.add_argument("plant", choices=[*PLANTS, "resample"])
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--bench", help="the cases, in place of the plant's own")
    parser.add_argument("--time-tolerance", type=float, default=0.05)
    parser.add_argument("--stock", action="store_true", help="judge with `asv continuous`")
    options = parser.parse_args()
    if options.plant == "resample":
        return resample(options.scratch, options.runs, options.time_tolerance)
    options.scratch.mkdir(parents=True, exist_ok=True)
    clone, log = options.scratch.resolve() / "clone", options.scratch / "runs.jsonl"
    base, head = plant(clone, options.plant)
    judges = blamed_by_asv if options.stock else blamed_by_gate
    cases = options.bench or PLANTS[options.plant][1]
    for _ in range(options.runs):
        start = time.perf_counter()
        verdicts = judges(clone, base, head, cases, options.time_tolerance)
        run = {"plant": options.plant, "seconds": time.perf_counter() - start}
        with log.open("a") as file:
            for judge, blamed in verdicts.items():
                print(json.dumps(run | {"judge": judge, "blamed": blamed}), file=file)
    if log.exists():
        summarize(log)


if __name__ == "__main__":
    main()
