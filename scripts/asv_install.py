"""asv's install command: one commit's wheel, with what that commit and the profile depend on.

Dependencies come from the wheel, not from a list in asv.conf.json. asv names an environment after
such a list, so each added dependency would split the history in two.
"""

import os
import subprocess
import sys
from pathlib import Path

# The ci profile has no peers and no text, which spares the gate torch.
extras = "" if os.environ.get("SIMCORE_PROFILE") == "ci" else "[text,peers]"
constraints = Path(__file__).resolve().parents[1] / "constraints.txt"
install = [sys.executable, "-m", "pip", "install", "--no-compile", "--constraint", constraints]
sys.exit(subprocess.call([*install, sys.argv[1] + extras]))
