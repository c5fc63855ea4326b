"""Compiled code: arrays in, arrays out.

`kernels.scan` and the like are imported on first use, so that small jobs never load numba.
"""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
