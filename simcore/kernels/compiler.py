"""How kernels are compiled and cached."""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba import config, njit, typeof
from numba.core import caching, serialize
from numba.core.compiler_lock import global_compiler_lock

# Kernels allocate nothing, so they skip reference counting. They are serial and release the GIL:
# numba's own thread pools do not survive a fork or a second calling thread.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

REORDER = {"reassoc", "nsz", "contract", "nnan", "arcp"}
"""Lets sums vectorize. Only for kernels whose input is known to be finite."""

_PACKAGE = Path(__file__).parents[1]
SOURCES = [
    *sorted(_PACKAGE.glob("kernels/*.py")),
    _PACKAGE / "core/keys.py",
    _PACKAGE / "core/rows.py",
]
"""Every file that a kernel is built from."""
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()[:12]


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would crash the process that loads it."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(result))
        return hashlib.sha256(payload).digest(), payload

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        if hashlib.sha256(stored[1]).digest() != stored[0]:
            raise pickle.UnpicklingError("a cached kernel is damaged")
        return super().rebuild(context, pickle.loads(stored[1]))


class _Cache(caching.FunctionCache):
    """What cannot be loaded is compiled afresh, and what cannot be saved still runs."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


@contextmanager
def _compiling() -> Iterator[None]:
    """Kernels are written in LLVM's terms and cannot run as Python, so NUMBA_DISABLE_JIT waits."""
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


def kernel(fastmath: set[str] | bool = False) -> Callable[[Any], Any]:
    """Compile a function that Python calls, and keep the result on disk if that is possible."""

    def compile_on_first_call(function: Any) -> Any:
        # numba only notices changes to the function's own file. The cache file takes its name
        # from here, so a change to any kernel file starts a new one.
        function.__qualname__ += f"_{_DIGEST}"
        with _compiling():
            dispatcher = njit(function, fastmath=fastmath, **_OPTIONS)
        with suppress(RuntimeError):  # no folder is writable
            dispatcher._cache = _Cache(function)

        @functools.wraps(dispatcher, updated=())
        def call(*arguments: Any) -> Any:
            if not dispatcher.overloads or config.DISABLE_JIT:
                _compile_aside(dispatcher, tuple(map(typeof, arguments)))
            return dispatcher(*arguments)

        return call

    return compile_on_first_call


def bound(compiled: Any, *arguments: Any) -> Callable[[], Any]:
    """A kernel's machine code, with these arguments. They may be written to between calls.

    Looking at the types takes longer than a whole search for one query.
    """
    dispatcher, signature = compiled.__wrapped__, tuple(map(typeof, arguments))
    _compile_aside(dispatcher, signature)
    return functools.partial(dispatcher.overloads[signature].entry_point, *arguments)


def _compile_aside(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """On the main thread, Ctrl-C would wait for LLVM, or be lost in one of its callbacks."""

    def attempt() -> None:
        # The call that follows meets any error again, on the caller's thread.
        with suppress(Exception), _compiling():
            dispatcher.compile(signature)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)


def helper(function: Any, fastmath: set[str] | bool = False) -> Any:
    """Compile a function into the kernels that call it."""
    with _compiling():
        return njit(
            function, forceinline=True, no_cpython_wrapper=True, fastmath=fastmath, **_OPTIONS
        )
