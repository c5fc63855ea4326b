"""One commit, built and run by asv.

asv's command line reinstalls the project at each change of commit, which allows only a few
alternations. Its classes let each side keep an environment of its own, so the gate can alternate
at every reading. They carry no promise of stability, hence the upper bound on asv's version.
"""

import contextlib
import itertools
import json
import marshal
import math
import os
import re
import shutil
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import psutil
from asv import runner, util
from asv.benchmarks import Benchmarks

from simcore.bench.asv_units import from_stored
from simcore.bench.gate import commits
from simcore.bench.gate.cases import Case
from simcore.bench.gate.project import Project

Side = TypeVar("Side")
Answer = TypeVar("Answer")

# A reading is the median of the samples that fit in 60 ms, at least one. Short readings keep the
# two halves of a pair close in time.
ONE_READING = {"repeat": [1, 50, 0.06]}
_PROBE = Path(__file__).with_name("probe.py")


class BenchmarkFailed(Exception):
    """The benchmark raised, crashed or timed out. The message is its output."""


class CommandFailed(Exception):
    """A command in asv's environment failed. The message is its output."""


def on_both(work: Callable[[Side], Answer], base: Side, head: Side) -> tuple[Answer, Answer]:
    """`work` on the two sides at once. It is for what is not timed."""
    with ThreadPoolExecutor(1) as pool:
        try:
            first = pool.submit(work, base)
            second = work(head)
            return first.result(), second
        except KeyboardInterrupt:
            # asv starts processes in groups of their own, which Ctrl-C does not reach.
            for child in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    child.terminate()
            raise


