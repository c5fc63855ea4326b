"""What may race besides specs: plain functions, and strategies that are not installed."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from simcore import strategies
from simcore.strategies import Strategy


@dataclass(frozen=True)
class Function:
    """A plain function, with the attributes of a `Strategy` that the harness reads."""

    name: str
    function: Callable[..., Any]
    exact: bool = False
    peer: bool = False

    jobs = ("matrix", "top-k", "pairs")
    warm_up_rows = 256

    @property
    def spec(self) -> str:
        return self.name

    short_spec = spec

    def missing(self) -> None:
        return None

    def takes(self, parameter: str) -> bool:
        return parameter in self._parameters()

    def bound(self, vectors: np.ndarray, goal: dict[str, Any], **offered: Any) -> Callable[[], Any]:
        """The call, with those of `offered` that the function names, and `goal` if it has room."""
        named = {name: value for name, value in (goal | offered).items() if self.takes(name)}
        second = list(self._parameters().values())[1:2]
        room = any(
            each.name not in named and each.default is each.empty and each.kind < each.KEYWORD_ONLY
            for each in second
        )
        positional = [goal[name] for name in goal if name not in named and room]
        return lambda: self.function(vectors, *positional, **named)

    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        with suppress(ValueError):  # Compiled functions may have no signature.
            return inspect.signature(self.function).parameters
        return {}


class Contestant(NamedTuple):
    """`name` is empty unless the user gave one or it has no spec; `pickled` then carries it."""

    strategy: Strategy | Function
    name: str = ""
    pickled: bytes = b""
    seed_given: bool = False


def split(given: Any) -> tuple[list[str], list[Contestant]]:
    """The `strategies=` of `bench.run` as plain specs, and the contestants that are more."""
    if isinstance(given, Mapping):
        named = [(str(name), each) for name, each in given.items()]
    else:
        several = isinstance(given, list | tuple | np.ndarray)
        named = [("", each) for each in (given if several else [given]) if each is not None]
    specs = [str(each) for name, each in named if isinstance(each, str) and not name]
    others = [contestant(name, each) for name, each in named if name or not isinstance(each, str)]
    names = [each.name for each in others if each.name]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two contestants are called {twice[0]}: pass a dict of names to them")
    return specs, others


def contestant(name: str, given: Any) -> Contestant:
    if isinstance(given, str):
        return Contestant(
            strategies.parse(given), name, seed_given="seed=" in given.replace(" ", "")
        )
    if isinstance(given, Strategy):
        installed = strategies.registry().get(given.name)
        seed_given = "seed=" in given.short_spec
        if installed is type(given):
            return Contestant(given, name, seed_given=seed_given)
        # A subclass that kept its parent's name must not pass for its parent.
        own = given.short_spec.replace(given.name, type(given).__name__, 1 if installed else 0)
        return Contestant(given, name or own, _pickled(given, type(given)), seed_given)
    if isinstance(given, type) or not callable(given):
        raise TypeError(f"a contestant is a spec, a Strategy instance or a function, not {given!r}")
    function = Function(name or getattr(given, "__name__", "function"), given)
    return Contestant(function, function.name, _pickled(function, getattr(given, "func", given)))


def as_answer(returned: Any, job: str) -> Any:
    """What a function returned, in the fields of simcore's answers. `scores` may be None."""
    if job == "matrix" or hasattr(returned, "ids" if job == "top-k" else "left"):
        return returned
    parts = [np.asarray(part) for part in (returned if isinstance(returned, tuple) else [returned])]
    # Libraries differ on whether ids or scores come first.
    ids = [part for part in parts if part.dtype.kind in "iu"]
    scores = next((part for part in parts if part.dtype.kind == "f"), None)
    if job == "top-k" and len(ids) == 1:
        return SimpleNamespace(ids=ids[0], scores=scores)
    if job == "pairs" and len(ids) == 1 and ids[0].shape[1:] == (2,):
        ids = list(ids[0].T)
    if job == "pairs" and len(ids) == 2:
        return SimpleNamespace(left=ids[0], right=ids[1], scores=scores)
    wanted = "an array of ids" if job == "top-k" else "arrays of left and right ids"
    raise TypeError(f"a function for {job} must return {wanted}, with or without their scores")


def _pickled(contestant: Any, source: Any) -> bytes:
    """With its code, unless that is installed: a worker cannot import a notebook or a script."""
    import cloudpickle

    module = sys.modules.get(getattr(source, "__module__", ""))
    installed = "site-packages" in Path(getattr(module, "__file__", None) or "").parts
    local = module and not installed and not module.__name__.startswith("simcore.")
    if local:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(contestant)
    except Exception as error:
        raise ValueError(f"{contestant.name} cannot be sent to another process: {error}") from error
    finally:
        if local:
            cloudpickle.unregister_pickle_by_value(module)
