"""`simcore history --confirm` on results that asv really recorded."""

import json
import os
import subprocess
import sys
from pathlib import Path

from simcore.cli.main import main

SUITE = "import toy\ndef track_recall(): return toy.RECALL\ndef track_loss(): return toy.LOSS\n"


def test_a_step_is_bisected_and_a_false_one_cleared_once(toy, tmp_path, capsys):
    def commit(recall):
        return toy.commit({"toy/__init__.py": f"RECALL = {recall}\nLOSS = 1"})

    toy.commit({"benchmarks/suite.py": SUITE})
    commits = [commit(recall) for recall in (0.95, 0.95, 0.9, 0.9, 0.9)]
    Path("measured").write_text("\n".join(commits[place] for place in (0, 3, 4)))
    (tmp_path / ".asv-machine.json").write_text('{"version": 1, "m": {"machine": "m"}}')
    asv = [sys.executable, "-m", "asv", "run", "HASHFILE:measured"]
    subprocess.run(asv, env=os.environ | {"HOME": str(tmp_path)}, check=True)
    (last,) = Path("results/m").glob(f"{commits[4][:8]}*")
    run = json.loads(last.read_text())
    run["results"]["suite.track_loss"][0] = [2]
    last.write_text(json.dumps(run))

    assert main(["history"]) == 1
    assert "One of 3 commits" in capsys.readouterr().out
    assert main(["history", "--confirm"]) == 1
    confirmed = capsys.readouterr().out
    assert f"{commits[2][:7]} change: suite.track_recall 0.950 → 0.900" in confirmed
    assert confirmed.endswith("1 standing, 1 cleared by the gate\n")
    main(["history", "--confirm"])
    assert capsys.readouterr() == (confirmed, "")
