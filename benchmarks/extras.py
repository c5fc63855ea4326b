"""Optional packages, torch among them, installed into asv's environment when a case needs them."""

import importlib
import importlib.metadata
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement

CONSTRAINTS = Path(__file__).resolve().parents[1] / "constraints.txt"
OWN_ENVIRONMENT = "ASV_ENV_DIR" in os.environ
# Added to a case's time limit, since it may be the one that installs torch.
INSTALL_SECONDS = 1800 if OWN_ENVIRONMENT else 0


def require(module, extra):
    """Make `module` importable. In the user's own environment, skip the case instead."""
    if find_spec(module):
        return
    if not OWN_ENVIRONMENT:
        raise NotImplementedError(f'needs {module}: pip install ".[{extra}]"')
    wanted = [
        text.partition(";")[0]
        for text in importlib.metadata.requires("simcore")
        if (marker := Requirement(text).marker) and marker.evaluate({"extra": extra})
    ]
    with tempfile.TemporaryDirectory() as folder:
        # Earlier cases of this run were measured with these versions.
        installed = Path(folder, "installed.txt")
        installed.write_text(
            "".join(f"{each.name}=={each.version}\n" for each in importlib.metadata.distributions())
        )
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "-c", CONSTRAINTS, "-c", installed, *wanted], check=True)
    importlib.invalidate_caches()
