"""Facts about the machine and the code that a measurement depends on."""

import functools
import importlib.metadata
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import psutil
import xxhash
from numpy._core._multiarray_umath import __cpu_features__ as cpu_features

from simcore.strategies import Strategy
from simcore.workers import default_threads

_PACKAGE = Path(__file__).parents[1]
# Source that no timed call and no score runs through.
_UNMEASURED = ("cli", "report", "corpus", "bench/gate", "bench/asv_")
_CORE = ("simcore", "numpy", "scipy", "numba", "llvmlite")
_OPTIONAL = (
    "distributed",
    "faiss-cpu",
    "pynndescent",
    "scikit-learn",
    "sentence-transformers",
    "torch",
    "usearch",
)
_KERNEL_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_DISABLE_JIT")


def worker_environment() -> dict[str, str]:
    """This process's environment, changed so that every library runs at its best."""
    environment = dict(os.environ)
    # Machines set these for other programs' sake, and they slow BLAS or cap its threads.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "OMP_THREAD_LIMIT"):
        environment.pop(name, None)
    # The OpenBLAS inside faiss takes a CPU newer than itself for one from 2007.
    if cpu_features.get("AVX512_SKX"):
        environment["OPENBLAS_CORETYPE"] = "SkylakeX"
    elif cpu_features.get("AVX2") and cpu_features.get("FMA3"):
        environment["OPENBLAS_CORETYPE"] = "Haswell"
    return environment


@functools.cache
def cpu_name() -> str:
    if sys.platform == "darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1].strip() if named else platform.machine()


def describe() -> str:
    """The machine in one line. It leaves out the host's name, since reports get shared."""
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{cpu_name()}, {default_threads()} cores, {memory:.0f} GiB, {system}"


def kernel_settings() -> str:
    return " ".join(f"{name}={os.environ[name]}" for name in _KERNEL_SETTINGS if name in os.environ)


def fingerprint() -> str:
    """What must be equal for a time measured earlier to count as measured here."""
    features = sorted(name for name, present in cpu_features.items() if present)
    return repr((describe(), features, kernel_settings()))


@functools.cache
def commit() -> str:
    """The commit of simcore's own checkout; empty for an installed copy."""
    if not (_PACKAGE.parent / ".git").exists():
        return ""
    return _output("git", "-C", str(_PACKAGE), "describe", "--always", "--dirty", "--exclude=*")


def versions(family: type[Strategy] | None, cluster: bool) -> dict[str, str]:
    """Versions of Python and of the installed packages that a family of strategies may use.

    Without a family, it is a function of the user's, which may use any.
    """
    names = list(_CORE)
    if not family or family.peer or family.name == "torch" or cluster or _is_plugin(family):
        names += _OPTIONAL
    for entry in importlib.metadata.entry_points(group="simcore.strategies"):
        if family and entry.name == family.name and entry.dist:
            names.append(entry.dist.name)
            names += [re.split(r"[^\w.-]", needed)[0] for needed in entry.dist.requires or []]
    found = {name: _version(name) for name in names}
    return {"python": platform.python_version()} | {
        name: version for name, version in found.items() if version
    }


def own_code() -> str:
    """A hash of simcore's source, so that an edit counts without a commit."""
    files = _PACKAGE.rglob("*.py")
    return _hash([f for f in files if not str(f.relative_to(_PACKAGE)).startswith(_UNMEASURED)])


def plugin_code(family: type[Strategy]) -> str:
    """A hash of the package that a plug-in comes from; empty for a built-in strategy."""
    if not _is_plugin(family):
        return ""
    top = sys.modules[family.__module__.partition(".")[0]]
    files = [
        file
        for folder in getattr(top, "__path__", [])
        for pattern in ("*.py", "*.so")
        for file in Path(folder).rglob(pattern)
    ]
    return _hash(files or [Path(str(top.__file__))])


def _is_plugin(family: type[Strategy]) -> bool:
    return not family.__module__.startswith("simcore.")


def _hash(files: list[Path]) -> str:
    content = xxhash.xxh3_64()
    for file in sorted(files):
        content.update(file.name.encode() + b"\0" + file.read_bytes())
    return content.hexdigest()


@functools.cache
def _version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()
    except OSError:
        return ""
