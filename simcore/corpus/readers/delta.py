"""Which files of a Delta table are current. Its folder also holds those of earlier versions."""

import json
from pathlib import Path
from urllib.parse import unquote

DELTA_LOG = "_delta_log"
_ADVICE = "export the Delta table to Parquet"


def live_files(table: Path) -> list[str]:
    """The files that the log's commits add and do not remove."""
    commits = sorted(path for path in (table / DELTA_LOG).glob("*.json") if path.stem.isdigit())
    if not commits or [int(path.stem) for path in commits] != list(range(len(commits))):
        raise ValueError(f"its log does not go back to the first version; {_ADVICE}")
    live: dict[str, dict] = {}
    for commit in commits:
        actions = [json.loads(line) for line in commit.read_bytes().splitlines() if line.strip()]
        # One commit may remove a file and add it again, in either order.
        for removed in (action["remove"] for action in actions if action.get("remove")):
            live.pop(unquote(removed["path"]), None)
        for added in (action["add"] for action in actions if action.get("add")):
            live[unquote(added["path"])] = added
    if any(added.get("deletionVector") for added in live.values()):
        raise ValueError(f"some rows of its files are marked as deleted; {_ADVICE}")
    if any(":/" in name or name.startswith("/") or ".." in name.split("/") for name in live):
        raise ValueError(f"its files lie outside its folder; {_ADVICE}")
    return list(live)
