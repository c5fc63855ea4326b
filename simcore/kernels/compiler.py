"""How kernels are compiled and cached."""

import functools
import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit, typeof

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
            dispatcher = njit(function, cache=True, fastmath=fastmath, **_OPTIONS)
        except RuntimeError:  # no folder is writable
            dispatcher = njit(function, fastmath=fastmath, **_OPTIONS)

        @functools.wraps(dispatcher, updated=())
        def call(*arguments: Any) -> Any:
            if not dispatcher.overloads:
                _compile_aside(dispatcher, tuple(map(typeof, arguments)))
            return dispatcher(*arguments)

        return call

    return compile_on_first_call


def _compile_aside(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """On the main thread, Ctrl-C would wait for LLVM, or be lost in one of its callbacks."""

    def attempt() -> None:
        # The call that follows meets any error again, on the caller's thread.
        with suppress(Exception):
            dispatcher.compile(signature)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)


def helper(function: Any) -> Any:
    """Compile a function into the kernels that call it."""
    return njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
