"""Which cases a sweep runs at each size."""

import itertools
import pickle
import re
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

from simcore import strategies
from simcore.bench.contestants import Contestant, Function
from simcore.bench.searching import PlainNumpy
from simcore.bench.sweep import Sweep
from simcore.bench.table import BASELINE
from simcore.strategies import Strategy
from simcore.workers import default_threads

# These spend from ten seconds to a minute on imports and compilation, so they wait to be asked for.
SLOW_TO_START = ("pynndescent", "sentence-transformers")


class Entry(NamedTuple):
    contestant: Contestant
    threads: int
    workers: int
    seeds: Sequence[int | None]
    obstacle: str | None  # Why it cannot run here.

    @property
    def strategy(self) -> Strategy | Function:
        return self.contestant.strategy


def check(sweep: Sweep) -> None:
    """Refuse a bad sweep before any time goes into its data."""
    _named_specs(sweep)
    if sweep.job != "query" and (sweep.build_threads or sweep.hold_out):
        raise ValueError("build-threads and hold-out are for the query job")
    if any(sweep.workers):
        if sweep.job in ("matrix", "query"):
            raise ValueError(f"a cluster runs top-k and pairs, not {sweep.job}")
        if find_spec("distributed") is None:
            raise ImportError('workers need Dask: in a clone, run pip install ".[cluster]"')
    if max([*sweep.threads, sweep.build_threads or 0]) > default_threads():
        warnings.warn(f"more threads than this machine's {default_threads()} cores", stacklevel=2)


def entries(
    sweep: Sweep,
    n: int,
    others: Sequence[Contestant] = (),
    *,
    queries: bool = False,
    defaults_only: bool = False,
    largest: int = 0,
) -> list[Entry]:
    """The cases at one size. `defaults_only` cuts each family's sweep down to its bare name.

    The recall targets of the `largest` size run at every size, so that their growth is known.
    """
    planned: dict[tuple[str, str, int, int], Entry] = {}
    for workers in sweep.workers or [0]:
        # The largest cluster fills the machine, and smaller ones have workers of the same size.
        share = max(1, default_threads() // max(sweep.workers)) if workers else default_threads()
        chosen = [*_named_specs(sweep), *others]
        if sweep.all or not (sweep.strategies or others):
            chosen += _default_specs(sweep, n, max(n, largest), workers, defaults_only)
        if sweep.job == "query":
            share = 1
            plain = Function(BASELINE, PlainNumpy, exact=True, peer=True)
            chosen.append(Contestant(plain, BASELINE, pickle.dumps(plain)))
        for threads, each in itertools.product(sweep.threads or [share], chosen):
            seeds = _seeds(each.strategy, 1 if each.seed_given else sweep.seeds)
            entry = Entry(each, threads, workers, seeds, _obstacle(each, sweep, workers, queries))
            planned.setdefault((each.strategy.spec, each.name, threads, workers), entry)
    return list(planned.values())


def _named_specs(sweep: Sweep) -> list[Contestant]:
    return [
        Contestant(strategies.parse(spec), seed_given=bool(re.search(r"[:,]\s*seed\s*=", written)))
        for written in sweep.strategies
        if (written, sweep.job) != (BASELINE, "query")
        for spec in strategies.expand(written)
    ]


def _default_specs(
    sweep: Sweep, n: int, largest: int, workers: int, defaults_only: bool
) -> list[Contestant]:
    if workers:
        return [] if sweep.strategies else [Contestant(strategies.parse("auto"))]
    families = []
    for name, family in strategies.registry().items():
        if sweep.task in family.jobs and (sweep.all or name not in SLOW_TO_START):
            swept = family.sweep(sweep.job, largest if name == "auto" else n)
            specs = [spec for each in swept for spec in strategies.expand(each)]
            families.append([name] if specs and (defaults_only or family.missing()) else specs)
    # One from each family in turn, so that a budget that runs out leaves no family unmeasured.
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*families))
    return [Contestant(strategies.parse(spec)) for spec in in_turn if spec]


def _seeds(strategy: Strategy | Function, count: int) -> Sequence[int | None]:
    first = getattr(strategy, "seed", None)
    return [None] if strategy.exact or not isinstance(first, int) else range(first, first + count)


def _obstacle(contestant: Contestant, sweep: Sweep, workers: int, queries: bool) -> str | None:
    strategy = contestant.strategy
    if isinstance(strategy, Function):
        if workers:
            return "a function does not run on a cluster"
        if queries and sweep.job != "query" and not strategy.takes("queries"):
            return "the function has no parameter called queries"
    if sweep.task not in strategy.jobs:
        return f"{strategy.name} does not do {sweep.job}"
    return strategy.missing()
