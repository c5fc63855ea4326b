"""The conformance check that every strategy is held to."""

from typing import Any

from simcore.strategies import Strategy, parse
from simcore.testing.promises import PROMISES
from simcore.testing.subject import Subject

__all__ = ["check_strategy"]


def check_strategy(strategy: str | Strategy, executor: Any = None) -> None:
    """Raise AssertionError, naming the promise, if the strategy breaks one.

    An approximate strategy may miss neighbors, but all that it returns must be true. A peer runs
    on its own library's threads, so it is not held to the promises about threads and signals.
    Given a Dask client as `executor`, it is also checked on that cluster.
    """
    subject = Subject(parse(strategy), executor)
    for promise in PROMISES:
        try:
            promise(subject)
        except AssertionError as failure:
            broken = f"{subject.strategy.spec} breaks the promise {promise.__name__}: {failure}"
            raise AssertionError(broken) from failure
