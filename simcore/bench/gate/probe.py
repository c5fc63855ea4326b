"""Run as a script in one of asv's environments, to list its benchmarks or its packages.

That environment has no simcore, and may have an older Python.
"""

from __future__ import annotations

import importlib.metadata
import itertools
import json
import sys
from pathlib import Path
from typing import Any

# asv lists only a function's own attributes; these may also stand on its class or module.
ATTRIBUTES = ("higher_is_better", "tolerance", "gated")


def benchmarks(root: str) -> dict[str, Any]:
    from asv_runner._aux import update_sys_path
    from asv_runner.discovery import disc_benchmarks

    update_sys_path(root)
    plain = (str, int, float, list, dict)
    found = []
    for benchmark in disc_benchmarks(root):
        own = vars(benchmark)
        described = {k: v for k, v in own.items() if isinstance(v, plain) and k[0] != "_"}
        for source in reversed(benchmark._attr_sources):
            # Alone, a suite's `tolerance` may be its solver's; and it is not meant for its times.
            directs = hasattr(source, "higher_is_better") and not hasattr(benchmark, "repeat")
            names = ATTRIBUTES if directs else ("gated",)
            described.update({k: getattr(source, k) for k in names if hasattr(source, k)})
        described.update({k: own[k] for k in ATTRIBUTES if k in own})
        skipped = own.get("_skip_tuples") or ()
        grid = enumerate(itertools.product(*benchmark._params))
        found.append({**described, "skipped": [i for i, each in grid if each in skipped]})
    return {"benchmarks": found, "path": [str(Path(each).resolve()) for each in sys.path]}


def packages() -> dict[str, Any]:
    return {
        package.metadata["Name"]: {
            "version": package.version,
            "requires": package.requires or [],
            "installer": (package.read_text("INSTALLER") or "").strip(),
            "from_index": package.read_text("direct_url.json") is None,
        }
        # The first on the path is the one that gets imported.
        for package in reversed(list(importlib.metadata.distributions()))
        if package.metadata["Name"]
    }


if __name__ == "__main__":
    # This folder's modules must not hide the project's.
    sys.path[:] = [each for each in sys.path if Path(each) != Path(__file__).parent]
    answer = benchmarks(sys.argv[2]) if sys.argv[2:] else packages()
    Path(sys.argv[1]).write_text(json.dumps(answer, skipkeys=True, default=repr))
