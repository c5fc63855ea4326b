"""The same version of each dependency on both sides, unless the branch asks for another.

The two environments outlive a run, and each got what was newest when it last needed something.
"""

import re
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from simcore.bench.gate.builds import Build, CommandFailed
from simcore.bench.gate.commits import git

# Files in which a project may pin versions that its metadata does not show.
_PIN_FILES = ("*requirements*", "*constraints*", "*.lock", "*lock.toml", "*environment*.y*ml")


@dataclass(frozen=True)
class Package:
    version: Version
    requires: list[Requirement]
    is_project: bool
    movable: bool

    def asks_of(self, name: str) -> list[Requirement]:
        return [each for each in self.requires if canonicalize_name(each.name) == name]

    def accepts(self, name: str, version: Version) -> bool:
        needs = filter(_applies, self.asks_of(name))
        return all(need.specifier.contains(version, prereleases=True) for need in needs)


Packages = dict[str, Package]


def align(old: Build, new: Build) -> list[str]:
    """Upgrade whichever side has the older version. Returns notes on what still differs."""
    before, after = _packages(old), _packages(new)
    if not (differing := _differing(before, after)):
        return []
    diff = git(old.project.repository, "diff", "-U0", old.commit, new.commit, "--", *_PIN_FILES)
    chosen = {name for name in differing if _is_branchs_choice(name, before, after, diff or "")}
    notes = []
    for build, own, other in ((old, before, after), (new, after, before)):
        if upgrades := _upgrades(own, other, chosen):
            pins = [f"{name}=={package.version}" for name, package in sorted(upgrades.items())]
            try:
                build.python("-m", "pip", "install", "--no-deps", *pins)
            except CommandFailed as failure:
                raise ValueError(
                    f"the sides' dependencies differ, and pip could not install {' '.join(pins)}; "
                    f"delete {old.project.folder} to start both afresh: {failure}"
                ) from failure
            own.update(upgrades)
    if differing := _differing(before, after):
        changes = (f"`{name}` {before[name].version} → {after[name].version}" for name in differing)
        notes.append(f"Dependencies differ between the sides: {', '.join(changes)}.")
    return notes


def _differing(before: Packages, after: Packages) -> list[str]:
    shared = sorted(name for name in before.keys() & after.keys() if not after[name].is_project)
    return [name for name in shared if before[name].version != after[name].version]


def _is_branchs_choice(name: str, before: Packages, after: Packages, diff: str) -> bool:
    """Whether a requirement that the branch changed accounts for the two versions."""
    versions = (before[name].version, after[name].version)
    projects = [each for side in (before, after) for each in side.values() if each.is_project]
    if not all(project.accepts(name, version) for project in projects for version in versions):
        return True
    # A lock file has the version on a line of its own.
    words = "|".join([name.replace("-", "[-_.]"), *(re.escape(f'"{each}"') for each in versions)])
    return bool(re.search(rf"^[-+].*(?<![\w.-])({words})(?![\w.-])", diff, re.MULTILINE | re.I))


def _upgrades(own: Packages, other: Packages, chosen: set[str]) -> Packages:
    """The other side's newer packages that this side can take without breaking a requirement."""
    taken = {
        name: other[name]
        for name in set(_differing(own, other)) - chosen
        if own[name].movable and other[name].movable and other[name].version > own[name].version
    }
    while True:
        result = own | taken
        clashing = {
            each
            for name, package in result.items()
            for needed in _needs(package) & result.keys()
            if not package.accepts(needed, result[needed].version)
            for each in (name, needed)
        }
        if not clashing & taken.keys():
            break
        taken = {name: package for name, package in taken.items() if name not in clashing}
    # A new release may need a package that the old one did not.
    while missing := set().union(*map(_needs, taken.values())) & other.keys() - {*own, *taken}:
        taken |= {name: other[name] for name in missing}
    return taken


def _applies(need: Requirement) -> bool:
    return need.marker is None or need.marker.evaluate({"extra": ""})


def _needs(package: Package) -> set[str]:
    return {canonicalize_name(need.name) for need in package.requires if _applies(need)}


def _packages(build: Build) -> Packages:
    project, found = canonicalize_name(build.project.conf.project), {}
    listed: dict[str, Any] = build.probe()
    for spelled, facts in listed.items():
        name = canonicalize_name(spelled)
        try:
            version, requires = Version(facts["version"]), list(map(Requirement, facts["requires"]))
        except (InvalidVersion, InvalidRequirement):
            # pip would refuse to install it, too.
            continue
        is_project = name == project or not facts["from_index"]
        found[str(name)] = Package(version, requires, is_project, facts["installer"] != "conda")
    return found
