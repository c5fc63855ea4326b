import re
import tomllib
from pathlib import Path

import pandas as pd

from simcore.bench import plan, sweep
from simcore.cli.main import main

PAGE = Path(__file__).parents[2] / "docs" / "plugins.md"


def test_the_documented_plugin_appears_in_bench(install, tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL))
    assert (blocks["python"] + blocks["toml"]).count("\n") < 30
    points = tomllib.loads(blocks["toml"])["project"]["entry-points"]["simcore.strategies"]
    (install("prefix_search", points) / "prefix_search.py").write_text(blocks["python"])

    command = blocks["sh"].replace("2000", "300").split()[1:]
    assert main([*command, "--repeats", "1", "--out", str(tmp_path)]) == 0
    recall = pd.read_csv(tmp_path / "summary.csv").set_index("strategy").recall
    assert 0.3 < recall["prefix:dims=16"] < recall["prefix:dims=128"]
    assert "prefix" in {entry.strategy.name for entry in plan.entries(sweep.Sweep(), 1000)}
