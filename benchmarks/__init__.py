"""simcore's asv suites. docs/asv.md says how to run and extend them.

asv lists the benchmarks on one commit and then runs them on others by position, so no list of
parameters may depend on the installed simcore.
"""

import os
import sys
from pathlib import Path

_checkout = Path(__file__).resolve().parents[1]
if {"ASV_ENV_DIR", "ASV_COMMIT"} <= os.environ.keys():
    # numba's cache outlives a reinstall, and could hand one commit the machine code of another.
    cache = Path(os.environ["ASV_ENV_DIR"], "numba-cache", os.environ["ASV_COMMIT"])
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
elif (_checkout / "simcore" / "__init__.py").is_file():
    # `--python=same` is for trying edits, which an installed copy does not have.
    sys.path.insert(0, str(_checkout))

from simcore.bench.machine import worker_environment  # noqa: E402

# Gives faiss, which is imported later, the best BLAS kernel for this CPU.
os.environ.update(worker_environment())
