"""How much memory a job may take, and the refusal when it needs more."""

import math
import re

import psutil

from simcore.core import cgroups

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}

# Asking the system costs more than a small job does, so needs below this are never checked.
NEGLIGIBLE = 32 << 20


def parse_size(size: str | int) -> int:
    """Bytes from a number, or from text such as "2GB" or "512MiB"."""
    match = re.fullmatch(r"(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if not match:
        raise ValueError(f"memory must be a size such as 2GB or 512MiB, not {size!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2] or ""])


def format_size(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def available() -> int:
    """Bytes that this process can still take, within any container or `ulimit` cap."""
    return max(0, min([_resident_room(), *_rlimit_room()]))


def page_room() -> int:
    """What a mapped file's pages may take beside that: `ulimit` does not count them."""
    resident = _resident_room()
    return int(0.8 * max(0, resident - min([resident, *_rlimit_room()])))


def _resident_room() -> int:
    return min([psutil.virtual_memory().available, *cgroups.memory_room()])


def budget(limit: float | None) -> int:
    """The caller's limit, or a share of what is free that leaves room for everything else."""
    return int(0.8 * available()) if _unset(limit) else int(limit or 0)


def _unset(limit: float | None) -> bool:
    return limit is None or limit == math.inf


def fits(size: float, limit: float | None) -> bool:
    return (_unset(limit) and size <= NEGLIGIBLE) or size <= budget(limit)


def require(size: float, limit: float | None, what: str, instead: str) -> None:
    """Raise MemoryError unless `size` bytes fit."""
    if not fits(size, limit):
        raise MemoryError(
            f"{what} needs {format_size(size)}, but {format_size(budget(limit))} is available; "
            f"{instead}"
        )


def _rlimit_room() -> list[int]:
    if not psutil.LINUX:
        return []
    process = psutil.Process()
    used = process.memory_info()
    caps = [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]
    limits = [(process.rlimit(kind)[0], taken) for kind, taken in caps]
    return [limit - taken for limit, taken in limits if limit != psutil.RLIM_INFINITY]
