from dataclasses import dataclass

import numpy as np
import pytest

from simcore.strategies import registry
from simcore.strategies.chunked import Chunked
from simcore.testing import check_strategy

VARIANTS = [
    "auto:recall=0.9",
    "chunked:size=32",
    "cells:cells=7,probes=1",
    "lsh:nbits=1,rerank=0",
    "lsh:nbits=33,planes=itq,rerank=70",
    "lsh:nbits=100,planes=gaussian,center=false",
    "buckets:nbits=4,tables=1,planes=uniform,center=false,rerank=0",
    "buckets:nbits=70,tables=2,radius=2,probes=3,rerank=8",
]


@pytest.mark.parametrize("spec", [*registry(), *VARIANTS])
def test_strategy_keeps_every_promise(spec):
    check_strategy(spec)


@dataclass(frozen=True)
class Coarse(Chunked):
    def tile(self, search, rows, columns):
        return super().tile(search, rows, columns).astype(np.float16)


@dataclass(frozen=True)
class Forgetful(Chunked):
    def pairs(self, search, threshold):
        return tuple(column[1:] for column in super().pairs(search, threshold))


@dataclass(frozen=True)
class Backwards(Chunked):
    def top_k(self, search, k):
        return tuple(column[:, ::-1] for column in super().top_k(search, k))


@pytest.mark.parametrize(
    ("strategy", "complaint"),
    [(Coarse(), "off by"), (Forgetful(), "pair is missing"), (Backwards(), "best first")],
)
def test_the_check_catches_a_broken_strategy(strategy, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_strategy(strategy)
