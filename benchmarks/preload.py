"""Work that asv's fork server does once, so that hundreds of cases need not each repeat it.

Nothing here may run OpenMP, whose threads do not survive a fork.
"""

import contextlib
import faulthandler
import gc
import importlib
import os
import sys

from threadpoolctl import ThreadpoolController

import simcore
from simcore import strategies
from simcore.corpus.synthetic import synthetic

from .profiles import PROFILE, PROFILES, STRATEGIES
from .workloads import WARM_UP_ROWS

# asv puts no time limit on imports, and this runs the code that is under test.
LIMIT_SECONDS = 900


def _shorten_blas_spin():
    """Have idle OpenBLAS threads spin for 2^24 cycles, not 2^28, in the cases forked from here.

    Each reading waits for them to stop, which would be 40% of the gate's time. Threads that spin
    during a case still show in it.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "24")
    # asv has loaded numpy already.
    for library in ThreadpoolController().select(internal_api="openblas").lib_controllers:
        with contextlib.suppress(AttributeError):
            library.dynlib.openblas_read_env()


def _preload():
    if PROFILE is PROFILES["ci"]:
        _shorten_blas_spin()
    strategies.registry()
    rows = synthetic(WARM_UP_ROWS)
    for spec, (tier, jobs) in STRATEGIES.items():
        for job in {"top-k", "pairs"} & set(jobs) if tier == "tuned" else ():
            # Compiles or loads the kernels. A fault is for the benchmark that meets it to report.
            with contextlib.suppress(Exception):
                getattr(simcore, job.replace("-", "_"))(rows, strategy=spec)
    if PROFILE.sizes.get("text"):
        with contextlib.suppress(ImportError):
            importlib.import_module("sentence_transformers")
    # Or each collection in a child would copy the pages of all these objects.
    gc.freeze()


if sys.platform == "linux" and "run_server" in sys.argv:
    faulthandler.dump_traceback_later(LIMIT_SECONDS, exit=True, file=sys.__stderr__)
    _preload()
    faulthandler.cancel_dump_traceback_later()
