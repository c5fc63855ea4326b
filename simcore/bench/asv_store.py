"""The files in any asv project's results folder, read with the standard library alone."""

import datetime
import itertools
import json
import math
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ASV_FORMAT = 2
_CONDITIONS = "track_conditions"
_CONFIGS = ("asv.conf.json", "asv.conf.jsonc")


@dataclass(frozen=True)
class Reading:
    """One benchmark with one choice of parameters, which are reprs. A failure has no `value`."""

    benchmark: str
    version: str | None
    params: tuple[str, ...]
    value: float | None
    low: float | None = None  # asv's 99% interval, where it is bounded.
    high: float | None = None
    repeats: int = 0
    samples: list[float] | None = None
    # From simcore's suites: the case's full `spec`, `workload`, `data`, `threads` and `cpu`.
    conditions: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The case's name as asv prints it."""
        return f"{self.benchmark}({', '.join(self.params)})" if self.params else self.benchmark


@dataclass(frozen=True)
class Run:
    """One commit in one environment on one machine. Skipped cases have no reading."""

    path: Path
    commit: str
    date: datetime.datetime
    machine: str
    cpu: str
    environment: str
    python: str
    readings: list[Reading]


def holds_results(folder: Path) -> bool:
    """Whether `folder` is the `results_dir` of an asv project."""
    return (Path(folder) / "benchmarks.json").is_file()


def find_results(folder: Path) -> Path | None:
    """`folder` if it holds asv's results, or else the results of the project in `folder`."""
    configured = _config(folder).get("results_dir", "results")
    candidates = (folder, folder / configured, folder / "results", folder / ".asv" / "results")
    return next(filter(holds_results, candidates), None)


def benchmarks(folder: Path) -> dict[str, dict[str, Any]]:
    """Each benchmark's attributes by name, as of the latest run."""
    return _load(Path(folder) / "benchmarks.json")


def runs(folder: Path) -> list[Run]:
    """Every stored run, oldest commit first."""
    found = []
    for path in sorted(Path(folder).glob("*/*.json")):
        if path.name != "machine.json":
            try:
                found.append(_run(path))
            except (KeyError, TypeError, IndexError) as error:
                raise ValueError(f"{path} is not a file of asv results: {error!r}") from error
    return sorted(found, key=lambda run: run.date)


def find_project(folder: Path) -> tuple[Path | None, dict[str, Any], Path]:
    """The path of asv's configuration, its content, and the checkout that it is for.

    The project is the one around the results in `folder`, or else the working directory.
    """
    for place in (folder.resolve(), *folder.resolve().parents, Path.cwd()):
        if path := _config_path(place):
            config = _config(place)
            checkout = place / config.get("repo", ".")
            return path, config, checkout if checkout.is_dir() else place
    return None, {}, folder


def branch_commits(folder: Path, branch: str | None = None) -> list[str] | None:
    """A branch's first-parent commits, oldest first; None if no such checkout is at hand.

    The branch is by default the first in the project's configuration.
    """
    _, config, checkout = find_project(folder)
    names = [branch] if branch else config.get("branches", ["main", "master"])
    for name in filter(None, names):
        # A local branch may be missing or behind, as on a CI runner.
        lines = [_first_parents(checkout, each) for each in (name, f"origin/{name}")]
        if longest := max(lines, key=len):
            return longest
    if branch:
        raise ValueError(f"there is no branch {branch!r} in {checkout}")
    return None


def resolve_commit(name: str) -> str | None:
    """The full hash of a commit of the working directory's repository, if it has one so named."""
    return (
        _git(Path.cwd(), "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}") or None
    )


def _first_parents(checkout: Path, name: str) -> list[str]:
    order = ("--first-parent", "--reverse")
    return _git(checkout, "rev-list", *order, "--end-of-options", name, "--").split()


def _git(checkout: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", checkout, *arguments], capture_output=True, text=True)
    except OSError:
        return ""
    return done.stdout.strip() if done.returncode == 0 else ""


def _config_path(folder: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / name for name in _CONFIGS)), None)


def _config(folder: Path) -> dict[str, Any]:
    if not (path := _config_path(folder)):
        return {}
    from asv import util

    try:
        return util.load_json(path, js_comments=True)
    except util.UserError as error:
        raise ValueError(str(error)) from None


def _load(path: Path) -> dict[str, Any]:
    # asv writes a bare NaN for a skipped case, which only the standard parser accepts.
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from error
    if not isinstance(content, dict) or content.pop("version", None) != ASV_FORMAT:
        raise ValueError(f"{path} is not in asv's format {ASV_FORMAT}; try `asv update`")
    return content


def _run(path: Path) -> Run:
    stored = _load(path)
    results = {
        name: dict(zip(stored["result_columns"], row, strict=False))
        for name, row in stored["results"].items()
    }
    # A result must be a number, so the suites keep their conditions in the place of a statistic.
    conditions = {
        (name.rpartition(".")[0], params): facts
        for name in list(results)
        if name.endswith(f".{_CONDITIONS}")
        for params, (facts,) in _cells(results.pop(name), "stats_number")
        if isinstance(facts, dict)
    }
    readings = [each for name in results for each in _readings(name, results[name], conditions)]
    cpus = [facts["cpu"] for facts in conditions.values()]
    return Run(
        path=path,
        commit=stored["commit_hash"],
        date=datetime.datetime.fromtimestamp(stored["date"] / 1000, datetime.UTC),
        machine=stored["params"]["machine"],
        cpu=cpus[0] if cpus else stored["params"].get("cpu") or "",
        environment=stored.get("env_name") or "",
        python=stored["python"],
        readings=readings,
    )


def _cells(result: dict[str, Any], *columns: str) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Each choice of parameters with its figures. A column that is all null is one null."""
    for index, params in enumerate(itertools.product(*result.get("params") or ())):
        yield params, [result[name][index] if result.get(name) else None for name in columns]


def _readings(name: str, result: dict[str, Any], conditions: dict[Any, Any]) -> Iterator[Reading]:
    columns = ("result", "stats_ci_99_a", "stats_ci_99_b", "stats_repeat", "samples")
    for params, (value, low, high, repeats, samples) in _cells(result, *columns):
        if value is not None and (not isinstance(value, int | float) or math.isnan(value)):
            continue
        # With few samples, asv's interval is unbounded or reaches below zero.
        if low is None or high is None or low <= 0 or not math.isfinite(high):
            low = high = None
        facts = conditions.get((name.rpartition(".")[0], params), {})
        version = result.get("version")
        yield Reading(name, version, params, value, low, high, repeats or 0, samples, facts)
