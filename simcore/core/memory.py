"""How much memory a job may take, and the refusal when it needs more."""

import re
from pathlib import Path

import psutil

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_CGROUPS = Path("/sys/fs/cgroup")
_CGROUP_LAYOUTS = {
    "": ("", "memory.max", "memory.current", "inactive_file"),
    "memory": ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}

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
    return max(0, min([psutil.virtual_memory().available, *_cgroup_room(), *_rlimit_room()]))


def budget(limit: int | None) -> int:
    """The caller's limit, or a share of what is free that leaves room for everything else."""
    return int(0.8 * available()) if limit is None else limit


def fits(size: float, limit: int | None) -> bool:
    return (limit is None and size <= NEGLIGIBLE) or size <= budget(limit)


def require(size: float, limit: int | None, what: str, instead: str) -> None:
    """Raise MemoryError unless `size` bytes fit."""
    if not fits(size, limit):
        raise MemoryError(
            f"{what} needs {format_size(size)}, but {format_size(budget(limit))} is available; "
            f"{instead}"
        )


def _cgroup_room() -> list[int]:
    membership = Path("/proc/self/cgroup")
    room = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers not in _CGROUP_LAYOUTS:
            continue
        mount, limit, usage, reclaimable = _CGROUP_LAYOUTS[controllers]
        own = Path(group.lstrip("/"))
        for folder in (_CGROUPS / mount / level for level in (own, *own.parents)):
            try:
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # no controller at this level, or its limit is "max"
                continue
            room.append(free + int(stats.get(reclaimable, 0)))
    return room


def _rlimit_room() -> list[int]:
    if not psutil.LINUX:
        return []
    process = psutil.Process()
    used = process.memory_info()
    caps = [(psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)]
    limits = [(process.rlimit(kind)[0], taken) for kind, taken in caps]
    return [limit - taken for limit, taken in limits if limit != psutil.RLIM_INFINITY]