class Build:
    """One commit in one of asv's environments."""

    def __init__(self, project: Project, env: Any, commit: str) -> None:
        self.project, self.env, self.commit = project, env, commit
        self.name: str = env.name
        self.folder = Path(env._path)
        self.suite_id = commits.tree_id(project.repository, commit, project.suite)
        self.suite: Path | None = None
        # Whether the suite puts its checkout on the path, and so ignores what is installed.
        self.imports_checkout = False
        self._spawner: Any = None
        self._setup_caches: dict[str, tuple[str | None, str]] = {}

    def install(self) -> str | None:
        """Why the commit does not build, or None if it does."""
        try:
            self.env.create()
        except (util.UserError, util.ProcessError) as error:
            raise ValueError(f"asv could not create {self.name}: {error}") from error
        try:
            self.env.install_project(self.project.conf, self.project.repo, self.commit)
        except (util.UserError, util.ProcessError) as error:
            return str(error)
        # numba's cache outlives a reinstall and misses a change to a callee in another file.
        own = self.folder / "numba-cache" / self.commit
        self.env._tagged_env_vars["nobuild", "NUMBA_CACHE_DIR"] = str(own)
        for cache in own.parent.glob("*"):
            if cache != own:
                shutil.rmtree(cache)
        return None

    def own_suite(self) -> Path | None:
        """The benchmarks as this commit has them, if it has any, beside the user's data."""
        if self.suite_id is None:
            return None
        project, checkout = self.project, self.folder / "suite"
        project.repo.checkout(str(checkout), self.commit)
        commits.link_untracked(project.repository, checkout, project.products)
        return checkout / project.suite.relative_to(project.repository)

    def load(self, suite: Path) -> dict[str, Case]:
        """Make `suite` the one to run, and list it. Raises CommandFailed if it cannot be."""
        try:
            Benchmarks.check_tree(str(suite))
        except util.UserError as error:
            raise CommandFailed(self.portable(str(error))) from error
        found, cases = self.probe(str(suite)), {}
        for benchmark in found["benchmarks"]:
            for index, values in enumerate(itertools.product(*benchmark["params"])):
                name = benchmark["name"] + self.portable(f"({', '.join(values)})" if values else "")
                name += f" #{index}" if name in cases else ""
                cases[name] = self.project.settings.case(name, benchmark, index)
        self.suite = suite
        checkout = self.folder / "suite"
        self.imports_checkout = any(
            Path(each).is_relative_to(checkout) and not Path(each).is_relative_to(suite)
            for each in found["path"]
        )
        return cases

    def portable(self, text: str) -> str:
        """`text` without the parts of paths and addresses that differ between the sides."""
        slash = r"[/\\]+"
        gate, temporary = (
            slash.join(map(re.escape, re.split(slash, str(folder))))
            for folder in (self.project.folder, tempfile.gettempdir())
        )
        side = rf"{gate}{slash}(base|head){slash}\w+"
        text = re.sub(rf"{side}{slash}(suite|[^'\"]*?site-packages){slash}", "", text)
        text = re.sub(side, "{env}", text)
        text = re.sub(rf"{temporary}{slash}tmp\w{{8}}", "{tmp}", text)
        return re.sub(r" at 0x[0-9a-fA-F]+", "", text)

    def python(self, *arguments: str) -> None:
        """Run this environment's Python in an empty folder."""
        with tempfile.TemporaryDirectory() as folder:
            output, _, status = self.env.run(
                list(arguments),
                cwd=folder,
                env=os.environ | self.env.env_vars,
                dots=False,
                display_error=False,
                return_stderr=True,
                redirect_stderr=True,
                valid_return_codes=None,
            )
        if status:
            raise CommandFailed(self.portable(output.strip()) or f"exit status {status}")

    def probe(self, *suite: str) -> Any:
        """What probe.py finds: a suite's benchmarks or, without one, the installed packages."""
        answer = self.folder / "probe.json"
        self.python(str(_PROBE), str(answer), *suite)
        return json.loads(answer.read_text())

    def read(self, case: Case) -> float:
        """Run one case in a new process. NaN if it skips itself."""
        if case.never_runs:
            return math.nan
        result = self._run(case)
        value, samples = result.result[case.index], result.samples[case.index]
        if samples:
            return float(statistics.median(samples))
        if not isinstance(value, int | float):
            raise BenchmarkFailed(result.stderr or f"exit status {result.errcode} and no number")
        return math.nan if math.isnan(value) else from_stored(value, case.unit)

    def conditions(self, case: Case) -> dict[str, Any]:
        """What one of simcore's `track_conditions` cases records."""
        return self._run(case).number[case.index] or {}

    def profile(self, case: Case) -> dict[Any, Any]:
        """cProfile's table for one warm call, as `pstats.Stats.stats` has it."""
        result = self._run(case, profile=True)
        if result.profile is None:
            raise BenchmarkFailed(result.stderr)
        return marshal.loads(result.profile)

    def restart(self) -> None:
        """Start a new fork server: its children share a memory layout, and so share its bias."""
        self._stop()
        if self.suite is not None:
            # The first case to run will meet the failure again, and report it.
            with contextlib.suppress(RuntimeError):
                self._started()

    def close(self) -> None:
        self._stop()
        for folder, _ in self._setup_caches.values():
            if folder is not None:
                shutil.rmtree(folder, ignore_errors=True)
        self._setup_caches.clear()

    def _run(self, case: Case, profile: bool = False) -> Any:
        timeout = case.benchmark.get("timeout") or self.project.conf.default_benchmark_timeout
        benchmark = case.benchmark | {"timeout": timeout}
        try:
            return runner.run_benchmark(
                benchmark,
                self._started(),
                profile=profile,
                selected_idx={case.index},
                extra_params=ONE_READING,
                cwd=self._setup_cache(benchmark),
            )
        except (util.UserError, RuntimeError, ConnectionError) as error:
            # asv reports Ctrl-C as a UserError.
            if isinstance(error.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            self._stop()
            raise BenchmarkFailed(str(error)) from error

    def _started(self) -> Any:
        if self._spawner is None:
            method = self.project.conf.launch_method if hasattr(os, "fork") else "spawn"
            self._spawner = runner.get_spawner(self.env, str(self.suite), method)
            imported, output = self._spawner.preimport()
            if not imported:
                self._stop()
                raise RuntimeError(output)
        return self._spawner

    def _stop(self) -> None:
        if self._spawner is not None:
            # asv would report the server's farewell as an error.
            self._spawner.interrupt()
            self._spawner.close()
            self._spawner = None

    def _setup_cache(self, benchmark: dict[str, Any]) -> str | None:
        key = benchmark.get("setup_cache_key")
        if key is None:
            return None
        if key not in self._setup_caches:
            timeout = benchmark.get("setup_cache_timeout", benchmark["timeout"])
            self._setup_caches[key] = self._spawner.create_setup_cache(
                benchmark["name"], timeout, "{}"
            )
        folder, output = self._setup_caches[key]
        if folder is None:
            raise BenchmarkFailed(output)
        return folder
