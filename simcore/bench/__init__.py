"""Measuring strategies against exact cosine. `run` measures a sweep and returns its table."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simcore.bench.runner import run

__all__ = ["run"]


def __getattr__(name: str) -> Any:
    # Imported on first use: worker processes load this package, and have no use for pandas.
    if name != "run":
        raise AttributeError(f"module 'simcore.bench' has no attribute {name!r}")
    from simcore.bench.runner import run

    return run
