"""The limits that a Linux container or service puts on this process, under cgroups v1 or v2."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

MEMBERSHIP, MOUNTS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

# Each limit's file, the file of the usage that it bounds, and the prefix of the matching
# statistics. Above `memory.high` a process is not killed, but throttled almost to a halt.
_MEMORY_LIMITS = (
    ("memory.max", "memory.current", ""),
    ("memory.high", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_UNLIMITED = 1 << 62


def memory_room() -> list[int]:
    """Bytes left under each memory limit."""
    room = []
    for limit, usage, prefix in _memory_limits(MEMBERSHIP, MOUNTS):
        with suppress(OSError, ValueError):  # it is "max"
            if (most := int(limit.read_bytes())) < _UNLIMITED:
                stats = dict(
                    map(str.split, limit.with_name("memory.stat").read_text().splitlines())
                )
                # The kernel drops these before it runs out. `file` would count tmpfs, which stays.
                page_cache = (stats.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                room.append(most - int(usage.read_bytes()) + sum(map(int, page_cache)))
    return room


@cache
def _memory_limits(*_: Path) -> list[tuple[Path, Path, str]]:
    """Those whose files are there. Looking for them takes longer than a small job does."""
    return [
        (folder / limit, folder / usage, prefix)
        for folder in _folders("memory")
        for limit, usage, prefix in _MEMORY_LIMITS
        if (folder / limit).exists()
    ]


def cpu_quotas() -> list[int]:
    """Each limit on CPU time, in cores, rounded up."""
    cores = []
    for folder in _folders("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / f).read_text() for f in files).split())
                if quota > 0:
                    cores.append(math.ceil(quota / period))
    return cores


def _folders(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, whose limits bind it too."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            # Version 2 has one tree for all controllers, and names none.
            if not controllers or controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                mount = MOUNTS / controller if controllers else MOUNTS
                yield from (mount / level for level in (own, *own.parents))
