"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

# Kernels allocate nothing, so they skip reference counting. They are serial and release the GIL:
# numba's own thread pools do not survive a fork or a second calling thread.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

REORDER = {"reassoc", "nsz", "contract", "nnan", "arcp"}
"""Lets sums vectorize. Only for kernels whose input is known to be finite."""

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:12]


def kernel(fastmath: set[str] | bool = False) -> Callable[[Any], Any]:
    """Compile a function that Python calls, and keep the result on disk if that is possible."""

    def compile_on_first_call(function: Any) -> Any:
        # numba only notices changes to the function's own file. The cache file takes its name
        # from here, so a change to any kernel file starts a new one.
        function.__qualname__ += f"_{_DIGEST}"
        try:
            return njit(function, cache=True, fastmath=fastmath, **_OPTIONS)
        except RuntimeError:  # no folder is writable
            return njit(function, fastmath=fastmath, **_OPTIONS)

    return compile_on_first_call


def helper(function: Any) -> Any:
    """Compile a function into the kernels that call it."""
    return njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
