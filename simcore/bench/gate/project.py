"""An asv project: its configuration, its repository and its environments."""

import copy
from pathlib import Path
from typing import Any

from asv import environment, util
from asv.config import Config
from asv.plugin_manager import plugin_manager
from asv.plugins.git import Git

from simcore.bench.gate.commits import git
from simcore.bench.gate.settings import Settings


class Project:
    """Like asv, it expects the configuration's folder as the current one."""

    def __init__(self, config: Path | None) -> None:
        try:
            self.conf = Config.load(config and str(config))
            for plugin in self.conf.plugins:
                plugin_manager.import_plugin(plugin)
            self.folder = Path(self.conf.env_dir).resolve() / "gate"
            self.repo = self._find_repo()
        except (util.UserError, util.ProcessError) as error:
            raise ValueError(f"cannot open the asv project: {error}") from error
        self.repository = Path(self.repo._path).resolve()
        self.suite = Path(self.conf.benchmark_dir).resolve()
        self.settings = Settings.of(getattr(self.conf, "simcore", None))
        # What asv writes is neither an edit nor data.
        made = (self.conf.env_dir, self.conf.results_dir, self.conf.html_dir)
        self.products = [Path(folder).resolve() for folder in made]

    def environments(self, side: str, names: list[str]) -> list[Any]:
        """Each environment of asv's matrix, in a folder of this side's own."""
        conf = copy.copy(self.conf)
        conf.env_dir = str(self.folder / side)
        try:
            found = list(environment.get_environments(conf, names))
        except (environment.EnvironmentUnavailable, util.UserError, RuntimeError) as error:
            raise ValueError(f"asv has no environment to build in: {error}") from error
        if not found or not all(env.can_install_project() for env in found):
            raise ValueError(
                "the gate installs each commit, so asv needs an environment that it can create: "
                'set "environment_type" and "pythons" in its configuration'
            )
        return found

    def _find_repo(self) -> Git:
        """The user's checkout, unless it holds only benchmarks of the project that `repo` names.

        asv would take `repo` at its word, and HEAD would then mean the remote's HEAD.
        """
        named, mirror = self.conf.repo, str(self.folder / "mirror")
        top = git(Path.cwd(), "rev-parse", "--show-toplevel")
        if top and not Git.is_local_repo(named) and self._is_checkout(Path(top)):
            return Git(top, mirror)
        repo = Git(named, mirror)
        repo.pull()
        if top and _roots(Path(top)) & _roots(Path(repo._path)):
            return Git(top, mirror)
        return repo

    def _is_checkout(self, top: Path) -> bool:
        """Whether `top` has a remote of the same name as `repo`, or the project's package."""
        remotes = (git(top, "remote", "--verbose") or "").splitlines()
        if _last_part(self.conf.repo) in {_last_part(line.split()[1]) for line in remotes}:
            return True
        package = self.conf.project.replace("-", "_")
        places = [f"{self.conf.repo_subdir or '.'}/{each}{package}" for each in ("", "src/")]
        files = [place + ending for place in places for ending in ("/__init__.py", ".py")]
        return bool(git(top, "ls-files", "--", *files))


def _last_part(url: str) -> str:
    return url.rstrip("/").removesuffix(".git").rpartition("/")[2]


def _roots(repository: Path) -> set[str]:
    return set((git(repository, "rev-list", "--max-parents=0", "HEAD") or "").split())
