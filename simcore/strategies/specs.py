"""The registry of strategies, and the spec strings that name them."""

import dataclasses
import itertools
from functools import cache, lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, get_type_hints

import msgspec

from simcore.strategies.base import Strategy

_GROUP = "simcore.strategies"
_BUILT_IN = {
    "auto": "auto:Auto",
    "loops": "baselines:Loops",
    "half": "baselines:Half",
    "matmul": "baselines:Matmul",
    "chunked": "chunked:Chunked",
    "simd": "simd:Simd",
    "lsh": "lsh:Lsh",
    "buckets": "buckets:Buckets",
    "cells": "cells:Cells",
    "graph": "graph:Graph",
    "torch": "torch_tiles:Torch",
    "faiss-flat": "peers.faiss_indexes:FaissFlat",
    "faiss-lsh": "peers.faiss_indexes:FaissLsh",
    "faiss-ivfpq": "peers.faiss_indexes:FaissIvfpq",
    "faiss-hnsw": "peers.faiss_indexes:FaissHnsw",
    "sklearn": "peers.scikit_learn:ScikitLearn",
    "sentence-transformers": "peers.semantic_search:SemanticSearch",
    "pynndescent": "peers.nn_descent:NnDescent",
    "rabitq-symqg": "peers.rabitq:SymphonyQG",
    "rabitq-ivf": "peers.rabitq:RabitqIvf",
    "usearch": "peers.usearch_index:Usearch",
}


def registry() -> dict[str, type[Strategy]]:
    """Every strategy by name: the built-in ones, then those of installed packages."""
    return {name: _strategy_class(name) for name in [*_BUILT_IN, *_plug_ins()]}


def parse(spec: str | Strategy) -> Strategy:
    """The strategy that `name` or `name:key=value,key=value` stands for."""
    if isinstance(spec, Strategy):
        return spec
    if not isinstance(spec, str):
        raise TypeError(f"strategy must be a spec such as 'lsh:nbits=256', not {spec!r}")
    return _parsed(spec)


@lru_cache(256)
def _parsed(spec: str) -> Strategy:
    name, settings = _split(spec)
    return _build(_strategy_class(name), tuple(settings.items()))


def expand(sweep: str) -> list[str]:
    """The full specs of a sweep, in which `/` lists values: `lsh:nbits=64/128`."""
    name, settings = _split(sweep)
    choices = [[(key, value) for value in values.split("/")] for key, values in settings.items()]
    kind = _strategy_class(name)
    return list(dict.fromkeys(_build(kind, chosen).spec for chosen in itertools.product(*choices)))


def _split(spec: str) -> tuple[str, dict[str, str]]:
    name, _, rest = spec.partition(":")
    settings: dict[str, str] = {}
    for setting in filter(str.strip, rest.split(",")):
        key, equals, value = map(str.strip, setting.partition("="))
        if not equals:
            raise ValueError(f"in the spec {spec!r}, {key!r} should be key=value")
        if key in settings:
            raise ValueError(f"the spec {spec!r} sets {key} twice")
        settings[key] = value
    return name.strip(), settings


def _build(kind: type[Strategy], settings: tuple[tuple[str, str], ...]) -> Strategy:
    types = get_type_hints(kind) if settings else {}
    parameters = [field.name for field in dataclasses.fields(kind)]
    values: dict[str, Any] = {}
    for key, text in settings:
        if key not in parameters:
            known = ", ".join(parameters) or "none"
            raise ValueError(f"{kind.name} has no parameter {key!r}; it takes {known}")
        try:
            optional = type(None) in getattr(types[key], "__args__", ())
            given = None if optional and text == "auto" else text
            values[key] = msgspec.convert(given, types[key], strict=False)
        except msgspec.ValidationError as error:
            hint = " (lists of values are for sweeps)" if "/" in text else ""
            raise ValueError(f"{kind.name}: {key} cannot be {text!r}: {error}{hint}") from None
    return kind(**values)


@cache
def _built_in_class(name: str) -> type[Strategy]:
    return EntryPoint(name, f"simcore.strategies.{_BUILT_IN[name]}", _GROUP).load()


def _strategy_class(name: str) -> type[Strategy]:
    if name in _BUILT_IN:
        return _built_in_class(name)
    plug_ins = _plug_ins()
    if name not in plug_ins:
        known = ", ".join([*_BUILT_IN, *plug_ins])
        raise ValueError(f"there is no strategy {name!r}; choose from {known}")
    return plug_ins[name].load()


def _plug_ins() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=_GROUP)}
