import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import simcore
from simcore.execution.cutting import blocks_of
from simcore.strategies import Strategy, parse, registry
from simcore.strategies.chunked import Chunked
from simcore.testing import check_strategy

VARIANTS = [
    "auto:recall=0.9",
    "chunked:size=32",
    "cells:cells=7,probes=1",
    "cells:cells=150,probes=9,branches=1,rerank=7",
    "cells:cells=9,probes=1,refine=20",
    "cells:cells=9,probes=3,rerank=12,dims=6",
    "buckets:planes=cross-polytope,tables=3,nbits=5",
    "buckets:planes=cross-polytope,tables=2,nbits=4,rerank=9",
    "graph:width=2,degree=6,dims=5",
    "lsh:nbits=1,rerank=0",
    "lsh:nbits=33,planes=itq,rerank=70",
    "lsh:nbits=100,planes=gaussian,center=false",
    "buckets:nbits=4,tables=1,planes=uniform,center=false,rerank=0",
    "buckets:nbits=70,tables=2,radius=2,probes=3,rerank=8",
]


@pytest.mark.parametrize("spec", [*registry(), *VARIANTS])
def test_strategy_keeps_every_promise(spec, client):
    check_strategy(spec, client)


def test_the_manuals_plug_in_keeps_every_promise(client):
    page = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {"__name__": "__main__"})
    check_strategy(names["Prefix"](), client)


@dataclass(frozen=True)
class Plain(Strategy):
    """As loose as the manual allows: float64 scores, lists for arrays, and nothing returned."""

    name = "plain"

    def matrix(self, search, out):
        out[:] = search.queries @ search.corpus.T

    def top_k(self, search, k):
        scores = search.queries.astype(float) @ search.corpus.T - 3 * search.symmetric * np.eye(
            *search.shape
        )
        ids = np.argsort(-scores)[:, :k]
        return ids.tolist(), np.take_along_axis(scores, ids, axis=1)


@pytest.mark.parametrize("block", [1000, 30])
def test_a_plug_in_need_not_return_float32_or_its_matrix(block):
    rows, out = np.random.default_rng(0).normal(size=(100, 8)), np.empty((100, 100), "f4")
    with blocks_of(block):
        scores, nearest = (
            simcore.matrix(rows, strategy=Plain()),
            simcore.top_k(rows, strategy=Plain()),
        )
        simcore.matrix(rows, strategy=Plain(), out=out)
    assert np.allclose([scores, out], simcore.matrix(rows), atol=1e-6)
    assert np.array_equal(nearest.ids, simcore.top_k(rows).ids) and nearest.scores.dtype == "f4"


@dataclass(frozen=True)
class Coarse(Chunked):
    def tile(self, search, rows, columns):
        return super().tile(search, rows, columns).astype(np.float16)


@dataclass(frozen=True)
class Forgetful(type(parse("sklearn"))):
    def pairs(self, search, threshold):
        return tuple(column[1:] for column in super().pairs(search, threshold))


@dataclass(frozen=True)
class FirstBlockOnly(type(parse("sklearn"))):
    def top_k(self, search, k):
        ids, scores = super().top_k(search, k)
        return ids - search.corpus_block.ids[0], scores


@pytest.mark.parametrize(
    ("strategy", "complaint"),
    [(Coarse(), "off by"), (Forgetful(), "pair is missing"), (FirstBlockOnly(), "in_blocks")],
)
def test_the_check_catches_a_broken_strategy(strategy, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_strategy(strategy)
