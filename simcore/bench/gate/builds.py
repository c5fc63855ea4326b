"""One commit, built and run by asv. No other module imports asv.

asv's command line reinstalls the project at each change of commit, which allows only a few
alternations. Its classes let each side keep an environment of its own, so the gate can alternate
at every reading. They carry no promise of stability, hence the upper bound on asv's version.
"""

import copy
import math
import os
import shutil
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asv import environment, runner, util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.plugin_manager import plugin_manager
from asv.repo import get_repo

from simcore.bench.asv_units import from_stored
from simcore.bench.gate import commits
from simcore.bench.gate.cases import Case, unroll

# A reading is the median of the samples that fit in 60 ms, at least one. Short readings keep the
# two halves of a pair close in time.
ONE_READING = {"repeat": [1, 50, 0.06]}


class BenchmarkFailed(Exception):
    """The benchmark raised, crashed or timed out. The message is its output."""


class Project:
    """An asv project. Like asv, it expects the configuration's folder as the current one."""

    def __init__(self, config: Path | None) -> None:
        try:
            self.conf = Config.load(config and str(config))
            for plugin in self.conf.plugins:
                plugin_manager.import_plugin(plugin)
            self.repo = get_repo(self.conf)
            self.repo.pull()
        except (util.UserError, util.ProcessError) as error:
            raise ValueError(f"cannot open the asv project: {error}") from error
        self.repository = Path(self.repo._path).resolve()
        self.suite = Path(self.conf.benchmark_dir).resolve()
        self.folder = Path(self.conf.env_dir).resolve() / "gate"

    def builds(self, side: str, commit: str, environments: list[str]) -> list["Build"]:
        """`commit` in each environment of asv's matrix, apart from the other side's."""
        conf = copy.copy(self.conf)
        conf.env_dir = str(self.folder / side)
        # When discovery fails, asv would install a branch in place of the commit, and go on.
        conf.branches = []
        try:
            found = list(environment.get_environments(conf, environments))
        except (environment.EnvironmentUnavailable, util.UserError, RuntimeError) as error:
            raise ValueError(f"asv has no environment to build in: {error}") from error
        if not found or not all(env.can_install_project() for env in found):
            raise ValueError(
                "the gate installs each commit, so asv needs an environment that it can create: "
                'set "environment_type" and "pythons" in its configuration'
            )
        return [Build(self, conf, env, commit) for env in found]


class Build:
    """One commit in one environment."""

    def __init__(self, project: Project, conf: Any, env: Any, commit: str) -> None:
        self.project, self.conf, self.env, self.commit = project, conf, env, commit
        self.name: str = env.name
        self.folder = Path(conf.env_dir) / env.dir_name
        self.numba_cache = self.folder / "numba-cache" / commit
        self.suite_id = commits.tree_id(project.repository, commit, project.suite)
        self._suite: Path | None = None
        self._spawner: Any = None
        self._setup_caches: dict[str, tuple[str | None, str]] = {}

    def install(self) -> bool:
        """Whether the commit builds. asv prints the output of a build that does not."""
        with self._variables():
            try:
                self.env.create()
            except (util.UserError, util.ProcessError) as error:
                raise ValueError(f"asv could not create {self.name}: {error}") from error
            try:
                self.env.install_project(self.conf, self.project.repo, self.commit)
            except (util.UserError, util.ProcessError):
                return False
        for cache in self.numba_cache.parent.glob("*"):
            if cache != self.numba_cache:
                shutil.rmtree(cache)
        return True

    def own_suite(self) -> Path | None:
        """The benchmarks as this commit has them, if it has any."""
        if self.suite_id is None:
            return None
        checkout = self.folder / "suite"
        self.project.repo.checkout(str(checkout), self.commit)
        return checkout / self.project.suite.relative_to(self.project.repository)

    def load(self, suite: Path) -> dict[str, Case] | None:
        """Make `suite` the one to run, and list it. None if it cannot be imported here."""
        conf = copy.copy(self.conf)
        conf.benchmark_dir = str(suite)
        try:
            with self._variables():
                found = Benchmarks.discover(conf, self.project.repo, [self.env], [self.commit])
        except util.UserError:
            return None
        self._suite = suite
        return {case.name: case for case in unroll(found.values())}

    def read(self, case: Case) -> float:
        """Run one case in a new process. NaN if it skips itself."""
        benchmark = case.benchmark
        benchmark = benchmark | {
            "timeout": benchmark.get("timeout") or self.conf.default_benchmark_timeout
        }
        with self._variables():
            try:
                spawner = self._started()
                result = runner.run_benchmark(
                    benchmark,
                    spawner,
                    profile=False,
                    selected_idx={case.index},
                    extra_params=ONE_READING,
                    cwd=self._setup_cache(benchmark),
                )
            except (util.UserError, RuntimeError, ConnectionError) as error:
                # asv reports Ctrl-C as a UserError.
                if isinstance(error.__context__, KeyboardInterrupt):
                    raise KeyboardInterrupt from None
                self.restart()
                raise BenchmarkFailed(str(error)) from error
        value, samples = result.result[case.index], result.samples[case.index]
        if samples:
            return float(statistics.median(samples))
        if not isinstance(value, int | float):
            raise BenchmarkFailed(result.stderr or f"exit status {result.errcode} and no number")
        return from_stored(value, case.unit) if math.isfinite(value) else math.nan

    def restart(self) -> None:
        """Drop the fork server: its children share a memory layout, and so share its bias."""
        if self._spawner is not None:
            # asv would report the server's farewell as an error.
            self._spawner.interrupt()
            self._spawner.close()
            self._spawner = None

    def close(self) -> None:
        self.restart()
        for folder, _ in self._setup_caches.values():
            if folder is not None:
                shutil.rmtree(folder, ignore_errors=True)
        self._setup_caches.clear()

    def _started(self) -> Any:
        if self._spawner is None:
            method = self.conf.launch_method if hasattr(os, "fork") else "spawn"
            self._spawner = runner.get_spawner(self.env, str(self._suite), method)
            imported, output = self._spawner.preimport()
            if not imported:
                raise RuntimeError(output)
        return self._spawner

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

    @contextmanager
    def _variables(self) -> Iterator[None]:
        """asv hands its own environment on to the processes that it starts."""
        before = dict(os.environ)
        # numba's cache outlives a reinstall and misses a change to a callee in another file.
        os.environ["NUMBA_CACHE_DIR"] = str(self.numba_cache)
        os.environ.setdefault("SIMCORE_PROFILE", "ci")
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)
