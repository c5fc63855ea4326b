"""Which cases a sweep runs at each size."""

import dataclasses
import itertools
import re
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from simcore import strategies
from simcore.bench.sweep import Sweep
from simcore.strategies import Strategy
from simcore.workers import default_threads

# These spend from ten seconds to a minute on imports and compilation, so they wait to be asked for.
SLOW_TO_START = ("pynndescent", "sentence-transformers")


class Entry(NamedTuple):
    strategy: Strategy
    threads: int
    workers: int
    seeds: Sequence[int | None]
    obstacle: str | None  # Why it cannot run here.


def check(sweep: Sweep) -> None:
    """Refuse a bad sweep before any time goes into its data."""
    for spec in sweep.strategies:
        strategies.expand(spec)
    if any(sweep.workers):
        if sweep.job == "matrix":
            raise ValueError("a cluster runs top-k and pairs, not matrix")
        if find_spec("distributed") is None:
            raise ImportError('workers need Dask: in a clone, run pip install ".[cluster]"')
    if max(sweep.threads, default=0) > default_threads():
        warnings.warn(f"more threads than this machine's {default_threads()} cores", stacklevel=2)


def entries(sweep: Sweep, n: int, *, defaults_only: bool = False) -> list[Entry]:
    """The cases at one size. `defaults_only` cuts each family's sweep down to its bare name."""
    planned: dict[tuple[str, int, int], Entry] = {}
    for workers in sweep.workers or [0]:
        # The largest cluster fills the machine, and smaller ones have workers of the same size.
        share = max(1, default_threads() // max(sweep.workers)) if workers else default_threads()
        for threads, (spec, seed_given) in itertools.product(
            sweep.threads or [share], _specs(sweep, n, workers, defaults_only)
        ):
            strategy = strategies.parse(spec)
            seeds = _seeds(strategy, 1 if seed_given else sweep.seeds)
            entry = Entry(strategy, threads, workers, seeds, _obstacle(strategy, sweep.job))
            planned.setdefault((strategy.spec, threads, workers), entry)
    return list(planned.values())


def _specs(sweep: Sweep, n: int, workers: int, defaults_only: bool) -> list[tuple[str, bool]]:
    """Specs, and for each whether the user chose its seed."""
    chosen = [
        (spec, bool(re.search(r"[:,]\s*seed\s*=", written)))
        for written in sweep.strategies
        for spec in strategies.expand(written)
    ]
    if chosen and not sweep.all:
        return chosen
    if workers:
        return chosen or [("auto", False)]

    families = []
    for name, family in strategies.registry().items():
        if sweep.job in family.jobs and (sweep.all or name not in SLOW_TO_START):
            specs = [
                spec for each in family.sweep(sweep.job, n) for spec in strategies.expand(each)
            ]
            families.append([name] if specs and (defaults_only or family.missing()) else specs)
    # One from each family in turn, so that a budget that runs out leaves no family unmeasured.
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*families))
    return chosen + [(spec, False) for spec in in_turn if spec]


def _seeds(strategy: Strategy, count: int) -> Sequence[int | None]:
    first = dataclasses.asdict(strategy).get("seed")
    return [None] if strategy.exact or not isinstance(first, int) else range(first, first + count)


def _obstacle(strategy: Strategy, job: str) -> str | None:
    return strategy.missing() if job in strategy.jobs else f"{strategy.name} does not do {job}"
