"""Compiled code: arrays in, arrays out.

`kernels.scan` and the like are imported on first use, so that small jobs never load numba.
"""

import threading
from importlib import import_module
from typing import Any

# Two threads that both began to import numba could each get half of it.
_importing = threading.RLock()


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    with _importing:
        return import_module(f"{__name__}.{name}")
